"""What the kernels of losses share, and the choice of the output that an update tests."""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper
from bearpipe.jit.simd import broadcast_scalar, load_vector, store_vector
from bearpipe.kernels.apply import LANE_COUNT
from bearpipe.kernels.rng import draw_weighted_index
from bearpipe.kernels.update import FREQUENCY, GRADIENT, HESSIAN, SQUARED_GRADIENT, Residuals
from bearpipe.utils.arrays import F32, U64

SCORE_LIMIT = 40.0  # the scores of padding outputs are minus this
_SMOOTHING = 0.3


class Window(NamedTuple):
    """A contiguous range of a bag member's rows."""

    targets: F32  # [row]
    weights: F32
    counts: F32  # the independent observations in each row, which Bear's test counts
    scores: F32  # [row, width]
    width: int
    parameter: float  # of the loss


@helper
def approximate_exp(x: np.float32) -> np.float32:
    """A short series, squared seven times. It is accurate enough for a gradient, and it vectorises."""
    limit, one = np.float32(SCORE_LIMIT), np.float32(1)
    x = limit if x > limit else -limit if x < -limit else x
    x *= np.float32(1 / 128)
    power = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(7):
        power *= power
    return power


@helper
def set_row_terms(
    window: Window, out: Residuals, row: int, residual: np.float32, gradient: np.float32, hessian: np.float32
) -> None:
    """Write one row of `out`. Bear's test bins `residual`; `gradient` is the negative gradient."""
    out.values[row] = residual
    terms, weight = out.terms, window.weights[row]
    terms[row * 4 + GRADIENT], terms[row * 4 + HESSIAN] = gradient * weight, hessian * weight
    terms[row * 4 + FREQUENCY], terms[row * 4 + SQUARED_GRADIENT] = (
        window.counts[row],
        gradient * gradient * weight,
    )


@helper
def compute_quantile_gradients(window: Window, out: Residuals, level: float) -> None:
    """Iteratively reweighted least squares, whose fixed point is the quantile at `level`.

    The loss is quadratic for residuals within a fraction of their mean size.
    """
    total_error, total_weight = np.float32(0), np.float32(1e-30)
    for row in range(len(window.targets)):
        total_error += abs(window.targets[row] - window.scores[row]) * window.weights[row]
        total_weight += window.weights[row]
    threshold = np.float32(_SMOOTHING) * total_error / total_weight + np.float32(1e-20)
    tilt = np.float32(2 * level - 1) * threshold
    for row in range(len(window.targets)):
        residual = window.targets[row] - window.scores[row]
        hessian = threshold / (abs(residual) if abs(residual) > threshold else threshold)
        set_row_terms(window, out, row, residual, residual * hessian + tilt, hessian)


@helper
def select_output(window: Window, rng: U64, hessian_sums: F32, out: Residuals) -> int:
    """Draw one of several outputs by its hessian sum, and set each row's terms from it. Return its index."""
    weights, width, one = window.weights, window.width, np.float32(1)
    for lane in range(0, width, LANE_COUNT):
        sums = broadcast_scalar(np.float32(0), LANE_COUNT)
        for row in range(0, len(weights), 4):
            sums += load_vector(out.hessians, row * width + lane, LANE_COUNT)
        store_vector(hessian_sums, lane, sums)
    for output in range(width):  # the fourth root gives a rare class its turn
        hessian_sums[output] = np.sqrt(np.sqrt(hessian_sums[output]))
    output = draw_weighted_index(rng, hessian_sums)
    for row in range(len(weights)):
        offset, inverse_weight = np.uint64(row * width + output), one / max(weights[row], np.float32(1e-30))
        gradient = out.gradients[offset] * inverse_weight
        set_row_terms(window, out, row, gradient, gradient, out.hessians[offset] * inverse_weight)
    return output
