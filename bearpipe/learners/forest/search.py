"""Bear's search over assemblies. A model is its parent plus the plain average of its updates."""

import logging
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from bearpipe.learners.base import FittedModel, TaskId, TrainingProblem
from bearpipe.learners.deadline import Deadline
from bearpipe.learners.forest.updater import MAX_PART_FEATURES, ForestUpdater
from bearpipe.model.hypercube_model import HypercubeModel, Part, format_assembly, join_on_shared_axes
from bearpipe.model.hypercubes import Hypercubes, concatenate_hypercubes, deduplicate_hypercubes
from bearpipe.serving.packing import create_empty_hypercubes
from bearpipe.utils.arrays import Array
from bearpipe.utils.disk_cache import DiskBackedCache
from bearpipe.utils.progress import Progress

type Assembly = tuple[tuple[int, ...], ...]

logger = logging.getLogger(__name__)
MAX_HYPERCUBES = 100_000  # a model with so many distinct hypercubes has converged, and gets no more updates
_INITIAL_UPDATES = 16
_STEP_NANOSECONDS = 4e6
_REFRESH_GROWTH = 2.0  # refreshing at each doubling costs no more than the updates did
_EMITTED_MODEL_COUNT = 8


@dataclass(eq=False)
class Node:
    index: int
    assembly: Assembly
    parent: Node | None
    base: Node | None  # the model that it was built from
    batches: list[Hypercubes]  # their weights are counts of updates
    hypercube_count: int = 0
    update_count: int = 0
    ancestor_update_counts: list[int] = field(default_factory=list)  # when it was last refreshed
    loss: float = 0.0

    @property
    def lineage(self) -> list[Node]:
        """From the node of its first part to itself."""
        return [*self.parent.lineage, self] if self.parent else []

    def is_stale(self, growth: float) -> bool:
        pairs = zip(self.lineage, self.ancestor_update_counts, strict=False)
        return any(ancestor.update_count > growth * update_count for ancestor, update_count in pairs)

    def merge_batches(self) -> Hypercubes:
        if len(self.batches) > 1:
            self.batches = [deduplicate_hypercubes(concatenate_hypercubes(self.batches))[0]]
            self.hypercube_count = len(self.batches[0])
        return self.batches[0]


