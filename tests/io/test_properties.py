"""Property-based tests of the reader and the writer."""

import csv
import io
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bearpipe.errors import BearError
from bearpipe.io.parsing.texts import normalize_text
from bearpipe.io.writer import open_prediction_writer
from tests.io.file_variants import format_table
from tests.io.helpers import (
    ChunkedStream,
    build_single_feature_csv,
    infer_schema,
    read_prediction_batches,
    read_prediction_values,
    read_training_values,
    use_small_blocks,
)

NUMBER_CELLS = st.none() | st.floats(allow_nan=False)
TEXT_CELLS = st.text('ab é,;\t|"\n%', max_size=6).map(lambda suffix: "w" + suffix)
TABLE_ROWS = st.lists(st.tuples(NUMBER_CELLS, TEXT_CELLS, st.just(0.5)), min_size=1, max_size=8)
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;|"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
    }
)
HEADER = ["x", "w", "y"]


@given(TABLE_ROWS, DIALECTS, st.integers(16, 200))
def test_csv_round_trips_at_any_block_size(rows, dialect, chunk_bytes):
    rows = [(0.5, "w", 0.5), *rows]
    with pytest.MonkeyPatch.context() as patch:
        use_small_blocks(patch, chunk_bytes)
        values = read_training_values(format_table(rows, HEADER, **dialect))
    assert list(zip(*values.values(), strict=True)) == [(x, normalize_text(word), y) for x, word, y in rows]


@given(TABLE_ROWS, st.integers(1, 9))
def test_passthrough_text_is_exact_at_any_chunk_size(rows, chunk_bytes):
    content = format_table(rows, HEADER).encode()
    schema = infer_schema("x,w,y\n1,a,1\n")
    pipe = ChunkedStream(
        content[start : start + chunk_bytes] for start in range(0, len(content), chunk_bytes)
    )
    with open_prediction_writer("out", schema) as writer:
        for batch in read_prediction_batches(pipe, schema):
            writer.write_batch(batch, [("y", None)])
    with open("out", newline="", encoding="utf-8") as output:
        assert [row[:2] for row in csv.reader(output)] == [
            row[:2] for row in csv.reader(io.StringIO(content.decode()))
        ]


@given(st.integers(-(10**12), 10**12))
def test_formatted_numbers_equal_plain_numbers(cents):
    plain = f"{cents / 100:.2f}"
    english = f"{cents / 100:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert (
        read_training_values(build_single_feature_csv(plain, "$" + english, f"{cents}%"))["x"]
        == [float(plain)] * 3
    )
    assert read_training_values(build_single_feature_csv(german + " €"))["x"] == [float(plain)]


@given(st.datetimes(datetime(1000, 1, 1)))
def test_polars_and_python_timestamp_parsers_agree(timestamp):
    seconds = read_training_values(build_single_feature_csv(*[timestamp.isoformat()] * 70))["x"][0]
    assert read_training_values(build_single_feature_csv(timestamp.strftime("%d %b %Y %H:%M:%S.%f")))[
        "x"
    ] == [seconds]


FRAGMENTS = ["x", "y", "2.5", "1,5", "NA", "1/2/2024", "2024-01-02", "sep=", *'1"",,,;$\n\n\n\r\t \ufeff']


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), st.sampled_from(["y", "0", "1"]))
def test_arbitrary_text_is_parsed_or_raises_bear_error(content, label):
    with suppress(BearError):
        read_training_values(content, labels=(label,))
    with suppress(BearError):
        read_prediction_values(content, infer_schema("x,y\n1,2\n"))
