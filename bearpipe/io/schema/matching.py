"""Mapping a known schema's columns to another table: an additional file, a split, or rows to predict."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from bearpipe.errors import DataError
from bearpipe.io.schema.columns import TRAINING_ONLY_ROLES, Schema
from bearpipe.io.schema.header import build_duplicate_name_error, is_number_or_date
from bearpipe.io.schema.names import NameLookup
from bearpipe.io.tables.head import HeadRow
from bearpipe.io.tables.opening import Table
from bearpipe.io.tables.text import TextTable
from bearpipe.utils.text import format_names


class ColumnMapping(NamedTuple):
    """The positions of a schema's columns in a table."""

    positions: dict[int, int]  # schema index -> position in the table
    width: int
    header: HeadRow | None
    partition_values: tuple[str | None, ...] = ()  # constant columns after the first `width`

    @property
    def total_width(self) -> int:
        return self.width + len(self.partition_values)

    def append_partition(self, values: Mapping[int, str | None]) -> ColumnMapping:
        """Return the mapping with the constant `values`, by schema index, for the columns that it lacks."""
        values = {index: value for index, value in values.items() if index not in self.positions}
        positions = {index: position for position, index in enumerate(values, self.width)}
        return self._replace(positions=self.positions | positions, partition_values=tuple(values.values()))


def map_columns_in_order(indices: list[int] | range, header: HeadRow | None) -> ColumnMapping:
    """Return the mapping for a table whose columns are the schema's `indices`, in that order."""
    return ColumnMapping(
        {index: position for position, index in enumerate(indices)}, max(1, len(indices)), header
    )


def find_schema_header(table: Table, schema: Schema, has_header: bool | None) -> HeadRow | None:
    """Return the row that names the most columns of `schema`.

    If there is none, return the first row if `has_header` is true, and otherwise None.
    """
    if not isinstance(table, TextTable):
        return table.head[0] if table.head else None
    rows = [row for row in table.head if row.filled_count]
    if has_header is False or not rows:
        return None
    best_row, best_match_count = rows[0] if has_header else None, 0
    if not schema.has_header:
        return best_row
    schema_lookup = NameLookup([column.name for column in schema.columns])
    feature_count = len(schema.get_column_indices("feature"))
    max_filled_count = 0
    for row in rows:
        if row.filled_count > max_filled_count:  # titles are narrower than the header below them
            matched_names = {cell for cell in row.cells if schema_lookup.find_positions(cell)}
            text_name_count = sum(not is_number_or_date(cell) for cell in matched_names)
            has_values = any(is_number_or_date(cell) for cell in row.cells if cell not in matched_names)
            is_header = text_name_count > has_values or (
                len(matched_names) >= max(2, feature_count) and not has_values
            )
            if is_header and len(matched_names) > best_match_count:
                best_row, best_match_count = row, len(matched_names)
            max_filled_count = row.filled_count
    return best_row


def map_columns_by_name(
    table: Table, header: HeadRow, schema: Schema, required_indices: Set[int]
) -> ColumnMapping:
    """Return the mapping that `header` gives. Raise DataError if a required name is absent or repeated."""
    header_lookup = NameLookup(header.cells)
    schema_names = {column.name for column in schema.columns}
    positions = {}
    for index, column in enumerate(schema.columns):
        # Where x and X are both columns, neither matches the other.
        matches = [
            position
            for position in header_lookup.find_positions(column.name)
            if header.cells[position] == column.name or header.cells[position] not in schema_names
        ]
        if len(matches) > 1 and index in required_indices:
            raise build_duplicate_name_error(table, header, column.name, matches)
        if matches:
            positions[index] = matches[0]
        elif column.name == f"column {index}" and header.cells[index : index + 1] == [""]:
            positions[index] = index
    if absent_names := [schema.columns[index].name for index in sorted(required_indices - positions.keys())]:
        raise DataError(
            f"{table.name} lacks the column{'s' * (len(absent_names) > 1)} {format_names(absent_names)}; "
            f"its header has {format_names(header.cells)}"
        )
    width = header.width if isinstance(table, TextTable) else len(header.cells)
    return ColumnMapping(positions, max(width, *(position + 1 for position in positions.values()), 1), header)


def map_columns_by_count(
    table: Table,
    header: HeadRow | None,
    schema: Schema,
    with_labels: bool,
    partition_indices: Set[int] = frozenset(),
) -> ColumnMapping:
    """Return the mapping that the first row's cell count implies.

    The row must have all training columns or, unless `with_labels`, all except `TRAINING_ONLY_ROLES`.
    Raise DataError otherwise.
    """
    all_indices = [index for index in range(len(schema.columns)) if index not in partition_indices]
    input_indices = [index for index in all_indices if schema.columns[index].role not in TRAINING_ONLY_ROLES]
    layouts = [all_indices] if with_labels else [all_indices, input_indices]
    if not table.head:
        return map_columns_in_order(layouts[-1], header)
    row = header or table.head[0]
    for layout in layouts:
        if row.width <= len(layout) <= len(row.cells):
            return map_columns_in_order(layout, header)
    location = f"{table.name}, line {row.line}" if row.line else table.name
    expected_counts = f"{len(all_indices)} as in training" + (
        "" if with_labels else f", or {len(input_indices)} without the label"
    )
    names = format_names([schema.columns[index].name for index in layouts[-1]])
    remedy = f"add a header that names {names}" if schema.has_header else f"give columns {names}"
    raise DataError(
        f"{location}: the row has {len(row.cells)} cells, but the model takes {expected_counts}; {remedy}"
    )
