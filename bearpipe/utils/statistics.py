"""Statistics of weighted samples."""

import numpy as np

from bearpipe.utils.arrays import Array


def count_weighted_values(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the distinct `values` in ascending order, and the relative total weight of each."""
    if weights.min(initial=1) == weights.max(initial=1):
        return np.unique(values, return_counts=True)
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, np.bincount(inverse, weights)


def compute_quantiles(values: Array, weights: Array, levels: Array | list[float]) -> Array:
    """Return weighted quantiles. A level that falls between two values gives their mean."""
    distinct, counts = count_weighted_values(values, weights)
    cumulative = np.cumsum(counts)
    ranks = np.asarray(levels) * cumulative[-1]
    low, high = np.searchsorted(cumulative[:-1], ranks), np.searchsorted(cumulative[:-1], ranks, "right")
    return np.where(low == high, distinct[low], distinct[low] / 2 + distinct[high] / 2)
