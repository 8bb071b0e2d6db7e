"""Measuring predictions against labels, a batch at a time and in bounded memory."""

import math

import numpy as np

from bearpipe.losses import Loss, RegressionLoss
from bearpipe.metrics.auc import AucAccumulator
from bearpipe.metrics.scoring import ScoringSet
from bearpipe.model.evaluation import REGRESSION_METRICS, EvaluationResult, Metrics
from bearpipe.utils.arrays import F64, I64, Array

_GRID_BINS = 40
_CALIBRATION_BINS = 10
_MIN_PROBABILITY = np.finfo(float).eps


def _replace_undefined(metrics: dict[str, float]) -> Metrics:
    return {name: float(value) if math.isfinite(value) else None for name, value in metrics.items()}


def _choose_grid_edges(labels: F64) -> F64:
    """Return round numbers that span nearly all `labels`. The end bins also take whatever lies beyond."""
    ordered = np.sort(labels)
    low, high = ordered[len(labels) // 200], ordered[-1 - len(labels) // 200]
    min_step = max((high - low) or abs(low) or 1, abs(low) * 1e-9, 1e-290) / _GRID_BINS
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor >= min_step)
    return (np.arange(math.floor(low / step + 0.5), math.floor(high / step + 0.5) + 2) - 0.5) * step


def _add_pairs(counts: Array, actual: Array, predicted: Array, weights: Array) -> None:
    np.add.at(counts.reshape(-1), actual * len(counts) + predicted, weights.astype(np.float64))


class RegressionAccumulator:
    def __init__(self, loss: RegressionLoss, constant: float, edges: F64 | None = None) -> None:
        self._loss, self._constant = loss, constant
        self._has_own_metric = loss.metric_name not in REGRESSION_METRICS
        self._error_sums = np.zeros((2, 5))  # [model or constant, argument of `_compute_metrics`]
        self._label_mean = self._label_sum_of_squares = 0.0
        self._edges, self._counts = np.empty(0) if edges is None else edges, np.empty((0, 0))
        self._total_weight = 0.0
        self.row_count = 0

    def _find_bins(self, values: F64) -> I64:
        positions = (values - self._edges[0]) / (self._edges[1] - self._edges[0])
        return positions.clip(0, len(self._counts) - 1).astype(np.int64)

    @np.errstate(all="ignore")
    def add_batch(self, predictions: F64, rows: ScoringSet, frequencies: I64) -> None:
        loss, labels, weights, exposures = self._loss, rows.labels, rows.weights, rows.exposures
        constants = self._constant * (np.ones(1) if exposures is None else exposures)
        for sums, predicted in zip(self._error_sums, (predictions, constants), strict=True):
            errors = np.abs(predicted - labels) / loss.label_unit
            sums[:2] += (errors**2 * weights).sum(), (errors * weights).sum()
            if self._has_own_metric:
                sums[2] += (
                    loss.compute_errors(loss.link.to_targets(predicted)[:, None], labels) * weights
                ).sum()
            if loss.calibration_name:
                sums[3:] += [
                    (terms * weights).sum() for terms in loss.compute_calibration_terms(predicted, labels)
                ]
        values, batch_weight = (labels - self._constant) / loss.label_unit, weights.sum()
        mean = values[0] + ((values - values[0]) * weights).sum() / batch_weight
        fraction, shift = batch_weight / (self._total_weight + batch_weight), mean - self._label_mean
        self._label_sum_of_squares += (
            (values - mean) ** 2 * weights
        ).sum() + shift**2 * self._total_weight * fraction
        self._label_mean += shift * fraction
        self._total_weight += batch_weight
        self.row_count += int(frequencies.sum())
        if not len(self._counts):
            self._edges = self._edges if len(self._edges) else _choose_grid_edges(labels)
            self._counts = np.zeros((len(self._edges) - 1,) * 2)
        _add_pairs(self._counts, self._find_bins(labels), self._find_bins(predictions), frequencies)

    @np.errstate(all="ignore")
    def _compute_metrics(
        self, squared_sum: float, absolute_sum: float, loss_sum: float, numerator: float, denominator: float
    ) -> Metrics:
        metrics = {
            "rmse": np.sqrt(squared_sum / self._total_weight) * self._loss.label_unit,
            "mae": absolute_sum / self._total_weight * self._loss.label_unit,
            "r2": 1 - squared_sum / self._label_sum_of_squares,
        }
        if self._has_own_metric:
            metrics[self._loss.metric_name] = self._loss.to_reported(loss_sum / self._total_weight)
        if self._loss.calibration_name:
            metrics[self._loss.calibration_name] = numerator / denominator
        return _replace_undefined(metrics)

    def build_result(self) -> EvaluationResult:
        metrics, constant_metrics = (self._compute_metrics(*sums) for sums in self._error_sums)
        return EvaluationResult(
            self.row_count, metrics, constant_metrics, self._counts, self._edges, np.empty((3, 0))
        )


