"""`evaluate`: metrics, excluded rows and invalid input."""

import json

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn import metrics

from bearpipe.model.files import load_model, save_model
from tests.support.shell import (
    capture_error,
    capture_stdout,
    describe_as_json,
    parse_csv,
    run_script,
    write_csv,
)


def train_and_predict(compute_label, flags=""):
    """Return the training labels, and the test rows' labels, frequencies and predictions."""
    rng, labels = np.random.default_rng(0), []
    for name in ("t.csv", "new.csv"):
        a, b, weights = rng.random(400), rng.integers(0, 3, 400), rng.integers(0, 4, 400)
        labels.append(compute_label(a.round(1) + b / 4 + rng.normal(0, 0.2, 400)))
        write_csv(
            name, {"a": a.round(1), "b": b, "n": weights if name == "new.csv" else 1 + 0 * b, "y": labels[-1]}
        )
    capture_stdout(f"bearpipe train t.csv -l y --frequency-column n --work 1 -s m -q {flags}")
    return *labels, weights, parse_csv(capture_stdout("bearpipe predict m new.csv --no-features-out"))


def evaluate_as_json(arguments):
    return json.loads(capture_stdout(f"bearpipe evaluate {arguments} --json"))["labels"][0]


@pytest.mark.parametrize("loss", ["mse", "rmsle"])
def test_regression_metrics_match_scikit_learn(loss):
    y_train, y, weights, predictions = train_and_predict(lambda x: 100 * np.exp(x), f"-n {loss}")
    report = evaluate_as_json("m new.csv")
    constant = y_train.mean() if loss == "mse" else np.expm1(np.log1p(y_train).mean())
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    functions |= {"rmsle": metrics.root_mean_squared_log_error} if loss == "rmsle" else {}
    for key, predicted in (("metrics", predictions["y"]), ("constant_metrics", np.full(400, constant))):
        expected = {
            name: function(y, predicted, sample_weight=weights) for name, function in functions.items()
        }
        assert report[key] == pytest.approx(expected, rel=1e-9)
    assert report["rows"] == np.sum(report["grid"]["counts"]) == weights.sum()
    assert f"{report['metrics']['rmse']:.5g}" in capture_stdout("bearpipe evaluate m - < new.csv")
    assert evaluate_as_json("m <(bearpipe parse -q -l y --frequency-column n new.csv)") == report

    held_out, label = evaluate_as_json("m"), describe_as_json("m")["labels"][0]
    assert held_out["rows"] == 400
    assert held_out["metrics"][loss.replace("mse", "rmse")] == pytest.approx(label["loss"], rel=1e-6)


@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"], ["k", "l", "m"]])
def test_classification_metrics_match_scikit_learn(names):
    y_train, y, weights, predictions = train_and_predict(
        lambda x: np.array(names)[(x * len(names) / 1.5).clip(0, len(names) - 1).astype(int)]
    )
    report, options = evaluate_as_json("m new.csv"), {"sample_weight": weights}
    probabilities = (
        np.column_stack([1 - predictions["y"], predictions["y"]])
        if names[0] == 0
        else predictions.drop("y").to_numpy()
    )
    predicted_classes = np.array(names)[probabilities.argmax(axis=1)]
    assert report["metrics"] == pytest.approx(
        {
            "log_loss": metrics.log_loss(y, probabilities, **options),
            "accuracy": metrics.accuracy_score(y, predicted_classes, **options),
            "auc": metrics.roc_auc_score(
                y, probabilities if len(names) > 2 else probabilities[:, 1], multi_class="ovr", **options
            ),
        },
        rel=1e-9,
    )
    assert report["confusion"] == metrics.confusion_matrix(y, predicted_classes, **options).tolist()
    recalls = metrics.recall_score(y, predicted_classes, average=None, **options)
    assert [entry["recall"] for entry in report["classes"]] == pytest.approx(recalls)
    fractions = np.tile([np.mean(y_train == name) for name in names], (400, 1))
    expected = {
        "log_loss": metrics.log_loss(y, fractions, **options),
        "accuracy": np.average(y == names[fractions[0].argmax()], weights=weights),
        "auc": 0.5,
    }
    assert report["constant_metrics"] == pytest.approx(expected, rel=1e-3)
    assert "actual \\ predicted" in capture_stdout("bearpipe evaluate m")


def test_rows_with_missing_or_unknown_labels_are_excluded():
    capture_stdout("bearpipe train - -l y --ignore x --work 1 -s m -q", "x,y\n1,a\n2,b\n")
    process = run_script("bearpipe evaluate m - --json", "x,y\n1,a\n1,\n2,c\n")
    report = json.loads(process.stdout)["labels"][0]
    assert (report["rows"], report["metrics"]["auc"], report["classes"][1]["recall"]) == (1, None, None)
    assert "no label: 1" in process.stderr.decode() and "never saw: 1" in process.stderr.decode()
    assert "no row has a label" in capture_error("bearpipe evaluate m -", "x,y\n1,\n")
    assert "lacks the column 'y'" in capture_error("bearpipe evaluate m -", "x\n1\n")
    assert "cannot both be stdin" in capture_error("bearpipe evaluate - -", status=2)
    assert "2 training rows, which flatter it" in capture_stdout("bearpipe evaluate m")


def test_large_confusion_matrix_lists_top_errors():
    write_csv("t.csv", {"y": ["c3", *(f"c{i}" for i in range(13))]})
    capture_stdout("bearpipe train t.csv -l y --work 1 -s m -q")
    assert capture_stdout("bearpipe evaluate m -", "y\nc5\n").splitlines()[-1].split() == ["c5", "c3", "1"]


def test_corrupt_evaluation_fields_are_rejected():
    train_and_predict(lambda x: x)
    for field, changes in [
        ("evaluation", {"counts": np.zeros((1, 2))}),
        ("evaluation", {"metrics": {}}),
        ("evaluation", {"edges": np.empty(0)}),
        ("intervals", {"residual_quantiles": np.zeros((2, 3))}),
    ]:
        bundle = load_model("m")
        setattr(bundle.ensembles[0], field, replace(getattr(bundle.ensembles[0], field), **changes))
        assert "damaged" in capture_error(f"bearpipe evaluate {save_model(bundle, 'broken')}")


def test_totals_row_is_rejected():
    x = np.arange(1.0, 31)
    write_csv("t.csv", {"x": x, "y": 2 * x})
    write_csv("summed.csv", {"x": np.append(x, x.sum()), "y": np.append(2 * x, 2 * x.sum())})
    capture_stdout("bearpipe train t.csv 50ms -l y -s m")
    assert "totals row" in capture_error("bearpipe evaluate -q m summed.csv")
    assert capture_stdout("bearpipe evaluate m summed.csv --skip-line 32 --json") == capture_stdout(
        "bearpipe evaluate m t.csv --json"
    )
