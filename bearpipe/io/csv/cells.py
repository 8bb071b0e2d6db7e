"""Splitting rows of text into columns of cells: the only call to polars' CSV reader."""

from collections.abc import Sequence, Set

import polars as pl

COMMON_MISSING_MARKER = "NA"  # polars accepts one marker per column; programs most often write this one


def split_cells(
    rows: Sequence[bytes | memoryview],
    width: int,
    separator: str,
    quotes: bool,
    number_positions: Set[int] = frozenset(),
    truncate: bool = False,
) -> pl.DataFrame:
    """Return `width` columns: floats at `number_positions`, otherwise strings. Short rows end in nulls.

    Raise polars' ComputeError for a cell at `number_positions` that is not a plain number, and for a row of
    more than `width` cells unless `truncate` is true.
    """
    string_type, float_type = pl.String(), pl.Float64()
    # Polars infers the width and the compression from the first bytes, so prepend a placeholder row.
    return pl.read_csv(
        b"".join([separator.encode() * (width - 1), b"\n", *rows]),
        has_header=False,
        schema={
            str(position): float_type if position in number_positions else string_type
            for position in range(width)
        },
        separator=separator,
        quote_char='"' if quotes else None,
        null_values={str(position): COMMON_MISSING_MARKER for position in number_positions} or None,
        truncate_ragged_lines=truncate,
    ).slice(1)
