"""Training the bags that `diagnose` compares, and measuring each on the test rows."""

import dataclasses
import itertools
import math

import numpy as np

from bearpipe.dataset.dataset import Dataset
from bearpipe.inspection.diagnosis.study import BaggingSettings, Trial, average_trials
from bearpipe.learners.base import TaskId, TrainingProblem
from bearpipe.learners.chain.bag import Bag
from bearpipe.learners.chain.hyperparameters import Hyperparameters
from bearpipe.learners.deadline import Deadline
from bearpipe.losses import Loss, RegressionLoss
from bearpipe.metrics.scoring import create_scoring_set
from bearpipe.model.hypercube_model import HypercubeModel
from bearpipe.serving.engine import HypercubeEngine
from bearpipe.utils.arrays import Array

_TRAINING_SAMPLE_ROWS = 20_000
_MIN_UPDATES = 200
_MIN_RECENT_IMPROVEMENT = 0.002  # of the loss, over the last third of the updates


def _compute_agreement(loss: Loss, member_outputs: list[Array], test: Dataset) -> float:
    """Return the mean over pairs of members of their class agreement, or of their errors' correlation."""
    weights = test.weights
    if not isinstance(loss, RegressionLoss):
        classes = [loss.link.to_predictions(raw).argmax(axis=1) for raw in member_outputs]
        pairs = [np.average(a == b, weights=weights) for a, b in itertools.combinations(classes, 2)]
    else:
        scoring = create_scoring_set(test)
        predictions = [loss.link.to_predictions(scoring.add_base_margin(raw)) for raw in member_outputs]
        errors = np.array([loss.compute_residuals(predicted, test.labels) for predicted in predictions])
        errors = (errors - np.average(errors, axis=1, weights=weights)[:, None]) * np.sqrt(weights)
        pairs = [
            (a * b).sum() / norm if (norm := math.sqrt((a * a).sum() * (b * b).sum())) else 1.0
            for a, b in itertools.combinations(errors, 2)
        ]
    return float(np.mean(pairs)) if pairs else 1.0


def _has_timed_out(bag: Bag, model: HypercubeModel) -> bool:
    """Return whether the deadline stopped `bag` while its loss was still falling."""
    if bag.has_converged:
        return False
    updates, losses = model.loss_curve
    early_loss = losses[updates <= updates[-1] * 2 / 3].min()
    return bool(updates[-1] < _MIN_UPDATES or losses.min() < early_loss * (1 - _MIN_RECENT_IMPROVEMENT))


def _run_task(problem: TrainingProblem, task: TaskId, test: Dataset, deadline: Deadline) -> Trial:
    hyperparameters, dataset, loss = Hyperparameters(), problem.dataset, problem.loss
    folds, indices = (
        problem.create_folds(task, hyperparameters.member_count),
        range(hyperparameters.member_count),
    )
    bag = Bag(problem, task, hyperparameters, folds, loss.label.has_outliers)
    bag.train_until_converged(deadline)

    def predict_raw(model: HypercubeModel, rows: Dataset) -> Array:
        engine = HypercubeEngine([model], [1.0], dataset.features, loss.link.scale)
        return engine.predict_raw(rows.rows.codes, problem.options.thread_count)

    def compute_mean_error(raw: Array, rows: Dataset) -> float:
        return create_scoring_set(rows).compute_mean_error(loss, raw)

    model, sample = bag.build_model(), dataset.with_frequencies(dataset.frequencies[:_TRAINING_SAMPLE_ROWS])
    outputs = [predict_raw(bag.build_model(slice(index, index + 1)), test) for index in indices]
    return Trial(
        errors=create_scoring_set(test).compute_errors(loss, np.mean(outputs, axis=0)),
        training_error=compute_mean_error(predict_raw(model, sample), sample),
        member_error=float(np.mean([compute_mean_error(raw, test) for raw in outputs])),
        agreement=_compute_agreement(loss, outputs, test),
        member_count=len(outputs),
        distinct_member_count=len({raw.tobytes() for raw in outputs}),
        held_out_fraction=float(
            np.mean([folds(i).validation.sum() for i in indices]) / dataset.frequencies.sum()
        ),
        timed_out=_has_timed_out(bag, model),
    )


def run_trial(
    problem: TrainingProblem, settings: BaggingSettings, test: Dataset, deadline: Deadline
) -> Trial:
    """Return the result of one bag, or under --work N the mean of N."""
    options = dataclasses.replace(
        problem.options, bagging=settings.bagging, max_features=settings.max_features
    )
    problem = dataclasses.replace(problem, options=options)
    return average_trials(
        [_run_task(problem, (index,), test, deadline) for index in range(options.task_count or 1)]
    )
