"""Progress events, which long-running functions pass to a caller's callback."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    """Counts are increments. Other fields replace the previous value, unless they are None."""

    row_count: int = 0
    update_count: int = 0
    loss: float | None = None
    budget: tuple[float, float] | None = None  # seconds spent, and seconds in total


type ProgressCallback = Callable[[Progress], None]  # may be called from any thread


def ignore_progress(progress: Progress) -> None:
    """The default callback."""
