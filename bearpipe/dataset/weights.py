"""How much one copy of a row counts: as evidence in Bear's test, and as weight in the loss."""

from typing import NamedTuple

import numpy as np

from bearpipe.dataset.binned import BinnedRows
from bearpipe.utils.arrays import F64

_MAX_MEAN_COUNT = 10_000  # more evidence than this changes no test, and would drive probabilities to 0 and 1
_MAX_RELATIVE_WEIGHT = 1e12
_WINSORIZING_LEVEL = 0.99


class CopyWeights(NamedTuple):
    """Factors of each row's frequency. An array of one item stands for all rows."""

    counts: F64
    weights: F64  # scaled so that a typical observation weighs 1, as the L2 penalty assumes


def compute_copy_weights(rows: BinnedRows, has_independent_duplicates: bool) -> CopyWeights:
    frequencies, weights = (
        rows.frequencies,
        np.ones(1) if rows.weights is None or not rows.row_count else rows.weights,
    )
    if frequencies.max(initial=1) == 1:
        counts = np.ones(1)
    elif has_independent_duplicates:
        counts = np.array([min(_MAX_MEAN_COUNT / frequencies.mean(), 1)])
    else:
        counts = 1 / frequencies
    observation_weights = weights / counts
    typical_weight = observation_weights.clip(
        None, np.quantile(observation_weights, _WINSORIZING_LEVEL)
    ).mean()
    # Rounded to float32, so that multiplying all weights by a constant gives exactly the same values.
    relative_weights = (weights / typical_weight).clip(
        1 / _MAX_RELATIVE_WEIGHT / frequencies.max(initial=1), _MAX_RELATIVE_WEIGHT
    )
    return CopyWeights(counts, relative_weights.astype(np.float32).astype(np.float64))
