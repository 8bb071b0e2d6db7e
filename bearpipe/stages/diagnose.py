"""`diagnose`: batches of a table in, and for each label a study of bags on more and more rows out."""

import logging
import math
from collections.abc import Iterable

from bearpipe.dataset.binned import BinnedRows, ShardBlock, merge_blocks
from bearpipe.dataset.dataset import create_dataset
from bearpipe.dataset.spec import DatasetSpec
from bearpipe.errors import DataError, UsageError
from bearpipe.inspection.diagnosis.design import run_study
from bearpipe.inspection.diagnosis.study import Study
from bearpipe.io.batch import Batch
from bearpipe.learners.base import TrainingProblem
from bearpipe.learners.chain.learner import LEARNER
from bearpipe.learners.deadline import Deadline
from bearpipe.learners.options import AUTO_METHOD, BuildOptions
from bearpipe.stages.offset_analyse import analyse_and_bin
from bearpipe.stages.parse import parse_batches
from bearpipe.utils.progress import Progress, ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)


def _read_first_shard(records: Iterable[object]) -> tuple[DatasetSpec, BinnedRows]:
    spec = next(records := iter(records))
    assert isinstance(spec, DatasetSpec)
    rows = merge_blocks([r.rows for r in records if isinstance(r, ShardBlock) and r.shard == 0])
    if (row_count := rows.frequencies.sum()) < spec.encoding.row_count:
        logger.info(f"diagnosing one shard, of {row_count:,} rows")
    return spec, rows


def diagnose_table(
    batches: Iterable[Batch],
    options: BuildOptions,
    with_corners: bool = False,
    on_progress: ProgressCallback = ignore_progress,
) -> list[Study]:
    """Return a study for each label. The labels share the budget."""
    if options.method not in (AUTO_METHOD, LEARNER.name):
        raise UsageError(
            f"diagnose studies bags of chains, and the {options.method} has none; leave out --method"
        )
    spec, rows = _read_first_shard(
        analyse_and_bin(parse_batches(batches, on_progress), None, options.memory_limit)
    )
    if not spec.encoding.features:
        raise DataError("the table has no features, so there is nothing to diagnose; add some")
    if with_corners and rows.times is not None:
        raise UsageError("under --time-column every member holds out the same rows; leave out --corners")
    losses = [LEARNER.create_loss(label, spec.encoding.row_count) for label in spec.encoding.labels]
    for loss in losses:
        LEARNER.load_kernels(loss)
    deadline = Deadline(options.seconds if options.task_count is None else math.inf)
    if options.task_count is None:
        on_progress(Progress(budget=(0, options.seconds)))
    return [
        run_study(
            TrainingProblem(create_dataset(spec, rows, index), loss, options, on_progress=on_progress),
            with_corners,
            deadline.allocate_fraction(1 / (len(losses) - index)),
        )
        for index, loss in enumerate(losses)
    ]
