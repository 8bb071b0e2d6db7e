"""Reading the output of `parse`, and checking that it is complete."""

from collections.abc import Iterable, Iterator

from bearpipe.dataset.binned import MAX_TOTAL_FREQUENCY
from bearpipe.errors import DataError
from bearpipe.features.summary import validate_rows
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import Schema, merge_schemas
from bearpipe.serialization.framing import translate_decode_errors
from bearpipe.serialization.record import EndOfRows, Record
from bearpipe.utils.progress import Progress, ProgressCallback

PARSED_RECORDS = (Schema, RowBlock, EndOfRows)


def read_parsed_rows(
    records: Iterable[Record], on_progress: ProgressCallback
) -> Iterator[tuple[Schema, RowBlock]]:
    """Yield each block with the schema so far. The outputs of several runs of `parse` may be concatenated."""
    schema, row_count, expected_count, has_ended = None, 0, 0, True
    total_frequency = 0.0
    for record in records:
        has_ended = isinstance(record, EndOfRows)
        if isinstance(record, Schema):
            schema = record if schema is None else merge_schemas(schema, record)
        elif isinstance(record, EndOfRows):
            expected_count += record.row_count
        elif isinstance(record, RowBlock):
            if schema is None:
                raise DataError("rows came before their schema; give the whole output of `parse`")
            with translate_decode_errors("the output of `parse`"):
                validate_rows(record, schema)
            total_frequency += 0 if record.frequencies is None else record.frequencies.sum(dtype=float)
            if total_frequency > MAX_TOTAL_FREQUENCY:
                raise DataError("the frequencies add up to over 1e18; scale them down")
            row_count += record.row_count
            on_progress(Progress(row_count=record.row_count))
            yield schema, record
    if not has_ended or row_count != expected_count:
        raise DataError(f"the output of `parse` is cut short, after {row_count:,} rows; run it again")
