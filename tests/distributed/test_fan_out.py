"""Many mappers, one reducer: the model is independent of record order and merging."""

import json
import random
from pathlib import Path

import pytest

from tests.fanning import PENGUINS, assert_alike, predictions
from tests.support.shell import capture_error, capture_stdout


@pytest.fixture(scope="module", params=["chain", "forest"])
def worker_outputs(request, tmp_path_factory):
    """The lines of three workers. The table has few features, so that forests often find the same models."""
    path = tmp_path_factory.mktemp("outputs") / "binned.rec"
    features = "--features bill_length_mm,flipper_length_mm"
    capture_stdout(f"bearpipe parse -l body_mass_g {features} {PENGUINS} | bearpipe offset-analyse > {path}")
    build = f"bearpipe build-models --work 3 --method {request.param} --lines {path}"
    return [capture_stdout(f"{build} --worker {worker}/3").splitlines(keepends=True) for worker in range(3)]


def run_combiner(lines, rng):
    """Return `lines` merged as a Hadoop combiner might: shuffled, in two arbitrary partitions."""
    rng.shuffle(lines)
    split_index = rng.randrange(1, len(lines))
    return [
        line
        for part in (lines[:split_index], lines[split_index:])
        for line in capture_stdout("bearpipe merge-updates --lines", "".join(part)).splitlines(keepends=True)
    ]


def test_record_order_and_duplicates_do_not_change_the_model(worker_outputs):
    lines = [line for output in worker_outputs for line in output]
    repeated = lines + lines[::2]
    random.Random(0).shuffle(repeated)
    assert capture_stdout("bearpipe select --lines", "".join(repeated)) == capture_stdout(
        "bearpipe select --lines", "".join(lines)
    )


def test_combining_any_number_of_times_does_not_change_predictions(worker_outputs):
    rng = random.Random(0)
    lines = [line for output in worker_outputs for line in output]
    keys = {line.split("\t")[0] for line in lines}
    capture_stdout("bearpipe select -s plain", "".join(lines))
    expected, retried = predictions("plain"), worker_outputs[1]
    for _ in range(3):
        lines = run_combiner(lines, rng)
        assert {line.split("\t")[0] for line in lines} == keys
        received = lines + lines[::3] + retried
        rng.shuffle(received)
        capture_stdout("bearpipe select -s combined", "".join(received))
        assert_alike(predictions("combined"), expected)


def test_partially_overlapping_merged_records_are_rejected(binned_path):
    build = f"bearpipe build-models --time 1ms --method forest {binned_path}"
    capture_stdout(
        f"for w in 0 1 2; do {build} --worker $w/3 > $w; done;"
        "bearpipe merge-updates 0 1 > first; bearpipe merge-updates 1 2 > second"
    )
    assert "partly overlap" in capture_error("bearpipe select -s model first second")


def test_adding_workers_extends_a_run(binned_path):
    build = f"bearpipe build-models --time 50ms --method forest {binned_path}"
    capture_stdout(f"{build} --worker 0/1 > 0; {build} --worker 1/3 > 1; {build} --worker 2/3 > 2")
    records = map(
        json.loads, capture_stdout("bearpipe merge-updates 0 1 2 | tee merged | bearpipe dump").splitlines()
    )
    (empty,) = (record for record in records if record["key"] == "model/0/e")
    assert empty["contributions"] == [["0.0", 0], ["1.0", 0], ["2.0", 0]]
    capture_stdout("bearpipe select -s model 0; bearpipe select -s model merged")
    assert "worker 2 of 3 did not finish" in capture_error("bearpipe select -s model 0 1")


def test_resaved_reducer_output_is_identical(binned_path):
    capture_stdout(f"bearpipe build-models --work 1 {binned_path} > models; bearpipe select -s direct models")
    capture_stdout("bearpipe select --lines models | bearpipe select --resave - -s saved")
    assert "does not hold one whole model" in capture_error("bearpipe select --resave - -s saved")
    assert "leave out the other files" in capture_error("bearpipe select --resave direct models", status=2)
    assert Path("saved.bear.zst").read_bytes() == Path("direct.bear.zst").read_bytes()
