"""`merge-updates`: models in, one model for each key out. It may run any number of times, on any subset."""

from collections.abc import Iterable, Iterator

from bearpipe.distributed.merging import merge_candidates
from bearpipe.distributed.records import Candidate, RunMetadata, WorkerManifest
from bearpipe.errors import DataError
from bearpipe.serialization.record import Record


def merge_updates(records: Iterable[Record]) -> Iterator[Record]:
    run_id, has_metadata = None, False
    candidates: dict[str, list[Candidate]] = {}
    for record in records:
        assert isinstance(record, RunMetadata | Candidate | WorkerManifest)
        if run_id not in (None, record.run_id):
            raise DataError(
                "these records come from different runs: another table, seed, method or bagging; "
                "merge only workers that share them"
            )
        run_id = record.run_id
        if isinstance(record, Candidate):
            candidates.setdefault(record.key, []).append(record)
        elif isinstance(record, WorkerManifest):
            yield record
        elif not has_metadata:
            has_metadata = True
            yield record
    for key in sorted(candidates):
        yield merge_candidates(candidates.pop(key))
