"""examples/hadoop/job.sh, run on Apache's Hadoop jars."""

import os
import re
from pathlib import Path

import pytest

from tests.cluster import hadoop_environment
from tests.fanning import EXAMPLES, PENGUINS, assert_alike, error_of, predictions, write_sorted_by_label
from tests.support.shell import capture_stdout, run_script

JOB_SCRIPT = EXAMPLES / "hadoop" / "job.sh"


@pytest.fixture(name="local_environment")
def configure_local_environment(tmp_path_factory):
    return hadoop_environment.configure_local_mode(tmp_path_factory.mktemp("local"))


def run_job(arguments, environment, **settings):
    """Run job.sh with `arguments`, assert that it succeeds, and return its stderr."""
    result = run_script(f"{JOB_SCRIPT} {arguments}", **environment, **settings)
    assert result.returncode == 0, result.stderr.decode()
    return result.stderr.decode()


def parse_counter(log, name):
    """Return the value of counter `name` for each job in `log` that reports it."""
    return [int(value) for value in re.findall(rf"^\s+{name}=(\d+)$", log, re.MULTILINE)]


def build_split_options(path, split_count):
    """Return the Hadoop options that divide `path` into `split_count` input splits."""
    block_size = os.path.getsize(path) // split_count + 1
    return f"-D fs.local.block.size={block_size} -D mapreduce.input.fileinputformat.split.minsize=1"


@pytest.mark.parametrize("method", ["chain", "forest"])
def test_workers_job_matches_shell_and_make_examples(local_environment, method):
    build_options = f"--work 4 --method {method}"
    capture_stdout(f"{EXAMPLES}/one-pipe/train.sh {PENGUINS} body_mass_g shell", BUILD=build_options)
    makefile = EXAMPLES / "one-file-each" / "Makefile"
    capture_stdout(f"make -j2 -f {makefile} MODEL=make WORKERS=4 BUILD='{build_options}'; rm -r make.work")
    log = run_job(
        f"workers {PENGUINS} body_mass_g hadoop", local_environment, BUILD=build_options, WORKERS="3"
    )
    assert parse_counter(log, "Map input records") == [3]
    assert parse_counter(log, "Combine input records")[0] >= parse_counter(log, "Map output records")[0] > 0
    assert parse_counter(log, "build-models updates")[0] > 0
    assert sorted(os.listdir()) == ["hadoop.bear.zst", "make.bear.zst", "shell.bear.zst"]
    assert_alike(predictions("hadoop"), predictions("shell"))
    assert_alike(predictions("hadoop"), predictions("make"))


def test_shards_job_on_sorted_table_matches_local_sharding(local_environment):
    write_sorted_by_label("sorted.csv", 30_000)
    settings = {"BUILD": "--work 1", "SHARDS": "3", "HADOOP_OPTIONS": build_split_options("sorted.csv", 4)}
    log = run_job("shards sorted.csv y hadoop", local_environment, **settings)
    assert parse_counter(log, "summary records") == [4]
    assert parse_counter(log, "parse rows") == [30_000, 30_000]
    assert sorted(os.listdir()) == ["hadoop.bear.zst", "sorted.csv"]
    capture_stdout(
        "bearpipe parse -l y sorted.csv | bearpipe offset-analyse --shards 3 |"
        "bearpipe build-models --work 1 | bearpipe select -s shell"
    )
    assert_alike(predictions("hadoop", "sorted.csv"), predictions("shell", "sorted.csv"))
    assert error_of("hadoop", "sorted.csv") < 1.05


def test_shards_job_accepts_directory_with_empty_file_and_options_with_spaces(local_environment):
    os.mkdir("in")
    header, *rows = PENGUINS.read_text().replace("island", "which island").splitlines(keepends=True)
    for name, lines in {
        "0": [header, *rows[:100]],
        "1": [header, *rows[100:]],
        "2": [],
        "_SUCCESS": [],
    }.items():
        Path("in", name).write_text("".join(lines))
    run_job(
        "shards in species hadoop --ignore 'which island'", local_environment, BUILD="--work 1", SHARDS="2"
    )
    predicted = capture_stdout(f"bearpipe predict hadoop --no-features-out {PENGUINS}").splitlines()[1:]
    pairs = zip(predicted, rows, strict=True)
    assert sum(actual.split(",")[0] == expected.split(",")[0] for actual, expected in pairs) > 320


@pytest.mark.parametrize(("separator", "options"), [(",", ""), ("\t", "--no-features-out")])
def test_predict_job_matches_predict_command(local_environment, separator, options):
    Path("rows").write_text(PENGUINS.read_text().replace(",", separator))
    capture_stdout("bearpipe train rows -l species -s model --work 1")
    settings = {"ARCHIVE": os.environ["BEARPIPE_ARCHIVE"], "HADOOP_OPTIONS": build_split_options("rows", 3)}
    run_job(f"predict model rows out {options}", local_environment, **settings)
    output_files = [path.read_text().splitlines() for path in Path("out").glob("part-*")]
    assert len(output_files) == 3
    expected = capture_stdout(f"bearpipe predict model rows {options}").splitlines()
    assert sorted(line for lines in output_files for line in lines) == sorted(expected)


def test_mapper_failure_fails_job_and_preserves_existing_model(local_environment):
    Path("model.bear.zst").write_text("old")
    result = run_script(
        f"{JOB_SCRIPT} workers {PENGUINS} body_mass_g model --group island",
        BUILD="--method forest",
        **local_environment,
    )
    assert result.returncode != 0
    assert "bearpipe: the forest holds no rows out" in result.stderr.decode()
    assert os.listdir() == ["model.bear.zst"]
    assert Path("model.bear.zst").read_text() == "old"


def test_yarn_runs_all_jobs_from_archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("yarn")
    # With 20 columns, the summary line has its maximum length.
    write_sorted_by_label("big.csv", 200_000, noise_column_count=16)
    capture_stdout(f"{EXAMPLES}/one-pipe/train.sh {PENGUINS} body_mass_g shell", BUILD="--work 4")
    with hadoop_environment.start_mini_cluster(directory) as yarn_environment:
        capture_stdout(
            'hadoop fs -mkdir /in; hadoop fs -put big.csv "$BEARPIPE_ARCHIVE" /in', **yarn_environment
        )
        yarn_environment["ARCHIVE"] = os.environ["BEARPIPE_ARCHIVE"]
        log = run_job(
            f"workers {PENGUINS} body_mass_g workers", yarn_environment, BUILD="--work 4", WORKERS="3"
        )
        assert "Running job: job_local" not in log
        assert parse_counter(log, "Launched map tasks")[0] >= 3
        yarn_environment["ARCHIVE"] = "hdfs:///in/bearpipe.tar"
        run_job("shards /in/big.csv y shards", yarn_environment, BUILD="--work 1", SHARDS="2")
        run_job("predict shards /in/big.csv /out", yarn_environment)
        predicted = capture_stdout("hadoop fs -cat '/out/part-*'", **yarn_environment)
    assert_alike(predictions("workers"), predictions("shell"))
    assert error_of("shards", "big.csv") < 1.2
    assert sorted(predicted.splitlines()) == sorted(
        capture_stdout("bearpipe predict shards big.csv").splitlines()
    )
    task_logs = "".join(path.read_text() for path in directory.rglob("stderr"))
    assert "rows to train on" in task_logs
    assert "compiling" not in task_logs
