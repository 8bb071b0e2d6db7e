"""Averaging of a hypercube's table along an axis, weighted by each bin's training frequency."""

import numpy as np

from bearpipe.jit import helper, kernel
from bearpipe.kernels.apply import PackedHypercubes
from bearpipe.utils.arrays import F32, U8, F32x2


@helper
def count_axis_cuts(hypercubes: PackedHypercubes, hypercube: int, first_cut: int) -> int:
    """Return the number of consecutive cuts, from `first_cut`, that share its axis."""
    cut = first_cut + 1
    while (
        cut < hypercubes.cut_starts[hypercube + 1]
        and hypercubes.cut_axes[cut] == hypercubes.cut_axes[first_cut]
    ):
        cut += 1
    return cut - first_cut


@helper
def average_along_axis(
    table: F32, stride: int, cut_bins: U8, cumulative_fractions: F32, retained_fraction: float
) -> None:
    """Replace each value with `mean + retained_fraction * (value - mean)`, for its mean along the axis.

    `stride` is in floats. `cumulative_fractions[b]` is the fraction of training rows in bins up to b.
    """
    bin_count, retained_weight = len(cut_bins) + 1, np.float32(retained_fraction)
    for block_start in range(0, len(table), stride * bin_count):
        for start in range(block_start, block_start + stride):
            mean, lower_fraction = np.float32(0), np.float32(0)
            for index in range(bin_count):
                upper_fraction = (
                    cumulative_fractions[cut_bins[index]] if index < bin_count - 1 else np.float32(1)
                )
                mean += table[np.uint64(start + index * stride)] * (upper_fraction - lower_fraction)
                lower_fraction = upper_fraction
            for index in range(bin_count):
                offset = np.uint64(start + index * stride)
                table[offset] = mean + retained_weight * (table[offset] - mean)


@kernel
def marginalize_axes(hypercubes: PackedHypercubes, is_unknown: U8, cumulative_fractions: F32x2) -> None:
    """Make every table independent of the unknown axes, in place."""
    for hypercube in range(len(hypercubes.cut_starts) - 1):
        table = hypercubes.values[
            hypercubes.cell_starts[hypercube] * hypercubes.width : hypercubes.cell_starts[hypercube + 1]
            * hypercubes.width
        ]
        cut, stride = hypercubes.cut_starts[hypercube], hypercubes.width
        while cut < hypercubes.cut_starts[hypercube + 1]:
            axis, cut_count = hypercubes.cut_axes[cut], count_axis_cuts(hypercubes, hypercube, cut)
            if is_unknown[axis]:
                average_along_axis(
                    table, stride, hypercubes.cut_bins[cut : cut + cut_count], cumulative_fractions[axis], 0.0
                )
            cut, stride = cut + cut_count, stride * (cut_count + 1)
