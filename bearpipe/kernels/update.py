"""One update of a chain or forest: histogram an initial grid, reduce it, and fit the remaining cells."""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper
from bearpipe.jit.simd import allocate_aligned, load_vector, store_vector
from bearpipe.kernels.apply import BLOCK_ROWS, CHUNK_ROWS, LANE_COUNT, PackedHypercubes, find_cells, round_up
from bearpipe.kernels.reduce import MAX_FIELDS, Reducer, create_reducer, reduce_hypercube
from bearpipe.utils.arrays import F32, I32, I64, U8, U16, U64, U8x2

# The lanes of the four-float vector that a row adds to its cell.
GRADIENT, HESSIAN, FREQUENCY, SQUARED_GRADIENT = range(4)
MAX_CUTS = 255 * MAX_FIELDS


class Residuals(NamedTuple):
    """An update's targets for a range of rows. Cuts are tested on one output, and tables fit all."""

    values: F32  # [row]
    terms: F32  # [row, 4]
    gradients: F32  # [row, width], only if there are several outputs
    hessians: F32


class Grid(NamedTuple):
    """An initial grid: cuts grouped by axis, and the lower bound of each residual bin after the first."""

    counts: I64  # the cut count and the residual cut count
    cut_axes: I32
    cut_bins: U8
    residual_cuts: F32


class UpdateBuffers(NamedTuple):
    """Scratch arrays for `fit_hypercube`."""

    reducer: Reducer
    cells: U16  # [row]
    slots: U16  # [row] cell * residual bin count + residual bin
    histogram: F32  # [slot, 4]
    cell_map: U16  # [initial cell] the cell index after reduction
    sums: F32  # [cell, 4]
    output_sums: F32  # [cell, gradient or hessian, width]


def create_residuals(row_count: int, width: int) -> Residuals:
    row_count, multi_output_width = round_up(row_count), width if width > 1 else 0
    return Residuals(
        *(
            allocate_aligned(row_count * row_width, np.float32)
            for row_width in (1, 4, multi_output_width, multi_output_width)
        )
    )


def create_grid() -> Grid:
    return Grid(
        np.zeros(2, np.int64),
        np.zeros(MAX_CUTS, np.int32),
        np.zeros(MAX_CUTS, np.uint8),
        np.zeros(255, np.float32),
    )


def create_update_buffers(row_count: int, max_slots: int, width: int) -> UpdateBuffers:
    row_count = max(round_up(row_count), BLOCK_ROWS)
    return UpdateBuffers(
        reducer=create_reducer(max_slots),
        cells=allocate_aligned(row_count, np.uint16),
        slots=allocate_aligned(row_count, np.uint16),
        histogram=allocate_aligned(max_slots * 4, np.float32),
        cell_map=np.zeros(max_slots, np.uint16),
        sums=allocate_aligned(max_slots * 4, np.float32),
        output_sums=allocate_aligned(max_slots * 2 * width, np.float32),
    )


@helper
def fill_zeros(array: F32, count: int) -> None:
    for index in range(count):
        array[index] = 0


@helper
def _compute_field_sizes(grid: Grid, sizes: I64) -> tuple[int, int]:
    """Write each field's bin count to `sizes`. Return the field count and the feature cell count."""
    field_count, cell_count = 1, 1
    sizes[0] = grid.counts[1] + 1
    for cut in range(grid.counts[0]):
        if cut == 0 or grid.cut_axes[cut] != grid.cut_axes[cut - 1]:
            sizes[field_count] = 1
            field_count += 1
        sizes[field_count - 1] += 1
    for field in range(1, field_count):
        cell_count *= sizes[field]
    return field_count, cell_count


@helper
def _build_histogram(
    row_count: int, cell_count: int, grid: Grid, residuals: Residuals, buffers: UpdateBuffers
) -> None:
    """Sum the rows' terms by cell and residual bin, and copy the frequencies to the reducer."""
    cells, slots, histogram, values = buffers.cells, buffers.slots, buffers.histogram, residuals.values
    residual_bin_count, padded_row_count = grid.counts[1] + 1, round_up(row_count, CHUNK_ROWS)
    for row in range(padded_row_count):
        slots[row] = cells[row] * np.uint16(residual_bin_count)
    for residual_bin in range(residual_bin_count - 1):
        cut = grid.residual_cuts[residual_bin]
        for row in range(padded_row_count):
            slots[row] += np.uint16(values[row] >= cut)
    fill_zeros(histogram, cell_count * residual_bin_count * 4)
    for row in range(row_count):
        offset = np.int64(slots[row]) * 4
        store_vector(
            histogram, offset, load_vector(histogram, offset, 4) + load_vector(residuals.terms, row * 4, 4)
        )
    counts = buffers.reducer.counts
    for slot in range(cell_count * residual_bin_count):
        counts[slot] = histogram[slot * 4 + FREQUENCY]


