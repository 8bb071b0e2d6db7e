"""Fitting a forest model's updates: the Python side of the `fit_updates` kernel."""

import math

import numpy as np
from msgspec.structs import replace

from bearpipe.kernels.apply import get_padded_width
from bearpipe.kernels.forest import ForestState, GridLimits, fit_updates
from bearpipe.kernels.rng import create_rng
from bearpipe.kernels.update import (
    FREQUENCY,
    GRADIENT,
    HESSIAN,
    create_grid,
    create_residuals,
    create_update_buffers,
)
from bearpipe.learners.axes import fit_axes
from bearpipe.learners.base import TaskId, TrainingProblem
from bearpipe.model.hypercubes import Hypercubes, concatenate_hypercubes
from bearpipe.serving.engine import sum_hypercubes
from bearpipe.serving.packing import allocate_packed, pack_hypercubes, unpack_hypercubes
from bearpipe.utils.arrays import F32, I32, Array
from bearpipe.utils.ragged import compute_offsets

MAX_PART_FEATURES = 10
_MAX_SLOTS = 1 << 14  # cells times residual bins, in a start grid
_CUT_SAMPLE_ROWS = 1024


def _isolate_missing_bins(hypercubes: Hypercubes, missing_cuts: I32) -> Hypercubes:
    """Add a cut that isolates missing values along each axis that is cut. The tables must then be refitted.

    No single row differs significantly from anything, so a large bin of missing values would absorb its
    neighbours one by one, however different they are.
    """
    if not len(hypercubes) or missing_cuts.max() < 0:
        return hypercubes
    starts = hypercubes.find_field_starts()
    ends, axes = np.append(starts[1:], len(hypercubes.cut_axes)), hypercubes.cut_axes[starts]
    cuts, first_fields = missing_cuts[axes], np.searchsorted(starts, compute_offsets(hypercubes.cut_counts))
    needs_cut = (cuts >= 0) & (hypercubes.cut_bins[np.where(cuts == 0, starts, ends - 1)] != cuts)
    cell_counts = np.multiply.reduceat(ends - starts + 1 + needs_cut, first_fields[:-1])
    needs_cut &= np.repeat(cell_counts <= _MAX_SLOTS, np.diff(first_fields))
    cell_counts = np.where(cell_counts <= _MAX_SLOTS, cell_counts, hypercubes.cell_counts)
    positions = np.where(cuts, ends, starts)[needs_cut]
    return replace(
        hypercubes,
        cut_counts=hypercubes.cut_counts + np.add.reduceat(needs_cut, first_fields[:-1]),
        cell_counts=cell_counts,
        cut_axes=np.insert(hypercubes.cut_axes, positions, axes[needs_cut]),
        cut_bins=np.insert(hypercubes.cut_bins, positions, cuts[needs_cut]),
        gains=np.insert(hypercubes.gains, positions, 0),
        values=np.zeros((cell_counts.sum(), hypercubes.values.shape[1]), np.float32),
    )


