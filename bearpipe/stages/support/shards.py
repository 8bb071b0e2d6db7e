"""Reading the output of `offset-analyse`, and checking that it is consistent."""

from collections.abc import Iterable
from typing import NamedTuple

from bearpipe.dataset.binned import BinnedRows, ShardBlock
from bearpipe.dataset.spec import DatasetSpec
from bearpipe.errors import DataError
from bearpipe.serialization.framing import translate_decode_errors
from bearpipe.serialization.record import EndOfRows, Record
from bearpipe.serialization.spool import Spool

BINNED_RECORDS = (DatasetSpec, ShardBlock, EndOfRows)


class ShardedTable(NamedTuple):
    spec: DatasetSpec | None
    shards: dict[int, Spool[BinnedRows]]  # only those that arrived
    shard_count: int


def collect_shards(records: Iterable[Record], memory_limit: int) -> ShardedTable:
    spec, shard_count, row_count = None, 0, 0
    shards: dict[int, Spool[BinnedRows]] = {}
    for record in records:
        if isinstance(record, DatasetSpec):
            if spec and spec.table_digest != record.table_digest:
                raise DataError(
                    "these records come from different tables; build one table's models at a time"
                )
            spec = record
        elif isinstance(record, ShardBlock):
            if spec is None:
                raise DataError("binned rows came without their layout; name its file with --layout")
            if record.table_digest != spec.table_digest or shard_count not in (0, record.shard_count):
                raise DataError("these records come from different tables or shardings; build one at a time")
            with translate_decode_errors("a binned block"):
                record.rows.validate(spec.encoding)
            shard_count, row_count = record.shard_count, row_count + int(record.rows.frequencies.sum())
            if record.shard not in shards:
                shard_limit = memory_limit // 4 // shard_count if shard_count > 1 else memory_limit
                shards[record.shard] = Spool(BinnedRows, shard_limit)
            shards[record.shard].append(record.rows, record.rows.byte_count)
    if spec and shard_count == 1 and row_count != spec.encoding.row_count:
        raise DataError(
            "the binned table is cut short or repeated, "
            f"at {row_count:,} of {spec.encoding.row_count:,} rows; "
            "run offset-analyse again"
        )
    return ShardedTable(spec, shards, shard_count)
