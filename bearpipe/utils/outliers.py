"""Telling a heavy tail from a few mistyped values."""

import numpy as np

from bearpipe.utils.arrays import F64, Array
from bearpipe.utils.statistics import compute_quantiles

_MAX_ISOLATED_COUNT = 16  # at each end; more are a part of the distribution
_TAIL_INDEX_SAMPLE_SIZE = 50
_MIN_GAP_RATIO = 3.0
_SIGNIFICANT_SPACING = 6.0  # in multiples of an exponential variable's mean, so p is about 0.002


def compute_clipping_range(values: Array, weights: Array) -> tuple[float, float]:
    """Return the range outside which a value is an outlier.

    It extends two widths beyond the range that excludes 0.5% at each end, or one row if that is more.
    """
    tail_fraction = min(max(0.005, 1.5 / len(values)), 0.25)
    low, high = compute_quantiles(values, weights, [tail_fraction, 1 - tail_fraction])
    return low - 2 * (high - low), high + 2 * (high - low)


def _find_upper_limit(deviations: F64, min_outlier: float) -> float:
    """Return the largest deviation that continues the tail below it, or infinity if all do.

    In a Pareto tail, k times the log ratio of the kth largest value to the next is exponentially
    distributed. A spacing far above the mean of the later ones is a gap that the tail cannot explain.
    """
    count = _MAX_ISOLATED_COUNT + _TAIL_INDEX_SAMPLE_SIZE
    positive = deviations[deviations > 0]
    largest = -np.sort(np.partition(-positive, count)[: count + 1] if len(positive) > count else -positive)
    log_ratios = -np.diff(np.log(largest))
    spacings = log_ratios * np.arange(1, len(largest))
    for index in reversed(range(min(_MAX_ISOLATED_COUNT, len(spacings) - 2))):
        later_spacings = spacings[index + 1 : max(len(spacings) // 2, index + 3)]
        if (
            largest[index] > min_outlier
            and log_ratios[index] > np.log(_MIN_GAP_RATIO)
            and spacings[index] > _SIGNIFICANT_SPACING * later_spacings.mean()
        ):
            return float(largest[index + 1]) * (1 + 1e-9)
    return np.inf


def compute_plausible_range(values: F64, weights: Array) -> tuple[float, float]:
    """Return the range that excludes only isolated outliers, such as typing errors."""
    center, (low, high) = float(np.median(values)), compute_clipping_range(values, weights)
    return (
        max(center - _find_upper_limit(center - values, center - low), values.min()),
        min(center + _find_upper_limit(values - center, high - center), values.max()),
    )


def clip_isolated_outliers(values: F64, weights: Array) -> F64:
    """Return `values` with isolated outliers moved to the clipping range, and any heavy tail unchanged."""
    low, high = compute_plausible_range(values, weights)
    return np.where(
        (low <= values) & (values <= high), values, values.clip(*compute_clipping_range(values, weights))
    )
