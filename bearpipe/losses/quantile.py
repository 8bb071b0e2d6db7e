"""Pinball loss, whose best prediction is the quantile at a level."""

import math

import numpy as np

from bearpipe.jit import kernel
from bearpipe.kernels.gradients import Window, compute_quantile_gradients
from bearpipe.kernels.update import Residuals
from bearpipe.losses._base import Link, parse_number
from bearpipe.losses._quantiles import QuantileLoss
from bearpipe.serialization.record import require
from bearpipe.utils.arrays import F64, Array
from bearpipe.utils.statistics import compute_quantiles


@kernel
def compute_gradients(window: Window, out: Residuals) -> None:
    compute_quantile_gradients(window, out, window.parameter)


@kernel
def compute_total_loss(window: Window, out: F64) -> None:
    level, total = window.parameter, 0.0
    for row in range(len(window.targets)):
        residual = np.float64(window.targets[row]) - window.scores[row]
        total += (level if residual > 0 else level - 1) * residual * window.weights[row]
    out[0] = total


class PinballLoss(QuantileLoss):
    display_name = "pinball loss"
    metric_name = "pinball"
    calibration_name = "coverage"
    gradient_kernel = staticmethod(compute_gradients)
    loss_kernel = staticmethod(compute_total_loss)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.display_name += f" at {self.parameter:g}"

    @classmethod
    def parse_parameter(cls, text: str | None) -> float:
        level = math.nan if text is None else parse_number(text)
        require(0 < level < 1, f"needs a level between 0 and 1, as in quantile:0.9, not {text or ''!r}")
        return level

    @property
    def level(self) -> float:
        return self.parameter

    def compute_errors(self, raw: Array, labels: F64) -> F64:
        residuals = (labels - self.link.to_predictions(raw)) / self.label.scale
        return np.where(residuals > 0, self.parameter, self.parameter - 1) * residuals

    def fit_held_out_shift(self, raw: Array, labels: F64, weights: Array) -> float:
        """Training residuals are smaller than new ones, so a fitted quantile lies too near the median."""
        return float(compute_quantiles(labels - raw[:, 0], weights, [self.parameter])[0])

    def compute_calibration_terms(self, predictions: F64, labels: F64) -> tuple[Array, Array]:
        return labels <= predictions, np.ones(1)


LOSS = PinballLoss
