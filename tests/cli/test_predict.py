"""`predict`: input sources, drift counts and closed pipes."""

import shutil
from pathlib import Path

import pytest

from tests.support.penguins import NEW_PENGUINS, PENGUINS, TRAIN_PENGUINS
from tests.support.shell import capture_stdout, parse_csv, run_script


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    """An uncompressed penguins model, as `train` writes it to stdout."""
    path = tmp_path_factory.mktemp("model") / "plain.bear"
    capture_stdout(f"{TRAIN_PENGUINS} > {path}")
    return path


def test_predict_accepts_a_model_on_stdin_and_parsed_rows(model_path):
    shutil.copy(model_path, "plain.bear")
    expected = capture_stdout(f"bearpipe predict plain {PENGUINS} --no-features-out")
    assert capture_stdout(f"bearpipe predict - {PENGUINS} --no-features-out < plain.bear") == expected
    assert (
        capture_stdout(f"bearpipe parse -l body_mass_g {PENGUINS} | bearpipe predict plain --no-features-out")
        == expected
    )


def test_predict_reports_drift_counts(model_path):
    header = NEW_PENGUINS.read_text().splitlines()[0]
    process = run_script(
        f"bearpipe predict {model_path}",
        f"{header}\nEmperor,Dream,40,18,999,male,2008\nAdelie,Dream,,18,190,,2008\n",
    )
    assert process.stderr.decode().splitlines() == [
        "bearpipe: new categories: 1 in 'species'",
        "bearpipe: values beyond the training range: 1 in 'flipper_length_mm'",
        "bearpipe: missing values where training had none: 1 in 'bill_length_mm'",
    ]


@pytest.mark.parametrize(("training_value", "prediction_value"), [("NA", ""), ("", "NA")])
def test_na_and_empty_are_equivalent_if_training_had_only_one(training_value, prediction_value):
    Path("t.csv").write_text("k,z,y\n" + f"{training_value},0,50\nlow,0,1\nhigh,0,2\n" * 40)
    capture_stdout("bearpipe train t.csv --work 1 -l y -s m")
    assert parse_csv(capture_stdout("bearpipe predict m", f"k,z\n{prediction_value},0\n"))["y"][
        0
    ] == pytest.approx(50, abs=1)


def test_broken_pipe_exits_silently(model_path):
    capture_stdout(
        f"(cat {NEW_PENGUINS}; for i in $(seq 3000); do tail -n +2 {NEW_PENGUINS}; done) > long.csv"
    )
    process = run_script(f"bearpipe predict -q {model_path} long.csv | head -1")
    assert (process.stdout.count(b"\n"), process.stderr) == (1, b"")
