"""Initial grids with random cuts, and the axis metadata that all initial grids use."""

from typing import NamedTuple

from bearpipe.jit import helper
from bearpipe.kernels.rng import draw_integer, draw_uniform
from bearpipe.kernels.update import Grid
from bearpipe.utils.arrays import I32, U64


class AxisTable(NamedTuple):
    """A feature has one axis per bin ordering: missing first, missing last, or by a class's frequency."""

    feature_starts: I32  # feature f has the axes from [f] up to [f + 1]
    features: I32  # [axis]
    sizes: I32  # [axis] bin count
    missing_cuts: I32  # [axis] the cut that isolates missing values, or -1
    outputs: I32  # [axis] the class whose frequency orders its bins, or -1


@helper
def choose_axis(axes: AxisTable, feature: int, output: int, rng: U64) -> int:
    """Return the axis of `feature` that is ordered for `output`, or else a random one of its axes."""
    axis_start, axis_stop = axes.feature_starts[feature], axes.feature_starts[feature + 1]
    for axis in range(axis_start, axis_stop):
        if axes.outputs[axis] == output:
            return axis
    return axis_start + draw_integer(rng, axis_stop - axis_start)


@helper
def add_cut(grid: Grid, axis: int, cut: int) -> None:
    """Insert a cut into `grid`, sorted by axis and bin, unless it is a duplicate."""
    insert_index = cut_count = grid.counts[0]
    while (
        insert_index > 0
        and grid.cut_axes[insert_index - 1] * 256 + grid.cut_bins[insert_index - 1] >= axis * 256 + cut
    ):
        insert_index -= 1
    if (
        insert_index < cut_count
        and grid.cut_axes[insert_index] == axis
        and grid.cut_bins[insert_index] == cut
    ):
        return
    for index in range(cut_count, insert_index, -1):
        grid.cut_axes[index], grid.cut_bins[index] = grid.cut_axes[index - 1], grid.cut_bins[index - 1]
    grid.cut_axes[insert_index], grid.cut_bins[insert_index] = axis, cut
    grid.counts[0] += 1


@helper
def draw_stratified(stratum: int, stratum_count: int, choice_count: int, rng: U64) -> int:
    """Return a random integer from one of `stratum_count` equal strata of `range(choice_count)`."""
    stratum_start = stratum * choice_count // stratum_count
    return stratum_start + draw_integer(rng, (stratum + 1) * choice_count // stratum_count - stratum_start)


@helper
def draw_random_grid(
    axes: AxisTable, part: I32, output: int, max_cells: int, max_bins: int, rng: U64, grid: Grid
) -> int:
    """Write random cuts of `part` to `grid`, for about `max_cells` cells. Return the cell count.

    `part` must be sorted by bin count, so that larger features receive the cells that smaller ones cannot
    use.
    """
    grid.counts[0], cell_count = 0, 1
    for index in range(len(part)):
        axis = choose_axis(axes, part[index], output, rng)
        bin_count, missing_cut = axes.sizes[axis], axes.missing_cuts[axis]
        target_bin_count = int((max_cells // cell_count) ** (1 / (len(part) - index)) + 1e-9)
        cut_count = min(bin_count, max_bins, max(2, target_bin_count)) - 1
        cell_count *= cut_count + 1
        # A coarse grid would rarely isolate missing values at random.
        if missing_cut >= 0 and cut_count < bin_count - 1 and draw_uniform(rng) < cut_count / (cut_count + 3):
            add_cut(grid, axis, missing_cut)
            cut_count -= 1
        for cut in range(cut_count):
            add_cut(grid, axis, draw_stratified(cut, cut_count, bin_count - 1, rng))
    return cell_count
