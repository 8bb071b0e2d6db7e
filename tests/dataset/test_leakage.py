"""Copies, repeated IDs and groups stay within a fold, so that reported losses and intervals hold."""

import numpy as np
import polars as pl
import pytest

from bearpipe import BearClassifier, BearRegressor
from bearpipe.io.frames import read_frame_for_training
from bearpipe.io.options import ColumnOptions
from bearpipe.learners.chain.hyperparameters import Hyperparameters
from bearpipe.learners.chain.planner import scale_to_row_count
from bearpipe.learners.forest import learner as forest_learner
from tests.support.problems import build_problem
from tests.support.shell import capture_stdout, describe_as_json, run_script, write_csv
from tests.support.training import (
    compute_log_loss,
    compute_rmse,
    get_reported_loss,
    name_columns,
    train_and_predict,
)


@pytest.mark.parametrize("max_frequency", [8, 200])
def test_frequencies_of_discrete_rows_do_not_leak(rng, max_frequency):
    x = rng.integers(5, size=(8000, 4))
    y = (0.6 * x[:, 0] + rng.normal(0, 2, 8000)).round()
    model = BearRegressor(work=1).fit(x[:800], y[:800], rng.integers(1, max_frequency, 800))
    loss = compute_rmse(model.predict(x[800:]), y[800:])
    assert loss < 0.97 * y.std()
    assert model.model_.ensembles[0].loss == pytest.approx(loss, rel=0.08)


def test_huge_frequencies_do_not_give_certainty(rng):
    x = rng.normal(size=(3000, 3))
    y = x[:, 0] + rng.normal(size=3000) > 0
    probabilities = BearClassifier(work=1).fit(x[:400], y[:400], np.full(400, 10**9)).predict_proba(x[400:])
    assert probabilities.min() > 0.005
    assert compute_log_loss(probabilities[:, 1], y[400:]) < 0.55


def generate_customers(rng, customer_count, month_count):
    x = rng.normal(size=(customer_count, 3))
    y = (x[:, 0] + rng.logistic(size=customer_count) > 0).astype(int)
    customers = np.tile(np.arange(customer_count), month_count)
    return {
        "customer": np.char.add("c", customers.astype(str)),
        "row": np.arange(len(customers)),
        **name_columns(x[customers]),
        "usage": rng.normal(size=len(customers)),
        "y": y[customers],
    }


def test_rows_of_a_repeated_id_are_held_out_together(rng):
    train, test = generate_customers(rng, 1000, 6), generate_customers(rng, 4000, 1)
    loss = compute_log_loss(train_and_predict(train, test, "--work 1 --id row,customer")["y"], test["y"])
    assert loss < 0.63
    assert get_reported_loss() == pytest.approx(loss, rel=0.06)


def test_repeated_id_is_found_across_splits_and_reported(rng):
    write_csv("t.csv", generate_customers(rng, 300, 2))  # no ID repeats within either split
    result = run_script(
        "bearpipe parse -l y --id customer --ignore row --schema-only t.csv > schema;"
        "head -301 t.csv > a; tail -n +302 t.csv > b;"
        "for s in a b; do bearpipe parse -q --schema schema $s | bearpipe offset-analyse --summarise; done |"
        "bearpipe offset-analyse --combine > layout;"
        "for s in a b; do bearpipe parse -q --schema schema $s | bearpipe offset-analyse --layout "
        "layout; done |"
        "bearpipe build-models --layout layout --work 1 | bearpipe select -s split;"
        "bearpipe train -q t.csv -l y --id customer --ignore row --work 1 -s whole"
    )
    assert result.returncode == 0, result.stderr.decode()
    assert "the ID 'customer' repeats, so rows that share it are held out together" in result.stderr.decode()
    assert capture_stdout("bearpipe predict split t.csv") == capture_stdout("bearpipe predict whole t.csv")
    assert describe_as_json("split")["labels"][0]["scored_rows"] == 600


def test_intervals_cover_new_groups(rng):
    groups = np.r_[rng.integers(150, size=9000), 150 + np.arange(4000)]
    x = pl.DataFrame(
        {"x": rng.normal(size=len(groups)), "key": rng.normal(size=4150)[groups], "group": groups}
    )
    y = (x["x"] + 2 * rng.normal(size=4150)[groups] + rng.normal(0, 0.3, len(groups))).to_numpy()
    low, high = BearRegressor(work=1, group="group").fit(x[:9000], y[:9000]).predict_interval(x[9000:]).T
    assert 0.85 < np.mean((low <= y[9000:]) & (y[9000:] <= high)) < 0.95


@pytest.mark.parametrize("feature_count", [1, 4])
def test_intervals_cover_new_rows_of_a_small_table(rng, monkeypatch, feature_count):
    monkeypatch.setattr(forest_learner, "STEPS_PER_TASK", 10)
    coverages = []
    for _ in range(12):
        x = rng.normal(size=(550, feature_count))
        y = x[:, 0] + rng.normal(0, 0.5, 550)
        low, high = BearRegressor(work=1, n_jobs=1).fit(x[:50], y[:50]).predict_interval(x[50:]).T
        coverages.append(np.mean((low <= y[50:]) & (y[50:] <= high)))
    assert 0.87 < np.mean(coverages) < 0.94


@pytest.mark.parametrize("bagging", ["folds", "bootstrap"])
def test_tasks_on_a_long_table_hold_out_the_same_rows(rng, bagging):
    frame = pl.DataFrame({"x": rng.random(500_000), "y": rng.random(500_000)})
    problem = build_problem(
        read_frame_for_training(frame, ColumnOptions(labels=("y",))), "chain", bagging=bagging
    )
    member_count, is_always_scored = scale_to_row_count(Hyperparameters(), problem).member_count, True
    for task in range(5):
        folds = problem.create_folds((task,), member_count)
        is_always_scored &= np.any([folds(member).is_scored for member in range(member_count)], axis=0)
    assert is_always_scored[problem.scoring_rows].sum() > 60_000
