"""Retracting part of an earlier hypercube, which is how a constrained chain corrects too steep a slope.

Every table is monotone, so no new table can lower a slope. A retraction is written as a hypercube that is a
negative multiple of its parent. The finished model omits it, and lowers the parent's weight instead.
"""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper
from bearpipe.kernels.apply import PackedHypercubes
from bearpipe.kernels.rng import draw_uniform
from bearpipe.kernels.update import GRADIENT, HESSIAN, Grid
from bearpipe.utils.arrays import F32, F64, I32, U64

NO_PARENT = -1
_MAX_DRAWS = 16
_RATE_FACTOR = 4  # a retraction fits one number, so it needs less shrinkage than a table


class Retractions(NamedTuple):
    """An item for each hypercube of a chain."""

    parents: I32  # NO_PARENT unless it is a retraction
    amounts: F32  # the weight that a retraction removed, or that may still be removed from another


@helper
def draw_parent(retractions: Retractions, packed: PackedHypercubes, count: int, rng: U64, grid: Grid) -> int:
    """Return one of `count` hypercubes that can be retracted, or NO_PARENT. Write its cuts to `grid`."""
    for _ in range(_MAX_DRAWS if count else 0):
        parent = int(count * draw_uniform(rng) ** 2)  # the first tables are the largest
        if retractions.parents[parent] == NO_PARENT and retractions.amounts[parent] > 0:
            first_cut = packed.cut_starts[parent]
            grid.counts[0], grid.counts[1] = packed.cut_starts[parent + 1] - first_cut, 0
            for cut in range(grid.counts[0]):
                grid.cut_axes[cut] = packed.cut_axes[first_cut + cut]
                grid.cut_bins[cut] = packed.cut_bins[first_cut + cut]
            return parent
    return NO_PARENT


@helper
def retract_parent(
    retractions: Retractions,
    packed: PackedHypercubes,
    parent: int,
    index: int,
    sums: F32,
    learning_rate: float,
    l2_penalty: float,
) -> bool:
    """Write the table of hypercube `index`, or return False if a retraction would not lower the loss.

    `sums` holds the terms of each of the parent's cells.
    """
    parent_table = packed.values[packed.cell_starts[parent] : packed.cell_starts[parent + 1]]
    slope, curvature = 0.0, 1e-30
    for cell in range(len(parent_table)):
        slope += parent_table[cell] * sums[cell * 4 + GRADIENT]
        curvature += parent_table[cell] * parent_table[cell] * (sums[cell * 4 + HESSIAN] + l2_penalty)
    amount = np.float32(
        min(-min(_RATE_FACTOR * learning_rate, 1.0) * slope / curvature, retractions.amounts[parent])
    )
    if not amount > 0:
        return False
    retractions.amounts[parent] -= amount
    retractions.parents[index], retractions.amounts[index] = parent, amount
    for cell in range(len(parent_table)):
        packed.values[packed.cell_starts[index] + cell] = -amount * parent_table[cell]
    return True


def compute_remaining_weights(retractions: Retractions, count: int) -> F64:
    """Return the weights of the first `count` hypercubes after their retractions, whose own weights are 0."""
    parents, amounts = (array[:count] for array in retractions)
    is_retraction = parents != NO_PARENT
    weights = 1 - np.bincount(parents[is_retraction], amounts[is_retraction], count)
    return np.where(is_retraction | (weights < 1e-5), 0.0, weights)
