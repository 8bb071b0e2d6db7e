"""Prefetching in a background thread."""

import pytest

from bearpipe.utils.threads import prefetch_items


def test_prefetching_preserves_order():
    assert list(prefetch_items(range(5))) == [0, 1, 2, 3, 4]


def test_a_producer_error_follows_the_items_before_it():
    items = prefetch_items(1 / divisor for divisor in (1, 0))
    assert next(items) == 1
    with pytest.raises(ZeroDivisionError):
        next(items)
