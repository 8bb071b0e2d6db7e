"""Converting parsed values and results to output columns, and output columns to delimited text."""

import io

import polars as pl

from bearpipe.io.batch import Batch, Dialect
from bearpipe.io.formulas import escape_formulas
from bearpipe.io.parsing.texts import cast_to_text
from bearpipe.io.rows import TextColumn
from bearpipe.utils.arrays import F64

type ColumnValues = F64 | TextColumn | None
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_UNSUPPORTED_CSV_TYPES = (pl.Duration, pl.Binary, pl.List, pl.Array, pl.Struct, pl.Object)


def build_series(values: ColumnValues, row_count: int) -> pl.Series:
    """Return `values` as a series of `row_count` rows, with null for a missing value."""
    if values is None:
        return pl.Series(dtype=pl.Null).clear(row_count)
    if isinstance(values, TextColumn):
        return pl.Series([*values.values, None], dtype=pl.String).gather(values.codes)
    return pl.Series(values, nan_to_null=True)


def rebuild_input_column(batch: Batch, index: int, numbers: F64 | None, dialect: Dialect | None) -> pl.Series:
    """Return input column `index`, rebuilt from its parsed values.

    With a `dialect` it is formatted as text. Without one it stays typed, for Parquet.
    """
    if numbers is None or index in batch.rows.texts:
        return build_series(batch.rows.texts.get(index), batch.rows.row_count)
    cells = build_series(numbers, len(numbers))
    if batch.schema.columns[index].kind == "date":
        cells = (cells * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        if dialect:
            cells = cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    elif dialect:
        cells = cells.cast(pl.String).str.strip_suffix(".0")
        if dialect.decimal == ",":
            cells = cells.str.replace(".", ",", literal=True)
    return cells


def build_named_frame(names: list[str], cells: list[pl.Series]) -> pl.DataFrame:
    """Return a frame of `cells`, with underscores appended to a repeated name."""
    columns: dict[str, pl.Series] = {}
    for name, column in zip(names, cells, strict=True):
        while name in columns:
            name += "_"
        columns[name] = column
    return pl.DataFrame(columns)


def format_json_lines(names: list[str], cells: list[pl.Series]) -> bytes:
    """Return one JSON object for each row of `cells`."""
    cells = [cast_to_text(column) if column.dtype == pl.Binary else column for column in cells]
    return build_named_frame(names, cells).write_ndjson().encode()


def format_csv(cells: list[pl.Series], dialect: Dialect, escapes_formulas: bool) -> bytes:
    """Return the columns in `cells` as delimited text, without a header."""
    cells = [
        cast_to_text(column) if isinstance(column.dtype, _UNSUPPORTED_CSV_TYPES) else column
        for column in cells
    ]
    if escapes_formulas:
        cells = [
            escape_formulas(cast_to_text(column)) if isinstance(column.dtype, _TEXT_TYPES) else column
            for column in cells
        ]
    frame = pl.DataFrame([column.alias(str(position)) for position, column in enumerate(cells)])
    # Write to a buffer, so that a full disk or a closed pipe raises Python's OSError, not a polars error.
    buffer = io.BytesIO()
    frame.write_csv(
        buffer, include_header=False, separator=dialect.separator, decimal_comma=dialect.decimal == ","
    )
    return buffer.getvalue()
