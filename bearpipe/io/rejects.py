"""Writing the rows that cannot be read, each with its line number and the reason."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from bearpipe.io.batch import Dialect
from bearpipe.io.formatting import format_csv
from bearpipe.io.options import RejectCallback, RejectedRow
from bearpipe.utils.files import attribute_errors
from bearpipe.utils.text import format_count

logger = logging.getLogger(__name__)
_DIALECT = Dialect(",", ".", has_header=True)


@contextmanager
def open_rejects_writer(path: str, escapes_formulas: bool) -> Iterator[RejectCallback]:
    """Yield a callback that appends rows to the CSV file `path` at once, since a stream may never end."""
    row_count = 0
    with open(path, "wb", buffering=0) as file:

        def write_bytes(data: bytes) -> None:
            with attribute_errors(path):
                while data:
                    data = data[file.write(data) :]

        def write_rows(rows: list[RejectedRow]) -> None:
            nonlocal row_count
            row_count += len(rows)
            write_bytes(format_csv(list(map(pl.Series, zip(*rows, strict=True))), _DIALECT, escapes_formulas))

        write_bytes(",".join(RejectedRow._fields).encode() + b"\n")
        yield write_rows
    if row_count:
        logger.warning(f"{format_count(row_count, 'row')} could not be read; see {path}")
