"""The scikit-learn estimators."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bearpipe import BearClassifier, BearRegressor
from bearpipe.learners import early_stopping
from bearpipe.learners.forest import learner as forest
from tests.support.penguins import PENGUINS
from tests.support.shell import capture_stdout, parse_csv, run_script


@pytest.fixture(autouse=True)
def limit_search_length(request, monkeypatch):
    """Shorten the hundreds of fits here, except those that are compared with the command line's."""
    if "command" not in request.node.name:
        monkeypatch.setattr(early_stopping, "MAX_UPDATES", 60)
        monkeypatch.setattr(forest, "STEPS_PER_TASK", 5)


def list_expected_failures(estimator):
    reason = "copies are evidence in Bear's test and are divided among folds, and a weight is neither"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [BearRegressor(work=1, n_jobs=1), BearClassifier(work=1, n_jobs=1)],
    expected_failed_checks=list_expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_cross_validation_score_exceeds_minimum():
    frame = pd.read_csv(PENGUINS).sample(frac=1, random_state=0)
    for estimator, label, min_score in (
        (BearRegressor, "body_mass_g", 0.8),
        (BearClassifier, "species", 0.95),
    ):
        assert (
            cross_val_score(estimator(work=1), frame.drop(columns=label), frame[label], cv=3).mean()
            > min_score
        )


def test_regressor_matches_the_command_line():
    capture_stdout(f"bearpipe train {PENGUINS} -l body_mass_g --work 1 -s from-cli -q")
    expected = parse_csv(
        capture_stdout(f"bearpipe predict from-cli {PENGUINS} --no-features-out --interval 0.8 --explain")
    ).to_numpy()
    frame = pl.read_csv(PENGUINS)
    rows, loaded = frame.drop("body_mass_g"), BearRegressor.load("from-cli")
    assert loaded.feature_names_in_.tolist() == rows.columns
    results = [
        loaded.predict(frame[:, ::-1]),
        loaded.predict_interval(rows, 0.8),
        *loaded.explain(rows.to_numpy()),
    ]
    assert np.column_stack(results) == pytest.approx(expected, rel=1e-12)

    fitted = BearRegressor(work=1).fit(pd.read_csv(PENGUINS)[rows.columns], frame["body_mass_g"])
    assert fitted.save(Path("from-api")) == "from-api.bear.zst"
    predicted = parse_csv(capture_stdout(f"bearpipe predict from-api {PENGUINS}"))["body_mass_g"].to_numpy()
    assert predicted == pytest.approx(pickle.loads(pickle.dumps(fitted)).predict(rows), rel=1e-12)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match=r"BearRegressor\.load"):
        BearClassifier.load("from-api")


@pytest.mark.parametrize("classes", [[0, 1], [2, 10], [-1, 2, 10], [False, True], ["NA", "b"], [1.0, 2.0]])
def test_classes_keep_their_type_and_order(classes):
    x = np.random.default_rng(0).random((200, 2))
    y = np.array(classes)[(x[:, 0] * len(classes)).astype(int)]
    fitted = BearClassifier(work=1).fit(x, y)
    for estimator in (fitted, BearClassifier.load(fitted.save("m"))):
        assert estimator.classes_.tolist() == classes
        assert estimator.score(x, y) > 0.95
        base, contributions = estimator.explain(x)
        probabilities = estimator.predict_proba(x)
        class_probability = probabilities[:, 1] if len(classes) == 2 else probabilities.max(axis=1)
        assert base + contributions.sum(axis=1) == pytest.approx(
            np.log(class_probability / (1 - class_probability))
        )


def test_pandas_dtypes_map_to_column_kinds():
    index = np.arange(300)
    frame = pd.DataFrame(
        {
            "y": pd.Categorical(np.where(index % 2, "odd", None)),
            "count": pd.array(np.where(index % 3, index % 3, None), "Int64"),
            "when": pd.date_range("2024-01-01", periods=300, tz="Europe/Paris"),
            "flag": pd.array(np.where(index % 5, True, None), "boolean"),
            "code": index % 7,
        }
    )
    y = 4.0 * (index % 2) + index % 3
    fitted = BearRegressor(work=1, categories=["code"]).fit(frame, y)
    kinds = [column.kind for column in fitted.model_.encoding.schema.columns]
    assert kinds == ["text", "number", "date", "text", "text", "number"]
    assert fitted.score(frame, y) > 0.95
    assert fitted.predict(frame[:0]).shape == (0,)


def test_frequencies_are_integers():
    x, y = np.array([[1.0], [2.0]]), np.array([13.0, 23.0])
    assert BearRegressor(work=1).fit(x, y, [100, 100]).predict(x) == pytest.approx(y, abs=0.01)
    with pytest.raises(ValueError, match="give an integer"):
        BearRegressor(work=1).fit(x, y, [0.5, 1])


@pytest.mark.parametrize("parameters", [{"time": "20s"}, {"work": 0}, {"bagging": "none"}, {"loss": "log"}])
def test_invalid_parameters_are_named_in_the_error(parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
        BearRegressor(**parameters).fit([[1], [2]], [1, 2])


def test_missing_scikit_learn_gives_install_instructions():
    script = "import sys; sys.modules['sklearn'] = None; from bearpipe import BearRegressor"
    assert (
        "pip install scikit-learn"
        in run_script(f'{sys.executable} -c "{script}"').stderr.decode().splitlines()[-1]
    )
