"""Writing predictions beside the input columns."""

import gzip
import os
import pty
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import zstandard

from bearpipe.io.batch import Batch
from bearpipe.io.rows import TextColumn
from bearpipe.io.writer import open_prediction_writer
from bearpipe.serialization.codec import pack_value, unpack_value
from tests.io.helpers import (
    ChunkedStream,
    capture_error_message,
    infer_schema,
    read_prediction_batches,
    read_training_batches,
    write_predictions,
    write_table,
)


def test_rows_of_empty_cells_are_predicted_and_blank_lines_skipped(schema):
    assert (
        write_predictions(read_prediction_batches("a,b\n5,v\n\n,\n", schema), schema)
        == b"a,b,y\n5,v,P\n,,P\n"
    )


def test_blank_lines_are_predicted_with_at_most_one_feature():
    one_feature_schema, no_feature_schema = (
        infer_schema("1,13\n", labels=("1",)),
        infer_schema("42\n", labels=("0",)),
    )
    assert (
        write_predictions(
            read_prediction_batches(ChunkedStream([b"\n", b"1.50\n", b"\n"]), one_feature_schema),
            one_feature_schema,
        )
        == b",P\n1.50,P\n,P\n"
    )
    assert (
        write_predictions(read_prediction_batches("\n\n", no_feature_schema), no_feature_schema) == b"P\nP\n"
    )


def test_ids_and_features_are_written_verbatim():
    schema = infer_schema("a,k,y,b\n1,x,2,u\n", ids=("k",))
    content = 'B,y,k,a\n" v,w",9, 007,1.50\nNA,9,1e3,$2\n'
    assert (
        write_predictions(read_prediction_batches(content, schema), schema)
        == b'k,B,a,y\n 007," v,w",1.50,P\n1e3,NA,$2,P\n'
    )
    assert (
        write_predictions(read_prediction_batches(content, schema), schema, features_out=False)
        == b"k,y\n 007,P\n1e3,P\n"
    )


@pytest.mark.parametrize(
    "content", ["a,b\n1.0,u\n", "y,a,b,z\n9,1.0,u,9\n", "a,y,b\n1.0,9,u\n", "a,b\n1.0,u,,\n"]
)
def test_all_passthrough_paths_write_same_line(content, schema):
    assert write_predictions(read_prediction_batches(content, schema), schema) == b"a,b,y\n1.0,u,P\n"


def test_header_only_input_writes_header(schema):
    assert write_predictions(read_prediction_batches("a,b\n", schema), schema) == b"a,b,y\n"
    assert write_predictions(read_prediction_batches("", schema), schema) == b""


def test_path_suffix_selects_output_format(schema):
    rows = list(read_prediction_batches("a\tb\n5\tv\n", schema))
    assert (
        write_predictions(rows, schema) == write_predictions(rows, schema, "o.tsv") == b"a\tb\ty\n5\tv\tP\n"
    )
    assert (
        write_predictions(rows, schema, "o.CSV")
        == write_predictions(rows, schema, output_type="csv")
        == b"a,b,y\n5,v,P\n"
    )
    for name in ("o.csv", "o.csv.gz", "o.csv.zst", "o.parquet"):
        write_predictions(rows * 2, schema, name)
    uncompressed = Path("o.csv").read_bytes()
    assert gzip.decompress(Path("o.csv.gz").read_bytes()) == uncompressed
    assert zstandard.decompress(Path("o.csv.zst").read_bytes(), 1000) == uncompressed
    assert pl.read_parquet("o.parquet").rows() == [("5", "v", 0.1 + 0.2)] * 2


def test_failure_preserves_existing_output_file(schema):
    write_table("old", "out")
    capture_error_message(write_predictions, read_prediction_batches("a,b\noops,v\n", schema), schema)
    assert Path("out").read_text() == "old"


@pytest.mark.parametrize(
    "content", ["k,x,y\n01,a,1\n02,b,\n", pl.DataFrame({"k": ["01", "02"], "x": ["a", "b"], "y": [1, None]})]
)
def test_filtered_batch_round_trips_through_serialization(content):
    (batch,) = read_training_batches(content, ids=("k",), keep_text=True)
    unpacked = unpack_value(pack_value(batch.take_rows(np.array([False, True]))), Batch)
    assert unpacked.rows.texts[1].values == ["b"]
    assert (
        write_predictions([unpacked, batch.take_rows(np.array([False, False]))], batch.schema)
        == b"k,x,y\n02,b,P\n"
    )


def test_cells_without_passthrough_are_formatted_from_values():
    (batch,) = read_training_batches(
        "x,t,e,k,y\n3,2024-03-15,,01,1\n0.1,2024-03-15 01:02:03.5,,,1\n", ids=("k",)
    )
    expected = b"k,x,t,e,y\n01,3,2024-03-15,,P\n,0.1,2024-03-15 01:02:03.500,,P\n"
    assert write_predictions([Batch(batch.schema, batch.rows)], batch.schema) == expected


@pytest.mark.parametrize(
    ("content", "expected"), [("1,2\n", "1,0.5\n1,,a\n"), ("x,y\n1,2\n", "x,y,class\n1,0.5,\n1,,a\n")]
)
def test_later_writes_may_add_result_columns(content, expected):
    (batch,) = read_training_batches(content, labels=("1",), keep_text=True)
    for path in ("out", "out.parquet"):
        with open_prediction_writer(path, batch.schema, header=["y", "class"]) as writer:
            writer.write_batch(batch, [("y", np.array([0.5]))])
            writer.write_batch(batch, [("y", None), ("class", TextColumn(np.zeros(1, np.int32), ["a"]))])
    assert Path("out").read_text() == expected
    assert pl.read_parquet("out.parquet").rows() == [("1", 0.5, None), ("1", None, "a")]


def test_control_characters_are_escaped_on_terminal(schema, monkeypatch):
    master_descriptor, slave_descriptor = pty.openpty()
    with open(slave_descriptor, "w") as stdout, open(master_descriptor, "rb", buffering=0) as terminal_output:
        monkeypatch.setattr(sys, "stdout", stdout)
        with open_prediction_writer("-", schema) as writer:
            writer.write_batch(next(read_prediction_batches("5,\x1b[2J\n", schema)), [("y", None)])
        assert os.read(terminal_output.fileno(), 100).startswith(rb"5,\x1b[2J,")
