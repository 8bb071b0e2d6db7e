"""Any failure upstream of `select` gives a specific error and no new model."""

import io
import os
import signal
from pathlib import Path

import pytest

from bearpipe.distributed.records import MODEL_RECORDS
from bearpipe.errors import DataError
from bearpipe.serialization.framing import encode_record, read_records
from bearpipe.stages.select import select_model
from tests.fanning import (
    BIN_PENGUINS,
    PENGUINS,
    start_process,
    with_own_mounts,
)
from tests.support.shell import capture_error, capture_stdout, run_script

EXISTING_MODEL = b"the old model"


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """A directory with a binned table, and the outputs 0 and 1 of two workers."""
    directory = tmp_path_factory.mktemp("built")
    capture_stdout(
        f"cd {directory}; {BIN_PENGUINS} > binned;"
        "for w in 0 1; do bearpipe build-models --work 4 --worker $w/2 binned > $w; done"
    )
    return directory


def capture_select_error(script, stdin=b""):
    """Return the error of `script`, which ends in `select`, asserting that no file changed."""
    Path("model.bear.zst").write_bytes(EXISTING_MODEL)
    before = sorted(os.listdir())
    message = capture_error(f"{script} -s model", stdin)
    assert Path("model.bear.zst").read_bytes() == EXISTING_MODEL
    assert sorted(os.listdir()) == before
    return message


def decode_records(data):
    return read_records(io.BufferedReader(io.BytesIO(data)), "the pipe", MODEL_RECORDS)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_killed_mapper_is_reported(run_directory, signal_number):
    with start_process(
        f"bearpipe build-models --worker 1/2 --time 1h --method forest --lines {run_directory}/binned"
    ) as mapper:
        sent = mapper.stdout.readline() + mapper.stdout.readline()
        mapper.send_signal(signal_number)
    capture_stdout(
        f"bearpipe build-models --worker 0/2 --time 20ms --method forest {run_directory}/binned > 0"
    )
    assert "worker 1 of 2 did not finish" in capture_select_error(
        "cat 0 - | bearpipe merge-updates | bearpipe select", sent
    )


@pytest.mark.parametrize("lines", [False, True])
def test_a_mapper_killed_at_any_point_gives_no_model(run_directory, lines):
    complete, killed = (
        [encode_record(record, lines) for record in decode_records((run_directory / worker).read_bytes())]
        for worker in "01"
    )
    assert select_model(decode_records(b"".join(complete + killed)))
    for index, record in enumerate(killed):
        # A last line that lacks only its line feed is complete.
        for length in {*range(60), *range(0, len(record) - 1, 997), len(record) - 1 - lines}:
            sent = [*killed[:index], record[:length]]
            for stream in (complete + sent, sent + complete):
                with pytest.raises(DataError, match=r"did not finish|cut short|damaged|no bearpipe|version"):
                    select_model(decode_records(b"".join(stream)))


def test_truncated_record_is_reported(run_directory):
    assert "cut short within a record" in capture_select_error(
        f"head -c -50 {run_directory}/1 | bearpipe select {run_directory}/0 -"
    )


def test_missing_candidate_or_final_manifest_is_reported(run_directory):
    records = list(decode_records((run_directory / "0").read_bytes() + (run_directory / "1").read_bytes()))
    required = [record for record in records if record.KIND == "candidate" or getattr(record, "row_count", 0)]
    assert len(required) >= 6
    for lost in required:
        expected = (
            f"sent {lost.key}, but" if lost.KIND == "candidate" else f"worker {lost.worker} of 2 did not"
        )
        with pytest.raises(DataError, match=expected):
            select_model([record for record in records if record is not lost])


