"""Helpers that call the reader in process, and return its output as plain lists."""

import io
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bearpipe.errors import BearError
from bearpipe.io import source
from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_for_prediction, read_for_training
from bearpipe.io.tables import text as text_tables
from bearpipe.io.writer import open_prediction_writer


def write_table(content, name="t.csv"):
    """Write text, bytes or a data frame (as Parquet) to the file `name`, and return `name`."""
    if isinstance(content, pl.DataFrame):
        content.write_parquet(name)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read_training_batches(*contents, labels=("y",), schema=None, keep_text=False, **settings):
    """Return the batches of one file per content. Each setting is a ColumnOptions or ReadOptions field."""
    columns = {key: settings.pop(key) for key in list(settings) if hasattr(ColumnOptions, key)}
    paths = [write_table(content, f"{'tuvw'[index]}.csv") for index, content in enumerate(contents)]
    return list(
        read_for_training(paths, ColumnOptions(labels, **columns), ReadOptions(**settings), schema, keep_text)
    )


def collect_values(batches):
    """Return each column's values by name, with None for a missing value, and the frequencies under "*"."""
    batches = list(batches)
    values_by_index = {
        index: [] for batch in batches for index in (*batch.rows.number_columns, *batch.rows.texts)
    }
    for batch in batches:
        rows = batch.rows
        numbers = dict(zip(rows.number_columns, rows.numbers.tolist(), strict=True))
        for index, column in values_by_index.items():
            if index in numbers:
                column += [None if math.isnan(number) else number for number in numbers[index]]
            elif texts := rows.texts.get(index):
                column += [texts.values[code] if code >= 0 else None for code in texts.codes]
            else:
                column += [None] * rows.row_count
    values_by_name = {
        batches[-1].schema.columns[index].name: values_by_index[index] for index in sorted(values_by_index)
    }
    if batches and batches[0].rows.frequencies is not None:
        values_by_name["*"] = [int(count) for batch in batches for count in batch.rows.frequencies]
    return values_by_name


def read_training_values(*contents, **settings):
    return collect_values(read_training_batches(*contents, **settings))


def infer_schema(content, **settings):
    return read_training_batches(content, **settings)[-1].schema


def read_prediction_batches(
    content, schema, required_indices=None, with_labels=False, input_schema=None, **options
):
    source = content if isinstance(content, io.IOBase) else write_table(content, "new.csv")
    required_indices = (
        set(schema.get_column_indices("feature")) if required_indices is None else required_indices
    )
    return read_for_prediction(
        source, schema, required_indices, ReadOptions(**options), with_labels, True, input_schema
    )


def read_prediction_values(content, schema, **settings):
    return collect_values(read_prediction_batches(content, schema, **settings))


def capture_error_message(function, *arguments, **settings):
    """Return the one-line message of the BearError that `function` must raise."""
    with pytest.raises(BearError) as error_info:
        function(*arguments, **settings)
    assert "\n" not in str(error_info.value)
    return str(error_info.value)


def assert_contains(message, *substrings):
    assert all(substring in message for substring in substrings), message


def build_single_feature_csv(*cells):
    """Return a table whose feature x has `cells`, and whose label y is 1."""
    return "x,y\n" + "".join(f'"{cell}",1\n' for cell in cells)


def use_small_blocks(monkeypatch, chunk_bytes):
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(text_tables, "_MIN_BLOCK_BYTES", 0)


class ChunkedStream(io.RawIOBase):
    """A stream that returns one of `chunks` per read, and counts the reads."""

    def __init__(self, chunks):
        self.chunks = iter(chunks)
        self.read_count = 0

    def read1(self, chunk_bytes):
        self.read_count += 1
        return next(self.chunks, b"")


def read_feature_values(content, **settings):
    """Return the values of column x, after asserting that training and prediction read the same."""
    training_values = read_training_values(content, **settings)["x"]
    assert read_prediction_values(content, infer_schema(content, **settings))["x"] == training_values
    return training_values


def write_predictions(batches, schema, path="out", **settings):
    """Return the output for `batches` with a constant prediction, which is abbreviated to P."""
    with open_prediction_writer(path, schema, **settings) as writer:
        for batch in batches:
            writer.write_batch(batch, [("y", np.full(batch.rows.row_count, 0.1 + 0.2))])
    return Path(path).read_bytes().replace(b"0.30000000000000004", b"P")
