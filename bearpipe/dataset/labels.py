"""Choosing each label's loss and classes, and encoding its values."""

import numpy as np

from bearpipe.errors import DataError, UsageError
from bearpipe.features.summary import HIGH, LOW, Summary
from bearpipe.io.row_operations import get_frequencies, get_numbers
from bearpipe.io.rows import RowBlock
from bearpipe.losses import (
    DEFAULT_CLASSIFICATION_LOSS,
    DEFAULT_REGRESSION_LOSS,
    MAX_CLASSES,
    Label,
    LabelSample,
    RegressionLoss,
    get_loss_class,
)
from bearpipe.utils.arrays import F64

MAX_NUMERIC_CLASSES = 100


def encode_labels(label: Label, rows: RowBlock) -> F64:
    """Return each row's number or class index. A missing label is NaN, and an unknown class is -1."""
    if texts := rows.texts.get(label.column):
        indices = {name: index for index, name in enumerate(label.classes)}
        return np.array([*(indices.get(value, -1) for value in texts.values), np.nan])[texts.codes]
    numbers = get_numbers(rows, label.column)
    if not len(label.class_values):
        return numbers
    nearest = np.searchsorted(label.class_values[:-1], numbers)
    return np.where(np.isnan(numbers), np.nan, np.where(label.class_values[nearest] == numbers, nearest, -1))


def _fit_numeric_label(summary: Summary, label: Label, loss_class: type[RegressionLoss]) -> Label:
    values, weights = get_numbers(summary.sample, label.column), get_frequencies(summary.sample)
    extremes, is_known = summary.ranges[[LOW, HIGH], label.column], ~np.isnan(values)
    values, weights = (
        (values[is_known], weights[is_known]) if is_known.any() else (extremes, np.ones(2, np.int64))
    )
    loss_class.fit_label(
        label,
        LabelSample(values, weights, extremes, summary.row_count, summary.schema.time_column is not None),
    )
    return label


def _fit_class_label(summary: Summary, column: int, classes: list[str], class_values: F64) -> Label:
    name, loss = summary.schema.columns[column].name, summary.schema.loss or DEFAULT_CLASSIFICATION_LOSS
    label = Label(name, column, loss, classes, class_values, np.zeros(len(classes)))
    indices = encode_labels(label, summary.sample)
    is_known = indices >= 0
    np.add.at(
        label.class_counts, indices[is_known].astype(np.int64), get_frequencies(summary.sample)[is_known]
    )
    return label


def fit_label(summary: Summary, column: int) -> Label:
    name = summary.schema.columns[column].name
    if classes := summary.categories.get(column):
        if len(classes) > MAX_CLASSES:
            raise DataError(
                f"label {name!r} has over {MAX_CLASSES:,} distinct texts, such as {classes[0][:40]!r}; "
                "it is likely an ID, free text, or numbers with units: choose another with -l, or clean it"
            )
        return _fit_class_label(summary, column, classes, np.empty(0))
    values = summary.label_values.get(column, np.empty(0)) + 0.0  # adding 0 turns -0 into 0
    if not len(values):
        raise DataError(f"label {name!r} is empty in every row; choose another with -l")
    default_loss = DEFAULT_CLASSIFICATION_LOSS if values.tolist() == [0, 1] else DEFAULT_REGRESSION_LOSS
    loss = summary.schema.loss or default_loss
    if issubclass(loss_class := get_loss_class(loss), RegressionLoss):
        return _fit_numeric_label(summary, Label(name, column, loss), loss_class)
    if len(values) > MAX_NUMERIC_CLASSES or len(values) > max(20, summary.row_count / 2):
        raise UsageError(
            f"--loss {loss} is for classes, but label {name!r} is a number with many values; "
            "for error on a log scale use --loss rmsle"
        )
    return _fit_class_label(
        summary, column, [repr(value).removesuffix(".0") for value in values.tolist()], values
    )
