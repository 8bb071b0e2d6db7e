"""The labelled rows on which models are compared."""

from typing import NamedTuple

import numpy as np

from bearpipe.dataset.dataset import Dataset
from bearpipe.losses import Loss
from bearpipe.utils.arrays import F64, I64, Array


class ScoringSet(NamedTuple):
    labels: F64  # NaN where a row lacks this label
    weights: Array
    exposures: F64 | None = None
    observation_counts: I64 | None = None  # where a row stands for several independent observations

    def take_rows(self, rows: Array | slice) -> ScoringSet:
        return ScoringSet._make(None if values is None else values[rows] for values in self)

    def add_base_margin(self, raw: Array) -> Array:
        """Return `raw` for each row's exposure. It may have one row, which stands for all."""
        if self.exposures is None:
            return np.broadcast_to(raw, (len(self.labels), raw.shape[1]))
        return raw + np.log(self.exposures)[:, None]

    def compute_errors(self, loss: Loss, raw: Array) -> F64:
        return loss.compute_errors(self.add_base_margin(raw), self.labels)

    def compute_mean_error(self, loss: Loss, raw: Array) -> float:
        return float((self.compute_errors(loss, raw) * self.weights).sum() / (self.weights.sum() or 1))

    def to_rates(self) -> tuple[F64, F64]:
        """Return labels per unit of exposure, and the weights under which their mean keeps the total."""
        if self.exposures is None:
            return self.labels, self.weights
        return self.labels / self.exposures, self.weights * self.exposures

    def fit_constant(self, loss: Loss) -> F64:
        return loss.fit_constant(*self.to_rates())


def create_scoring_set(dataset: Dataset) -> ScoringSet:
    observation_counts = dataset.frequencies if dataset.has_independent_duplicates else None
    return ScoringSet(dataset.labels, dataset.weights, dataset.exposures, observation_counts)
