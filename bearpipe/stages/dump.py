"""`dump`: records in, JSON Lines out. NaN and infinities, which JSON lacks, become null."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from bearpipe.dataset.binned import ShardBlock
from bearpipe.dataset.spec import DatasetSpec
from bearpipe.distributed.records import MODEL_RECORDS, Candidate
from bearpipe.features.summary import Summary
from bearpipe.model.bundle import ModelBundle
from bearpipe.serialization.codec import get_wire_fields
from bearpipe.serialization.framing import FORMAT_VERSION
from bearpipe.serialization.record import Record
from bearpipe.stages.support.parsed_rows import PARSED_RECORDS

ALL_RECORDS = (*PARSED_RECORDS, Summary, DatasetSpec, ShardBlock, *MODEL_RECORDS, ModelBundle)


def dump_records(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        fields: dict[str, Any] = {"kind": record.KIND, "key": record.key, "version": FORMAT_VERSION}
        fields |= get_wire_fields(record)
        if isinstance(record, Candidate):
            fields["model"] = record.unpack_model()
        yield msgspec.json.encode(fields, enc_hook=lambda array: array.tolist()).decode()
