"""Score a predictions file against a table's test labels. All libraries write the same columns."""

from pathlib import Path

import numpy as np
import polars as pl
lazy from sklearn import metrics

from benchmarks.table import Table


def read_labels(table: Table, path: Path) -> pl.Series:
    column = pl.read_csv(path, columns=[table.label], infer_schema=False).to_series()
    return column if table.task == "classification" else column.cast(pl.Float64)


def compute_scores(table: Table, predictions_path: Path) -> dict[str, float]:
    """Return `loss` (RMSE) and `mae` for regression, or `loss` (log loss) and `accuracy`.

    If `table.loss` is set, `loss` is its mean deviance, or else its pinball loss, with `coverage`.
    """
    true_labels = read_labels(table, table.test_path)
    if table.loss:
        return _score_named_loss(
            table, true_labels.to_numpy(), read_labels(table, predictions_path).to_numpy()
        )
    if table.task == "regression":
        errors = true_labels.to_numpy() - read_labels(table, predictions_path).to_numpy()
        return {"loss": float(np.sqrt(np.mean(errors**2))), "mae": float(np.mean(np.abs(errors)))}
    classes, probabilities = _read_probabilities(table.label, predictions_path)
    is_true_class = true_labels.to_numpy()[:, None] == classes
    true_class_probabilities = (probabilities * is_true_class).sum(axis=1)
    return {
        "loss": float(-np.log(true_class_probabilities.clip(1e-15)).mean()),
        "accuracy": float(is_true_class[np.arange(len(true_labels)), probabilities.argmax(axis=1)].mean()),
    }


def compute_coverage(table: Table, predictions_path: Path) -> float:
    """Return the fraction of test labels inside their predicted intervals."""
    frame = pl.read_csv(predictions_path, infer_schema_length=None)
    true_labels = read_labels(table, table.test_path)
    is_covered = (frame[f"{table.label}.low"] <= true_labels) & (true_labels <= frame[f"{table.label}.high"])
    return float(is_covered.to_numpy().mean())


def _score_named_loss(table: Table, true_labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    if level := table.quantile_level:
        return {
            "loss": float(metrics.mean_pinball_loss(true_labels, predictions, alpha=level)),
            "coverage": float(np.mean(true_labels <= predictions)),
        }
    name, _, parameter = table.loss.partition(":")
    power = float(parameter) if name == "tweedie" else {"poisson": 1, "gamma": 2}[name]
    return {"loss": float(metrics.mean_tweedie_deviance(true_labels, predictions, power=power))}


def _read_probabilities(label: str, predictions_path: Path) -> tuple[np.ndarray, np.ndarray]:
    frame = pl.read_csv(predictions_path, infer_schema=False)
    column_names = [name for name in frame.columns if name.startswith(f"{label}=")]
    if not column_names:
        positive_probabilities = frame[label].cast(pl.Float64).to_numpy()
        return np.array(["0", "1"]), np.column_stack([1 - positive_probabilities, positive_probabilities])
    classes = np.array([name.removeprefix(f"{label}=") for name in column_names])
    return classes, frame[column_names].cast(pl.Float64).to_numpy()
