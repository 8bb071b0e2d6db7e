"""The results of `diagnose`. A trial is one bag, measured on test rows that none of its members saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from bearpipe.dataset.options import Bagging
from bearpipe.losses import Loss
from bearpipe.utils.arrays import F64


class BaggingSettings(NamedTuple):
    bagging: Bagging
    max_features: int


@dataclass(frozen=True)
class Trial:
    """Errors are in the form that is averaged, which `Loss.to_reported` converts."""

    errors: F64  # [test row] of the whole bag
    training_error: float
    member_error: float  # the members' mean, on the test rows
    agreement: float
    member_count: float
    distinct_member_count: float
    held_out_fraction: float  # of rows, that a member does not train on
    timed_out: float  # 1 if the deadline stopped it while it was still learning


def average_trials(trials: Sequence[Trial]) -> Trial:
    means: list[Any] = [np.mean([getattr(trial, f.name) for trial in trials], axis=0) for f in fields(Trial)]
    return Trial(*means)


@dataclass(frozen=True)
class Study:
    """All the trials of one label."""

    loss: Loss
    feature_count: int
    row_count: int  # of the test rows
    weights: F64  # [test row]
    constant_error: float  # of the constant that best fits the test rows
    settings: BaggingSettings  # the user's
    learning_curve: dict[int, Trial]  # by the number of training rows, ascending
    corners: dict[BaggingSettings, Trial]
    sweep: dict[BaggingSettings, Trial]

    @property
    def full_trial(self) -> Trial:
        return self.learning_curve[max(self.learning_curve)]

    def compute_loss(self, trial: Trial) -> float:
        return self.to_reported(np.average(trial.errors, weights=self.weights))

    def to_reported(self, error: float) -> float:
        return float(self.loss.to_reported(error))

    def compute_gain(self, before: Trial, after: Trial) -> tuple[float, float]:
        """Return the fraction by which the loss falls, and its standard error from a paired test."""
        differences, error = before.errors - after.errors, np.average(before.errors, weights=self.weights)
        if not error:
            return 0.0, 0.0
        deviations = differences - np.average(differences, weights=self.weights)
        standard_error = math.sqrt(np.average(deviations**2, weights=self.weights) / self.weights.sum())
        margin = self.to_reported(error + standard_error) / self.to_reported(error) - 1
        return 1 - self.compute_loss(after) / self.compute_loss(before), margin
