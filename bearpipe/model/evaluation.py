"""The quality of one label's predictions, as totals over rows. They reveal no row's features."""

import math

import numpy as np
from msgspec import field

from bearpipe.losses import Loss
from bearpipe.serialization.record import Struct, require
from bearpipe.utils.arrays import F64, F64x2

REGRESSION_METRICS = ("rmse", "mae", "r2")
CLASSIFICATION_METRICS = ("log_loss", "accuracy", "auc")

Metrics = dict[str, float | None]  # None where the rows leave it undefined


class EvaluationResult(Struct):
    row_count: int = field(name="n_rows")
    metrics: Metrics = field(name="metrics")
    constant_metrics: Metrics = field(name="constant_metrics")  # of the best model with no features
    counts: F64x2 = field(name="counts")  # [actual, predicted] by class, or by the bins between `edges`
    edges: F64 = field(name="edges")
    calibration: F64x2 = field(name="calibration")  # [rows, total probability or positives; probability bin]

    def validate(self, loss: Loss) -> None:
        standard_names = CLASSIFICATION_METRICS if loss.is_classification else REGRESSION_METRICS
        names = list(dict.fromkeys([*standard_names, loss.metric_name]))
        names += [loss.calibration_name] if loss.calibration_name else []
        for metrics in (self.metrics, self.constant_metrics):
            require(list(metrics) == names, f"metrics: expected {names}, got {list(metrics)}")
            require(
                all(value is None or math.isfinite(value) for value in metrics.values()),
                f"metrics: expected finite values, got {metrics}",
            )
        size = len(loss.label.classes) or len(self.edges) - 1
        require(
            self.row_count > 0 and size > 0, f"quality: expected rows and bins, got {self.row_count}, {size}"
        )
        require(
            self.counts.shape == (size, size) and len(self.calibration) == 3,
            f"quality: expected counts of shape {(size, size)} and 3 rows of calibration, "
            f"got {self.counts.shape}, {len(self.calibration)}",
        )
        for name, counts in (("counts", self.counts), ("calibration", self.calibration)):
            require(np.all((counts >= 0) & (counts < 2.0**64)), f"{name}: expected values from 0 to 2**64")
        require(
            np.isfinite(self.edges).all() and np.all(self.edges[1:] > self.edges[:-1]),
            f"edges: expected finite ascending values, got {self.edges[:5].tolist()}",
        )
