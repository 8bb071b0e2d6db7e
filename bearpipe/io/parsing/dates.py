"""Parsing a column of dates and timestamps as seconds since 1970."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from bearpipe.io.parsing.date_patterns import EPOCH, compute_seconds, has_zone, is_order_dependent, match_date
from bearpipe.io.parsing.texts import cast_to_text, encode_texts, is_missing_marker, normalize_text
from bearpipe.io.raw_batch import INVALID_CELL_REMEDY, InvalidCellError
from bearpipe.io.rows import TextColumn
from bearpipe.io.schema.columns import Column, DateOrder
from bearpipe.utils.arrays import F64, Array

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_MAX_PYTHON_ROWS = 64
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")


class ParsedDates(NamedTuple):
    seconds: F64
    has_zone: Array  # [row]
    order: DateOrder | None  # the given order, or the only one that fits


def _convert_to_seconds(cells: pl.Series) -> F64:
    """Return the seconds since 1970 for a column of polars dates or timestamps."""
    return cells.dt.epoch("us").to_numpy().astype(np.float64) / 1e6


def _parse_iso_dates(cells: pl.Series, to_utc: bool) -> tuple[F64, bool]:
    """Return the seconds of the cells in the first cell's ISO 8601 format, and whether that has a zone.

    Other cells are NaN.
    """
    first_cell = cells.drop_nulls().first() if len(cells) > _MAX_PYTHON_ROWS else None
    if not isinstance(first_cell, str) or not (iso_match := _ISO.fullmatch(first_cell)):
        return np.full(len(cells), np.nan), False
    time_separator, second, fraction, zone = iso_match.groups("")
    time_format = (
        f"{time_separator}%H:%M{':%S' if second else ''}{'%.f' if fraction else ''}" if time_separator else ""
    )
    zone_format = zone if zone in ("", "Z") else "%:z" if to_utc else ""
    if zone and not zone_format:
        cells = cells.str.head(-len(zone)).set(
            ~cells.str.tail(len(zone)).str.contains(r"^[+-]\d\d:\d\d"), None
        )
    seconds = _convert_to_seconds(
        cells.str.to_datetime(f"%Y-%m-%d{time_format}{zone_format}", time_unit="us", strict=False)
    )
    # Polars would parse 01-02-03 as a date in the year 1.
    seconds[seconds < (datetime(1000, 1, 1) - EPOCH).total_seconds()] = np.nan
    return seconds, bool(zone)


def _parse_iso_text(text: str, to_utc: bool) -> tuple[float, bool] | None:
    """Return the seconds of valid ISO 8601 `text`, and whether it has a zone, faster than `match_date`."""
    if not _ISO.fullmatch(text) or text[11:13] == "24":  # only fromisoformat accepts the hour 24
        return None
    try:
        timestamp = datetime.fromisoformat(text)
    except ValueError:
        return None
    is_zoned = timestamp.tzinfo is not None
    return (timestamp if is_zoned and to_utc else timestamp.replace(tzinfo=UTC)).timestamp(), is_zoned


def _match_cell(text: str, date_format: str | None) -> re.Match[str] | None:
    """Return the date match for `text`. With a `date_format`, the only other format is ISO 8601."""
    if date_format is None:
        return match_date(text)
    try:
        return match_date(datetime.strptime(text, date_format).isoformat())
    except ValueError:
        return match_date(text) if _ISO.fullmatch(text) else None


def _find_valid_orders(matches: Sequence[re.Match[str]]) -> list[DateOrder]:
    """Return the orders in which all `matches` are valid, stopping as soon as only one remains."""
    orders = list(_ORDERS)
    for match in matches:
        orders = [order for order in orders if compute_seconds(match, order) is not None] or orders[:1]
        if len(orders) == 1:
            break
    return orders


def parse_dates(
    cells: pl.Series, column: Column, missing_markers: Sequence[str], to_utc: bool = False
) -> ParsedDates:
    """Return `cells` parsed with the date order, date format and clock of `column`, or else `to_utc`.

    Raise InvalidCellError if a cell is not a valid date, or if the order is ambiguous.
    """
    order, to_utc = column.date_order, to_utc or column.clock == "utc"
    if cells.dtype in (pl.Date, pl.Datetime):
        is_zoned = bool(getattr(cells.dtype, "time_zone", None))
        cells = cells.dt.replace_time_zone(None) if is_zoned and not to_utc else cells
        return ParsedDates(_convert_to_seconds(cells), np.full(len(cells), is_zoned), order)
    cells = cast_to_text(cells)
    seconds, is_zoned = (
        (np.full(len(cells), np.nan), False) if column.date_format else _parse_iso_dates(cells, to_utc)
    )
    if missing_markers:
        seconds[cells.is_in(list(missing_markers)).fill_null(False).to_numpy()] = np.nan
    unparsed_rows = np.flatnonzero(np.isnan(seconds))
    texts = encode_texts(cells if len(unparsed_rows) == len(cells) else cells.gather(unparsed_rows))
    is_row_zoned = np.full(len(cells), is_zoned)
    seconds[unparsed_rows], is_row_zoned[unparsed_rows], order = parse_date_texts(
        texts, unparsed_rows, column, missing_markers, to_utc
    )
    return ParsedDates(seconds, is_row_zoned, order)


def parse_date_texts(
    texts: TextColumn, rows: Array, column: Column, missing_markers: Sequence[str], to_utc: bool
) -> ParsedDates:
    """As `parse_dates`, without polars. `rows` is each cell's index, for InvalidCellError."""

    def build_error(codes: list[int], problem: str) -> InvalidCellError:
        return InvalidCellError(rows[np.isin(texts.codes, codes)], problem)

    values, is_value_zoned = np.full(len(texts.values) + 1, np.nan), np.zeros(len(texts.values) + 1, bool)
    matches, invalid_codes, order = {}, [], column.date_order
    for code, text in enumerate(map(normalize_text, texts.values)):
        if is_missing_marker(text, missing_markers):
            continue
        if not column.date_format and (iso_value := _parse_iso_text(text, to_utc)):
            values[code], is_value_zoned[code] = iso_value
        elif match := _match_cell(text, column.date_format):
            matches[code] = match
        else:
            invalid_codes.append(code)
    if invalid_codes:
        expected = f" in the format {column.date_format!r}" if column.date_format else ""
        raise build_error(
            invalid_codes, f"is not a date{expected}; {INVALID_CELL_REMEDY}; or give --date-format COL=FORMAT"
        )
    if order is None and (codes := [code for code, match in matches.items() if is_order_dependent(match)]):
        orders = _find_valid_orders([matches[code] for code in codes])
        if len(orders) > 1:
            choices = " or ".join(f"--date-order {order}" for order in orders)
            raise build_error(codes, f"does not show which is the day and which the month; pass {choices}")
        order = orders[0]
    for code, match in matches.items():
        lacks_offset = column.clock == "utc" and match["zone_name"] and not match["offset"]
        if lacks_offset or (value := compute_seconds(match, order, to_utc)) is None:
            invalid_codes.append(code)
        else:
            values[code], is_value_zoned[code] = value, has_zone(match)
    if invalid_codes:
        raise build_error(
            invalid_codes,
            f"is not a date in {order} order; correct it, or pass --date-order or --category"
            if is_order_dependent(matches[invalid_codes[0]])
            else f"is not a valid date; {INVALID_CELL_REMEDY}",
        )
    return ParsedDates(values[texts.codes], is_value_zoned[texts.codes], order)
