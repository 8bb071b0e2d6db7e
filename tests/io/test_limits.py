"""Small files that decode to very large tables."""

import polars as pl
import pytest

from bearpipe.io.tables import typed
from bearpipe.io.tables.parquet_footer import read_row_group_sizes
from tests.io.helpers import capture_error_message, read_training_batches, read_training_values, write_table


@pytest.mark.parametrize(
    "cells", [["a" * 10_000] * 200, [f"{index:010000}" for index in range(200)], [7] * 500_000], ids=range(3)
)
def test_parquet_that_expands_past_the_limit_is_rejected(cells, monkeypatch):
    monkeypatch.setattr(typed, "_MAX_DECODED_BYTES", 1 << 20)
    monkeypatch.setattr(typed, "_MAX_EXPANSION_FACTOR", 1)
    monkeypatch.setattr(typed, "_MAX_BATCH_TEXT_BYTES", 1 << 16)
    message = capture_error_message(read_training_values, pl.DataFrame({"x": cells, "y": 1}))
    assert "over the limit of 1 MB" in message


def test_parquet_with_long_text_is_read_in_small_batches(monkeypatch):
    monkeypatch.setattr(typed, "_MAX_BATCH_TEXT_BYTES", 10_000)
    batches = read_training_batches(pl.DataFrame({"x": ["a" * 1000] * 95, "y": 1}))
    row_counts = [batch.rows.row_count for batch in batches]
    assert (max(row_counts), sum(row_counts)) == (10, 95)


def test_row_group_sizes_are_read_from_the_footer():
    pl.DataFrame({"x": range(250)}).write_parquet("t.parquet", row_group_size=125)
    with open("t.parquet", "rb") as file:
        assert [row_count for _, row_count in read_row_group_sizes(file)] == [125, 125]
    with open(write_table(b"PAR1\x15\xff\xff\x02\0\0\0PAR1"), "rb") as file:
        assert read_row_group_sizes(file) == []


def test_row_of_too_many_empty_cells_is_rejected():
    message = capture_error_message(read_training_values, "x,y\n" + "1,2\n" * 200 + "," * 100_000)
    assert "line 202: 100,001 columns are over the limit" in message


def test_blank_lines_are_read_in_small_batches():
    row_counts = [batch.rows.row_count for batch in read_training_batches("x,y\n1,2\n" + "\n" * 3_000_000)]
    assert sum(row_counts) == 3_000_001
    assert max(row_counts) <= 1 << 20
