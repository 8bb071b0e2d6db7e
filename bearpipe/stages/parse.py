"""`parse`: batches of a table in, its schema and blocks of rows out."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bearpipe.io.batch import Batch
from bearpipe.io.row_operations import find_labelled_rows
from bearpipe.io.schema.columns import Column, Schema
from bearpipe.serialization.record import EndOfRows, Record
from bearpipe.utils.progress import Progress, ProgressCallback, ignore_progress
from bearpipe.utils.text import format_count, format_names

logger = logging.getLogger(__name__)
_KIND_NAMES = {"number": "number", "date": "date", "text": "text", "empty": "empty so far"}
_ROLE_NAMES = {
    "id": "ID",
    "ignore": "ignored",
    "frequency": "frequency",
    "group": "group",
    "weight": "weight",
    "exposure": "exposure",
}


def _describe_column(column: Column) -> str:
    return _ROLE_NAMES.get(column.role) or f"{column.role}, {_KIND_NAMES[column.kind]}"


def _log_column_types(schema: Schema, previous: Schema | None) -> None:
    if previous is None:
        logger.info(
            f"{format_count(len(schema.columns), 'column')}, {'a' if schema.has_header else 'no'} header"
        )
    names = defaultdict(list)
    for index, column in enumerate(schema.columns):
        if previous is None or column.kind != previous.columns[index].kind:
            names[_describe_column(column)].append(column.name)
    for description, group in names.items():
        logger.info(f"  {description}: {format_names(group)}")


def parse_batches(
    batches: Iterable[Batch], on_progress: ProgressCallback = ignore_progress
) -> Iterator[Record]:
    """Yield the schema first, and again whenever it changes."""
    schema = None
    row_count = labelled_count = 0
    for batch in batches:
        if batch.schema is not schema:
            _log_column_types(batch.schema, schema)
            schema = batch.schema
            yield schema
        if batch.rows.row_count:
            row_count += batch.rows.row_count
            labelled_count += int(find_labelled_rows(batch.schema, batch.rows).sum())
            on_progress(Progress(row_count=batch.rows.row_count))
            yield batch.rows
    logger.info(
        f"read {format_count(labelled_count, 'row')} to train on, "
        f"and {row_count - labelled_count:,} to predict"
    )
    yield EndOfRows(row_count)
