"""Predictions add up to the labels, and stay within the label's bounds."""

import numpy as np
import pytest

from bearpipe import BearRegressor
from tests.support.shell import capture_stdout, describe_as_json, parse_csv, write_csv
from tests.support.training import name_columns, train_and_predict


def generate_claims(rng, row_count=12_000):
    x = rng.random((row_count, 3))
    return x, (rng.random(row_count) < 0.25 * x[:, 0] ** 2) * rng.lognormal(6 + x[:, 1], 1.6)


def fit_regressor(x, y, **parameters):
    return BearRegressor(work=1, n_jobs=1, **parameters).fit(x, y)


@pytest.mark.parametrize("loss", ["mse", "poisson", "tweedie"])
def test_heavy_tail_keeps_its_total_and_a_mistyped_label_does_not(rng, loss):
    x, y = generate_claims(rng)
    clean = fit_regressor(x, y, loss=loss).predict(x)
    assert clean.sum() == pytest.approx(y.sum(), rel=0.002)
    assert clean.min() >= 0
    mistyped = fit_regressor(x, np.r_[9_999_999_999, y[1:]], loss=loss).predict(x)
    assert mistyped.sum() == pytest.approx(y.sum(), rel=0.03)
    assert np.corrcoef(clean, mistyped)[0, 1] > 0.9


@pytest.mark.parametrize("loss", ["mse", "tweedie:1.7"])
def test_total_survives_shards_workers_and_blending(rng, loss):
    x, y = generate_claims(rng)
    write_csv("t.csv", {**name_columns(x), "y": y})
    predicted = parse_csv(
        capture_stdout(
            f"bearpipe parse -l y -n {loss} t.csv | bearpipe offset-analyse --shards 3 > t.rec;"
            "for w in 0 1; do bearpipe build-models --work 2 --worker $w/2 < t.rec; done |"
            "bearpipe merge-updates | bearpipe select -s m; bearpipe predict m t.csv"
        )
    )["y"]
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.01)


def test_predicted_counts_and_intervals_are_not_negative_and_explanations_add_up(rng):
    x = rng.random((4000, 3))
    y = rng.poisson(30 * x[:, 0] ** 4 * (x[:, 1] > 0.5))
    train_and_predict({**name_columns(x[:2000]), "y": y[:2000]}, name_columns(x[2000:]))
    output = parse_csv(
        capture_stdout("bearpipe predict m test.csv --no-features-out --interval 0.9 --explain")
    )
    assert output["y"].min() == output["y.low"].min() == 0
    assert output.drop("y", "y.low", "y.high").sum_horizontal().to_numpy() == pytest.approx(
        output["y"].to_numpy()
    )
    assert describe_as_json("m")["labels"][0]["bounds"] == [0, None]


def test_small_positive_sample_of_a_signed_label_is_not_bounded(rng):
    x = rng.normal(size=(15, 2))
    assert fit_regressor(x, rng.uniform(0.5, 3, 15)).model_.encoding.labels[0].lower_bound is None


def test_falling_trend_may_cross_zero(rng):
    day = np.arange(400.0)
    model = fit_regressor(np.column_stack([day, day % 7]), 100 - day / 4.1 + rng.random(400), time_column=0)
    assert model.model_.encoding.labels[0].lower_bound is None


def test_ratings_stay_on_their_scale(rng):
    x = rng.normal(size=(2000, 3))
    y = (3 + 3 * x[:, 0] + 2 * x[:, 1]).round().clip(1, 5)
    bounds = fit_regressor(x, y).predict_interval(3 * x)
    assert (bounds.min(), bounds.max()) == (1, 5)
