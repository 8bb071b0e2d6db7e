"""Absolute error, whose best prediction is the median."""

import numpy as np

from bearpipe.jit import kernel
from bearpipe.kernels.gradients import Window, compute_quantile_gradients
from bearpipe.kernels.update import Residuals
from bearpipe.losses._base import Link
from bearpipe.losses._label import Label
from bearpipe.losses._quantiles import QuantileLoss
from bearpipe.losses._regression import LabelSample
from bearpipe.serialization.record import require
from bearpipe.utils.arrays import F64, Array
from bearpipe.utils.statistics import count_weighted_values

_MAX_KNOTS = 2049


@kernel
def compute_gradients(window: Window, out: Residuals) -> None:
    compute_quantile_gradients(window, out, 0.5)


@kernel
def compute_total_loss(window: Window, out: F64) -> None:
    total = 0.0
    for row in range(len(window.targets)):
        total += abs(np.float64(window.targets[row]) - window.scores[row]) * window.weights[row]
    out[0] = total


class RankLink(Link):
    """Raw output is the label's centred cumulative frequency, whose mean maps back to about the median."""

    name = "rank"

    def __init__(self, label: Label, row_count: int) -> None:
        super().__init__(label, row_count)
        self.center, self.scale = 0.0, 1.0
        self._ranks, self._knots = label.quantiles.reshape(2, -1)

    def to_targets(self, labels: F64) -> F64:
        # A tied label spans an interval of ranks, and maps to its midpoint.
        highest = np.interp(labels, self._knots, self._ranks)
        return (highest - np.interp(-labels, -self._knots[::-1], -self._ranks[::-1])) / 2

    def to_predictions(self, raw: Array) -> Array:
        return np.interp(raw[:, 0], self._ranks, self._knots)


def _compute_rank_knots(values: F64, weights: Array) -> F64:
    """Return `Label.quantiles`, with a knot at the first and the last copy of each value."""
    distinct, counts = count_weighted_values(values, weights)
    cumulative = np.cumsum(counts)
    positions = np.column_stack([cumulative - counts + 0.5, cumulative - 0.5]).ravel()
    ranks, knots = (positions - cumulative[-1] / 2) / cumulative[-1], np.repeat(distinct, 2)
    if len(knots) > _MAX_KNOTS:
        even_ranks = np.linspace(-1, 1, _MAX_KNOTS) * ranks[-1]
        ranks, knots = even_ranks, np.interp(even_ranks, ranks, knots)
    return np.concatenate([ranks, knots])


class AbsoluteError(QuantileLoss):
    display_name = "MAE"
    metric_name = "mae"
    level = 0.5
    least_squares_link = RankLink
    gradient_kernel = staticmethod(compute_gradients)
    loss_kernel = staticmethod(compute_total_loss)

    @classmethod
    def fit_label(cls, label: Label, sample: LabelSample) -> None:
        super().fit_label(label, sample)
        label.quantiles = _compute_rank_knots(sample.values, sample.frequencies)

    @classmethod
    def validate_label(cls, label: Label) -> None:
        super().validate_label(label)
        require(len(label.quantiles), f"label {label.name!r}: loss {label.loss!r} needs quantiles, got none")

    def compute_errors(self, raw: Array, labels: F64) -> F64:
        return np.abs(self.link.to_predictions(raw) - labels) / self.label.scale


LOSS = AbsoluteError
