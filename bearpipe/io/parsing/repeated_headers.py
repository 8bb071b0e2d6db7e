"""Removing repeated header rows, such as those of files that were concatenated with `cat`."""

import numpy as np
import polars as pl

from bearpipe.io.parsing.numbers import is_number, parse_number
from bearpipe.io.raw_batch import RawBatch
from bearpipe.io.schema.names import normalize_name
from bearpipe.io.tables.head import HeadRow


class RepeatedHeaderFilter:
    """Remove the rows that equal a table's header from its raw batches."""

    def __init__(self, header: HeadRow | None) -> None:
        # A header with a single name is indistinguishable from a value.
        self.names = names = header.cells if header and header.filled_count > 1 else []
        # Only rows that match the header in this column are compared in full.
        self.header_probe_index = next(
            (index for index in reversed(range(len(names))) if names[index] and not is_number(names[index])),
            None,
        )

    def drop_headers(self, raw_batch: RawBatch) -> RawBatch:
        """Return `raw_batch` without the rows that equal the header."""
        if self.header_probe_index is None or raw_batch.block is None:
            return raw_batch
        name, cells = self.names[self.header_probe_index], raw_batch.columns[self.header_probe_index]
        if cells.dtype != pl.String or not (is_candidate := cells == name).any():
            return raw_batch
        is_kept = np.ones(len(raw_batch), bool)
        for row in is_candidate.arg_true():
            pairs = zip(raw_batch.columns, self.names, strict=False)
            is_kept[row] = not all(_is_column_name(column[row], name) for column, name in pairs)
        return raw_batch.take_rows(is_kept)


def _is_column_name(cell: str | float | None, name: str) -> bool:
    if isinstance(cell, float):
        return cell == parse_number(name, ".")
    return normalize_name(cell or "").strip('"') == normalize_name(name)
