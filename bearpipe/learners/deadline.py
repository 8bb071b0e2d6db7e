"""The time budget, which Ctrl-C can end early."""

import math
import threading
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Deadline:
    seconds: float = math.inf
    interrupted: threading.Event = field(default_factory=threading.Event)
    start_time: float = field(default_factory=lambda: time.monotonic())

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.start_time

    @property
    def remaining_seconds(self) -> float:
        return 0.0 if self.interrupted.is_set() else self.seconds - self.elapsed_seconds

    @property
    def remaining_fraction(self) -> float:
        return 1 - self.elapsed_seconds / self.seconds

    def allocate_fraction(self, fraction: float) -> Deadline:
        """Return a deadline after `fraction` of the remaining time."""
        return Deadline(max(self.remaining_seconds * fraction, 1e-9), self.interrupted)
