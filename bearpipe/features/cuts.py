"""Thresholds that cut a feature into bins of about equal frequency: its copula."""

import numpy as np

from bearpipe.features.paw import get_paw_lower_bounds, round_to_paw
from bearpipe.utils.arrays import F64, I64, Array

MAX_BINS = 255
_TAIL_FRACTION = 0.01
_TAIL_CUTS = 16


def choose_boundaries(counts: Array) -> I64:
    """Given the frequency of each distinct value, return the index that ends each bin but the last."""
    if len(counts) <= MAX_BINS:
        return np.arange(max(len(counts) - 1, 0))
    bin_count = MAX_BINS - 2 * _TAIL_CUTS - 1
    weights, bin_weight = counts, counts.sum() / bin_count
    # A heavily tied value is capped at the weight of two bins, so it gets one and leaves the others more.
    for _ in range(4):
        if weights.max() <= 2 * bin_weight:
            break
        weights = np.minimum(counts, 2 * bin_weight)
        bin_weight = weights.sum() / bin_count
    bins = (np.cumsum(weights) - weights / 2) // bin_weight
    cumulative = np.cumsum(counts)
    tail_ranks = max(cumulative[-1] * _TAIL_FRACTION, 2) ** (np.arange(_TAIL_CUTS) / _TAIL_CUTS)
    low = np.searchsorted(cumulative, tail_ranks)
    high = np.searchsorted(cumulative, cumulative[-1] - tail_ranks, "right") - 1
    return np.unique(np.concatenate([np.flatnonzero(np.diff(bins)), low, high]).clip(0, len(counts) - 2))


def find_offset(low: float, high: float) -> float:
    """Return the midpoint of a range that is further from zero than it is wide, and otherwise 0."""
    return low / 2 + high / 2 if max(low, -high) > high - low else 0.0


def find_thresholds(distinct: F64, counts: Array, offset: float) -> F64:
    """Return the least value of each bin but the first: a paw's lower bound, if that separates the bins."""
    boundaries = choose_boundaries(counts)
    below, above = distinct[boundaries], distinct[boundaries + 1]
    middle = below / 2 + above / 2
    rounded = get_paw_lower_bounds(round_to_paw(middle - offset)) + offset
    return np.where((below < rounded) & (rounded <= above), rounded, np.where(below < middle, middle, above))
