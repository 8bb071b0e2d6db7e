"""`offset-analyse`: rows in, a dataset specification and binned blocks out. Its steps also run separately."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from bearpipe.dataset.binned import RowBinner, ShardBlock
from bearpipe.dataset.spec import DatasetSpec, build_dataset_spec
from bearpipe.errors import DataError
from bearpipe.features.hashing import deduplicate_rows
from bearpipe.features.summary import Summary, SummaryBuilder
from bearpipe.io.row_operations import filter_training_rows
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import merge_schemas
from bearpipe.learners.memory import count_shards
from bearpipe.serialization.framing import translate_decode_errors
from bearpipe.serialization.record import EndOfRows, Record
from bearpipe.serialization.spool import Spool
from bearpipe.stages.support.parsed_rows import read_parsed_rows
from bearpipe.utils.machine import get_default_memory_limit
from bearpipe.utils.progress import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)
_MAX_BUFFERED_BYTES = 384 << 20  # parsed rows are eight times the size of their bins


def _build_summary(
    records: Iterable[Record], spool: Spool[RowBlock] | None, on_progress: ProgressCallback
) -> Summary | None:
    builder = SummaryBuilder()
    for schema, block in read_parsed_rows(records, on_progress):
        rows = filter_training_rows(block, schema)
        builder.add_rows(rows, schema)
        if spool:
            text_bytes = sum(column.codes.nbytes + 64 * len(column.values) for column in rows.texts.values())
            spool.append(rows, rows.numbers.nbytes + text_bytes)
    return builder.build_summary()


def summarise_split(
    records: Iterable[Record], on_progress: ProgressCallback = ignore_progress
) -> Iterator[Record]:
    """The map step: yield one summary of a split's rows."""
    if summary := _build_summary(records, None, on_progress):
        yield summary


def combine_summaries(summaries: Iterable[Summary]) -> Iterator[Record]:
    """The reduce step: yield the dataset specification, from the summaries of all splits."""
    builder = SummaryBuilder()
    # A summary's sample, ranges and totals can contradict each other, which the specification's checks find.
    with translate_decode_errors("a summary"):
        for summary in summaries:
            builder.add_summary(summary)
        if (combined := builder.build_summary()) is None:
            raise DataError(
                "there are no summaries to combine; run `offset-analyse --summarise` on each split"
            )
        spec = build_dataset_spec(combined)
    yield spec


def _bin_blocks(blocks: Iterable[RowBlock], spec: DatasetSpec, shard_count: int) -> Iterator[Record]:
    binner, row_count = RowBinner(spec.encoding), 0
    for block in blocks:
        rows = binner.bin_rows(block)
        pairs = zip(spec.encoding.labels, rows.labels, strict=True)
        if any(label.classes and np.any(values < 0) for label, values in pairs):
            raise DataError(
                "these rows have a class that the layout lacks; make the layout from the whole table"
            )
        row_count += rows.row_count
        if shard_count > 1:
            # Identical rows share a shard, which would otherwise outgrow its part of the memory limit.
            rows = rows.take_rows(*deduplicate_rows(rows.hashes, rows.frequencies))
            shards = rows.assign_shards(shard_count)
            for shard in np.flatnonzero(np.bincount(shards)).tolist():
                yield ShardBlock(
                    spec.table_digest, shard, shard_count, rows.take_rows(np.flatnonzero(shards == shard))
                )
        elif rows.row_count:
            yield ShardBlock(spec.table_digest, 0, 1, rows)
    yield EndOfRows(row_count)


def bin_split(
    records: Iterable[Record],
    spec: DatasetSpec,
    shard_count: int = 1,
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[Record]:
    """Bin rows as they arrive, by a known `spec`, which is not passed on."""

    def read_blocks() -> Iterator[RowBlock]:
        for schema, rows in read_parsed_rows(records, on_progress):
            merge_schemas(spec.encoding.schema, schema)
            yield filter_training_rows(rows, schema)

    return _bin_blocks(read_blocks(), spec, shard_count)


def analyse_and_bin(
    records: Iterable[Record],
    shard_count: int | None = 1,
    memory_limit: int | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[Record]:
    """Run both passes over one stream. If `shard_count` is None, choose it so that a shard fits in memory."""
    memory_limit = memory_limit or get_default_memory_limit()
    spool = Spool(RowBlock, min(memory_limit // 4, _MAX_BUFFERED_BYTES))
    summary = _build_summary(records, spool, on_progress)
    if summary is None:
        raise DataError("there are no rows to analyse; did `parse` fail?")
    spec = build_dataset_spec(summary)
    del summary
    if shard_count is None:
        shard_count = count_shards(spec, memory_limit)
        if shard_count > 1:
            logger.info(
                f"the table does not fit in -g {memory_limit / 2**20:,.0f}M; "
                f"streaming it as {shard_count} shards"
            )
    yield spec
    yield from _bin_blocks(spool.drain(), spec, shard_count)
