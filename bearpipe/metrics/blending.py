"""Choosing blend weights for the models of one label, from their scores alone."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bearpipe.losses import Loss, RegressionLoss
from bearpipe.metrics.scoring import ScoringSet
from bearpipe.utils.arrays import F64, I64, Array

_SIGNIFICANT_Z = 2.0
_WEIGHT_RESOLUTION = 4096  # weights are rounded, since the last bits of scores depend on the order of merging


class ScoredModel(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def is_clipped(self) -> bool: ...
    @property
    def scores(self) -> Array: ...  # [scoring row, output], NaN where the row was not held out


class Blend[M: ScoredModel](NamedTuple):
    members: list[tuple[M, float]]  # the weights sum to 1
    rows: I64  # the scoring rows that all the members scored
    scores: Array  # [row, output]
    loss: float  # as they were compared, so on clipped labels if they are all clipped


class ValidationScorer:
    """Compares models on the rows that all of them have scored."""

    def __init__(self, loss: Loss, scoring: ScoringSet, models: Sequence[ScoredModel]) -> None:
        is_scored = ~np.isnan(scoring.labels)
        for model in models:
            is_scored &= np.isfinite(model.scores[:, 0])
        self._loss, self.rows = loss, np.flatnonzero(is_scored)
        self._scoring = scoring.take_rows(self.rows)
        self._weights = self._scoring.weights / self._scoring.weights.sum()

    def clip_labels(self) -> None:
        if isinstance(self._loss, RegressionLoss) and len(self.rows):
            self._scoring = self._scoring._replace(
                labels=self._loss.clip_labels(self._scoring.labels, self._weights)
            )

    def get_scores(self, model: ScoredModel) -> Array:
        return model.scores[self.rows].astype(np.float64)

    def _compute_errors(self, scores: Array) -> F64:
        return self._scoring.compute_errors(self._loss, self._loss.link.to_raw(scores))

    def compute_mean_error(self, scores: Array) -> float:
        return float((self._compute_errors(scores) * self._weights).sum())

    def rank_models[M: ScoredModel](self, models: Sequence[M]) -> list[tuple[M, float]]:
        """Return each model with its mean error, best first."""
        pairs = [(model, self.compute_mean_error(self.get_scores(model))) for model in models]
        return sorted(pairs, key=lambda p: (np.float32(p[1]), len(p[0].name), p[0].name, p[0].is_clipped))

    def is_significantly_better(self, better: ScoredModel, worse: ScoredModel) -> bool:
        """Return the result of a paired z-test over observations."""
        better_errors, worse_errors = (self._compute_errors(self.get_scores(m)) for m in (better, worse))
        gains = (worse_errors - better_errors) * self._weights
        squares, counts = (gains - gains.sum() * self._weights) ** 2, self._scoring.observation_counts
        variance = (squares if counts is None else squares / counts).sum()
        return bool(gains.sum() > _SIGNIFICANT_Z * np.sqrt(variance))

    def find_best_weight(self, base: Array, other: Array, errors: tuple[float, float]) -> tuple[float, float]:
        """Return the weight of `other` with the least error, by parabolic interpolation, and that error."""
        points = {0.0: errors[0], 1.0: errors[1], 0.5: self.compute_mean_error((base + other) / 2)}
        for _ in range(2):
            (a, fa), (b, fb), (c, fc) = sorted(sorted(points.items(), key=lambda point: point[1])[:3])
            slope = (fb - fa) / (b - a)
            curvature = ((fc - fb) / (c - b) - slope) / (c - a)
            if not curvature > 1e-300:
                break
            weight = round(((a + b) / 2 - slope / curvature / 2) * _WEIGHT_RESOLUTION) / _WEIGHT_RESOLUTION
            if not 0 < weight < 1 or weight in points:
                break
            points[weight] = self.compute_mean_error(base + weight * (other - base))
        return min(points.items(), key=lambda point: point[1])


def blend_models[M: ScoredModel](
    loss: Loss, scoring: ScoringSet, models: Sequence[M], min_gain: float
) -> Blend[M]:
    """Take the best model, then blend in each other that lowers the loss by the fraction `min_gain`."""
    scorer = ValidationScorer(loss, scoring, models)
    ranked = scorer.rank_models(models)
    # A few huge labels decide the loss almost at random, so models fitted to them must win significantly.
    clipped = [model for model, _ in ranked if model.is_clipped]
    if clipped and (
        ranked[0][0] is clipped[0] or not scorer.is_significantly_better(ranked[0][0], clipped[0])
    ):
        scorer.clip_labels()
        ranked = scorer.rank_models(clipped)
    best_model, error = ranked[0]
    members, scores = [(best_model, 1.0)], scorer.get_scores(best_model)
    for model, model_error in ranked[1:] if len(scorer.rows) else ():
        other_scores = scorer.get_scores(model)
        weight, blended_error = scorer.find_best_weight(scores, other_scores, (error, model_error))
        if loss.to_reported(blended_error) < loss.to_reported(error) * (1 - min_gain):
            members = [*((member, old * (1 - weight)) for member, old in members), (model, weight)]
            scores, error = scores + weight * (other_scores - scores), blended_error
    # A rejected model that held few rows out must not limit the rows on which the blend is measured.
    scorer = ValidationScorer(loss, scoring, [member for member, _ in members])
    scores = np.sum([weight * scorer.get_scores(member) for member, weight in members], axis=0)
    return Blend(members, scorer.rows, scores, float(loss.to_reported(error)))
