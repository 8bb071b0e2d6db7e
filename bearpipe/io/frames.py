"""Reading a polars data frame into batches, by the same rules as a Parquet file."""

from collections.abc import Iterator, Set

import polars as pl

from bearpipe.io.batch import Batch
from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_prediction_table, read_training_table
from bearpipe.io.schema.columns import Schema
from bearpipe.io.tables.typed import TypedTable

_TABLE_NAME = "the data frame"


def read_frame_for_training(frame: pl.DataFrame, column_options: ColumnOptions) -> Iterator[Batch]:
    return read_training_table(TypedTable(_TABLE_NAME, frame), column_options, ReadOptions())


def read_frame_for_prediction(
    frame: pl.DataFrame, schema: Schema, required_indices: Set[int]
) -> Iterator[Batch]:
    return read_prediction_table(
        TypedTable(_TABLE_NAME, frame), schema, required_indices, ReadOptions(), keep_text=False
    )
