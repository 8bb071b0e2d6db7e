"""Applying a number column's own format: its currency, unit, durations or booleans."""

import numpy as np
import polars as pl

from bearpipe.io.parsing.durations import parse_duration
from bearpipe.io.parsing.numbers import encode_currencies
from bearpipe.io.parsing.texts import encode_texts, normalize_text, parse_boolean
from bearpipe.io.parsing.units import strip_unit
from bearpipe.io.raw_batch import InvalidCellError
from bearpipe.io.rows import TextColumn
from bearpipe.io.schema.columns import Column
from bearpipe.utils.arrays import F64


def has_column_format(column: Column) -> bool:
    return bool(column.currency or column.unit or column.duration_format or column.is_boolean)


def apply_column_format(cells: pl.Series, column: Column) -> tuple[pl.Series, F64 | None]:
    """Return the cells that remain for `NumberParser`, and the values of any others, with NaN elsewhere.

    Raise InvalidCellError if a cell has a currency other than that of `column`.
    """
    if column.currency:
        # Polars parses what remains of the commonest form, $12.50, many times faster than `parse_number`.
        is_plain = cells.str.contains(rf"^{pl.escape_regex(column.currency)}\d+(\.\d\d)?$")
        cells = cells.str.strip_prefix(column.currency).zip_with(is_plain, cells)
        check_currency(encode_texts(cells.str.strip_chars("0123456789.,")), column.currency)
    if not (column.unit or column.duration_format) and (
        not column.is_boolean or cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()
    ):
        return cells, None
    texts = encode_texts(cells)
    remaining_texts, values = extract_formatted_values(texts.values, column)
    return (
        pl.Series([*remaining_texts, None], dtype=pl.String).gather(texts.codes),
        np.append(values, np.nan)[texts.codes],
    )


def extract_formatted_values(texts: list[str], column: Column) -> tuple[list[str], F64]:
    """Return what remains of each text for `NumberParser`, and the value of a duration or boolean, or NaN."""
    texts = list(map(normalize_text, texts))
    if column.unit:
        return [strip_unit(text, column.unit) for text in texts], np.full(len(texts), np.nan)
    duration_format = column.duration_format
    values = [
        parse_duration(text, duration_format) if duration_format else parse_boolean(text) for text in texts
    ]
    remaining_texts = [text if value is None else "" for text, value in zip(texts, values, strict=True)]
    return remaining_texts, np.array(values, float)


def check_currency(texts: TextColumn, currency: str) -> None:
    """Raise InvalidCellError if a cell has a currency other than `currency`."""
    currencies = encode_currencies(texts)
    if codes := [code for code, value in enumerate(currencies.values) if value != currency]:
        raise InvalidCellError(
            np.flatnonzero(np.isin(currencies.codes, codes)),
            f"is in another currency than the column, which is in {currency}; convert it",
        )