@helper
def _store_remaining_cuts(
    grid: Grid, should_reduce: bool, buffers: UpdateBuffers, hypercubes: PackedHypercubes, hypercube: int
) -> int:
    """Copy the remaining cuts to `hypercubes`, and fill `cell_map`. Return the reduced cell count."""
    reducer, cell_map = buffers.reducer, buffers.cell_map
    cut_index = hypercubes.cut_starts[hypercube]
    mapped_count = 1
    cell_count = 1
    field = 0
    boundary = 0
    kept_count = 0
    block_size = 1
    cell_map[0] = 0
    for cut in range(grid.counts[0]):
        if cut == 0 or grid.cut_axes[cut] != grid.cut_axes[cut - 1]:
            cell_count *= kept_count + 1
            field, boundary, kept_count, block_size = field + 1, 0, 0, mapped_count
        if not should_reduce or (
            kept_count < reducer.sizes[field] - 1 and reducer.cuts[field, kept_count] == boundary
        ):
            hypercubes.cut_axes[cut_index] = grid.cut_axes[cut]
            hypercubes.cut_bins[cut_index] = grid.cut_bins[cut]
            cut_index, kept_count = cut_index + 1, kept_count + 1
        for cell in range(block_size):
            cell_map[mapped_count + cell] = cell_map[cell] + kept_count * cell_count
        mapped_count, boundary = mapped_count + block_size, boundary + 1
    cell_count *= kept_count + 1
    hypercubes.cut_starts[hypercube + 1] = cut_index
    hypercubes.cell_starts[hypercube + 1] = hypercubes.cell_starts[hypercube] + cell_count
    return cell_count


@helper
def _sum_outputs(
    row_count: int, cell_count: int, width: int, residuals: Residuals, buffers: UpdateBuffers
) -> None:
    """Sum every output's gradients and hessians by reduced cell, into `buffers.output_sums`."""
    sums = buffers.output_sums
    fill_zeros(sums, cell_count * 2 * width)
    for row in range(row_count):
        cell_offset = np.int64(buffers.cell_map[buffers.cells[row]]) * 2 * width
        for lane in range(0, width, LANE_COUNT):
            row_offset, offset = row * width + lane, cell_offset + lane
            store_vector(
                sums,
                offset,
                load_vector(sums, offset, LANE_COUNT)
                + load_vector(residuals.gradients, row_offset, LANE_COUNT),
            )
            store_vector(
                sums,
                offset + width,
                load_vector(sums, offset + width, LANE_COUNT)
                + load_vector(residuals.hessians, row_offset, LANE_COUNT),
            )


@helper
def fit_hypercube(
    bins: U8x2,
    row_start: int,
    row_count: int,
    residuals: Residuals,
    grid: Grid,
    should_reduce: bool,
    penalty: float,
    rng: U64,
    buffers: UpdateBuffers,
    hypercubes: PackedHypercubes,
    hypercube: int,
) -> bool:
    """Fit entry `hypercube` of `hypercubes`. Return False, without writing it, if the update is trivial.

    A cell's value is gradient / (hessian + `penalty`). Unless `should_reduce`, every cut is kept, which a
    forest uses to refit its tables. On return, `buffers.sums` holds each cell's terms.
    """
    field_count, initial_cell_count = _compute_field_sizes(grid, buffers.reducer.sizes)
    cut_count, residual_bin_count = grid.counts[0], grid.counts[1] + 1
    find_cells(
        bins, row_start, row_count, grid.cut_axes[:cut_count], grid.cut_bins[:cut_count], buffers.cells
    )
    _build_histogram(row_count, initial_cell_count, grid, residuals, buffers)
    if should_reduce and not reduce_hypercube(buffers.reducer, field_count, rng):
        return False
    cell_count = _store_remaining_cuts(grid, should_reduce, buffers, hypercubes, hypercube)
    sums = buffers.sums
    width = hypercubes.width
    fill_zeros(sums, cell_count * 4)
    for cell in range(initial_cell_count):
        offset = np.int64(buffers.cell_map[cell]) * 4
        terms = load_vector(sums, offset, 4)
        for residual_bin in range(residual_bin_count):
            terms += load_vector(buffers.histogram, (cell * residual_bin_count + residual_bin) * 4, 4)
        store_vector(sums, offset, terms)
    table = hypercubes.values[hypercubes.cell_starts[hypercube] * width :]
    regularizer = np.float32(max(penalty, 1e-30))
    if width == 1:
        for cell in range(cell_count):
            table[cell] = sums[cell * 4 + GRADIENT] / (sums[cell * 4 + HESSIAN] + regularizer)
        return True
    _sum_outputs(row_count, cell_count, width, residuals, buffers)
    for cell in range(cell_count):
        cell_values, cell_sums = table[cell * width :], buffers.output_sums[cell * 2 * width :]
        for output in range(width):
            cell_values[output] = cell_sums[output] / (cell_sums[width + output] + regularizer)
    return True
