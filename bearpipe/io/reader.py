"""Reading tables into batches, for training and for prediction."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence, Set
from typing import BinaryIO

import numpy as np
from msgspec.structs import replace

from bearpipe.errors import DataError, UsageError
from bearpipe.io.batch import Batch, Dialect
from bearpipe.io.input_files import Partition, list_input_files
from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.parsing.convert import BatchConverter
from bearpipe.io.parsing.texts import normalize_text
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import Schema
from bearpipe.io.schema.header import check_repeated_names, find_column_names
from bearpipe.io.schema.kept_columns import resolve_kept_columns
from bearpipe.io.schema.matching import (
    ColumnMapping,
    find_schema_header,
    map_columns_in_order,
)
from bearpipe.io.schema.roles import assign_date_formats, assign_roles
from bearpipe.io.schema.table_mapping import (
    get_training_indices,
    index_partition,
    map_additional_columns,
    map_columns,
    map_split_columns,
)
from bearpipe.io.tables.head import HeadRow
from bearpipe.io.tables.json_lines import JsonLinesTable
from bearpipe.io.tables.opening import Table, open_table
from bearpipe.io.tables.text import TextTable
from bearpipe.io.totals import TotalsDetector


def read_for_training(
    paths: Sequence[str],
    column_options: ColumnOptions,
    options: ReadOptions,
    schema: Schema | None = None,
    keep_text: bool = False,
) -> Iterator[Batch]:
    """Yield the non-empty batches of `paths`, read as one table.

    With `schema`, the files are splits of its table, and yield one empty batch if they have no rows. Raise
    UsageError if there is no label column, and DataError if there is neither a row nor a `schema`.
    """
    is_split = schema is not None
    if not (schema.get_column_indices("label") if schema else column_options.labels):
        raise UsageError("no label is given; name the column to predict with --label")
    row_count = 0
    for file in list_input_files(paths):
        with open_table(
            file.path,
            _build_split_options(options, schema) if is_split else options,
            schema,
            is_streaming=False,
        ) as table:
            partition = file.parse_partition(schema)
            for batch in read_training_table(table, column_options, options, schema, keep_text, partition):
                schema = batch.schema
                row_count += batch.rows.row_count
                if batch.rows.row_count:
                    yield batch
    if not row_count:
        if not is_split:
            raise DataError(f"{table.name} has no rows; a table needs at least one")
        yield batch


def read_schema(paths: Sequence[str], column_options: ColumnOptions, options: ReadOptions) -> Schema:
    """Return the schema inferred from the first batch of the first path. No label is required."""
    file = list_input_files(paths)[0]
    with open_table(file.path, options, None, is_streaming=False) as table:
        return next(
            read_training_table(table, column_options, options, partition=file.parse_partition(None))
        ).schema


def read_training_table(
    table: Table,
    column_options: ColumnOptions,
    options: ReadOptions,
    schema: Schema | None = None,
    keep_text: bool = False,
    partition: Partition | None = None,
) -> Iterator[Batch]:
    """Yield at least one batch from `table`. Without `schema`, infer one from the table."""
    partition = partition or {}
    for _ in table.read_head():
        pass
    if schema is None:
        names, header_line = find_column_names(table, column_options, options)
        all_names = names + [key for key in partition if key not in names]
        schema = assign_roles(all_names, header_line is not None, column_options, table.name)
        schema = replace(
            schema, separator=table.separator, missing=tuple(map(normalize_text, options.missing))
        )
        header = None if header_line is None else HeadRow(header_line, names)
        if header:
            check_repeated_names(table, header, schema)
        mapping = map_columns_in_order(range(len(names)), header)
    else:
        mapping = map_additional_columns(table, schema, partition)
    mapping = mapping.append_partition(index_partition(partition, schema))
    converter = BatchConverter(
        assign_date_formats(schema, options.date_formats, table.name),
        mapping,
        get_training_indices(schema),
        options,
        table.separator,
        is_training=True,
        keep_text=keep_text,
    )
    yield from _convert_batches(table, mapping, converter, schema, not options.keep_totals)


def _convert_batches(
    table: Table, mapping: ColumnMapping, converter: BatchConverter, schema: Schema, check_totals: bool
) -> Iterator[Batch]:
    """Yield the parsed batches of `table`. With `check_totals`, raise DataError for a totals row."""
    totals_detector = TotalsDetector() if check_totals and isinstance(table, TextTable) else None
    header_line = mapping.header.line if mapping.header else 0
    for raw_batch in table.iterate_batches(
        mapping.width, header_line, _is_blank_line_a_row(schema), converter.get_plain_number_positions
    ):
        if mapping.partition_values:
            raw_batch = raw_batch.append_partition(mapping.partition_values)
        batch, raw_batch = converter.convert_batch(raw_batch)
        if isinstance(table, JsonLinesTable):
            batch = replace(batch, dialect=replace(batch.get_dialect(), is_json_lines=True))
        elif isinstance(table, TextTable) and table.has_byte_order_mark:
            batch = replace(batch, dialect=replace(batch.get_dialect(), has_byte_order_mark=True))
        if totals_detector:
            totals_detector.update_statistics(batch, raw_batch, mapping.positions)
        yield batch
    if totals_detector:
        totals_detector.check_totals()


def read_for_prediction(
    source: str | BinaryIO,
    schema: Schema,
    required_indices: Set[int],
    options: ReadOptions,
    with_labels: bool = False,
    keep_text: bool = True,
    input_schema: Schema | None = None,
    partition: Partition | None = None,
    on_header: Callable[[list[str]], None] | None = None,
) -> Iterator[Batch]:
    """Yield batches as rows arrive, with the column indices of the training `schema`.

    A header without rows yields one empty batch. With `input_schema`, `source` is a split of the table that
    it describes. `on_header` receives the cells of the header, if there is one, before the first batch.
    """
    options = _build_split_options(options, input_schema)
    with open_table(source, options, input_schema or schema, is_streaming=True) as table:
        yield from read_prediction_table(
            table,
            schema,
            required_indices,
            options,
            with_labels,
            keep_text,
            input_schema,
            partition,
            on_header,
        )


def read_prediction_table(
    table: Table,
    schema: Schema,
    required_indices: Set[int],
    options: ReadOptions,
    with_labels: bool = False,
    keep_text: bool = True,
    input_schema: Schema | None = None,
    partition: Partition | None = None,
    on_header: Callable[[list[str]], None] | None = None,
) -> Iterator[Batch]:
    """Yield the batches of an open `table`, as `read_for_prediction` does for a source."""
    for blank_line_count in table.read_head():
        if _is_blank_line_a_row(schema):
            dialect = Dialect(table.separator, schema.decimal, has_header=False)
            yield Batch(schema, RowBlock([], np.empty((0, blank_line_count)), {}), dialect=dialect)
    if not table.head:
        return
    required_indices = {*required_indices, *(schema.get_column_indices("label") if with_labels else ())}
    partition_values = index_partition(partition or {}, schema)
    if input_schema:
        mapping = map_split_columns(
            table, schema, required_indices, input_schema, with_labels, partition or {}
        )
        input_schema = input_schema if isinstance(table, TextTable) else None
        parsing_schema = _apply_input_formats(schema, input_schema, mapping) if input_schema else schema
    else:
        header = find_schema_header(table, schema, options.header)
        mapping = map_columns(table, header, schema, required_indices, with_labels, partition_values.keys())
        parsing_schema = schema
    if on_header and mapping.header:
        on_header(mapping.header.cells)
    mapping = mapping.append_partition(partition_values)
    selected_indices = [*required_indices]
    if with_labels:
        selected_indices += schema.get_column_indices("frequency") + schema.get_column_indices("weight")
    selected_indices += [] if keep_text else schema.get_column_indices("id")
    converter = BatchConverter(
        assign_date_formats(parsing_schema, options.date_formats, table.name),
        mapping,
        selected_indices,
        options,
        table.separator,
        is_training=False,
        keep_text=keep_text,
        kept_columns=resolve_kept_columns(options.kept_columns, schema, mapping, input_schema, table.name),
    )
    for batch in _convert_batches(table, mapping, converter, schema, with_labels and not options.keep_totals):
        yield replace(batch, schema=schema)


def _is_blank_line_a_row(schema: Schema) -> bool:
    return len(schema.get_column_indices("feature")) <= 1


def _build_split_options(options: ReadOptions, schema: Schema | None) -> ReadOptions:
    """Return `options` with the separator of `schema` as default: a split is too small to detect it from."""
    if schema is None:
        return options
    return dataclasses.replace(options, separator=options.separator or schema.separator)


def _apply_input_formats(schema: Schema, input_schema: Schema, mapping: ColumnMapping) -> Schema:
    """Return `schema` with the decimal mark and date formats of `input_schema`."""
    columns = list(schema.columns)
    for index, position in mapping.positions.items():
        if position < len(input_schema.columns):
            column, input_column = columns[index], input_schema.columns[position]
            columns[index] = replace(
                column,
                date_order=input_column.date_order or column.date_order,
                date_format=input_column.date_format or column.date_format,
            )
    if input_schema.decimal is None:
        return replace(schema, columns=columns)
    return replace(schema, columns=columns, separator=input_schema.separator, decimal=input_schema.decimal)
