"""Squared error of log(1 + label)."""

import numpy as np

from bearpipe.losses._base import Link
from bearpipe.losses.mse import SquaredError
from bearpipe.utils.arrays import F64, Array

_MAX_EXPONENT = 700


class Log1pLink(Link):
    name = "log1p"

    def to_targets(self, labels: F64) -> F64:
        return np.log1p(labels)

    def to_predictions(self, raw: Array) -> Array:
        return self.label.clip_to_bounds(np.expm1(raw[:, 0].clip(0, _MAX_EXPONENT)))


class SquaredLogError(SquaredError):
    display_name = "RMSLE"
    metric_name = "rmsle"
    default_link = least_squares_link = Log1pLink
    invalid_label_reason = "is negative"
    label_unit = 1.0  # the label's scale is in logs

    @staticmethod
    def transform_labels(labels: F64) -> F64:
        return np.log1p(labels)

    @staticmethod
    def invert_transform(values: F64) -> F64:
        return np.expm1(values)

    @classmethod
    def find_invalid_labels(cls, labels: F64) -> Array:
        return labels < 0

    def add_residuals(self, predictions: F64, residuals: Array) -> F64:
        growth = np.expm1(np.minimum(residuals * self.label.scale, _MAX_EXPONENT))
        return self.label.clip_to_bounds((predictions + growth * (1 + predictions)).clip(0))


LOSS = SquaredLogError
