"""The summary and cautions that `train` logs on completion."""

import numpy as np
import pytest

from tests.support.shell import describe_as_json, run_script, write_csv


def capture_summary(columns, flags=""):
    write_csv("t.csv", columns)
    process = run_script(f"bearpipe train t.csv -l y --work 1 -s m {flags}")
    assert process.returncode == 0, process.stderr.decode()
    return process.stderr.decode().partition("bearpipe: y: ")[2]


@pytest.fixture
def clean_columns():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    return {"a": a, "b": b, "y": 3 * a + b + noise}


def test_summary_has_loss_and_features_and_no_false_caution(clean_columns):
    lines, label = capture_summary(clean_columns).splitlines(), describe_as_json("m")["labels"][0]
    assert (
        lines[0]
        == f"held-out RMSE {label['loss']:.5g}, against {clean_columns['y'].std():.5g} for a constant"
    )
    importances = [f"{feature['name']} {feature['share']:.0%}" for feature in label["features"]]
    assert lines[1:] == [f"bearpipe:   top features: {', '.join(importances)}", "bearpipe: saved m.bear.zst"]
    assert label["features"][0]["name"] == "a"


def test_classes_are_counted(clean_columns):
    assert "classes: no 300, yes 100\n" in capture_summary(
        clean_columns | {"y": np.where(clean_columns["y"].argsort().argsort() < 100, "yes", "no")}
    )


def test_label_leak_is_reported(clean_columns):
    assert "possible leak: total" in capture_summary(clean_columns | {"total": clean_columns["y"] * 1.2})
    assert "possible leak: status" in capture_summary(
        {
            "b": clean_columns["b"],
            "y": clean_columns["y"] > 0,
            "status": np.where(clean_columns["y"] > 0, "paid", "due"),
        }
    )


def test_heavy_tailed_or_noisy_leak_is_reported():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 3000))
    y = np.exp(2 * noise + 0.3 * a)
    assert "possible leak: total has" in capture_summary({"a": a, "b": b, "total": 1.2 * y, "y": y})
    y = a + 2 * noise > 1
    is_refunded = y ^ (rng.random(3000) < 0.05)
    assert "possible leak: refund has" in capture_summary({"a": a, "b": b, "refund": is_refunded, "y": y})


def test_only_informative_feature_is_not_a_leak():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 3000))
    for y in (a + noise, a + noise > 0):
        assert "leak" not in capture_summary({"a": a, "b": b, "y": y})


def test_row_number_feature_is_reported(clean_columns):
    columns = clean_columns | {"row no": np.arange(1001, 1401), "age": np.arange(400) % 60}
    summary = capture_summary(columns)
    assert (
        "row no looks like a row number" in summary
        and "--id 'row no'" in summary
        and "age looks" not in summary
    )
    assert "row number" not in capture_summary(columns, "--id 'row no'")


def test_important_date_feature_suggests_time_column(clean_columns):
    columns = clean_columns | {"day": np.datetime64("2023-01-01") + np.arange(400)}
    assert "--time-column" not in capture_summary(columns)
    columns["y"] = columns["y"] + np.arange(400) / 30
    assert "--time-column day" in capture_summary(columns)
    assert "--time-column" not in capture_summary(columns, "--time-column day")
