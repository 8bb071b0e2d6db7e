"""Detecting labels that are a model's own predictions, as in `predict | evaluate`.

A perfect model also agrees with every label, so agreement alone is not evidence.
"""

import logging
from collections.abc import Collection

import numpy as np

from bearpipe.dataset.labels import encode_labels
from bearpipe.errors import DataError
from bearpipe.io.row_operations import get_numbers
from bearpipe.io.rows import RowBlock
from bearpipe.model.bundle import ModelBundle
from bearpipe.stages.predict import build_label_columns
from bearpipe.utils.arrays import F64, Array

logger = logging.getLogger(__name__)
_RELATIVE_TOLERANCE = 1e-13  # a spreadsheet keeps 15 digits
_MAX_ROUND_DIGITS = 10
_MAX_EXACT_LOSS_RATIO = 1e-9
_MAX_CHECKED_VALUES = 100  # in each batch
_MIN_SUSPICIOUS_ERROR_COUNT = 20


def _is_round(value: float) -> bool:
    return abs(float(f"{value:.{_MAX_ROUND_DIGITS}g}") - value) <= _RELATIVE_TOLERANCE * abs(value)


class OwnOutputDetector:
    """Compares one label with its predictions. `header` has the table's column names by the first batch."""

    def __init__(self, bundle: ModelBundle, label_index: int, header: Collection[str]) -> None:
        self._label, self._header = bundle.encoding.labels[label_index], header
        self._training_names = {column.name for column in bundle.encoding.schema.columns}
        ensemble = bundle.ensembles[label_index]
        self._loss_ratio = (ensemble.loss or 0) / (ensemble.constant_loss or np.inf)
        # A prediction can equal one of these training labels exactly, however many digits it has.
        self._stored_labels = self._label.quantiles
        self._is_equal, self._has_evidence, self._row_count = True, False, 0
        self._expected_error_count = 0.0

    def add_rows(self, rows: RowBlock, predictions: Array) -> None:
        if not (self._is_equal and rows.row_count):
            return
        (_, output), *probability_columns = build_label_columns(self._label, predictions)
        expected: Array
        if isinstance(output, np.ndarray):
            labels, expected = get_numbers(rows, self._label.column), output
        else:
            labels, expected = encode_labels(self._label, rows), predictions.argmax(axis=1)
        is_labelled = ~np.isnan(labels)
        self._is_equal = np.allclose(labels[is_labelled], expected[is_labelled], _RELATIVE_TOLERANCE, 0)
        self._row_count += int(is_labelled.sum())
        if probability_columns:
            names = {name for name, _ in probability_columns} - self._training_names
            self._has_evidence = not names.isdisjoint(self._header)
            self._expected_error_count += (1 - predictions[is_labelled].max(axis=1)).sum()
        else:
            self._has_evidence = self._has_evidence or self._has_computed_values(labels[is_labelled])

    def _has_computed_values(self, labels: F64) -> bool:
        """Return whether `labels` have digits that a model could not reproduce from real labels."""
        if self._label.is_indicator:
            return bool(((labels > 0) & (labels < 1)).any())
        if self._loss_ratio <= _MAX_EXACT_LOSS_RATIO:
            return False
        values = np.setdiff1d(labels, self._stored_labels)
        # The extremes are excluded if there are other values, because a link may clip to a training label.
        values = values[1:-1] if len(values) > 2 else values
        return not all(map(_is_round, values[:_MAX_CHECKED_VALUES].tolist()))

    def check_labels(self) -> None:
        """Raise DataError if the labels are the model's output, and warn if that is only likely."""
        name = self._label.name
        if not (self._is_equal and self._row_count):
            return
        if self._has_evidence:
            is_class = self._label.classes and not self._label.is_indicator
            evidence = f"and the table has its {name}=CLASS columns" if is_class else "to the last digit"
            raise DataError(
                f"label {name!r} is this model's own output: every value equals the prediction, "
                f"{evidence}; give the table with the true labels, not the output of predict"
            )
        if min(self._expected_error_count, self._loss_ratio * self._row_count) >= _MIN_SUSPICIOUS_ERROR_COUNT:
            logger.warning(
                f"{name}: every label equals the prediction, though the model made errors in training; "
                "check that the labels are not the output of predict"
            )
