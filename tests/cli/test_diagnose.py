"""`diagnose`: verdicts on tables with known bias and variance."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.shell import capture_error, capture_stdout, write_csv


def diagnose_as_json(flags=""):
    return json.loads(capture_stdout(f"bearpipe diagnose t.csv -l y --json -q {flags}"))["labels"][0]


def write_table(row_count, feature_count, compute_label):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(feature_count, row_count))
    write_csv(
        "t.csv",
        {f"x{index}": column for index, column in enumerate(x)}
        | {"y": compute_label(x, rng.normal(size=row_count))},
    )


def test_too_few_rows_give_high_variance_verdict():
    write_table(400, 10, lambda x, _: x[:8].sum(axis=0) + x[0] * x[1])
    report = diagnose_as_json("--work 1")
    assert report["verdict"]["name"] == "variance"
    assert report["rows_set_aside"] == 80
    assert [entry["rows"] for entry in report["curve"]] == [40, 80, 160, 320]
    assert report["curve"][-1]["training_loss"] < report["bag"]["bag_loss"] < report["bag"]["member_loss"]
    assert (report["bag"]["distinct_members"], report["bag"]["left_out"]) == (report["bag"]["members"], 1 / 8)


@pytest.mark.parametrize("convert_label", [lambda y: y, lambda y: np.where(y > 0, "up", "down")])
def test_unobserved_feature_gives_high_bias_verdict(convert_label):
    write_table(4000, 3, lambda x, hidden: convert_label(x[0] + 2 * hidden))
    report = diagnose_as_json("--work 1")
    assert report["verdict"]["name"] == "bias"
    assert 0.85 < report["bag"]["agreement"] < 1
    assert report["bag"]["bag_loss"] == pytest.approx(0.63 if report["has_classes"] else 2, rel=0.06)


def test_timeout_advises_a_larger_budget():
    write_table(4000, 10, lambda x, _: x.sum(axis=0))
    report = diagnose_as_json("--time 1ms --corners")
    assert report["verdict"]["name"] == report["members_verdict"]["name"] == "cut short"
    assert "--time" in report["verdict"]["advice"]


def test_duplicate_rows_are_split_individually():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 2000))
    write_csv("t.csv", {"a": a, "b": b, "y": 5 + a + 2 * b})
    report = diagnose_as_json("--work 1")
    assert report["verdict"]["name"] == "solved"
    assert report["rows_set_aside"] == pytest.approx(400, abs=60)


def test_corners_detect_weak_members():
    write_table(600, 4, lambda x, noise: np.sign(x[0]) * np.sign(x[1]) + 0.3 * noise)
    report = diagnose_as_json("--work 1 --corners --max-features 1 --plot c.svg")
    corners = [(entry["bagging"], entry["max_features"]) for entry in report["corners"]]
    assert corners == [("bootstrap", 1), ("bootstrap", 4), ("fixed", 1), ("fixed", 4)]
    assert [entry["left_out"] for entry in report["corners"]] == pytest.approx(
        [0.368, 0.368, 0.2, 0.2], abs=0.01
    )
    assert [entry["max_features"] for entry in report["sweep"]] == [1, 2, 3, 4]
    assert report["members_verdict"]["name"] == "too weak"
    assert "--max-features" in report["members_verdict"]["advice"]
    assert "members: too weak" in Path("c.svg").read_text()


def test_time_column_holds_out_the_latest_rows():
    noise = np.random.default_rng(0).normal(size=(2, 500))
    write_csv("t.csv", {"t": np.arange(500), "x": noise[0], "y": noise[1] + 10 * (np.arange(500) >= 400)})
    assert diagnose_as_json("--work 1 --time-column t")["bag"]["bag_loss"] == pytest.approx(10, abs=0.5)


def test_invalid_tables_and_options_are_rejected():
    assert "too few rows" in capture_error("bearpipe diagnose - -l y -q", "x,y\n1,2\n3,4\n")
    assert "no features" in capture_error("bearpipe diagnose - -l y -q", "y\n1\n3\n")
    write_csv("t.csv", {"g": np.arange(90) % 3, "x": np.arange(90), "y": np.arange(90) % 7})
    assert "too few groups" in capture_error("bearpipe diagnose t.csv -l y -q --group g")
    assert "forest" in capture_error("bearpipe diagnose - -l y -q --method forest", status=2)
    assert ".png" in capture_error("bearpipe diagnose - -l y --plot c.txt", status=2)
