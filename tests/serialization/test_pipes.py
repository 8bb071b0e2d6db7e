"""Concurrent writers on one pipe."""

import json
import os
import sys

import pytest

from tests.support.shell import ROOT, capture_stdout

WRITERS_SCRIPT = ROOT / "tests/support/writers.py"


@pytest.mark.parametrize(
    ("record_count", "options"),
    [(50, ""), (3, "--lines"), (3, "--no-pipe-locks")],
    ids=["plain", "lines", "macos"],
)
def test_eight_writers_of_large_records_share_one_pipe(record_count, options):
    writers = (
        f"for w in 0 1 2 3 4 5 6 7; do {sys.executable} {WRITERS_SCRIPT} $w {record_count} {options} & done"
    )
    received = json.loads(capture_stdout(f"{writers} | {sys.executable} {WRITERS_SCRIPT}"))
    assert received == {str(writer): list(range(record_count)) for writer in range(8)}
    assert not os.listdir()
