"""Making a table monotone along its constrained axes. A sum of such tables is then monotone for every row."""

import numpy as np

from bearpipe.jit import helper
from bearpipe.kernels.grids import AxisTable
from bearpipe.kernels.update import GRADIENT, HESSIAN
from bearpipe.utils.arrays import F32, I32, U8, F32x2

MAX_LINE_LENGTH = 256


@helper
def _pool_adjacent_violators(
    table: F32, sums: F32, first: int, step: int, length: int, l2_penalty: float, blocks: F32x2
) -> None:
    """Replace a line of cells with its increasing isotonic regression, weighted by hessian."""
    means, weights, sizes, block_count = blocks[0], blocks[1], blocks[2], 0
    for index in range(length):
        cell = first + index * step
        mean, weight, size = table[cell], sums[cell * 4 + HESSIAN] + np.float32(l2_penalty), np.float32(1)
        while block_count > 0 and means[block_count - 1] > mean:
            block_count -= 1
            mean = (mean * weight + means[block_count] * weights[block_count]) / (
                weight + weights[block_count]
            )
            weight, size = weight + weights[block_count], size + sizes[block_count]
        means[block_count], weights[block_count], sizes[block_count] = mean, weight, size
        block_count += 1
    cell = first
    for block in range(block_count):
        for _ in range(int(sizes[block])):
            table[cell] = means[block]
            cell += step


@helper
def _average_envelopes(table: F32, first: int, step: int, length: int, maxima: F32) -> None:
    """Make a line increasing, without undoing the order along any other axis."""
    maxima[0] = table[first]
    for index in range(1, length):
        maxima[index] = max(maxima[index - 1], table[first + index * step])
    minimum = maxima[length - 1]
    for index in range(length - 1, -1, -1):
        minimum = min(minimum, table[first + index * step])
        table[first + index * step] = (maxima[index] + minimum) * np.float32(0.5)


@helper
def enforce_monotonicity(
    table: F32,
    sums: F32,
    cut_axes: I32,
    cut_bins: U8,
    axes: AxisTable,
    directions: I32,
    l2_penalty: float,
    buffers: F32x2,
) -> bool:
    """Project `table` onto the `directions` [feature] of -1, 0 or 1, and make the gradients in `sums` match.

    Isotonic regression along one axis can break the order along another, so a second pass repairs that. A
    piece that holds only missing values has no position in the order. Return whether any axis is constrained.
    """
    is_constrained = False
    for is_repair in range(2):
        cut, stride = 0, 1
        while cut < len(cut_axes):
            axis, last_cut = cut_axes[cut], cut
            while last_cut + 1 < len(cut_axes) and cut_axes[last_cut + 1] == axis:
                last_cut += 1
            piece_count, direction, missing_cut = (
                last_cut - cut + 2,
                directions[axes.features[axis]],
                axes.missing_cuts[axis],
            )
            low = int(missing_cut == 0 and cut_bins[cut] == 0)
            high = piece_count - 1 - int(missing_cut > 0 and cut_bins[last_cut] == missing_cut)
            is_constrained |= direction != 0
            for outer in range(0, len(table) if direction else 0, stride * piece_count):
                for start in range(outer, outer + stride):
                    first, step = start + (low if direction > 0 else high) * stride, direction * stride
                    if is_repair:
                        _average_envelopes(table, first, step, high - low + 1, buffers[0])
                    else:
                        _pool_adjacent_violators(
                            table, sums, first, step, high - low + 1, l2_penalty, buffers
                        )
            cut, stride = last_cut + 1, stride * piece_count
    for cell in range(len(table) if is_constrained else 0):
        sums[cell * 4 + GRADIENT] = table[cell] * (sums[cell * 4 + HESSIAN] + np.float32(l2_penalty))
    return is_constrained
