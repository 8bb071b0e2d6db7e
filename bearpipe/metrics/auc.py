"""The area under the ROC curve of a stream: exact while the rows fit, and after that from a histogram."""

import math

import numpy as np

from bearpipe.utils.arrays import F64, I64, Array

MAX_EXACT_PROBABILITIES = 1 << 22
_HISTOGRAM_BINS = 1 << 21  # shared among the classes
_MAX_LOG_ODDS = 40


def _compute_area(negatives: F64, positives: F64) -> float:
    """Return the AUC, from the weights of negative and positive rows at each ascending probability."""
    pair_weight = negatives.sum() * positives.sum()
    if not pair_weight:
        return math.nan
    return float((positives * (negatives.cumsum() - negatives / 2)).sum() / pair_weight)


class AucAccumulator:
    """With many classes, the result is the mean over those that occur, each against the rest."""

    def __init__(self, class_count: int) -> None:
        self._classes = range(class_count == 2, class_count)
        self._batches: list[tuple[Array, I64, Array]] = []
        self._probability_count = 0
        self._histogram: Array | None = None  # [class, negative or positive, bin]

    def add_batch(self, probabilities: Array, actual: I64, weights: Array) -> None:
        self._batches.append((probabilities[:, self._classes.start :], actual, weights))
        self._probability_count += probabilities.size
        if self._probability_count > MAX_EXACT_PROBABILITIES:
            self._flush_to_histogram()

    def _flush_to_histogram(self) -> None:
        bin_count = _HISTOGRAM_BINS // len(self._classes)
        if self._histogram is None:
            self._histogram = np.zeros((len(self._classes), 2, bin_count))
        while self._batches:
            probabilities, actual, weights = self._batches.pop()
            with np.errstate(divide="ignore"):
                positions = np.log(probabilities / (1 - probabilities)) / (2 * _MAX_LOG_ODDS) + 0.5
            bins = (positions * bin_count).clip(0, bin_count - 1).astype(np.int64)
            for counts, class_bins, index in zip(self._histogram, bins.T, self._classes, strict=True):
                np.add.at(
                    counts.reshape(-1), (actual == index) * bin_count + class_bins, weights.astype(np.float64)
                )

    def _compute_exact_areas(self) -> list[float]:
        probabilities, actual, weights = map(np.concatenate, zip(*self._batches, strict=True))
        areas = []
        for column, index in zip(probabilities.T, self._classes, strict=True):
            order = column.argsort()
            tie_starts = np.flatnonzero(np.diff(column[order], prepend=-1))
            totals = np.add.reduceat(weights[order], tie_starts, dtype=np.float64)
            positives = np.add.reduceat((weights * (actual == index))[order], tie_starts, dtype=np.float64)
            areas.append(_compute_area(totals - positives, positives))
        return areas

    def compute_auc(self) -> float:
        """Return NaN unless the rows have two classes or more."""
        if self._histogram is None:
            areas = self._compute_exact_areas()
        else:
            areas = [_compute_area(*counts) for counts in self._histogram]
        defined = [area for area in areas if not math.isnan(area)]
        return sum(defined) / len(defined) if defined else math.nan
