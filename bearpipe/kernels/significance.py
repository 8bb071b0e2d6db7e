"""Bear's test of whether two adjacent slices of a hypercube differ."""

import math

import numpy as np

from bearpipe.jit import helper
from bearpipe.utils.arrays import F32

_MAX_EXACT_DEGREES = 100  # beyond this the Wilson-Hilferty approximation is within 0.0001


@helper
def compute_chi_squared(left: F32, right: F32, left_total: float, right_total: float) -> float:
    """Return the statistic for the difference between two slices of counts, or 0 if either is empty."""
    if left_total == 0 or right_total == 0:
        return 0.0
    one = np.float32(1)
    left_scale, right_scale = one / np.float32(left_total), one / np.float32(right_total)
    statistic = np.float32(0)
    for cell in range(len(left)):
        difference = left[cell] * left_scale - right[cell] * right_scale
        variance = (left[cell] + one) * left_scale * left_scale + (
            right[cell] + one
        ) * right_scale * right_scale
        statistic += difference * difference / variance
    return float(np.float64(statistic))


@helper
def compute_p_value(statistic: float, degrees_of_freedom: int) -> float:
    """Return the chi-squared upper-tail probability, which is the probability of merging."""
    if degrees_of_freedom > _MAX_EXACT_DEGREES:
        variance = 2 / (9 * degrees_of_freedom)
        return 0.5 * math.erfc(
            (math.pow(statistic / degrees_of_freedom, 1 / 3) - 1 + variance) / math.sqrt(2 * variance)
        )
    if statistic > 4 * _MAX_EXACT_DEGREES:
        return 0.0
    half_statistic = statistic / 2
    p_value, term, shape = 0.0, math.exp(-half_statistic), 1.0
    if degrees_of_freedom % 2:
        p_value, term, shape = (
            math.erfc(math.sqrt(half_statistic)),
            term * 2 * math.sqrt(half_statistic / math.pi),
            1.5,
        )
    for _ in range(degrees_of_freedom // 2):
        p_value += term
        term *= half_statistic / shape
        shape += 1
    return p_value
