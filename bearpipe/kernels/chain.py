"""Advancing one member of a bag: each update is fitted to its current residuals, and scaled down.

A member's rows are in random order, and are divided into windows: one or more of training rows, then one of
validation rows. An update reads one window. A window's scores are brought up to date only when it is next
read, which keeps them in cache however long the table is.
"""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import call_kernel, helper, kernel
from bearpipe.kernels.apply import BLOCK_ROWS, PackedHypercubes, add_hypercube_range
from bearpipe.kernels.gradients import Window, select_output
from bearpipe.kernels.greedy import SplitSearchBuffers, SplitSearchSample, build_greedy_grid
from bearpipe.kernels.grids import AxisTable, draw_random_grid
from bearpipe.kernels.monotone import enforce_monotonicity
from bearpipe.kernels.pool import PartPool, draw_part, record_part
from bearpipe.kernels.retraction import NO_PARENT, Retractions, draw_parent, retract_parent
from bearpipe.kernels.rng import draw_integer, draw_uniform, shuffle_prefix
from bearpipe.kernels.update import (
    GRADIENT,
    HESSIAN,
    SQUARED_GRADIENT,
    Grid,
    Residuals,
    UpdateBuffers,
    fill_zeros,
    fit_hypercube,
)
from bearpipe.utils.arrays import F32, F64, I32, I64, U8, U64, F32x2, U8x2

RESIDUAL_BINS = 4
UPDATE_COUNT, HYPERCUBE_COUNT = range(2)  # indices in `ChainState.counts`
_MAX_BINS = 32  # along one axis of a random grid
_MIN_INFORMATIVE_ROWS = 30  # in the sample that chooses a greedy grid
_RARE_FRACTION = 0.08
_NEGLIGIBLE_LOGIT = 1 / 32  # with many classes, most cells say almost nothing about most of them
_ROUNDING_UNIT = 1 << 22  # values keep one mantissa bit, so models compress; later updates correct the error


class ChainSettings(NamedTuple):
    gradient_kernel: int  # addresses of the loss's kernels
    loss_kernel: int
    loss_parameter: float
    max_step: float
    learning_rate: float
    noise_shrinkage: float  # how far the learning rate falls for an update whose gain noise could explain
    l2_penalty: float
    greedy_fraction: float  # of start grids
    depth: int  # cuts in a greedy grid, and features in a random one
    max_cells: int
    candidate_count: int
    greedy_sample_size: int
    max_features: int
    retraction_fraction: float  # of updates


class ChainState(NamedTuple):
    bins: U8x2
    targets: F32
    weights: F32
    row_counts: F32
    scores: F32
    window_starts: I64
    window_sizes: I64
    applied_counts: I64  # [window] hypercubes that its scores include
    axes: AxisTable
    features: I32  # those with more than one bin, in any order
    is_allowed: U8  # [feature]
    informative_fractions: F64  # [output] of the rows, that hold most of its variance
    directions: I32  # [feature] -1 if decreasing, 1 if increasing, and otherwise 0
    pool: PartPool
    rng: U64
    counts: I64


class Workspace(NamedTuple):
    """Buffers that the members on one thread share."""

    residuals: Residuals
    hessian_sums: F32  # [output]
    grid: Grid
    split_search: SplitSearchBuffers
    buffers: UpdateBuffers
    line_buffers: F32x2


@helper
def _refresh_window(
    chain: ChainState, settings: ChainSettings, packed: PackedHypercubes, index: int, buffers: UpdateBuffers
) -> Window:
    """Add the hypercubes that window `index` lacks to its scores, and return it."""
    start, width = chain.window_starts[index], packed.width
    stop, first, last = (
        start + chain.window_sizes[index],
        chain.applied_counts[index],
        chain.counts[HYPERCUBE_COUNT],
    )
    add_hypercube_range(
        packed, first, last, chain.bins, start, stop, chain.scores, buffers.cells[:BLOCK_ROWS]
    )
    chain.applied_counts[index] = last
    scores = chain.scores[start * width : stop * width]
    return Window(
        chain.targets[start:stop],
        chain.weights[start:stop],
        chain.row_counts[start:stop],
        scores,
        width,
        settings.loss_parameter,
    )


