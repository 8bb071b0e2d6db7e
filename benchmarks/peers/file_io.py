"""I/O shared by the peers: CSV input through polars, model files, and predictions in bearpipe's columns."""

import pickle
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.peers.log_link import LogOffset, fit_log_offset


class TableSchema(NamedTuple):
    label: str
    classes: list[str]  # empty for regression
    features: dict[str, Any]  # polars types: Float32, or an Enum of the categories seen in training
    log_offset: LogOffset | None = None  # only for a loss with a log link

    @property
    def text_columns(self) -> list[str]:
        return [name for name, dtype in self.features.items() if dtype != pl.Float32]


def read_training_table(
    path: str, label: str, task: str, loss: str | None, exposure_column: str | None
) -> tuple[TableSchema, pl.DataFrame, np.ndarray, np.ndarray | None]:
    """Return the schema, the features (text as categories), the labels (classes as indices) and the offsets.

    The offsets are the rows' initial raw scores if `loss` has a log link, and otherwise None.
    """
    inferred_dtypes = pl.scan_csv(path, infer_schema_length=1000).collect_schema()
    dtypes = {
        name: pl.Float32 if dtype.is_numeric() else pl.Categorical for name, dtype in inferred_dtypes.items()
    }
    dtypes[label] = pl.String if task == "classification" else pl.Float32
    frame = _fill_missing_categories(pl.read_csv(path, schema=dtypes))
    labels = frame.drop_in_place(label)
    classes = sorted(labels.unique()) if task == "classification" else []
    if classes:
        labels = labels.cast(pl.Enum(classes)).to_physical()
    log_offset = fit_log_offset(loss, exposure_column, frame, labels)
    offsets = np.log(log_offset.compute_factors(frame)) if log_offset else None
    if exposure_column:
        frame = frame.drop(exposure_column)
    features = {
        column.name: pl.Float32 if column.dtype.is_numeric() else pl.Enum(sorted(column.unique()))
        for column in frame
    }
    return TableSchema(label, classes, features, log_offset), frame, labels.to_numpy(), offsets


def read_features(path: str, schema: TableSchema) -> pl.DataFrame:
    dtypes = dict.fromkeys(schema.features, pl.Float32) | dict.fromkeys(schema.text_columns, pl.Categorical)
    lazy_frame = pl.scan_csv(path, infer_schema=False, schema_overrides=dtypes)
    return _fill_missing_categories(lazy_frame.select(list(schema.features)).collect())


def apply_log_offset(path: str, schema: TableSchema, predictions: np.ndarray) -> np.ndarray:
    """Return `predictions` for the rows of `path`, times the factors of any `schema.log_offset`."""
    if not schema.log_offset:
        return predictions
    return predictions * schema.log_offset.compute_factors(pl.read_csv(path, infer_schema=False))


def _fill_missing_categories(frame: pl.DataFrame) -> pl.DataFrame:
    """Make null a category: CatBoost rejects a null one, and LightGBM cannot learn its split direction."""
    return frame.with_columns(pl.col(pl.Categorical).fill_null(""))


def save_model(path: str, schema: TableSchema, model: object) -> None:
    with open(path, "wb") as file:
        pickle.dump((schema, model), file)


def load_model(path: str) -> tuple[TableSchema, Any]:
    with open(path, "rb") as file:
        return pickle.load(file)


def write_predictions(path: str, schema: TableSchema, values: np.ndarray) -> None:
    """`values` is (rows,) for regression, else (rows, classes) of probabilities."""
    label, classes = schema.label, schema.classes
    if not classes:
        output = {label: values}
    elif classes == ["0", "1"]:
        output = {label: values[:, 1]}
    else:
        output = {label: pl.Series(classes).gather(values.argmax(axis=1))}
        output |= {f"{label}={name}": column for name, column in zip(classes, values.T, strict=True)}
    pl.DataFrame(output).write_csv(path)
