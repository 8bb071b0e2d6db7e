"""A loss or a learner is added as one file, and no other package depends on their names."""

import ast
import shutil
from pathlib import Path

import numpy as np
import pytest

from bearpipe.learners import list_learner_names
from bearpipe.losses import list_loss_names
from tests.support.shell import ROOT, capture_error, capture_stdout, describe_as_json, parse_csv, write_csv

EXPECTILE_LOSS = """
import numpy as np

from bearpipe.jit import kernel
from bearpipe.kernels.gradients import Window, set_row_terms
from bearpipe.kernels.update import Residuals
from bearpipe.losses import RegressionLoss
from bearpipe.utils.arrays import F64


@kernel
def compute_gradients(window: Window, out: Residuals) -> None:
    for row in range(len(window.targets)):
        residual = window.targets[row] - window.scores[row]
        factor = np.float32(0.9 if residual > 0 else 0.1)
        set_row_terms(window, out, row, residual, factor * residual, factor)


@kernel
def compute_total_loss(window: Window, out: F64) -> None:
    out[0] = 0
    for row in range(len(window.targets)):
        residual = window.targets[row] - window.scores[row]
        out[0] += (0.9 if residual > 0 else 0.1) * residual**2 * window.weights[row]


class Expectile(RegressionLoss):
    display_name, metric_name, l2_penalty = "expectile loss", "expectile", 3.0
    gradient_kernel, loss_kernel = staticmethod(compute_gradients), staticmethod(compute_total_loss)

    def fit_constant(self, labels, weights):
        return np.array([np.average(labels, weights=weights)])

    def compute_errors(self, raw, labels):
        residuals = (labels - raw[:, 0]) / self.label.scale
        return np.where(residuals > 0, 0.9, 0.1) * residuals**2


LOSS = Expectile
"""


def test_a_new_loss_is_one_file(monkeypatch):
    shutil.copytree(ROOT / "bearpipe", "source/bearpipe")
    Path("source/bearpipe/losses/expectile.py").write_text(EXPECTILE_LOSS)
    monkeypatch.setenv("PYTHONPATH", str(Path("source").resolve()))
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    write_csv("t.csv", {"x": x, "y": 10 * x + rng.normal(size=3000)})
    capture_stdout("bearpipe train -q t.csv -l y --loss expectile --work 1 -s m")
    predictions = parse_csv(capture_stdout("bearpipe predict m t.csv --explain --interval 0.9"))["y"]
    assert np.mean(predictions.to_numpy() - 10 * x) == pytest.approx(0.86, abs=0.1)  # the normal's expectile
    assert describe_as_json("m")["labels"][0]["loss_name"] == "expectile loss"
    assert "expectile" in capture_stdout("bearpipe evaluate m t.csv")
    message = capture_error("bearpipe train -q t.csv -l y -n expectile --method forest -s m", status=2)
    assert "the forest cannot fit --loss expectile" in message


def test_only_their_own_packages_compare_loss_and_learner_names():
    names, offenders = {*list_loss_names(), *list_learner_names()}, []
    for path in (ROOT / "bearpipe").rglob("*.py"):
        if not {"losses", "learners"} & {*path.relative_to(ROOT).parts} and path.name != "migrations.py":
            offenders += [
                f"{path}:{node.lineno}"
                for comparison in ast.walk(ast.parse(path.read_text()))
                if isinstance(comparison, ast.Compare | ast.MatchValue)
                for node in ast.walk(comparison)
                if isinstance(node, ast.Constant) and node.value in names
            ]
    assert offenders == []
