"""Rare classes, many classes and outliers, which a chain must neither miss nor chase."""

import numpy as np
import polars as pl
import pytest

from bearpipe import BearClassifier, BearRegressor
from bearpipe.learners import early_stopping


@pytest.fixture(autouse=True)
def limit_updates(monkeypatch):
    monkeypatch.setattr(early_stopping, "MAX_UPDATES", 200)


@pytest.mark.parametrize("flag_fractions", [(0.0003, 1), (0.02, 0.02)], ids=["column", "conjunction"])
def test_rare_class_is_found(rng, flag_fractions):
    flags = rng.random((120_000, 2)) < flag_fractions
    x, y = np.column_stack([flags, rng.normal(size=(len(flags), 4))]), flags.all(axis=1)
    probabilities = BearClassifier(work=1).fit(x, y).predict_proba(x)[:, 1]
    assert probabilities[y].mean() > 0.8
    assert probabilities[~y].max() < 0.05


@pytest.mark.parametrize(("class_count", "is_text"), [(200, True), (1000, True), (400, False)])
def test_many_classes_are_copied_from_a_column(rng, monkeypatch, class_count, is_text):
    monkeypatch.setattr(early_stopping, "MAX_UPDATES", 40 if class_count > 500 else 140)
    codes = np.tile(rng.permutation(class_count), 6000 // class_count)
    x = pl.DataFrame(
        {"code": np.char.add("k", codes.astype(str)) if is_text else codes, "x": rng.random(len(codes))}
    )
    y = np.char.add("c", rng.permutation(class_count).astype(str))[codes]
    assert BearClassifier(work=1).fit(x, y).score(x.with_columns(x=0.5), y) > 0.9


@pytest.mark.parametrize("loss", ["mae", "quantile:0.7"])
@pytest.mark.parametrize("outlier_count", [1, 30])
def test_outliers_do_not_change_a_quantile(rng, loss, outlier_count):
    codes, x = rng.integers(20, size=3000), rng.normal(size=3000)
    features = pl.DataFrame({"code": np.char.add("k", codes.astype(str)), "x": x})
    y = x + codes % 3 + rng.normal(0, 0.3, 3000)
    mistyped = np.where(np.arange(3000) < outlier_count, 99_999_999, y)
    clean_error, error = (
        np.abs(
            BearRegressor(work=1, loss=loss).fit(features[:2000], labels[:2000]).predict(features[2000:])
            - y[2000:]
        ).mean()
        for labels in (y, mistyped)
    )
    assert error < 1.06 * clean_error
