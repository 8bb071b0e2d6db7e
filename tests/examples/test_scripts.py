"""The shipped shell scripts and Makefiles. Those for Hadoop run in tests/cluster."""

import os
import shutil
from pathlib import Path

import pytest

from tests.fanning import EXAMPLES, PENGUINS, assert_alike, predictions
from tests.support.shell import capture_stdout, run_script

EXAMPLE_PATHS = ["one-pipe/train.sh", "one-pipe/Makefile", "one-file-each/train.sh", "one-file-each/Makefile"]


def build_command(example, worker_count, build_options, label="body_mass_g"):
    settings = f"WORKERS={worker_count} BUILD='{build_options}'"
    if example.endswith("Makefile"):
        return f"make -j2 -f {EXAMPLES / example} TABLE=table.csv LABEL={label} MODEL=model {settings}"
    return f"{settings} {EXAMPLES / example} table.csv {label} model"


@pytest.fixture(autouse=True)
def copy_table(use_temporary_directory):
    shutil.copy(PENGUINS, "table.csv")


def test_every_example_gives_identical_bytes_for_any_worker_count():
    capture_stdout("bearpipe train table.csv -l body_mass_g --work 3 -s expected")
    for worker_count, example in enumerate(EXAMPLE_PATHS, 1):
        capture_stdout(build_command(example, worker_count, "--work 3"))
        assert Path("model.bear.zst").read_bytes() == Path("expected.bear.zst").read_bytes(), example
        intermediates = ["model.work"] if example.startswith("one-file-each") else []
        assert sorted(os.listdir()) == ["expected.bear.zst", "model.bear.zst", *intermediates, "table.csv"]
        capture_stdout("rm -r model.*")


@pytest.mark.parametrize("example", EXAMPLE_PATHS)
def test_mapper_failure_fails_the_example_and_preserves_the_model(example):
    Path("model.bear.zst").write_text("old")
    process = run_script(build_command(example, 2, "--method none"))
    assert process.returncode != 0
    assert "invalid choice: 'none'" in process.stderr.decode()
    assert Path("model.bear.zst").read_text() == "old"
    assert set(os.listdir()) - {"model.work"} == {"model.bear.zst", "table.csv"}
    assert not list(Path().glob("model.work/worker*"))


@pytest.mark.parametrize("example", EXAMPLE_PATHS[2:])
def test_a_rerun_builds_only_what_is_missing_or_stale(example):
    def get_modification_times():
        return {path.name: path.stat().st_mtime_ns for path in Path("model.work").glob("*.rec")}

    capture_stdout(build_command(example, 2, "--work 3"))
    before, expected = get_modification_times(), predictions("model")
    os.unlink("model.work/worker-1.rec")
    capture_stdout(build_command(example, 3, "--work 3"))
    unchanged = {name for name, mtime in get_modification_times().items() if before.get(name) == mtime}
    assert unchanged == {"binned.rec", "worker-0.rec"}
    assert get_modification_times().keys() - unchanged == {"worker-1.rec", "worker-2.rec"}
    assert_alike(predictions("model"), expected)
    capture_stdout(build_command(example, 1, "--work 1", label="bill_depth_mm"))
    assert get_modification_times().keys() == {"binned.rec", "worker-0.rec"}
    assert 13 < predictions("model").mean() < 22
