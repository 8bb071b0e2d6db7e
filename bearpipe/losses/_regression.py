"""What losses of numeric labels share."""

from typing import ClassVar, NamedTuple

import numpy as np

from bearpipe.errors import DataError
from bearpipe.losses._base import Link, Loss
from bearpipe.losses._bounds import infer_bounds
from bearpipe.losses._label import Label
from bearpipe.serialization.record import require
from bearpipe.utils.arrays import F64, Array
from bearpipe.utils.outliers import compute_clipping_range, compute_plausible_range
from bearpipe.utils.statistics import compute_quantiles

_MAX_LABEL = 1e300
_MIN_RELATIVE_SCALE = 1e-12  # of the largest deviation from the centre
_MAX_SCORE = 10 / _MIN_RELATIVE_SCALE


class LabelSample(NamedTuple):
    values: F64  # of distinct rows
    frequencies: Array
    extremes: F64  # the least and greatest label in the whole table
    row_count: int  # of the whole table
    is_forecast: bool


class IdentityLink(Link):
    name = "identity"
    is_linear = True

    def to_predictions(self, raw: Array) -> Array:
        return self.label.clip_to_bounds(raw[:, 0])


class RegressionLoss(Loss):
    default_link: ClassVar[type[Link]] = IdentityLink
    # A second bag, on clipped labels, is trained if the outliers' excess to this power is over this
    # multiple of the other labels' deviations to the same power.
    outlier_power: ClassVar[int] = 2
    max_outlier_excess: ClassVar[float] = 0.1

    @staticmethod
    def transform_labels(labels: F64) -> F64:
        """Return `labels` on the scale where errors are measured."""
        return labels

    @staticmethod
    def invert_transform(values: F64) -> F64:
        return values

    @classmethod
    def fit_label(cls, label: Label, sample: LabelSample) -> None:
        """Set the statistics of `label`."""
        weights = sample.frequencies
        values, extremes = cls.transform_labels(sample.values), cls.transform_labels(sample.extremes)
        if np.abs(extremes).max() > _MAX_LABEL:
            raise DataError(
                f"label {label.name!r} holds values beyond 1e300; rescale it, or name them with --missing"
            )
        label.center = center = float(compute_quantiles(values, weights, [0.5])[0])
        low, high = compute_clipping_range(values, weights)
        max_deviation = np.abs(extremes - center).max()
        spread = max((high - low) / 20 or max_deviation, max_deviation * _MIN_RELATIVE_SCALE)
        label.scale = float(np.ldexp(1.0, np.frexp(spread)[1]))
        label.lower_bound, label.upper_bound = infer_bounds(
            sample.values, weights, sample.extremes, sample.is_forecast
        )
        label.has_outliers = cls(cls.default_link(label, sample.row_count))._has_outliers(sample)

    def _has_outliers(self, sample: LabelSample) -> bool:
        # The sample may lack the extremes, each of which is one row of the whole table.
        extremes = np.setdiff1d(sample.extremes, sample.values)
        values = self.transform_labels(np.append(sample.values, extremes))
        extreme_weight = sample.frequencies.sum() / sample.row_count
        weights = np.append(sample.frequencies, np.full(len(extremes), extreme_weight))
        clipped = values.clip(*self._find_clipping_bounds(values, weights))
        excess, deviation = (
            (np.abs(differences / self.label.scale) ** self.outlier_power * weights).sum()
            for differences in (values - clipped, clipped - self.label.center)
        )
        return bool(excess > self.max_outlier_excess * deviation > 0)

    def _find_clipping_bounds(self, values: F64, weights: Array) -> tuple[float, float]:
        low, high = self.compute_outlier_range(values, weights)
        # If nearly all labels are equal, clipping to their quantiles would leave nothing to learn.
        return (low, high) if low < high else compute_plausible_range(values, weights)

    def compute_outlier_range(self, values: F64, weights: Array) -> tuple[float, float]:
        """Return the range of transformed labels outside which they are clipped."""
        return compute_clipping_range(values, weights)

    def validate_values(self, labels: F64) -> None:
        label, prefix = self.label, f"label {self.label.name!r}: "
        extremes = np.array([np.fmin.reduce(labels, initial=np.nan), np.fmax.reduce(labels, initial=np.nan)])
        require(
            not self.find_invalid_labels(extremes).any(),
            f"{prefix}a value in {extremes.tolist()} {self.invalid_label_reason}",
        )
        # Kernels work in float32, in multiples of the scale, and must never meet an infinity.
        require(
            not np.abs(self.transform_labels(extremes) - label.center).max() > _MAX_SCORE * label.scale,
            f"{prefix}range {extremes.tolist()} is too wide for scale {label.scale}",
        )

    @property
    def label_unit(self) -> float:
        """A typical difference between labels, by which metrics divide so that squares stay finite."""
        return self.label.scale

    def clip_labels(self, labels: F64, training_weights: Array) -> F64:
        """Clip the outliers in `labels`, as judged by the first `len(training_weights)` of them."""
        values = self.transform_labels(labels)
        bounds = self._find_clipping_bounds(values[: len(training_weights)], training_weights)
        return self.invert_transform(values.clip(*bounds))

    def compute_calibration_terms(self, predictions: F64, labels: F64) -> tuple[Array, Array]:
        """Return each row's numerator and denominator. The metric is the ratio of their weighted sums."""
        return np.zeros(1), np.zeros(1)

    @property
    def needs_calibration(self) -> bool:
        """Whether predictions should add up to the labels, and may not do so by themselves."""
        return False

    def fit_held_out_shift(self, raw: Array, labels: F64, weights: Array) -> float:
        """Return the amount to add to raw output, if fitting biases it in a way that held-out rows show."""
        return 0.0

    def match_mean(self, mean_prediction: float, mean_label: float) -> tuple[float, float]:
        """Return a factor and a shift of raw output that move `mean_prediction` to `mean_label`."""
        lower_bound = self.label.lower_bound
        if lower_bound is not None and min(mean_prediction, mean_label) > lower_bound:
            factor = (mean_label - lower_bound) / (mean_prediction - lower_bound)
            return factor, lower_bound * (1 - factor)
        return 1.0, mean_label - mean_prediction

    def compute_residuals(self, predictions: F64, labels: F64) -> F64:
        """Return the residuals that prediction intervals model, in multiples of the label's scale."""
        return (self.transform_labels(labels) - self.transform_labels(predictions)) / self.label.scale

    def add_residuals(self, predictions: F64, residuals: Array) -> F64:
        """Return the labels that would have these `residuals`."""
        return self.label.clip_to_bounds(predictions + residuals * self.label.scale)
