"""Deciding, from validation losses at checkpoints, when to stop training and which checkpoint to keep."""

import math
from typing import NamedTuple

import numpy as np

CHECKPOINT_INTERVAL = 20  # updates
MAX_UPDATES = 40_000
_MIN_NO_IMPROVEMENT_UPDATES = 200
_MIN_UPDATES_WITHOUT_SIGNAL = 1_000  # features that help only together need a lucky random start
_MIN_IMPROVEMENT_PER_UPDATE = 2e-7  # as a fraction of the loss
_MAX_GAIN_DECAY = 0.7  # the gain from a doubling of the updates, over that from the one before


class StoppingRule(NamedTuple):
    no_improvement_fraction: float = 0.3  # of the updates so far
    loss_tolerance: float = 1e-3  # the fraction by which the kept checkpoint may exceed the best loss


# Averaging shards cancels more overfitting than averaging members does, so shards train longer.
SHARD_STOPPING_RULE = StoppingRule(no_improvement_fraction=1.5, loss_tolerance=2e-2)


class EarlyStopping:
    def __init__(self, rule: StoppingRule) -> None:
        self.rule = rule
        self.checkpoints: list[int] = []  # update counts
        self.losses: list[float] = []
        self.best_index = 0
        self._improved_index = 0  # the last checkpoint that improved on its predecessors by enough
        self._restart_update = 0

    def record_loss(self, update_count: int, loss: float) -> None:
        self.checkpoints.append(update_count)
        self.losses.append(loss)
        if loss < self.losses[self.best_index]:
            self.best_index = len(self.losses) - 1
        min_improvement = (
            _MIN_IMPROVEMENT_PER_UPDATE * max(update_count, 500) * (loss + 0.02 * self.losses[0])
        )
        if loss < self.losses[self._improved_index] - min_improvement:
            self._improved_index = len(self.losses) - 1

    def restart_countdown(self, update_count: int) -> None:
        self._restart_update = update_count

    @property
    def stop_update(self) -> int:
        """The update count at which to stop, unless the loss improves before then."""
        if not self.losses[0]:
            return 0
        start = max(self.checkpoints[self._improved_index], self._restart_update)
        has_signal = self.losses[self.best_index] <= 0.98 * self.losses[0]
        min_updates = _MIN_NO_IMPROVEMENT_UPDATES if has_signal else _MIN_UPDATES_WITHOUT_SIGNAL
        countdown = max(min_updates, self.rule.no_improvement_fraction * start)
        return min(start + math.ceil(countdown / CHECKPOINT_INTERVAL) * CHECKPOINT_INTERVAL, MAX_UPDATES)

    def extrapolate_gain(self, final_update: float) -> float:
        """Return the relative fall in loss expected between `final_update` and twice as many updates."""
        update_count = self.checkpoints[-1]
        if update_count < 2 * CHECKPOINT_INTERVAL or min(self.losses) <= 0:
            return 0.0
        losses = np.interp(update_count * np.array([0.25, 0.5, 1]), self.checkpoints, np.log(self.losses))
        earlier_gain, gain = -np.diff(losses)
        if min(earlier_gain, gain) <= 0:
            return 0.0
        doubling_count = math.log2(max(final_update / update_count, 1)) + 1
        return float(gain * min(gain / earlier_gain, _MAX_GAIN_DECAY) ** doubling_count)

    def choose_checkpoint(self) -> int:
        """Return the index of the last checkpoint near the best, since averaging cancels some overfitting."""
        if not self.best_index:
            return 0
        best_loss = self.losses[self.best_index]
        max_loss = best_loss + self.rule.loss_tolerance * min(best_loss, 10 * (self.losses[0] - best_loss))
        return int(np.flatnonzero(np.array(self.losses) <= max_loss)[-1])
