"""The rows that a model is applied to: a table, or the output of `parse`."""

from collections.abc import Callable, Iterator, Set

import numpy as np
from msgspec.structs import replace

from bearpipe.errors import DataError, UsageError
from bearpipe.io.batch import Batch
from bearpipe.io.input_files import list_input_files
from bearpipe.io.options import ReadOptions
from bearpipe.io.parsing.column_parser import MISSING_ZONE_PROBLEM
from bearpipe.io.reader import read_for_prediction
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import Column, Schema, find_format_conflict
from bearpipe.io.schema.names import normalize_name
from bearpipe.serialization.framing import is_record_stream, read_records
from bearpipe.serialization.pipes import get_display_name, open_input
from bearpipe.stages.support.parsed_rows import PARSED_RECORDS, read_parsed_rows
from bearpipe.utils.progress import Progress, ProgressCallback, ignore_progress


def _check_parsed_column(parsed: Column, trained: Column, ignore_zones: bool) -> None:
    """Raise DataError unless the values of `parsed` mean what those of `trained` do."""
    if parsed.kind == "empty":
        return
    conflict = (
        (parsed.kind, trained.kind) if parsed.kind != trained.kind else find_format_conflict(parsed, trained)
    )
    if conflict:
        raise DataError(
            f"column {trained.name!r} was parsed as {conflict[0]}, but trained as {conflict[1]}; "
            "give predict the table itself"
        )
    if trained.clock == "zoned" and parsed.clock in ("local", "mixed") and not ignore_zones:
        raise DataError(f"column {trained.name!r}: a value {MISSING_ZONE_PROBLEM}")


def _reindex_columns(
    rows: RowBlock, source_schema: Schema, schema: Schema, required: Set[int], ignore_zones: bool
) -> Batch:
    """Return `rows`, which were parsed with `source_schema`, with the column indices of `schema`."""
    indices = {normalize_name(column.name): index for index, column in enumerate(schema.columns)}
    targets = {
        source: indices[name]
        for source, column in enumerate(source_schema.columns)
        if (name := normalize_name(column.name)) in indices and column.role != "ignore"
    }
    source_columns = {target: source_schema.columns[source] for source, target in targets.items()}
    for index in sorted(required):
        column = schema.columns[index]
        if index not in source_columns:
            raise DataError(f"the parsed rows lack column {column.name!r}, which the model uses")
        _check_parsed_column(source_columns[index], column, ignore_zones)
    kept = [position for position, source in enumerate(rows.number_columns) if source in targets]
    reindexed = RowBlock(
        [targets[rows.number_columns[position]] for position in kept],
        rows.numbers[np.array(kept, int)],
        {targets[source]: texts for source, texts in rows.texts.items() if source in targets},
        rows.frequencies,
    )
    return Batch(replace(schema, has_header=source_schema.has_header), reindexed)


def read_input_rows(
    path: str,
    schema: Schema,
    required_columns: Set[int],
    options: ReadOptions,
    with_labels: bool = False,
    keep_text: bool = True,
    input_schema: Schema | None = None,
    on_progress: ProgressCallback = ignore_progress,
    on_header: Callable[[list[str]], None] | None = None,
) -> Iterator[Batch]:
    """Yield the batches of a table, a directory of tables, or the output of `parse`."""
    required = {*required_columns, *(schema.get_column_indices("label") if with_labels else ())}
    for file in list_input_files([path]):
        with open_input(file.path) as stream:
            if is_record_stream(stream.peek(1)):
                if options.kept_columns:
                    raise UsageError("--keep copies the cells of a table; give predict the table itself")
                records = read_records(stream, get_display_name(file.path), PARSED_RECORDS)
                for source_schema, rows in read_parsed_rows(records, on_progress):
                    if on_header:
                        on_header([column.name for column in source_schema.columns])
                    yield _reindex_columns(rows, source_schema, schema, required, options.ignore_zones)
                continue
            partition = file.parse_partition(schema)
            for batch in read_for_prediction(
                stream,
                schema,
                required_columns,
                options,
                with_labels,
                keep_text,
                input_schema,
                partition,
                on_header,
            ):
                on_progress(Progress(row_count=batch.rows.row_count))
                yield batch
