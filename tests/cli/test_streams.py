"""Interrupts, closed standard streams and failed writes."""

import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support.shell import ROOT, build_environment, capture_error

MODEL_PATH, ROWS_PATH = ROOT / "tests/models/v1/chain-mse.bear.zst", ROOT / "tests/models/v1/rows.csv"
PREDICT_COMMAND = f"bearpipe predict -q {MODEL_PATH}"


@pytest.mark.parametrize("command", [PREDICT_COMMAND, "bearpipe parse -q -l 0"])
def test_interrupt_kills_a_command_that_waits_for_input(command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command.split(), env=build_environment(), **pipes) as process:
        process.stdin.write(b" " * (1 << 20))  # more than a pipe holds, so the command is reading
        process.stdin.flush()
        for _ in range(3):  # Python misses a signal that arrives just before it blocks
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
        assert process.returncode == -signal.SIGINT
        assert process.stderr.read() == b"bearpipe: interrupted\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"{PREDICT_COMMAND} <&-", "standard input is closed"),
        ("bearpipe parse -q -l y <&-", "standard input is closed"),
        (f"{PREDICT_COMMAND} {ROWS_PATH} >&-", "standard output: Bad file descriptor"),
        (f"{PREDICT_COMMAND} {ROWS_PATH} /dev/full --output-type parquet", "/dev/full: No space left"),
        (f"trap '' XFSZ; ulimit -f 1; {PREDICT_COMMAND} {ROWS_PATH} out.parquet", "File too large"),
    ],
    ids=range(5),
)
def test_stream_failure_is_one_line(command, expected):
    assert expected in capture_error(command)
