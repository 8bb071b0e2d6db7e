"""Reading a Parquet file or a data frame as raw batches."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import polars as pl

from bearpipe.errors import DataError
from bearpipe.io.raw_batch import MAX_BATCH_CELLS, RawBatch, check_column_count
from bearpipe.io.tables.head import HeadRow
from bearpipe.io.tables.parquet_footer import read_row_group_sizes

_MAX_BATCH_ROWS = 1 << 17
_MAX_BATCH_TEXT_BYTES = 32 << 20
# A Parquet row group or batch may decode to the greater of these.
_MAX_DECODED_BYTES = 1 << 30
_MAX_EXPANSION_FACTOR = 100


def _measure_cells(cells: pl.Series) -> pl.Series | None:
    """Return the byte count of each cell without copying it, or None if the type is not text."""
    match cells.dtype:
        case pl.String():
            return cells.str.len_bytes()
        case pl.Categorical() | pl.Enum():
            return cells.cat.len_bytes()
        case pl.Binary():
            return cells.bin.size()
    return None


class TypedTable:
    """A Parquet file or a data frame. Its column names are the only row of `head`."""

    separator = ","

    def __init__(
        self, name: str, frame: pl.DataFrame | pl.LazyFrame, max_decoded_bytes: int | None = None
    ) -> None:
        self.max_decoded_bytes = max_decoded_bytes
        self.name = name
        self.frame = frame
        with self._translate_read_errors():
            self.frame_schema = frame.collect_schema()
        check_column_count(len(self.frame_schema), name)
        self.head = [HeadRow(0, [name.strip() for name in self.frame_schema])]

    @contextmanager
    def _translate_read_errors(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise DataError(f"{self.name} cannot be read as Parquet ({cause}); copy it again") from None

    def check_decoded_size(self, byte_count: float) -> None:
        """Raise DataError if `byte_count` exceeds `max_decoded_bytes`."""
        if self.max_decoded_bytes and byte_count > self.max_decoded_bytes:
            raise DataError(
                f"{self.name} has a group of rows that decodes to {byte_count / 2**20:,.0f} MB, "
                f"over the limit of {self.max_decoded_bytes >> 20:,} MB; write smaller row groups, or CSV"
            )

    def _split_frame(self, frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield `frame` in slices of bounded text size. Repeated strings share memory until copied."""
        if self.max_decoded_bytes is None:
            yield frame
            return
        row_bytes = np.zeros(len(frame), np.int64)
        for lengths in map(_measure_cells, frame.get_columns()):
            if lengths is not None:
                row_bytes += (lengths.fill_null(0) if lengths.has_nulls() else lengths).to_numpy()
        self.check_decoded_size(byte_count := int(row_bytes.sum()))
        if byte_count <= _MAX_BATCH_TEXT_BYTES:
            yield frame
            return
        starts = np.unique(np.cumsum(row_bytes) // _MAX_BATCH_TEXT_BYTES, return_index=True)[1].tolist()
        yield from (frame[start:stop] for start, stop in itertools.pairwise([*starts, len(frame)]))

    def read_head(self) -> Iterator[int]:
        return iter(())

    def iterate_batches(
        self, width: int, after_line: int, keep_blank: bool, get_number_positions: object
    ) -> Iterator[RawBatch]:
        """Yield at least one batch. The parameters after `width` apply only to a text table."""
        row_count = min(_MAX_BATCH_ROWS, max(1, MAX_BATCH_CELLS // max(1, width)))
        rows_read = 0
        with self._translate_read_errors():
            if isinstance(self.frame, pl.DataFrame):
                frames = self.frame.iter_slices(row_count)
            else:
                frames = self.frame.collect_batches(chunk_size=row_count)
            for frame in itertools.chain.from_iterable(map(self._split_frame, frames)):
                yield RawBatch(frame, rows_read + 1 + np.arange(len(frame)), f"{self.name}, row")
                rows_read += len(frame)
        if not rows_read:
            yield RawBatch(pl.DataFrame(schema=self.frame_schema), np.empty(0, np.int64), f"{self.name}, row")


def open_parquet_table(name: str, file: BinaryIO) -> TypedTable:
    """Return the table in a seekable `file`. Raise DataError if a row group is too large to decode."""
    max_decoded_bytes = max(_MAX_DECODED_BYTES, _MAX_EXPANSION_FACTOR * file.seek(0, os.SEEK_END))
    row_group_sizes = read_row_group_sizes(file)
    file.seek(0)
    table = TypedTable(name, pl.scan_parquet(file), max_decoded_bytes)
    row_bytes = pl.DataFrame(schema=table.frame_schema).clear(8).estimated_size() / 8
    for byte_count, row_count in row_group_sizes:
        table.check_decoded_size(max(byte_count, row_count * row_bytes))
    return table
