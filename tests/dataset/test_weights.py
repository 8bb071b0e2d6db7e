"""Weights set each row's part in the loss, and are no evidence in Bear's test."""

import numpy as np
import pytest

from bearpipe import BearClassifier, BearRegressor
from tests.support.training import name_columns, train_and_predict


@pytest.mark.parametrize("loss", ["mse", "poisson", "quantile:0.3"])
def test_scaling_weights_changes_nothing_and_zero_removes_a_row(rng, loss):
    x, weights = rng.normal(size=(600, 3)).round(), rng.lognormal(size=600) * (rng.random(600) < 0.8)
    y, is_kept = rng.poisson(np.exp(x[:, 0])), weights > 0

    def fit_and_predict(features, labels, sample_weight):
        return BearRegressor(work=1, loss=loss).fit(features, labels, sample_weight=sample_weight).predict(x)

    expected = fit_and_predict(x, y, weights)
    assert np.array_equal(fit_and_predict(x, y, weights * 1e-7), expected)
    assert np.array_equal(fit_and_predict(x[is_kept], y[is_kept], weights[is_kept]), expected)


@pytest.mark.parametrize("options", ["", "-g 1M"])
def test_prediction_is_the_weighted_mean(rng, options):
    x, is_heavy = rng.normal(size=(21_000, 2)), rng.random(21_000) < 0.5
    train = {**name_columns(x), "w": np.where(is_heavy, 0.3, 0.1), "y": (x[:, 0] > 0) + 4.0 * is_heavy}
    predicted = train_and_predict(train, name_columns(x[:500]), f"--work 1 --weight w {options}")["y"]
    assert np.abs(predicted.to_numpy() - (x[:500, 0] > 0) - 3).mean() < 0.15  # unweighted, it is 1


def test_class_probabilities_follow_the_weights(rng):
    x, y = rng.normal(size=(3000, 2)), rng.integers(2, size=3000)
    model = BearClassifier(work=1).fit(x, y, sample_weight=1 + 3 * y)
    assert model.predict_proba(x)[:, 1].mean() == pytest.approx(0.8, abs=0.02)