class ClassificationAccumulator:
    def __init__(self, constant: F64) -> None:
        self._constant, self._auc = constant, AucAccumulator(len(constant))
        self._counts, self._calibration = np.zeros((len(constant),) * 2), np.zeros((3, _CALIBRATION_BINS))
        self._class_weights = np.zeros(len(constant))
        self._loss_sum = self._correct_weight = 0.0
        self.row_count = 0

    def add_batch(self, predictions: Array, rows: ScoringSet, frequencies: I64) -> None:
        labels, weights = rows.labels, rows.weights
        indices, actual, predicted = (
            np.arange(len(labels)),
            labels.astype(np.int64),
            predictions.argmax(axis=1),
        )
        self._loss_sum -= (np.log(predictions[indices, actual].clip(_MIN_PROBABILITY)) * weights).sum()
        self._correct_weight += weights[actual == predicted].sum()
        self._class_weights += np.bincount(actual, weights, len(self._constant))
        self.row_count += int(frequencies.sum())
        _add_pairs(self._counts, actual, predicted, frequencies)
        self._auc.add_batch(predictions, actual, weights)
        calibrated_class = 1 if len(self._constant) == 2 else predicted
        probabilities = predictions[indices, calibrated_class]
        bins = (probabilities * _CALIBRATION_BINS).astype(np.int64).clip(0, _CALIBRATION_BINS - 1)
        for sums, values in zip(
            self._calibration, (1, probabilities, actual == calibrated_class), strict=True
        ):
            sums += np.bincount(bins, values * weights, _CALIBRATION_BINS)

    def build_result(self) -> EvaluationResult:
        total_weight, auc = self._class_weights.sum(), self._auc.compute_auc()
        class_fractions = self._class_weights / total_weight
        metrics = {
            "log_loss": self._loss_sum / total_weight,
            "accuracy": self._correct_weight / total_weight,
            "auc": auc,
        }
        constant_metrics = {
            "log_loss": 0 - (np.log(self._constant.clip(_MIN_PROBABILITY)) * class_fractions).sum(),
            "accuracy": class_fractions[self._constant.argmax()],
            "auc": auc if math.isnan(auc) else 0.5,
        }
        return EvaluationResult(
            self.row_count,
            _replace_undefined(metrics),
            _replace_undefined(constant_metrics),
            self._counts,
            np.empty(0),
            self._calibration * (self.row_count / total_weight),
        )


def create_accumulator(
    loss: Loss, constant: Array, reference: EvaluationResult | None = None
) -> RegressionAccumulator | ClassificationAccumulator:
    """`constant` is the prediction of the model with no features. Every batch added must have a row.

    A number's grid is that of `reference`, since a sorted table's first batch shows little of its range.
    """
    if isinstance(loss, RegressionLoss):
        return RegressionAccumulator(loss, float(constant), reference.edges if reference else None)
    return ClassificationAccumulator(constant)
