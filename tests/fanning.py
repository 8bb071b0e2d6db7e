"""Tables, model comparisons and process helpers shared by the distributed tests."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.penguins import PENGUINS
from tests.support.shell import ROOT, build_environment, capture_stdout, parse_csv, write_csv

EXAMPLES = ROOT / "examples"
BIN_PENGUINS = f"bearpipe parse -q -l body_mass_g {PENGUINS} | bearpipe offset-analyse -q"


def write_sorted_by_label(name, row_count, noise_column_count=0):
    """Write a CSV sorted by label y, whose standard deviation is 3.5 and irreducible RMSE is 1."""
    rng = np.random.default_rng(row_count)
    a, b, *noise = rng.random((2 + noise_column_count, row_count))
    color = rng.choice(["red", "green", "blue"], row_count)
    y = 10 * a + 2 * (b > 0.5) + 3 * (color == "red") + rng.normal(0, 1, row_count)
    columns = {"a": a, "b": b, "colour": color, **{f"n{i}": column for i, column in enumerate(noise)}, "y": y}
    order = np.argsort(y)
    write_csv(name, {name: values[order] for name, values in columns.items()})


def predictions(model, rows=PENGUINS):
    return (
        parse_csv(capture_stdout(f"bearpipe predict -q --no-features-out {model} {rows}"))
        .to_series()
        .to_numpy()
    )


def error_of(model, rows):
    return np.sqrt(
        np.mean((predictions(model, rows) - parse_csv(Path(rows).read_text())["y"].to_numpy()) ** 2)
    )


def assert_alike(actual, expected):
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


def start_process(script, **options):
    """Start `script` and return its process. Bash execs it, so signals reach the command itself."""
    options = {"env": build_environment(), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen(["bash", "-c", f"exec {script}"], **options)


def with_own_mounts(script):
    """Return `script` wrapped in a private mount namespace, or skip the test if there are none."""
    unshare = "unshare --map-root-user --mount"
    if subprocess.run(f"{unshare} mount -t tmpfs none .", shell=True, capture_output=True).returncode:
        pytest.skip("this needs Linux's mount namespaces")
    return f"{unshare} bash -o pipefail -e <<'END'\n{script}\nEND"
