"""Checking that every worker's output arrived. A shell's `wait` succeeds even if a mapper died."""

import logging
from collections.abc import Collection, Sequence
from itertools import islice

from bearpipe.distributed.records import Candidate, RunMetadata, WorkerManifest
from bearpipe.errors import DataError

logger = logging.getLogger(__name__)
_MAX_LISTED_WORKERS = 10

type ShardManifests = dict[int, WorkerManifest]  # one worker's, by shard


def _count_rows(manifests: ShardManifests) -> int:
    return sum(manifest.row_count for manifest in manifests.values())


def _format_unfinished(finished: Collection[int], worker_count: int) -> str:
    missing = islice(
        (str(worker) for worker in range(worker_count) if worker not in finished), _MAX_LISTED_WORKERS
    )
    suffix = " and others" if worker_count - len(finished) > _MAX_LISTED_WORKERS else ""
    return f"worker {', '.join(missing)}{suffix} of {worker_count} did not finish"


def _check_rows(run: RunMetadata, worker: int, manifests: ShardManifests) -> None:
    row_count, expected_count = _count_rows(manifests), run.encoding.row_count
    if row_count < expected_count:
        raise DataError(
            f"a shard is missing: worker {worker} built on {row_count:,} of {expected_count:,} rows, in "
            f"{len(manifests)} shards; run build-models on every shard"
        )
    checksum = sum(manifest.checksum for manifest in manifests.values()) % 2**64
    if row_count > expected_count or checksum != run.checksum:
        raise DataError(
            f"worker {worker} built on rows that the layout does not describe; analyse this table afresh"
        )


def filter_complete_candidates(
    run: RunMetadata,
    manifests: Sequence[WorkerManifest],
    candidates: Sequence[Candidate],
    allow_partial: bool,
) -> list[Candidate]:
    """Return the candidates of the workers that finished. Unless `allow_partial`, all must have."""
    workers: dict[int, ShardManifests] = {}
    for manifest in manifests:
        if manifest.row_count:
            workers.setdefault(manifest.worker, {})[manifest.shard] = manifest
    if allow_partial:
        row_count = run.encoding.row_count
        workers = {
            worker: shards for worker, shards in workers.items() if _count_rows(shards) >= row_count
        } or workers
    worker_count = max((manifest.worker_count for manifest in manifests), default=1)
    if not workers or (len(workers) < worker_count and not allow_partial):
        remedy = ", or pass --allow-partial" if workers else ""
        raise DataError(f"{_format_unfinished(workers, worker_count)}; run build-models for it again{remedy}")
    for worker, shards in sorted(workers.items()):
        _check_rows(run, worker, shards)
    received = {(c.key, *contribution) for c in candidates for contribution in c.contributions}
    senders = {
        (key, task, manifest.shard): manifest.worker
        for manifest in manifests
        if manifest.worker in workers
        for key, task in manifest.sent
    }
    if lost := sorted(senders.keys() - received):
        raise DataError(
            f"worker {senders[lost[0]]} sent {lost[0][0]}, but it did not arrive; run that worker again"
        )
    if len(workers) < worker_count:
        logger.info("%s; using the other %d", _format_unfinished(workers, worker_count), len(workers))
    return [
        c for c in candidates if any((c.key, *contribution) in senders for contribution in c.contributions)
    ]
