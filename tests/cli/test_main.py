"""Behaviour common to all commands: errors, help, terminals and locales."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from bearpipe.cli.main import COMMANDS
from tests.support.penguins import NEW_PENGUINS, PENGUINS, TRAIN_PENGUINS
from tests.support.shell import ROOT, build_environment, capture_error, capture_stdout, run_script


@pytest.mark.parametrize(
    ("script", "status", "expected"),
    [
        (": > empty.csv; bearpipe train -q empty.csv -l 0 -s m", 1, "empty.csv"),
        (f"bearpipe train -q {PENGUINS} -l weight -s m", 2, "weight"),
        ("bearpipe train -q absent.csv -l 0 -s m", 1, "absent.csv"),
        ("head -c 2000 rows.rec | bearpipe offset-analyse", 1, "cut short"),
        ("bearpipe select -s m < rows.rec", 1, "order of stages"),
        (f"bearpipe select -s m < {PENGUINS}", 1, "no bearpipe records"),
        (f"head -c 900 m.bear.zst > cut.bear.zst; bearpipe predict cut {NEW_PENGUINS}", 1, "cut.bear.zst"),
        ("bearpipe describe absent", 1, "absent.bear.zst"),
        (f"{TRAIN_PENGUINS} 3s -s m", 2, "budget"),
        (f"bearpipe train {PENGUINS} soon -l 0 -s m", 2, "20s"),
        (f"{TRAIN_PENGUINS} -s nowhere/m", 2, "nowhere"),
        (f"cp {NEW_PENGUINS} n.csv; bearpipe predict m n.csv n.csv", 2, "overwritten"),
        (f"bearpipe predict m {NEW_PENGUINS} m.bear.zst", 2, "overwritten"),
        ("seq 2000 | sed 's/.*/&,n&/' | bearpipe train -q - --no-header -l 1 -s m", 1, "likely an ID"),
        ("bearpipe build-models --worker 2/2", 2, "I/N"),
        ("bearpipe learn", 2, "train"),
    ],
)
def test_invalid_invocation_prints_one_line_and_preserves_the_model(script, status, expected):
    model = (ROOT / "tests/models/v1/chain-mse.bear.zst").read_bytes()
    Path("m.bear.zst").write_bytes(model)
    if "rows.rec" in script:
        capture_stdout(f"bearpipe parse -l body_mass_g {PENGUINS} > rows.rec")
    assert expected in capture_error(script, status=status)
    assert Path("m.bear.zst").read_bytes() == model
    assert not list(Path().glob(".bearpipe*"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_imports_no_numeric_library(command):
    process = run_script(f"bearpipe {command} --help", PYTHONPROFILEIMPORTTIME="1")
    assert process.returncode == 0
    assert f"bearpipe {command}" in process.stdout.decode().partition("example")[2]
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.decode().splitlines()}
    assert "argparse" in imported
    assert not imported & {"numba", "numpy", "polars"}


def test_binary_is_never_written_to_a_terminal():
    controller, terminal = pty.openpty()
    command = ["bearpipe", "parse", "-l", "0", PENGUINS]
    process = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, env=build_environment())
    os.close(controller), os.close(terminal)
    assert process.returncode == 2
    assert b"terminal" in process.stderr


def test_non_ascii_names_are_preserved_in_the_c_locale():
    Path("t.csv").write_text("größe,y\n1,2\n2,3\n", encoding="utf-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "größe" in capture_stdout("bearpipe train t.csv 50ms -l y | bearpipe describe", **ascii_locale)
