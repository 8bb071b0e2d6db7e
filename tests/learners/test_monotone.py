"""Monotone constraints hold for every row, and cost little when they are true."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bearpipe import BearClassifier, BearRegressor
from tests.support.shell import capture_stdout, parse_csv, write_csv
from tests.support.training import compute_rmse, name_columns

SWEEP = np.linspace(-3, 3, 40)


def sweep_feature(rows, index):
    swept = np.repeat(rows, len(SWEEP), axis=0)
    swept[:, index] = np.tile(SWEEP, len(rows))
    return swept


def assert_monotone(predictions, direction):
    assert (direction * np.diff(np.reshape(predictions, (-1, len(SWEEP))))).min() >= 0


@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32),
    loss=st.sampled_from(["mse", "mae", "rmsle", "poisson", "quantile:0.9", "log"]),
    directions=st.lists(st.sampled_from([-1, 0, 1]), min_size=4, max_size=4).filter(any),
    missing_fraction=st.sampled_from([0, 0.2]),
)
def test_no_row_violates_a_constraint_that_the_data_contradict(seed, loss, directions, missing_fraction):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, 4))
    y = rng.poisson(np.exp(1 + np.sin(3 * x).sum(axis=1) / 2 + np.tanh(x[:, 0] * x[:, 1])))
    x[rng.random(x.shape) < missing_fraction] = np.nan
    rows = np.where(rng.random((60, 4)) < 0.1, np.nan, rng.normal(size=(60, 4)))
    if loss == "log":  # as text, 10 sorts before 2
        model = BearClassifier(work=2, monotonic_cst=directions).fit(x, np.where(y > 2, 10, 2))
    else:
        model = BearRegressor(work=2, monotonic_cst=directions, loss=loss).fit(x, y)
    for index in np.flatnonzero(directions):
        swept = sweep_feature(rows, index)
        assert_monotone(
            model.predict_proba(swept)[:, 1] if loss == "log" else model.predict(swept), directions[index]
        )


def test_constraints_hold_through_shards_and_are_described(rng):
    x = rng.normal(size=(3000, 3))
    write_csv("t.csv", {**name_columns(x), "y": x[:, 0] - x[:, 1] + np.sin(4 * x).sum(axis=1)})
    description = capture_stdout(
        "bearpipe parse -l y --increasing x0 --decreasing x1 t.csv | bearpipe offset-analyse --shards 3 |"
        "bearpipe build-models --work 2 | bearpipe merge-updates | bearpipe select -s m; bearpipe describe m"
    )
    assert "increasing: x0" in description and "decreasing: x1" in description
    for index, direction in enumerate([1, -1]):
        write_csv("new.csv", name_columns(sweep_feature(x[:100], index)))
        assert_monotone(parse_csv(capture_stdout("bearpipe predict m new.csv"))["y"].to_numpy(), direction)


def test_constraint_on_a_date_is_not_broken_by_its_weekday(rng):
    days = np.arange(700)
    x = pl.DataFrame({"date": np.datetime64("2020-01-01") + days, "x": np.zeros(700)})
    predicted = BearRegressor(work=1, monotonic_cst={"date": 1}).fit(x, days / 50 + days % 7).predict(x)
    assert all(earlier <= later for earlier, later in itertools.pairwise(predicted))
    assert predicted[-1] - predicted[0] > 10


def test_true_constraints_cost_under_one_percent(rng):
    x = rng.normal(size=(16_000, 4))
    y = x[:, 0] * (1 + (x[:, 2] > 0)) - np.tanh(2 * x[:, 1]) + np.sin(2 * x[:, 3]) + rng.normal(size=16_000)
    free_loss, loss = (
        compute_rmse(
            BearRegressor(work=1, monotonic_cst=c).fit(x[:6000], y[:6000]).predict(x[6000:]), y[6000:]
        )
        for c in (None, [1, -1, 0, 0])
    )
    assert loss < 1.01 * free_loss


def test_slope_that_was_too_steep_for_some_rows_is_retracted(rng):
    x = rng.uniform(size=(4000, 3))
    mean = 10 * x[:, 0] * (x[:, 1] > 0.5) + 3 * np.sin(6 * x[:, 2])
    model = BearRegressor(work=1, monotonic_cst=[1, 0, 0]).fit(x, mean + rng.normal(0, 0.3, 4000))
    low, high = (
        model.predict(np.c_[np.full(200, value), x[:200, 1] * 0.4, x[:200, 2]]) for value in (0.1, 0.9)
    )
    assert 0 <= (high - low).mean() < 0.2


@pytest.mark.parametrize("constraints", [[1], {"z": 1}, [2, 0]])
def test_invalid_constraints_are_refused(constraints):
    with pytest.raises(ValueError, match=r"monotonic_cst|'z'"):
        BearRegressor(work=1, monotonic_cst=constraints).fit([[1, 2], [3, 4]], [1, 2])
