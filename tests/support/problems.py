"""Training problems built in-process, for tests of learners and kernels."""

from bearpipe.dataset.binned import merge_blocks
from bearpipe.dataset.dataset import create_dataset
from bearpipe.learners import get_learner
from bearpipe.learners.base import TrainingProblem
from bearpipe.learners.options import BuildOptions
from bearpipe.stages.offset_analyse import analyse_and_bin
from bearpipe.stages.parse import parse_batches


def build_problem(batches, method, **options):
    spec, *blocks, _ = analyse_and_bin(parse_batches(batches))
    dataset = create_dataset(spec, merge_blocks([block.rows for block in blocks]), 0)
    loss = get_learner(method).create_loss(spec.encoding.labels[0], spec.encoding.row_count)
    return TrainingProblem(
        dataset, loss, BuildOptions(**options), dataset.find_rows(spec.scoring_rows.hashes)[1]
    )
