"""Helpers that run the installed commands in bash. Each test has its own working directory."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl

ROOT = Path(__file__).parents[2]


def build_environment(**environment):
    return {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        **environment,
    }


def run_script(script, stdin=b"", **environment):
    """Run `script` with errexit and pipefail, and return the completed process."""
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    command = ["bash", "-o", "pipefail", "-ec", script]
    return subprocess.run(
        command, input=stdin, capture_output=True, env=build_environment(**environment), timeout=240
    )


def capture_stdout(script, stdin=b"", **environment):
    """Return the stdout of `script`, asserting that it succeeds."""
    process = run_script(script, stdin, **environment)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode()


def capture_error(script, stdin=b"", status=1, **environment):
    """Return the only stderr line of `script`, asserting exit `status`. Pass -q to commands that log."""
    process = run_script(script, stdin, **environment)
    lines = process.stderr.decode().splitlines()
    assert (process.returncode, len(lines)) == (status, 1), process.stderr.decode()
    return lines[0]


def write_csv(name, columns):
    pl.DataFrame(columns, nan_to_null=True).write_csv(name)


def parse_csv(text, **options):
    return pl.read_csv(io.StringIO(text), infer_schema_length=None, **options)


def describe_as_json(model, flags=""):
    return json.loads(capture_stdout(f"bearpipe describe {model} --json {flags}"))
