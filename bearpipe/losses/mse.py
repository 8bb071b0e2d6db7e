"""Squared error, whose best prediction is the mean."""

from typing import ClassVar

import numpy as np

from bearpipe.jit import kernel
from bearpipe.kernels.gradients import Window, set_row_terms
from bearpipe.kernels.update import Residuals
from bearpipe.losses._base import Link
from bearpipe.losses._regression import IdentityLink, RegressionLoss
from bearpipe.utils.arrays import F64, Array


@kernel
def compute_gradients(window: Window, out: Residuals) -> None:
    for row in range(len(window.targets)):
        residual = window.targets[row] - window.scores[row]
        set_row_terms(window, out, row, residual, residual, np.float32(1))


@kernel
def compute_total_loss(window: Window, out: F64) -> None:
    total = 0.0
    for row in range(len(window.targets)):
        error = np.float64(window.targets[row]) - window.scores[row]
        total += error * error * window.weights[row]
    out[0] = total


class SquaredError(RegressionLoss):
    display_name = "RMSE"
    metric_name = "rmse"
    least_squares_link: ClassVar[type[Link]] = IdentityLink
    l2_penalty = 10.0
    gradient_kernel = staticmethod(compute_gradients)
    loss_kernel = staticmethod(compute_total_loss)

    @property
    def needs_calibration(self) -> bool:
        label = self.label
        is_near_bound = label.lower_bound is not None and label.center - label.lower_bound < label.scale / 8
        return self.link.is_linear and (label.has_outliers or is_near_bound)

    def fit_constant(self, labels: F64, weights: Array) -> F64:
        if not len(labels):
            return np.array([self.link.center])
        targets = self.link.to_targets(labels)
        return np.array([np.clip(np.average(targets, weights=weights), targets.min(), targets.max())])

    def compute_errors(self, raw: Array, labels: F64) -> F64:
        return (
            (self.link.to_targets(self.link.to_predictions(raw)) - self.link.to_targets(labels))
            / self.label.scale
        ) ** 2

    def to_reported(self, mean_error: Array | float) -> Array:
        return np.sqrt(mean_error) * self.label.scale


LOSS = SquaredError
