"""Selecting and concatenating blocks of parsed rows."""

from collections.abc import Collection, Sequence

import numpy as np

from bearpipe.io.rows import RowBlock, TextColumn
from bearpipe.io.schema.columns import Schema
from bearpipe.utils.arrays import F64, I64, Array


def get_frequencies(rows: RowBlock) -> I64:
    """Return each row's frequency, which is 1 if `rows` stores none."""
    return np.ones(rows.row_count, np.int64) if rows.frequencies is None else rows.frequencies


def get_numbers(rows: RowBlock, column: int) -> F64:
    """Return the values of the number column `column`, or NaNs if `rows` does not store it."""
    if column in rows.number_columns:
        return rows.numbers[rows.number_columns.index(column)]
    return np.full(rows.row_count, np.nan)


def get_weights(rows: RowBlock, schema: Schema) -> F64 | None:
    """Return each row's --weight, or None if `rows` have no such column."""
    column = schema.find_column("weight")
    return get_numbers(rows, column).copy() if column is not None and column in rows.number_columns else None


def get_times(rows: RowBlock, time_column: int) -> F64:
    """Return the values by which `rows` are ordered in time."""
    times = get_numbers(rows, time_column)
    return (
        times.copy() if rows.utc_times is None else np.where(np.isnan(rows.utc_times), times, rows.utc_times)
    )


def drop_unused_values(texts: TextColumn) -> TextColumn:
    """Return `texts` without the values to which no code refers."""
    is_used = np.bincount(texts.codes + 1, minlength=len(texts.values) + 1)[1:] > 0
    if is_used.all():
        return texts
    codes = np.append(np.cumsum(is_used) - 1, -1).astype(np.int32)[texts.codes]
    return TextColumn(codes, [texts.values[index] for index in np.flatnonzero(is_used).tolist()])


def take_rows(rows: RowBlock, row_indices: Array, columns: Collection[int]) -> RowBlock:
    """Return the rows at `row_indices`, with all number columns and only the text columns in `columns`."""
    kept_columns = set(columns)
    texts = {
        column: drop_unused_values(TextColumn(text_column.codes[row_indices], text_column.values))
        for column, text_column in rows.texts.items()
        if column in kept_columns
    }
    frequencies = None if rows.frequencies is None else rows.frequencies[row_indices]
    utc_times = None if rows.utc_times is None else rows.utc_times[row_indices]
    return RowBlock(
        rows.number_columns, rows.numbers.take(row_indices, axis=1), texts, frequencies, utc_times
    )


def find_labelled_rows(schema: Schema, rows: RowBlock) -> Array:
    """Return a mask of the rows that have at least one label. The others are rows to predict."""
    has_label = np.zeros(rows.row_count, bool)
    for index in schema.get_column_indices("label"):
        has_label |= (
            rows.texts[index].codes >= 0 if index in rows.texts else ~np.isnan(get_numbers(rows, index))
        )
    return has_label


def filter_training_rows(rows: RowBlock, schema: Schema) -> RowBlock:
    """Return the rows that have a label and a positive frequency."""
    is_kept = find_labelled_rows(schema, rows) & (get_frequencies(rows) > 0)
    if (weights := get_weights(rows, schema)) is not None:
        is_kept &= weights > 0
    return rows if is_kept.all() else take_rows(rows, np.flatnonzero(is_kept), rows.texts)


def _concatenate_texts(blocks: Sequence[RowBlock], column: int) -> TextColumn:
    code_by_value: dict[str, int] = {}
    codes = []
    for block in blocks:
        texts = block.texts.get(column) or TextColumn(np.full(block.row_count, -1, np.int32), [])
        new_codes = [code_by_value.setdefault(value, len(code_by_value)) for value in texts.values]
        codes.append(np.array([*new_codes, -1], np.int32)[texts.codes])
    return TextColumn(np.concatenate(codes), list(code_by_value))


def concatenate_rows(blocks: Sequence[RowBlock]) -> RowBlock:
    """Return `blocks` as one block. A column that a block does not store is missing in its rows."""
    if len(blocks) == 1:
        return blocks[0]
    number_columns = sorted({*block.number_columns for block in blocks})
    numbers = np.full((len(number_columns), sum(block.row_count for block in blocks)), np.nan)
    start = 0
    for block in blocks:
        numbers[np.searchsorted(number_columns, block.number_columns), start : start + block.row_count] = (
            block.numbers
        )
        start += block.row_count
    texts = {
        column: _concatenate_texts(blocks, column) for column in sorted({*block.texts for block in blocks})
    }
    frequencies, utc_times = np.concatenate([get_frequencies(block) for block in blocks]), None
    if any(block.utc_times is not None for block in blocks):
        utc_times = np.concatenate(
            [
                np.full(block.row_count, np.nan) if block.utc_times is None else block.utc_times
                for block in blocks
            ]
        )
    return RowBlock(number_columns, numbers, texts, frequencies, utc_times)
