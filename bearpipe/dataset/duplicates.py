"""Deciding whether identical rows are independent observations, or copies of one.

Copies on both sides of a fold would leak. But in a table of a few discrete columns, identical rows arise by
chance, and holding them out together would hide what new rows are like.
"""

from collections.abc import Sequence

import numpy as np

from bearpipe.features.hashing import hash_rows
from bearpipe.features.summary import Summary
from bearpipe.io.row_operations import get_frequencies, get_numbers
from bearpipe.io.rows import RowBlock
from bearpipe.utils.arrays import I64, Array
from bearpipe.utils.statistics import count_weighted_values

_SIMULATED_ROWS = 2_000
_MIN_CHANCE_FRACTION = 0.1  # of the duplicates, that shuffled columns must also give
_MIN_SINGLETON_RATIO = 1.5  # rows seen once over rows seen twice; it is about 2 in a long-tailed sample
_MIN_LABEL_COVERAGE = 0.9
_MIN_FEATURE_COVERAGE = 0.75


def _get_column(sample: RowBlock, column: int) -> Array:
    return sample.texts[column].codes if column in sample.texts else get_numbers(sample, column)


def _compute_probabilities(values: Array, frequencies: I64) -> Array:
    """They are sorted, so that the order of categories cannot affect draws from them."""
    counts = count_weighted_values(values, frequencies)[1]
    return np.sort(counts / counts.sum())


def _estimate_distinct_fraction(summary: Summary, columns: Sequence[int]) -> float:
    """Return the fraction of rows that would be distinct if `columns` were shuffled independently."""
    rng, log_matches = np.random.default_rng(0), np.full(_SIMULATED_ROWS, np.log(summary.row_count))
    for column in columns:
        probabilities = _compute_probabilities(
            _get_column(summary.sample, column), get_frequencies(summary.sample)
        )
        log_matches += np.log(rng.choice(probabilities, _SIMULATED_ROWS, p=probabilities))
        if log_matches.max() < -30:
            return 1.0
    matches = np.exp(log_matches.clip(-30))
    return float(np.mean(-np.expm1(-matches) / matches))


def _is_saturated(summary: Summary) -> bool:
    """Return whether nearly every row that could occur has occurred, so that new rows will be repeats."""
    sample, frequencies = summary.sample, get_frequencies(summary.sample)
    features, labels = (summary.schema.get_column_indices(role) for role in ("feature", "label"))
    feature_totals = np.bincount(np.unique(hash_rows(sample, features), return_inverse=True)[1], frequencies)
    if len(feature_totals) == sample.row_count:  # the features determine the label
        possible_count = _estimate_distinct_fraction(summary, features) * summary.row_count
        return sample.row_count >= _MIN_FEATURE_COVERAGE * possible_count
    probabilities = _compute_probabilities(hash_rows(sample, labels), frequencies)
    drawn = np.random.default_rng(0).choice(probabilities, 200, p=probabilities)
    totals, counts = np.unique(feature_totals, return_counts=True)
    expected_count = counts @ np.mean(
        -np.expm1(np.outer(totals, np.log1p(-drawn.clip(0, 1 - 1e-9)))) / drawn, axis=1
    )
    return bool(sample.row_count >= _MIN_LABEL_COVERAGE * expected_count)


def are_duplicates_independent(summary: Summary, columns: Sequence[int]) -> bool:
    """`columns` are those that make one training row differ from another."""
    frequencies = get_frequencies(summary.sample)
    mean_frequency = frequencies.mean()
    if mean_frequency == 1:
        return False
    if mean_frequency >= 5 and len(frequencies) >= 8 and 0.5 < frequencies.var() / mean_frequency < 2:
        return True  # Poisson counts, as sampling gives and copying does not
    if 1 - _estimate_distinct_fraction(summary, columns) < _MIN_CHANCE_FRACTION * (1 - 1 / mean_frequency):
        return False
    singleton_count, doubleton_count = (np.count_nonzero(frequencies == count) for count in (1, 2))
    return bool(singleton_count >= _MIN_SINGLETON_RATIO * (doubleton_count + 1)) or _is_saturated(summary)
