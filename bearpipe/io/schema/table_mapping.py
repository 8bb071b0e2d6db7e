"""Choosing how a table, a further file or a split maps to a schema, given its partition columns."""

from collections.abc import Set

from bearpipe.errors import DataError
from bearpipe.io.input_files import Partition
from bearpipe.io.schema.columns import Schema
from bearpipe.io.schema.matching import (
    ColumnMapping,
    find_schema_header,
    map_columns_by_count,
    map_columns_by_name,
    map_columns_in_order,
)
from bearpipe.io.tables.head import HeadRow
from bearpipe.io.tables.opening import Table
from bearpipe.io.tables.text import TextTable
from bearpipe.utils.text import format_names


def get_training_indices(schema: Schema) -> set[int]:
    """Return the indices of the columns that training reads."""
    columns = enumerate(schema.columns)
    return {index for index, column in columns if column.role != "ignore" or index == schema.time_column}


def index_partition(partition: Partition, schema: Schema) -> dict[int, str | None]:
    """Return the values of `partition` by schema index."""
    columns = enumerate(schema.columns)
    return {index: partition[column.name] for index, column in columns if column.name in partition}


def map_columns(
    table: Table,
    header: HeadRow | None,
    schema: Schema,
    required_indices: Set[int],
    with_labels: bool,
    partition_indices: Set[int],
) -> ColumnMapping:
    """Map the columns by name if the table and `schema` both have a header, otherwise by column count."""
    if header and schema.has_header:
        return map_columns_by_name(table, header, schema, required_indices - partition_indices)
    return map_columns_by_count(table, header, schema, with_labels, partition_indices)


def map_additional_columns(table: Table, schema: Schema, partition: Partition) -> ColumnMapping:
    """Map the columns of an additional training file or split, whose header is optional."""
    header = find_schema_header(table, schema, None if schema.has_header else False)
    partition_indices = index_partition(partition, schema).keys()
    extra_names = sorted(partition.keys() - {column.name for column in schema.columns})
    if header is None:
        indices = [index for index in range(len(schema.columns)) if index not in partition_indices]
        mapping = map_columns_in_order(indices, None)
    else:
        mapping = map_columns(table, header, schema, get_training_indices(schema), True, partition_indices)
        mapped_names = {header.cells[position] for position in mapping.positions.values()}
        extra_names += [name for name in header.cells if name and name not in mapped_names]
    if extra_names:
        raise DataError(
            f"{table.name} has columns that the first table lacks: {format_names(extra_names)}; remove them"
        )
    return mapping


def map_split_columns(
    table: Table,
    schema: Schema,
    required_indices: Set[int],
    input_schema: Schema,
    with_labels: bool,
    partition: Partition,
) -> ColumnMapping:
    """Map the columns of a split through `input_schema`. Only a split that has a header writes one."""
    partition_indices = index_partition(partition, schema).keys()
    if not isinstance(table, TextTable):  # its own names apply, and JSON keys have no fixed order
        return map_columns(table, table.head[0], schema, required_indices, with_labels, partition_indices)
    names = [column.name for column in input_schema.columns]
    while names and names[-1] in partition:
        names.pop()
    header = HeadRow(0, names)
    if input_schema.has_header and schema.has_header:
        mapping = map_columns_by_name(table, header, schema, required_indices - partition_indices)
    else:
        mapping = map_columns_by_count(table, header, schema, with_labels, partition_indices)
    return mapping._replace(
        header=find_schema_header(table, input_schema, None if input_schema.has_header else False)
    )
