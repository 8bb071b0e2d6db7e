"""Detecting the header and the column count of a table that has no schema yet."""

from collections import Counter

import numpy as np

from bearpipe.errors import DataError
from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.parsing.date_patterns import match_date
from bearpipe.io.parsing.numbers import is_number, parse_number
from bearpipe.io.parsing.texts import is_missing_marker
from bearpipe.io.schema.columns import Schema
from bearpipe.io.schema.names import NameLookup, clean_name
from bearpipe.io.schema.roles import is_index, list_column_references
from bearpipe.io.tables.head import HeadRow
from bearpipe.io.tables.opening import Table
from bearpipe.io.tables.text import TextTable
from bearpipe.utils.text import format_value


def find_column_names(
    table: Table, column_options: ColumnOptions, options: ReadOptions
) -> tuple[list[str], int | None]:
    """Return the column names and the header's line number, or empty names and None without a header."""
    if not table.head:
        raise DataError(f"{table.name} is empty; a table needs at least one row")
    if not isinstance(table, TextTable):
        return list(map(clean_name, table.head[0].cells)), table.head[0].line
    row = None if options.header is False else _find_header(table, column_options, options)
    if row is None:
        return [""] * _infer_headerless_width(table, column_options), None
    return list(map(clean_name, row.cells[: row.width])), row.line


def check_repeated_names(table: Table, header: HeadRow, schema: Schema) -> None:
    """Raise DataError if `header` repeats the name of a column that `schema` uses."""
    name_counts = Counter(filter(None, header.cells))
    for index, (name, column) in enumerate(zip(header.cells, schema.columns, strict=False)):
        is_used = column.role != "ignore" or index == schema.time_column
        if is_used and name_counts[name] > 1:
            positions = NameLookup(header.cells).find_positions(name)
            remedy = f"rename one, or train with --ignore {format_value(name)}"
            raise build_duplicate_name_error(table, header, name, positions, remedy)


def build_duplicate_name_error(
    table: Table, header: HeadRow, name: str, positions: list[int], remedy: str = "rename one"
) -> DataError:
    location = f"{table.name}, line {header.line}" if header.line else table.name
    return DataError(
        f"{location}: the name {format_value(name)} is repeated, "
        f"in columns {positions[0]} and {positions[1]}; {remedy}"
    )


def _find_header(table: TextTable, column_options: ColumnOptions, options: ReadOptions) -> HeadRow | None:
    """Return the header row, or None if there is none. Raise DataError if that is ambiguous."""
    rows = [row for row in table.head if row.filled_count]
    if not rows:
        return None
    median_filled_count = sorted(row.filled_count for row in rows)[len(rows) // 2]
    first_non_title_index = next(
        index for index, row in enumerate(rows) if row.filled_count > 1 or median_filled_count == 1
    )
    max_width = max(len(row.cells) for row in rows)
    for name in list_column_references(column_options):
        # A number too large to be an index, such as 2024, is a name.
        referenced_names = [item for item in name.split(",") if not is_index(item) or int(item) >= max_width]
        matching_rows = (
            row for row in rows if referenced_names and _has_any_name(row, [name, referenced_names[0]])
        )
        # A title row may also contain the label's name.
        if header := next(
            (row for row in matching_rows if 2 * row.filled_count > median_filled_count or row.width > 1),
            None,
        ):
            return header
        if not all(map(is_index, referenced_names)):
            return rows[
                first_non_title_index
            ]  # no row has the name: report it against the most likely header
    if options.header:
        return rows[0]
    row = rows[first_non_title_index]
    if len(row.cells) > 3 and row.cells == [str(position) for position in range(len(row.cells))]:
        raise DataError(
            f"{table.name}, line {row.line}: 0, 1, 2, ... may be column names, as from pandas, or data; "
            "pass --header or --no-header"
        )
    text_cell = _find_text_above_values(row, rows[first_non_title_index + 1 :], options.missing)
    if text_cell is None:
        return None
    if any((parse_number(cell, ".") or 0) % 1 for cell in row.cells):
        raise DataError(
            f"{table.name}, line {row.line}: {format_value(text_cell)} is above numbers, as in a header, "
            "but the row also holds numbers; pass --header, or --no-header with --missing TEXT"
        )
    return row


def _has_any_name(row: HeadRow, names: list[str]) -> bool:
    return any(map(NameLookup(row.cells).find_positions, names))


def is_number_or_date(text: str) -> bool:
    return is_number(text) or match_date(text) is not None


def _find_text_above_values(
    row: HeadRow, rows_below: list[HeadRow], missing_markers: tuple[str, ...]
) -> str | None:
    """Return a text cell of `row` whose column is mostly numbers or dates in `rows_below`, or None."""
    for position, cell in enumerate(row.cells):
        if not is_missing_marker(cell, missing_markers) and not is_number_or_date(cell):
            cells = [entry.cells[position] for entry in rows_below if position < len(entry.cells)]
            is_value_flags = [
                is_number_or_date(entry) for entry in cells if not is_missing_marker(entry, missing_markers)
            ]
            if (
                is_value_flags
                and is_value_flags.count(False) <= (len(is_value_flags) + 7) // 10
                and cell not in cells
            ):
                return cell
    return None


def _infer_headerless_width(table: TextTable, column_options: ColumnOptions) -> int:
    """Return the column count implied by the first row, the modal row and the column options.

    The first row alone is insufficient: it may be a row to predict, which has no label cell.
    """
    widths = table.count_first_block_cells()
    max_width = int(widths.max())
    first_width = len(table.head[0].cells)
    referenced_widths = [
        int(item) + 1
        for value in list_column_references(column_options)
        for item in value.split(",")
        if is_index(item)
    ]
    width = max(min(first_width, max_width), int(np.bincount(widths).argmax()))
    return max([width, *(count for count in referenced_widths if count <= max(first_width, max_width))])
