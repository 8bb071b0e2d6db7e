"""Tables too large for memory: `train` on one machine, and the stages that a cluster runs separately."""

import json
import os
import random
from pathlib import Path

import pytest

from tests.fanning import assert_alike, error_of, predictions, write_sorted_by_label
from tests.support.shell import capture_error, capture_stdout, run_script

ROW_COUNT = 3_000
SHARD_COUNT = 3


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A directory of every stage's output before `select`, for a sorted table with one empty split."""
    directory = tmp_path_factory.mktemp("dealt")
    write_sorted_by_label(directory / "table.csv", ROW_COUNT)
    capture_stdout(f"""
        cd {directory}
        head -n 1001 table.csv > split0; tail -n +1002 table.csv > split1; touch split2
        bearpipe parse -l y --schema-only table.csv > schema
        for s in 0 1 2; do bearpipe parse --schema schema < split$s > parsed$s; done
        for s in 2 1 0; do bearpipe offset-analyse --summarise --lines parsed$s; done |
            bearpipe offset-analyse --combine --lines > layout
        for s in 0 1 2; do
            bearpipe offset-analyse --layout layout --shards {SHARD_COUNT} --lines parsed$s
        done > blocks
        for k in 0 1 2; do
            grep ^shard/00000$k blocks | bearpipe build-models --layout layout --work 1 --lines > models$k
        done
    """)
    return directory


def test_train_shards_a_sorted_table_under_a_memory_limit():
    write_sorted_by_label("sorted.csv", 30_000)
    header, *rows = Path("sorted.csv").read_text().splitlines(keepends=True)
    random.Random(0).shuffle(rows)
    Path("shuffled.csv").write_text("".join([header, *rows]))
    for name in ("sorted", "shuffled"):
        process = run_script(f"bearpipe train {name}.csv -l y -s {name} -g 1M --work 1")
        assert "does not fit in -g 1M; streaming it as 3 shards" in process.stderr.decode()
    assert error_of("sorted", "sorted.csv") < 1.05
    assert Path("sorted.bear.zst").read_bytes() == Path("shuffled.bear.zst").read_bytes()
    assert sorted(os.listdir()) == ["shuffled.bear.zst", "shuffled.csv", "sorted.bear.zst", "sorted.csv"]


def test_every_shard_of_a_sorted_table_is_an_unbiased_sample(run_directory):
    labels = {}
    for record in map(json.loads, capture_stdout(f"bearpipe dump {run_directory}/blocks").splitlines()):
        if record["kind"] == "binned":
            labels.setdefault(record["shard"], []).extend(record["rows"]["labels"][0])
    assert sum(map(len, labels.values())) == ROW_COUNT
    for shard_labels in labels.values():
        assert len(shard_labels) == pytest.approx(ROW_COUNT / SHARD_COUNT, rel=0.1)
        assert sum(shard_labels) / len(shard_labels) == pytest.approx(7, abs=0.4)


def test_separate_stages_match_a_single_pipeline(run_directory):
    capture_stdout(f"""
        bearpipe parse -l y {run_directory}/table.csv | bearpipe offset-analyse --shards {SHARD_COUNT} |
            bearpipe build-models --work 1 | bearpipe select -s together
        bearpipe merge-updates {run_directory}/models2 {run_directory}/models0 |
            bearpipe select -s apart - {run_directory}/models1
    """)
    assert_alike(
        predictions("apart", run_directory / "table.csv"),
        predictions("together", run_directory / "table.csv"),
    )
    assert error_of("apart", run_directory / "table.csv") < 1.1


@pytest.mark.parametrize("option", ["", "--allow-partial"])
def test_a_lost_shard_gives_no_model(run_directory, option):
    message = capture_error(
        f"bearpipe select -s model {option} {run_directory}/models0 {run_directory}/models2"
    )
    assert "a shard is missing" in message
    assert f"of {ROW_COUNT:,} rows" in message
    assert not os.listdir()


@pytest.mark.parametrize(
    ("edit", "expected"), [("1d", "a shard is missing"), ("1p", "rows that the layout does not describe")]
)
def test_a_lost_or_repeated_split_gives_no_model(run_directory, edit, expected):
    build = f"bearpipe build-models --layout {run_directory}/layout --work 1"
    capture_stdout(f"grep ^shard/000001 {run_directory}/blocks | sed {edit} | {build} > models1")
    assert expected in capture_error(
        f"bearpipe select -s model {run_directory}/models0 models1 {run_directory}/models2"
    )


def test_allow_partial_excludes_a_worker_with_missing_shards(run_directory):
    build = f"bearpipe build-models --layout {run_directory}/layout --work 2"
    capture_stdout(f"{build} --worker 0/2 {run_directory}/blocks > 0")
    capture_stdout(f"grep ^shard/000000 {run_directory}/blocks | {build} --worker 1/2 > 1")
    assert "a shard is missing: worker 1" in capture_error("bearpipe select 0 1")
    partial = "bearpipe select --allow-partial --lines"
    assert capture_stdout(f"{partial} 0 1") == capture_stdout(
        f"bearpipe select --lines {run_directory}/models?"
    )


def test_blocks_require_a_matching_layout(run_directory):
    assert "name its file with --layout" in capture_error(f"bearpipe build-models {run_directory}/blocks")
    capture_stdout(
        f"bearpipe offset-analyse --summarise {run_directory}/parsed0"
        " | bearpipe offset-analyse --combine > other"
    )
    assert "different tables" in capture_error(f"bearpipe build-models --layout other {run_directory}/blocks")