@helper
def _draw_start_grid(
    chain: ChainState, settings: ChainSettings, start: int, row_count: int, output: int, workspace: Workspace
) -> None:
    rng, grid, features, pool, axes = chain.rng, workspace.grid, chain.features, chain.pool, chain.axes
    if settings.max_features < len(features):
        shuffle_prefix(rng, features, settings.max_features)
        for index in range(len(features)):
            chain.is_allowed[features[index]] = index < settings.max_features
        features = features[: settings.max_features]
    if draw_uniform(rng) < settings.greedy_fraction:
        sample_size = min(
            row_count,
            max(
                settings.greedy_sample_size, int(_MIN_INFORMATIVE_ROWS / chain.informative_fractions[output])
            ),
        )
        first = draw_integer(rng, row_count - sample_size + 1) // 16 * 16
        terms = workspace.residuals.terms[first * 4 :]
        build_greedy_grid(
            SplitSearchSample(chain.bins, start + first, sample_size, terms, output),
            axes,
            features,
            min(settings.candidate_count, len(features)),
            settings.depth,
            settings.l2_penalty,
            rng,
            workspace.split_search,
            grid,
        )
    else:
        length = draw_part(pool, axes, features, chain.is_allowed, settings.depth, rng)
        draw_random_grid(axes, pool.part[:length], output, settings.max_cells, _MAX_BINS, rng, grid)
    grid.counts[1] = RESIDUAL_BINS - 1
    for cut in range(RESIDUAL_BINS - 1):
        grid.residual_cuts[cut] = workspace.residuals.values[draw_integer(rng, row_count)]
    if chain.informative_fractions[output] < _RARE_FRACTION:
        grid.residual_cuts[0] = 0  # random rows would seldom separate a rare outcome from the rest


@helper
def _compute_gain(sums: F32, cell_count: int, l2_penalty: float) -> tuple[float, float]:
    """Return the fall in the tested output's loss at a learning rate of 1, and that expected from noise."""
    gain = squared_gradient = hessian = degrees_of_freedom = np.float32(0)
    penalty = np.float32(l2_penalty)
    for cell in range(cell_count):
        inverse_hessian = np.float32(1) / (sums[cell * 4 + HESSIAN] + penalty)
        gain += sums[cell * 4 + GRADIENT] * sums[cell * 4 + GRADIENT] * inverse_hessian
        degrees_of_freedom += sums[cell * 4 + HESSIAN] * inverse_hessian
        squared_gradient += sums[cell * 4 + SQUARED_GRADIENT]
        hessian += sums[cell * 4 + HESSIAN]
    return np.float64(gain), np.float64(degrees_of_freedom * squared_gradient / (hessian + penalty))


@helper
def _attribute_gain(
    cut_axes: I32, sums: F32, cell_count: int, l2_penalty: float, gain: float, out: F32
) -> None:
    """Divide `gain` among the axes, at their first cuts, by the gain that would be lost without each."""
    stride, cut, total, penalty = 1, 0, 1e-30, np.float32(l2_penalty)
    full_gain, _ = _compute_gain(sums, cell_count, l2_penalty)
    while cut < len(cut_axes):
        bin_count = 2
        while cut + bin_count - 1 < len(cut_axes) and cut_axes[cut + bin_count - 1] == cut_axes[cut]:
            out[cut + bin_count - 1] = 0
            bin_count += 1
        reduced_gain = np.float32(0)
        for outer in range(0, cell_count, stride * bin_count):
            for cell in range(outer, outer + stride):
                gradient, hessian = np.float32(0), penalty
                for index in range(bin_count):
                    offset = np.uint64((cell + index * stride) * 4)
                    gradient, hessian = gradient + sums[offset], hessian + sums[offset + np.uint64(HESSIAN)]
                reduced_gain += gradient * gradient / hessian
        out[cut] = full_gain - reduced_gain if full_gain > reduced_gain else 0.0
        total += out[cut]
        stride, cut = stride * bin_count, cut + bin_count - 1
    for cut in range(len(cut_axes)):
        out[cut] *= gain / total


