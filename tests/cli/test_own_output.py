"""`evaluate` and `report` refuse labels that are the model's own output."""

import json

import numpy as np
import pytest

from tests.support.shell import capture_error, capture_stdout, run_script, write_csv


def train_model(compute_label, noise, flags=""):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 4, 600)
    write_csv("t.csv", {"level": level, "y": compute_label(level + rng.normal(0, noise, 600))})
    write_csv("clean.csv", {"level": level, "y": compute_label(level + 0.0)})
    capture_stdout(f"bearpipe train t.csv -l y --work 1 -s m -q {flags}")


def classify_scores(scores):
    return np.where(scores > 1.5, "yes", "no")


@pytest.mark.parametrize(
    ("compute_label", "flags"),
    [
        (np.exp, ""),
        (np.exp, "--loss mae --method forest"),
        (classify_scores, ""),
        (lambda scores: 1 * (scores > 1.5), ""),
        (lambda scores: np.digitize(scores, [0.5, 1.5]), "--loss log"),
    ],
    ids=["number", "rank", "classes", "indicator", "numeric classes"],
)
def test_own_output_is_refused(compute_label, flags):
    train_model(compute_label, 1, flags)
    assert "'y' is this model's own output" in capture_error(
        "bearpipe predict m t.csv -q | bearpipe evaluate m - -q"
    )


def test_own_output_is_refused_by_report_and_in_other_formats():
    train_model(classify_scores, 1)
    capture_stdout("bearpipe predict m t.csv p.parquet")
    for script in (
        "bearpipe report m p.parquet -q",
        "bearpipe parse p.parquet -l y -q | bearpipe evaluate m - -q",
    ):
        assert "own output" in capture_error(script)


def test_predicted_classes_without_probabilities_give_a_warning():
    train_model(classify_scores, 1)
    process = run_script("bearpipe predict m t.csv | cut -d, -f1,2 | bearpipe evaluate m -")
    assert process.returncode == 0 and "not the output of predict" in process.stderr.decode()


@pytest.mark.parametrize(
    ("compute_label", "noise", "flags", "metric", "expected"),
    [
        (classify_scores, 0, "", "accuracy", 1),
        (classify_scores, 1, "", "accuracy", 1),
        (lambda scores: 1 * (scores > 1.5), 0, "", "accuracy", 1),
        (lambda scores: 0 * scores + np.pi, 0, "", "mae", 0),
        (lambda scores: np.pi * scores.round(), 0.3, "--loss mae --method forest", "mae", 0),
    ],
    ids=["classes", "noisy training", "indicator", "constant", "rank"],
)
def test_perfect_model_is_evaluated(compute_label, noise, flags, metric, expected):
    train_model(compute_label, noise, flags)
    result = json.loads(capture_stdout("bearpipe evaluate m clean.csv --json"))["labels"][0]
    assert result["metrics"][metric] == pytest.approx(expected, abs=1e-12)
