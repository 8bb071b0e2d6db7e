"""What losses whose best prediction is a quantile share."""

from abc import abstractmethod

import numpy as np

from bearpipe.losses._regression import RegressionLoss
from bearpipe.utils.arrays import F64, Array
from bearpipe.utils.statistics import compute_quantiles

_OUTLIER_WIDTHS = 10


class QuantileLoss(RegressionLoss):
    l2_penalty = 5.0
    # Outliers do not move a quantile, but they do inflate the mean residual, which sets the smoothing.
    outlier_power, max_outlier_excess = 1, 1.0

    @property
    @abstractmethod
    def level(self) -> float: ...

    def compute_outlier_range(self, values: F64, weights: Array) -> tuple[float, float]:
        low, high = compute_quantiles(values, weights, [self.level / 2, (1 + self.level) / 2])
        return low - _OUTLIER_WIDTHS * (high - low), high + _OUTLIER_WIDTHS * (high - low)

    def fit_constant(self, labels: F64, weights: Array) -> F64:
        if not len(labels):
            return np.array([self.link.center])
        return self.link.to_targets(compute_quantiles(labels, weights, [self.level]))
