"""A forest model's updates: many hypercubes of one part, all fitted to the same residuals."""

from typing import NamedTuple

from bearpipe.jit import helper, kernel
from bearpipe.kernels.apply import PackedHypercubes
from bearpipe.kernels.grids import AxisTable, draw_random_grid, draw_stratified
from bearpipe.kernels.update import Grid, Residuals, UpdateBuffers, fit_hypercube
from bearpipe.utils.arrays import F32, I32, I64, U64, U8x2


class ForestState(NamedTuple):
    bins: U8x2
    row_count: int
    axes: AxisTable
    residuals: Residuals
    rng: U64
    grid: Grid
    buffers: UpdateBuffers


class GridLimits(NamedTuple):
    """The finest start grid allowed."""

    cell_count: int
    residual_cut_count: int
    residual_cuts: F32  # the candidates


@helper
def _copy_cuts(packed: PackedHypercubes, index: int, grid: Grid) -> None:
    first = packed.cut_starts[index]
    grid.counts[0], grid.counts[1] = packed.cut_starts[index + 1] - first, 0
    for cut in range(grid.counts[0]):
        grid.cut_axes[cut], grid.cut_bins[cut] = packed.cut_axes[first + cut], packed.cut_bins[first + cut]


@kernel
def fit_updates(
    state: ForestState,
    part: I32,
    output: int,
    limits: GridLimits,
    update_count: int,
    packed: PackedHypercubes,
    hypercube_count: I64,
) -> None:
    """Write the nontrivial updates to `packed`. If `part` is empty, refit the tables that it holds."""
    bins, row_count, axes, residuals, rng, grid, buffers = state
    is_new = len(part) > 0
    index = 0
    for _ in range(update_count):
        if is_new:
            draw_random_grid(axes, part, output, limits.cell_count, 256, rng, grid)
            grid.counts[1] = cut_count = limits.residual_cut_count
            for cut in range(cut_count):
                choice = draw_stratified(cut, cut_count, len(limits.residual_cuts), rng)
                grid.residual_cuts[cut] = limits.residual_cuts[choice]
        else:
            _copy_cuts(packed, index, grid)
        index += fit_hypercube(bins, 0, row_count, residuals, grid, is_new, 0.0, rng, buffers, packed, index)
    hypercube_count[0] = index