@helper
def _scale_and_round(table: F32, learning_rate: float, zero_threshold: float, max_step: float) -> None:
    limit = np.float32(max_step)
    for index in range(len(table)):
        value = table[index] if abs(table[index]) > np.float32(zero_threshold) else np.float32(0)
        value = limit if value > limit else -limit if value < -limit else value
        bits = np.float32(value * np.float32(learning_rate)).view(np.int32)
        table[index] = np.int32((bits + _ROUNDING_UNIT // 2) & -_ROUNDING_UNIT).view(np.float32)


@helper
def _commit_hypercube(
    chain: ChainState,
    settings: ChainSettings,
    packed: PackedHypercubes,
    gains: F32,
    retractions: Retractions,
    workspace: Workspace,
) -> None:
    """Apply the learning rate to the hypercube that was just written to `packed`, and count it."""
    index, width = chain.counts[HYPERCUBE_COUNT], packed.width
    first_cut, low, high = packed.cut_starts[index], packed.cell_starts[index], packed.cell_starts[index + 1]
    cut_axes = packed.cut_axes[first_cut : packed.cut_starts[index + 1]]
    sums, cut_bins = workspace.buffers.sums, packed.cut_bins[first_cut:]
    retractions.parents[index], retractions.amounts[index] = NO_PARENT, 0
    if width == 1:
        retractions.amounts[index] = enforce_monotonicity(
            packed.values[low:high],
            sums,
            cut_axes,
            cut_bins,
            chain.axes,
            chain.directions,
            settings.l2_penalty,
            workspace.line_buffers,
        )
    gain, noise_gain = _compute_gain(sums, high - low, settings.l2_penalty)
    rate = settings.learning_rate * max(1 - settings.noise_shrinkage * noise_gain / (gain + 1e-30), 0.1)
    _scale_and_round(
        packed.values[low * width : high * width],
        rate,
        _NEGLIGIBLE_LOGIT if width > 1 else 0.0,
        settings.max_step,
    )
    record_part(chain.pool, index, cut_axes, chain.axes, gain - noise_gain)
    realized_gain = max(gain - noise_gain, 0.0) * rate * (2 - rate)
    _attribute_gain(cut_axes, sums, high - low, settings.l2_penalty, realized_gain, gains[first_cut:])
    chain.counts[HYPERCUBE_COUNT] += 1


@kernel
def advance_chain(
    chain: ChainState,
    settings: ChainSettings,
    packed: PackedHypercubes,
    gains: F32,
    retractions: Retractions,
    workspace: Workspace,
    checkpoints: I64,
    hypercube_counts: I64,
    losses: F64,
) -> None:
    """Update until each of `checkpoints`, and write the hypercube count and total validation loss there.

    `gains` has an item for each cut in `packed`.
    """
    bins, rng, counts, window_count = chain.bins, chain.rng, chain.counts, len(chain.applied_counts) - 1
    residuals, grid, buffers = workspace.residuals, workspace.grid, workspace.buffers
    for checkpoint in range(len(checkpoints)):
        while counts[UPDATE_COUNT] < checkpoints[checkpoint]:
            index = counts[UPDATE_COUNT] % window_count
            start, row_count = chain.window_starts[index], chain.window_sizes[index]
            window = _refresh_window(chain, settings, packed, index, buffers)
            call_kernel(settings.gradient_kernel, (window, residuals))
            output = select_output(window, rng, workspace.hessian_sums, residuals) if packed.width > 1 else 0
            counts[UPDATE_COUNT] += 1
            penalty, slot, parent = settings.l2_penalty, counts[HYPERCUBE_COUNT], NO_PARENT
            if settings.retraction_fraction and draw_uniform(rng) < settings.retraction_fraction:
                parent = draw_parent(retractions, packed, slot, rng, grid)
            if parent == NO_PARENT:
                _draw_start_grid(chain, settings, start, row_count, output, workspace)
            if not fit_hypercube(
                bins,
                start,
                row_count,
                residuals,
                grid,
                parent == NO_PARENT,
                penalty,
                rng,
                buffers,
                packed,
                slot,
            ):
                continue
            if parent == NO_PARENT:
                _commit_hypercube(chain, settings, packed, gains, retractions, workspace)
            elif retract_parent(
                retractions, packed, parent, slot, buffers.sums, settings.learning_rate, penalty
            ):
                fill_zeros(gains[packed.cut_starts[slot] :], grid.counts[0])
                counts[HYPERCUBE_COUNT] += 1
        hypercube_counts[checkpoint] = counts[HYPERCUBE_COUNT]
        validation = _refresh_window(chain, settings, packed, window_count, buffers)
        call_kernel(settings.loss_kernel, (validation, losses[checkpoint:]))
