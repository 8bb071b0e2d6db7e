"""Models saved by a release must load in every later release. Never regenerate these files."""

import json

import pytest
from polars.testing import assert_frame_equal

from tests.support.shell import ROOT, capture_stdout, describe_as_json, parse_csv

MODEL_PATHS = sorted((ROOT / "tests/models").glob("v*/*.bear.zst"))


def test_fixtures_cover_every_method_and_loss():
    kinds = {
        f"{method}-{loss}" for method in ("chain", "forest") for loss in ("mse", "mae", "rmsle", "classes")
    }
    assert kinds <= {
        model.name.removesuffix(".bear.zst") for model in MODEL_PATHS if model.parent.name == "v1"
    }


@pytest.mark.parametrize("model", MODEL_PATHS, ids=lambda model: f"{model.parent.name}/{model.name}")
def test_released_model_predictions_and_description_are_unchanged(model):
    stem = model.with_suffix("").with_suffix("")
    expected = parse_csv(stem.with_suffix(".csv").read_text())
    interval = "--interval 0.9" if any(name.endswith(".low") for name in expected.columns) else ""
    actual = parse_csv(
        capture_stdout(f"bearpipe predict {model} {model.parent}/rows.csv --no-features-out {interval}")
    )
    assert_frame_equal(actual, expected, rel_tol=1e-5)
    summaries = [
        {key: entry[key] for key in ("label", "weight", "updates", "hypercubes")}
        for entry in describe_as_json(model)["models"]
    ]
    assert summaries == json.loads(stem.with_suffix(".json").read_text())
