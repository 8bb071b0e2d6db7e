"""Offsets, thresholds and bin boundaries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearpipe.features.cuts import MAX_BINS, choose_boundaries, find_offset, find_thresholds

finite_floats = st.floats(allow_nan=False, allow_infinity=False)


def compute_thresholds(values, counts=None):
    distinct = np.unique(np.array(values, float))
    offset = find_offset(float(distinct[0]), float(distinct[-1]))
    return find_thresholds(distinct, np.ones(len(distinct)) if counts is None else counts, offset)


@pytest.mark.parametrize(
    ("values", "offset", "threshold"),
    [
        ([1, 2], 0, 1.498046875),
        ([-2, -1], 0, -1.501953125),
        ([1_000_001, 1_000_002], 1_000_001.5, 1_000_001.5),
        ([-1_000_002, -1_000_001], -1_000_001.5, -1_000_001.5),
        ([-1000, 3000], 0, 999),
    ],
)
def test_offset_and_threshold_match_expected_values(values, offset, threshold):
    assert find_offset(*values) == offset
    assert compute_thresholds(values).tolist() == [threshold]


@given(
    st.one_of(
        st.lists(finite_floats, min_size=1, max_size=MAX_BINS),
        st.lists(st.integers(1_700_000_000, 1_700_000_300), max_size=200).map(lambda times: [0, *times]),
        finite_floats.filter(lambda x: x < 1e308).map(lambda x: [x, np.nextafter(x, np.inf)]),
        st.just([1e-30, 2e-30, 3e-30, 1, 1e30, 2e30]),
    )
)
def test_thresholds_separate_all_distinct_values(values):
    distinct = np.unique(np.array(values, float))
    assert np.searchsorted(compute_thresholds(values), distinct, "right").tolist() == list(
        range(len(distinct))
    )


@given(st.integers(MAX_BINS + 1, 5000), st.floats(1.1, 4), st.integers(0, 99))
def test_bin_count_is_bounded(value_count, skew, seed):
    counts = np.random.default_rng(seed).zipf(skew, value_count).clip(max=2**40)
    boundaries = choose_boundaries(counts)
    assert 0 < len(boundaries) < MAX_BINS
    assert np.all(np.diff(boundaries) > 0) and 0 <= boundaries[0] <= boundaries[-1] < value_count - 1


def test_bins_are_uniform_but_finer_in_the_tails():
    sizes = np.diff(choose_boundaries(np.ones(100_000)), prepend=-1, append=99_999)
    assert len(sizes) > 240
    assert sizes.max() < 1.02 * np.median(sizes)
    assert sizes[:10].sum() < 200 and sizes[-10:].sum() < 200


def test_a_heavily_tied_value_takes_one_bin():
    counts = np.ones(10_000)
    counts[4000] = 1e6
    boundaries = choose_boundaries(counts).tolist()
    assert {3999, 4000} <= set(boundaries)
    assert len(boundaries) > 200