class ForestUpdater:
    def __init__(self, problem: TrainingProblem, task: TaskId) -> None:
        loss, dataset, seed = problem.loss, problem.dataset, problem.derive_seed(task)
        self._row_count = row_count = dataset.row_count
        self.output_count = loss.label.output_count
        self._width = get_padded_width(self.output_count)
        self.weights = dataset.frequencies.astype(np.float32)
        self.constant = loss.fit_constant(dataset.labels, dataset.frequencies)
        targets = loss.link.to_targets(dataset.labels)
        # Every task orders categories alike, so that their hypercubes can merge.
        shared_rng = np.random.default_rng(problem.derive_seed(()))
        self.axes, self._axis_table, self.usable_features, bins = fit_axes(
            dataset,
            np.arange(row_count),
            targets,
            self.weights,
            self.output_count,
            shared_rng,
            adds_residual_order=False,
        )
        outputs = (
            targets[:, None] == np.arange(self.output_count) if self.output_count > 1 else targets[:, None]
        )
        if len(loss.label.classes) == 1:
            outputs = outputs * 0 + self.constant
        self.initial_residuals = ((outputs - self.constant) / loss.link.scale).astype(np.float32)
        self.rng = np.random.default_rng(seed)
        residuals = create_residuals(row_count, self._width)
        buffers = create_update_buffers(row_count, _MAX_SLOTS, self._width)
        self._state = ForestState(
            bins, row_count, self._axis_table, residuals, create_rng(*seed), create_grid(), buffers
        )
        self._terms = residuals.terms.reshape(-1, 4)[:row_count]
        self._terms[:, HESSIAN] = self.weights
        if self._width > 1:
            residuals.hessians.reshape(-1, self._width)[:row_count] = self.weights[:, None]

    def _set_residuals(self, residuals: Array, tested_output: int) -> None:
        self._state.residuals.values[: self._row_count] = residuals[:, tested_output]
        self._terms[:, GRADIENT] = residuals[:, tested_output] * self.weights
        if self._width > 1:
            gradients = self._state.residuals.gradients.reshape(-1, self._width)
            gradients[: self._row_count, : self.output_count] = residuals * self.weights[:, None]

    def _count_bins(self, feature: int) -> int:
        first, last = self._axis_table.feature_starts[feature : feature + 2]
        return int(self._axis_table.sizes[first:last].max())

    def _choose_grid_limits(self, part: tuple[int, ...], residuals: F32) -> GridLimits:
        """Allow every bin if the hypercube is small enough, and otherwise coarsen all fields evenly."""
        cuts = np.unique(residuals[:_CUT_SAMPLE_ROWS])[1:]
        if len(cuts) == 0:
            cuts = np.unique(residuals)[1:]
        cell_count = math.prod(map(self._count_bins, part))
        if cell_count * (len(cuts) + 1) <= _MAX_SLOTS and len(cuts) < 256:
            return GridLimits(cell_count, len(cuts), cuts)
        slot_count = min(max(4 * self._row_count, 4096), _MAX_SLOTS)
        level_count = min(len(cuts) + 1, max(int(slot_count ** (1 / (len(part) + 1))), 4), 32)
        return GridLimits(
            max(min(cell_count, slot_count // level_count), 2 ** len(part)), level_count - 1, cuts
        )

    def estimate_update_nanoseconds(self, part: tuple[int, ...]) -> float:
        """This sizes batches, so it is a formula: a measurement would make --work irreproducible."""
        slot_count = min(math.prod(map(self._count_bins, part)) * self._row_count, _MAX_SLOTS // 2)
        return 400 + self._row_count * (3 + self._width // 4) + 8 * slot_count

    def fit_updates(self, part: tuple[int, ...], residuals: Array, update_count: int) -> Hypercubes:
        """Return the hypercubes of the nontrivial updates."""
        axis = self._axis_table.feature_starts[part[0]]  # if there are missing values, they are its bin 0
        if len(part) > 1 or self._axis_table.missing_cuts[axis] < 0:
            return self._run_kernel(part, residuals, self.weights, update_count)
        # Test known values alone, so that the missing bin cannot absorb them. Retry trivial updates with it.
        is_known = self._state.bins[axis, : self._row_count] > 0
        hypercubes = self._run_kernel(part, residuals, self.weights * is_known, update_count)
        retried = self._run_kernel(part, residuals, self.weights, update_count - len(hypercubes))
        return concatenate_hypercubes([hypercubes, retried])

    def _run_kernel(
        self, part: tuple[int, ...], residuals: Array, frequencies: F32, update_count: int
    ) -> Hypercubes:
        """Bear's test counts `frequencies`. Tables are filled from all rows."""
        self._terms[:, FREQUENCY] = frequencies
        output = int(self.rng.integers(self.output_count))
        self._set_residuals(residuals, output)
        limits = self._choose_grid_limits(part, residuals[:, output])
        cut_count = min(limits.cell_count, 255 * len(part))
        packed = allocate_packed(
            update_count, update_count * cut_count, update_count * limits.cell_count, self._width
        )
        count, sorted_part = np.zeros(1, np.int64), np.array(sorted(part, key=self._count_bins), np.int32)
        fit_updates(self._state, sorted_part, output, limits, update_count, packed, count)
        hypercubes = unpack_hypercubes(packed, count[0], self.output_count)
        isolated = _isolate_missing_bins(hypercubes, self._axis_table.missing_cuts)
        return hypercubes if isolated is hypercubes else self.refit_tables(isolated, residuals)

    def refit_tables(self, hypercubes: Hypercubes, residuals: Array) -> Hypercubes:
        self._set_residuals(residuals, 0)
        packed, no_limits = pack_hypercubes(hypercubes), GridLimits(0, 0, np.empty(0, np.float32))
        fit_updates(
            self._state, np.empty(0, np.int32), 0, no_limits, len(hypercubes), packed, np.zeros(1, np.int64)
        )
        return replace(
            hypercubes, values=unpack_hypercubes(packed, len(hypercubes), self.output_count).values
        )

    def sum_tables(self, hypercubes: Hypercubes) -> Array:
        """Return [row, output] the sum of `hypercubes` on the training rows."""
        return sum_hypercubes(pack_hypercubes(hypercubes), self._state.bins, self._row_count)[
            :, : self.output_count
        ]