def test_allow_partial_uses_finished_workers_and_warns(run_directory):
    *unfinished, _ = decode_records((run_directory / "1").read_bytes())
    Path("1").write_bytes(b"".join(map(encode_record, unfinished)))
    assert "or pass --allow-partial" in capture_select_error(f"bearpipe select {run_directory}/0 1")
    assert "did not finish" in capture_select_error("bearpipe select --allow-partial 1")
    process = run_script(f"bearpipe select --allow-partial {run_directory}/0 1")
    assert process.stderr == b"bearpipe: worker 1 of 2 did not finish; using the other 1\n"
    assert process.stdout == run_script(f"bearpipe select --allow-partial {run_directory}/0").stdout != b""


def test_bit_flip_is_detected_at_any_position(run_directory):
    first, second = (run_directory / "0").read_bytes(), (run_directory / "1").read_bytes()
    for position in {*range(250), *range(0, len(second), 499), *range(len(second) - 200, len(second))}:
        flipped = bytearray(second)
        flipped[position] ^= 1 << position % 8
        with pytest.raises(DataError, match=r"damaged|cut short|version"):
            select_model(decode_records(first + flipped))


def test_bit_flip_fails_the_pipeline(run_directory):
    flipped = bytearray((run_directory / "1").read_bytes())
    flipped[len(flipped) // 2] ^= 1
    assert "fails its checksum" in capture_select_error(f"bearpipe select {run_directory}/0 -", flipped)
    process = run_script(
        f"bearpipe merge-updates {run_directory}/0 - | bearpipe select --allow-partial -s new", flipped
    )
    assert b"fails its checksum" in process.stderr
    assert not Path("new.bear.zst").exists()


def test_records_of_another_table_or_seed_are_rejected(run_directory):
    build = "bearpipe build-models --work 2 --worker 1/2"
    capture_stdout(
        f"head -n -1 {PENGUINS} | bearpipe parse -l body_mass_g | bearpipe offset-analyse > binned"
    )
    capture_stdout(f"{build} binned > table; {build} --seed 1 {run_directory}/binned > seed")
    for other in ("table", "seed"):
        assert "different runs" in capture_select_error(f"bearpipe select {run_directory}/0 {other}")
    assert "different tables" in capture_error(f"{build} binned {run_directory}/binned")


def test_truncated_or_repeated_table_is_reported(run_directory):
    parsed = capture_stdout(f"bearpipe parse -l body_mass_g --lines {PENGUINS}").splitlines(keepends=True)
    assert "`parse` is cut short" in capture_error("bearpipe offset-analyse", "".join(parsed[:-1]))
    assert "cut short or repeated" in capture_error(
        f"bearpipe build-models {run_directory}/binned {run_directory}/binned"
    )


def test_full_disk_is_reported_and_preserves_the_model(run_directory):
    script = f"""
        mkdir disk; mount -t tmpfs -o size=8k none disk; cd disk
        echo old > model.bear.zst
        bearpipe select -s model {run_directory}/0 {run_directory}/1 2>&1 || echo $?
        ls -A; cat model.bear.zst
        bearpipe parse -q -l body_mass_g {PENGUINS} |
            TMPDIR=$PWD bearpipe offset-analyse -g 1k 2>&1 || echo $?
        bearpipe build-models --work 1 {run_directory}/binned 2>&1 > 0 || echo $?
        bearpipe select -s model 0 2>&1 || echo $?
        ls -A
    """
    assert capture_stdout(with_own_mounts(script)).splitlines() == [
        "bearpipe: model.bear.zst: No space left on device",
        "1",
        "model.bear.zst",
        "old",
        f"bearpipe: a temporary file in {os.getcwd()}/disk (set TMPDIR to move it): No space left on device",
        "1",
        "bearpipe: standard output: No space left on device",
        "1",
        "bearpipe: 0 is cut short within a record; rerun the command that wrote it",
        "1",
        "0",
        "model.bear.zst",
    ]


@pytest.mark.parametrize("redirection", ["2>&-", "2</dev/null"])
def test_unwritable_stderr_does_not_prevent_saving(run_directory, redirection):
    capture_stdout(f"bearpipe select -s model {run_directory}/0 {run_directory}/1 {redirection}")
    assert os.listdir() == ["model.bear.zst"]
