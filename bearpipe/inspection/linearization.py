"""Converting contributions from raw output, where they add up, to the units of explanations.

Those are the label's own, or log-odds: of the second of two classes, or of the likeliest of many. Where they
are not linear in raw output, a row's contributions are multiplied by the slope of the secant from the mean
raw output to the row's, so they still add up.
"""

from typing import NamedTuple

import numpy as np

from bearpipe.losses import Link
from bearpipe.utils.arrays import F64, Array

_MIN_SECANT_WIDTH = 1e-9


class Linearization(NamedTuple):
    base: F64  # [row] the value at the mean raw output
    change: F64  # [row] from there to the row's own value
    slopes: Array  # [row, output]


def _split_log_odds(logits: Array, is_predicted: Array) -> tuple[F64, Array]:
    """Return the predicted class's log-odds, and the other classes' log-probabilities among themselves."""
    others = np.where(is_predicted, -np.inf, logits)
    largest = others.max(axis=1, keepdims=True)
    log_total = largest + np.log(np.exp(others - largest).sum(axis=1, keepdims=True))
    return logits[is_predicted] - log_total[:, 0], np.where(is_predicted, 0, logits - log_total)


def _linearize_one_against_rest(start: Array, end: Array, slopes: Array) -> Linearization:
    """Weight the other classes by the logarithmic mean of their probabilities at `start` and `end`.

    Those are the Sato-Vartia weights, with which the change in a log of sums is exactly a sum of changes.
    """
    is_predicted = end.argmax(axis=1)[:, None] == np.arange(end.shape[1])
    base, before = _split_log_odds(np.broadcast_to(start, end.shape), is_predicted)
    value, after = _split_log_odds(end, is_predicted)
    distances = np.abs(after - before).clip(1e-300)
    weights = np.where(is_predicted, 0, np.exp(np.maximum(before, after)) * -np.expm1(-distances) / distances)
    return Linearization(
        base, value - base, slopes * (is_predicted - weights / weights.sum(axis=1, keepdims=True))
    )


def linearize_link(link: Link, mean_raw: F64, raw: Array) -> Linearization:
    if len(link.label.classes) == 1:
        return Linearization(np.full(len(raw), np.inf), np.zeros(len(raw)), np.zeros(raw.shape))
    start, end = link.to_explained(mean_raw[None]), link.to_explained(raw)
    slopes = np.ones(raw.shape)
    if not (is_identity := (end == raw) & (start == mean_raw)).all():
        widths = np.where(np.abs(raw - mean_raw) < _MIN_SECANT_WIDTH, _MIN_SECANT_WIDTH, raw - mean_raw)
        slopes = np.where(is_identity, 1, (link.to_explained(mean_raw + widths) - start) / widths)
    if raw.shape[1] > 1:
        return _linearize_one_against_rest(start, end, slopes)
    return Linearization(np.full(len(raw), start[0, 0]), (end - start)[:, 0], slopes)
