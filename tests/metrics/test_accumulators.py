"""Streaming metrics against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from bearpipe.losses import Label, create_loss
from bearpipe.metrics import auc
from bearpipe.metrics.accumulators import RegressionAccumulator
from bearpipe.metrics.scoring import ScoringSet


def test_batched_r2_matches_scikit_learn():
    rng = np.random.default_rng(0)
    y = np.sort(1e9 + rng.normal(size=900))
    predicted = y + rng.normal(size=900)
    accumulator = RegressionAccumulator(create_loss(Label("y", 0, "mse"), 900), 1e9)
    for rows in np.split(np.arange(900), [1, 300]):
        accumulator.add_batch(
            predicted[rows], ScoringSet(y[rows], np.ones(len(rows))), np.ones(len(rows), np.int64)
        )
    assert accumulator.build_result().metrics["r2"] == pytest.approx(metrics.r2_score(y, predicted), rel=1e-6)


def test_streaming_auc_approximates_exact_auc(monkeypatch):
    monkeypatch.setattr(auc, "MAX_EXACT_PROBABILITIES", 5000)
    rng, accumulator = np.random.default_rng(0), auc.AucAccumulator(3)
    probabilities = rng.dirichlet([1, 1, 1], 6000)
    y = (rng.random((6000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    for rows in np.split(np.arange(6000), 6):
        accumulator.add_batch(probabilities[rows], y[rows], np.ones(1000, np.int64))
    assert accumulator.compute_auc() == pytest.approx(
        metrics.roc_auc_score(y, probabilities, multi_class="ovr"), abs=1e-6
    )
