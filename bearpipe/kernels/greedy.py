"""Initial grids whose cuts are chosen greedily, each across all cells, before significance testing."""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper
from bearpipe.jit.simd import broadcast_scalar, load_vector, store_vector, sum_lanes, swap_pairs
from bearpipe.kernels.grids import AxisTable, add_cut, choose_axis
from bearpipe.kernels.rng import draw_integer, draw_uniform, shuffle_prefix
from bearpipe.kernels.update import Grid, fill_zeros
from bearpipe.utils.arrays import F32, I32, U8, U16, U64, U8x2

COARSE_BINS = 33  # 256 bins in groups of 8, from a random offset
MAX_DEPTH = 10
_CELLS_PER_VECTOR = 8


class SplitSearchSample(NamedTuple):
    """The rows on which candidate cuts are scored."""

    bins: U8x2
    start: int
    row_count: int
    terms: F32  # [row, 4], from `start` on
    output: int


class SplitSearchBuffers(NamedTuple):
    """Scratch arrays for `build_greedy_grid`."""

    cells: U16  # [row]
    slots: U16
    histogram: F32  # [coarse bin, cell, gradient or hessian]
    gains: F32  # [coarse bin, 16]
    gradient_lanes: F32  # 1, 0, 1, 0, ...


@helper
def _find_best_cut(
    column: U8,
    sample: SplitSearchSample,
    cell_count: int,
    shift: int,
    offset: int,
    coarse_bin_count: int,
    penalty: float,
    buffers: SplitSearchBuffers,
) -> tuple[float, int]:
    """Return the gain and bin of the best cut between coarse bins, which are `(bin + offset) >> shift`."""
    histogram, gains, slots, cells = buffers.histogram, buffers.gains, buffers.slots, buffers.cells
    bin_stride = 2 * max(cell_count, _CELLS_PER_VECTOR)
    fill_zeros(histogram, coarse_bin_count * bin_stride)
    fill_zeros(gains, coarse_bin_count * 16)
    for row in range(sample.row_count):
        row_coarse_bin = np.uint16(np.uint16(column[row] + np.uint16(offset)) >> np.uint16(shift & 7))
        slots[row] = row_coarse_bin * np.uint16(bin_stride) + cells[row]
    for row in range(sample.row_count):
        slot = slots[row]
        store_vector(histogram, slot, load_vector(histogram, slot, 2) + load_vector(sample.terms, row * 4, 2))
    gradient_mask = load_vector(buffers.gradient_lanes, 0, 16)
    # Each gradient is divided by the adjacent hessian. The other lanes are masked, and kept finite.
    denominator_offset = broadcast_scalar(np.float32(penalty), 16) * gradient_mask + broadcast_scalar(
        np.float32(1e15), 16
    ) * swap_pairs(gradient_mask)
    for lane_offset in range(0, bin_stride, 16):
        total_sums = left_sums = broadcast_scalar(np.float32(0), 16)
        for coarse_bin in range(coarse_bin_count):
            total_sums += load_vector(histogram, coarse_bin * bin_stride + lane_offset, 16)
        for coarse_bin in range(coarse_bin_count - 1):
            left_sums += load_vector(histogram, coarse_bin * bin_stride + lane_offset, 16)
            right_sums = total_sums - left_sums
            lane_gains = left_sums * left_sums / (
                swap_pairs(left_sums) + denominator_offset
            ) + right_sums * right_sums / (swap_pairs(right_sums) + denominator_offset)
            store_vector(
                gains, coarse_bin * 16, load_vector(gains, coarse_bin * 16, 16) + lane_gains * gradient_mask
            )
    best_gain, best_bin = np.float32(-1), 0
    for coarse_bin in range(coarse_bin_count - 1):
        boundary_gain = sum_lanes(load_vector(gains, coarse_bin * 16, 16))
        if boundary_gain > best_gain:
            best_gain, best_bin = boundary_gain, coarse_bin
    return float(np.float64(best_gain)), ((best_bin + 1) << shift) - offset - 1


@helper
def build_greedy_grid(
    sample: SplitSearchSample,
    axes: AxisTable,
    features: I32,
    candidate_count: int,
    depth: int,
    penalty: float,
    rng: U64,
    buffers: SplitSearchBuffers,
    grid: Grid,
) -> None:
    """Write up to `depth` cuts to `grid`, each the best among `candidate_count` resampled features."""
    cells, row_count = buffers.cells, sample.row_count
    for row in range(row_count):
        cells[row] = 0
    grid.counts[0] = 0
    for level in range(depth):
        best_gain, best_axis, best_cut = -1.0, -1, 0
        shuffle_prefix(rng, features, candidate_count)
        for candidate in range(candidate_count):
            axis = choose_axis(axes, features[candidate], sample.output, rng)
            max_bin, shift = axes.sizes[axis] - 1, 0
            while max_bin >> shift >= COARSE_BINS - 1:
                shift += 1
            offset = draw_integer(rng, 1 << shift)
            if axes.missing_cuts[axis] >= 0 and draw_uniform(rng) < 0.5:
                offset = -(axes.missing_cuts[axis] + 1) & ((1 << shift) - 1)
            column, coarse_bin_count = sample.bins[axis, sample.start :], ((max_bin + offset) >> shift) + 1
            gain, cut = _find_best_cut(
                column, sample, 1 << level, shift, offset, coarse_bin_count, penalty, buffers
            )
            if gain > best_gain:
                best_gain, best_axis, best_cut = gain, axis, cut
        if best_axis < 0:
            return
        add_cut(grid, best_axis, best_cut)
        column = sample.bins[best_axis, sample.start :]
        threshold = np.uint8(best_cut)
        cell_increment = np.uint16(2 << level)
        for row in range(row_count):
            cells[row] += cell_increment if column[row] > threshold else np.uint16(0)
