"""Reading pipes, compressed files and unsupported formats."""

import gzip
import os
import threading

import pytest
import zstandard

from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_for_training
from tests.io.file_variants import FILE_VARIANTS, REFERENCE_CSV
from tests.io.helpers import (
    assert_contains,
    capture_error_message,
    collect_values,
    read_training_values,
    write_table,
)


def test_parquet_is_read_from_fifo():
    os.mkfifo("fifo")
    writer = threading.Thread(target=write_table, args=(FILE_VARIANTS["parquet"], "fifo"))
    writer.start()
    assert collect_values(
        read_for_training(["fifo"], ColumnOptions(("y",)), ReadOptions())
    ) == read_training_values(REFERENCE_CSV)
    writer.join()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"x,y\n", "no rows"),
        (gzip.compress(REFERENCE_CSV.encode())[:-20], "truncated"),
        (zstandard.compress(REFERENCE_CSV.encode())[:-20], "truncated"),
        (gzip.compress(REFERENCE_CSV.encode()) + b"more", "corrupt"),
        (FILE_VARIANTS["parquet"][:-20], "Parquet"),
        (b"PK\x03\x04...", "workbook"),
    ],
    ids=range(7),
)
def test_unreadable_input_is_rejected_with_cause(content, cause):
    assert_contains(capture_error_message(read_training_values, content), "t.csv", cause)


def test_text_with_parquet_prefix_is_read_as_text():
    assert read_training_values("PAR1,y\nx^2,1\n") == {"PAR1": ["x^2"], "y": [1]}
