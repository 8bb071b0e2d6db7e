"""Choosing the trials of a study, and the rows and time that each gets."""

import math
from dataclasses import replace

import numpy as np

from bearpipe.dataset.dataset import Dataset
from bearpipe.dataset.folds import create_folds
from bearpipe.dataset.spec import LATEST_FRACTION
from bearpipe.errors import DataError
from bearpipe.inspection.diagnosis.study import BaggingSettings, Study, Trial
from bearpipe.inspection.diagnosis.trials import run_trial
from bearpipe.learners.base import TrainingProblem
from bearpipe.learners.deadline import Deadline
from bearpipe.metrics.scoring import create_scoring_set
from bearpipe.utils.statistics import compute_quantiles

_ROW_FRACTIONS = (1 / 8, 1 / 4, 1 / 2)
_FEATURE_FRACTIONS = (0.1, 0.25, 0.5, 0.75, 1)
_MIN_ROWS = 50
_MIN_TRIAL_ROWS = 16


def _replace_dataset(problem: TrainingProblem, dataset: Dataset) -> TrainingProblem:
    """Return `problem` on a subset of its rows. A forecast is validated on the latest of those."""
    times = dataset.rows.times
    if times is not None and (is_known := np.isfinite(times)).any():
        start = compute_quantiles(times[is_known], dataset.frequencies[is_known], [1 - LATEST_FRACTION])[0]
        dataset = replace(dataset, validation_start=float(start))
    return replace(problem, dataset=dataset)


def _subsample_rows(problem: TrainingProblem, fraction: float) -> Dataset:
    """Groups, and duplicates that must stay together, are kept or dropped whole."""
    dataset, rng = problem.dataset, np.random.default_rng(problem.derive_seed(()))
    if not dataset.groups_duplicates:
        return dataset.with_frequencies(rng.binomial(dataset.frequencies, fraction))
    keys, units = np.unique(dataset.rows.partition_keys, return_inverse=True)
    is_kept = rng.permutation(len(keys))[units] < max(fraction * len(keys), 2)
    return dataset.with_frequencies(dataset.frequencies * is_kept)


def _list_alternatives(
    settings: BaggingSettings, feature_count: int
) -> tuple[list[BaggingSettings], list[BaggingSettings]]:
    """Return the corners, and the sweep of --max-features."""
    subset_size = (
        settings.max_features if settings.max_features < feature_count else math.ceil(feature_count / 2)
    )
    corners = [
        BaggingSettings(bagging, count)
        for bagging in ("bootstrap", "fixed")
        for count in (subset_size, feature_count)
    ]
    return corners, [
        BaggingSettings(settings.bagging, math.ceil(f * feature_count)) for f in _FEATURE_FRACTIONS
    ]


def run_study(problem: TrainingProblem, with_corners: bool, deadline: Deadline) -> Study:
    options, loss, dataset = problem.options, problem.loss, problem.dataset
    fold = create_folds(dataset, "fixed", 1, problem.derive_seed(()))(0)
    problem = _replace_dataset(problem, dataset.with_frequencies(fold.training))
    test, row_count = dataset.with_frequencies(fold.validation), int(problem.dataset.frequencies.sum())
    if dataset.frequencies.sum() < _MIN_ROWS or not row_count or not test.row_count:
        raise DataError(
            f"label {loss.label.name!r} has too few rows to diagnose; it takes at least {_MIN_ROWS}"
        )
    feature_count = len(dataset.features)
    settings = BaggingSettings(options.bagging, options.count_max_features(feature_count))
    corners, sweep = _list_alternatives(settings, feature_count) if with_corners else ([], [])
    subsets = {int(s.frequencies.sum()): s for s in (_subsample_rows(problem, f) for f in _ROW_FRACTIONS)}
    problems = {
        size: _replace_dataset(problem, s) for size, s in sorted(subsets.items()) if size >= _MIN_TRIAL_ROWS
    }
    problems[row_count] = problem
    if len(problems) < 2:
        raise DataError("there are too few groups or distinct rows to train on a part of them; add more")
    # Small bags run first, and leave the time that they do not need to the others.
    plan = list(
        dict.fromkeys([*((size, settings) for size in problems), *((row_count, s) for s in corners + sweep)])
    )
    trials: dict[tuple[int, BaggingSettings], Trial] = {}
    for index, (size, trial_settings) in enumerate(plan):
        fraction = math.sqrt(size) / sum(math.sqrt(later_size) for later_size, _ in plan[index:])
        trials[size, trial_settings] = run_trial(
            problems[size], trial_settings, test, deadline.allocate_fraction(fraction)
        )
    scoring = create_scoring_set(test)
    return Study(
        loss=loss,
        feature_count=feature_count,
        row_count=int(test.frequencies.sum()),
        weights=test.weights,
        constant_error=scoring.compute_mean_error(loss, scoring.fit_constant(loss)[None]),
        settings=settings,
        learning_curve={size: trials[size, settings] for size in problems},
        corners={corner: trials[row_count, corner] for corner in corners},
        sweep={point: trials[row_count, point] for point in sweep},
    )