class ForestSearch:
    def __init__(self, problem: TrainingProblem, task: TaskId, memory_limit: int) -> None:
        self._problem, self._task = problem, task
        self._updater = updater = ForestUpdater(problem, task)
        self._increments = DiskBackedCache(updater.initial_residuals.size, memory_limit)  # over each parent
        self._root = Node(0, (), None, None, [], loss=self._compute_loss(updater.initial_residuals))
        self._nodes_by_assembly: dict[Assembly, Node] = {(): self._root}
        self._nodes = [self._root]
        self._improvements = np.zeros(64)

    def _compute_loss(self, residuals: Array) -> float:
        return float(np.einsum("ro,ro,r->", residuals, residuals, self._updater.weights, dtype=np.float64))

    def _compute_weight(self, node: Node) -> float:
        return self._root.loss / max(node.loss, 1e-12 * self._root.loss) - 1

    def _get_increment(self, node: Node, parent_residuals: Array, growth: float = _REFRESH_GROWTH) -> Array:
        """Return what `node` adds to its parent, refitted if an ancestor's updates have grown by `growth`."""
        if node.is_stale(growth):
            node.batches = [self._updater.refit_tables(node.merge_batches(), parent_residuals)]
            increment: Array = self._updater.sum_tables(node.batches[0]) / np.float32(node.update_count)
            self._increments[node.index] = increment.ravel()
            node.ancestor_update_counts = [ancestor.update_count for ancestor in node.lineage[:-1]]
        return self._increments[node.index].reshape(parent_residuals.shape)

    def _compute_residuals(self, node: Node, growth: float = _REFRESH_GROWTH) -> Array:
        residuals = self._updater.initial_residuals
        for ancestor in node.lineage:
            residuals = residuals - self._get_increment(ancestor, residuals, growth)
        return residuals

    def _update_node(self, node: Node) -> None:
        assert node.parent and node.base
        updater, part = self._updater, node.assembly[-1]
        affordable_count = int(_STEP_NANOSECONDS / updater.estimate_update_nanoseconds(part))
        update_count = max(min(max(node.update_count, _INITIAL_UPDATES), affordable_count), 1)
        residuals = self._compute_residuals(node.parent)
        increment = self._get_increment(node, residuals)
        hypercubes = updater.fit_updates(part, residuals, update_count)
        node.update_count += update_count
        self._problem.on_progress(Progress(update_count=update_count))
        change = updater.sum_tables(hypercubes) - np.float32(update_count) * increment
        increment = increment + change / np.float32(node.update_count)
        self._increments[node.index], node.loss = increment.ravel(), self._compute_loss(residuals - increment)
        node.batches.append(hypercubes)
        node.hypercube_count += len(hypercubes)
        if node.hypercube_count > 2 * len(node.batches[0]) + 1000 or len(node.batches) > 1000:
            node.merge_batches()
        # To favour simple models, one is drawn by its improvement on its base, and not by its own weight.
        self._improvements[node.index] = max(self._compute_weight(node) - self._compute_weight(node.base), 0)

    def _add_node(self, assembly: Assembly, base: Node) -> Node:
        parent = self._nodes_by_assembly[assembly[:-1]]
        node = Node(
            len(self._nodes), assembly, parent, base, [create_empty_hypercubes(self._updater.output_count)]
        )
        node.ancestor_update_counts = [ancestor.update_count for ancestor in parent.lineage]
        self._nodes_by_assembly[assembly] = node
        self._nodes.append(node)
        self._increments[node.index] = np.zeros(self._updater.initial_residuals.size, np.float32)
        if node.index == len(self._improvements):
            self._improvements = np.append(self._improvements, 0 * self._improvements)
        return node

    def _draw_node(self) -> Node:
        """Draw any node but the root. All share one unit of bonus, so that useless ones can combine."""
        cumulative = np.cumsum(self._improvements[1 : len(self._nodes)] + 1 / (len(self._nodes) - 1))
        return self._nodes[
            1 + int(np.searchsorted(cumulative[:-1], self._updater.rng.random() * cumulative[-1]))
        ]

    def _run_step(self) -> None:
        rng, node = self._updater.rng, self._draw_node()
        if len(self._updater.usable_features) > 1 and rng.random() < 0.5:
            other_assembly = self._draw_node().assembly
            attachment = other_assembly[rng.integers(len(other_assembly))]
            melted = (*node.assembly[:-1], tuple(sorted({*node.assembly[-1], *attachment})))
            assembly = melted if rng.random() < 0.5 else (*node.assembly, attachment)
            if assembly[-1] in assembly[:-1] or len(assembly[-1]) > MAX_PART_FEATURES:
                return
            node = self._nodes_by_assembly.get(assembly) or self._add_node(assembly, node)
        if len(node.batches[0]) < MAX_HYPERCUBES:
            self._update_node(node)

    def _find_best_nodes(self) -> list[Node]:
        return sorted(self._nodes[1:], key=lambda node: node.loss)[:_EMITTED_MODEL_COUNT]

    def _estimate_build_seconds(self) -> float:
        nodes = [ancestor for node in self._find_best_nodes() for ancestor in node.lineage]
        stale_count = sum(node.hypercube_count for node in set(nodes) if node.is_stale(1))
        refresh_seconds = 1e-9 * stale_count * self._updater.estimate_update_nanoseconds(())
        return refresh_seconds + 2e-6 * sum(node.hypercube_count for node in nodes)

    def run_steps(self, deadline: Deadline, step_count: int | None) -> None:
        """Search for `step_count` steps, or until `deadline` if that is None."""
        if not self._root.loss:
            return
        for feature in self._updater.usable_features.tolist():
            if deadline.remaining_seconds > 0:
                self._update_node(self._add_node(((feature,),), self._root))
        step, reserved_seconds = 0, 0.0
        while len(self._nodes) > 1 and step != step_count and deadline.remaining_seconds > reserved_seconds:
            if len(self._updater.usable_features) == 1 and len(self._nodes[1].batches[0]) >= MAX_HYPERCUBES:
                logger.info(
                    "stopped early, after %.1f s: the only model has converged", deadline.elapsed_seconds
                )
                break
            self._run_step()
            step += 1
            if step % 32 == 0 and step_count is None:
                reserved_seconds = self._estimate_build_seconds()

    def _build_part(self, node: Node) -> tuple[Part, Hypercubes]:
        assert node.parent
        hypercubes = node.merge_batches()
        # The part's fall in loss is attributed evenly to its cuts.
        mean_gain = max(node.parent.loss - node.loss, 0) / self._updater.weights.sum()
        cut_gain = mean_gain * node.update_count / max(float(hypercubes.weights @ hypercubes.cut_counts), 1)
        trivial_count = node.update_count - int(hypercubes.update_counts.sum())
        gains = np.full(len(hypercubes.gains), cut_gain, np.float32)
        return (
            Part(list(node.assembly[-1]), node.update_count, trivial_count),
            replace(hypercubes.scale_weights(1 / node.update_count), gains=gains),
        )

    def _build_model(self, node: Node) -> FittedModel:
        updater, problem = self._updater, self._problem
        residuals = self._compute_residuals(node, growth=1)
        built = [self._build_part(ancestor) for ancestor in node.lineage]
        parts, by_part = [part for part, _ in built], [hypercubes for _, hypercubes in built]
        all_hypercubes = concatenate_hypercubes([create_empty_hypercubes(updater.output_count), *by_part])
        axes, hypercubes = join_on_shared_axes([(updater.axes, all_hypercubes)])
        model = HypercubeModel(
            constant=updater.constant,
            axes=axes,
            hypercubes=hypercubes,
            update_count=node.update_count,
            trivial_update_count=parts[-1].trivial_update_count if parts else 0,
            loss_curve=np.empty((2, 0)),
            parts=parts,
            part_indices=np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, by_part))),
        )
        increments = (updater.initial_residuals - residuals)[problem.scoring_rows]
        scores = problem.loss.link.to_scores(updater.constant) + increments
        weight = node.update_count or problem.merge_weight
        return FittedModel(model, scores, format_assembly(node.assembly), self._task, weight)

    def build_models(self) -> list[FittedModel]:
        """Return the empty model and the best others, refreshed and self-contained."""
        return [self._build_model(node) for node in (self._root, *self._find_best_nodes())]
