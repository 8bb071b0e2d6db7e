"""Inferring the limits of a numeric label, beyond which a prediction would be impossible."""

from bearpipe.utils.arrays import F64, Array

_MIN_SKEWED_ROWS = 20
_MIN_SKEWED_VARIATION = 2 / 3  # standard deviation over mean; a uniform distribution from 0 has 0.58
_MIN_ROWS = 100
_MIN_POINT_MASS_ROWS = 5
_MIN_POINT_MASS_FRACTION = 0.01


def _infer_lower_bound(values: F64, weights: Array, lowest: float, is_forecast: bool) -> float | None:
    """A small sample of a signed label can be all positive by chance, and a trend can later cross zero."""
    is_lowest = values == lowest
    if lowest == 0 and weights[is_lowest].sum() > 1:
        return 0.0
    if not is_forecast and is_lowest.sum() >= max(
        _MIN_POINT_MASS_ROWS, _MIN_POINT_MASS_FRACTION * len(values)
    ):
        return lowest  # such as the end of a rating scale
    if lowest < 0 or not values.any():
        return None
    relative = values / values.max()
    is_skewed = len(values) >= _MIN_SKEWED_ROWS and relative.std() > _MIN_SKEWED_VARIATION * relative.mean()
    return 0.0 if is_skewed or (len(values) >= _MIN_ROWS and not is_forecast) else None


def infer_bounds(
    values: F64, weights: Array, extremes: F64, is_forecast: bool
) -> tuple[float | None, float | None]:
    """Return the lower and the upper bound, or None, from a sample and the exact `extremes`."""
    lowest, highest = extremes.tolist()
    lower = _infer_lower_bound(values, weights, lowest, is_forecast)
    negated_upper = _infer_lower_bound(-values, weights, -highest, is_forecast)
    return lower, None if negated_upper is None else 0 - negated_upper
