"""A signal ends a command even if a library swallows its exception."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, signal, sys
from bearpipe.cli.main import run_and_exit

def swallow_signal():
    with contextlib.suppress(BaseException):
        signal.raise_signal(int(sys.argv[1]))
    signal.pause()

run_and_exit(swallow_signal)
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 143)])
def test_swallowed_signal_is_raised_again(number, status):
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, str(int(number))], capture_output=True, timeout=60
    )
    assert process.returncode == status
