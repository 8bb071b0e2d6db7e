"""Everything that a command writes to stderr: log messages, progress, and Hadoop's reporter lines."""

import logging
import resource
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Self

from bearpipe.utils.hadoop import is_hadoop_task
from bearpipe.utils.progress import Progress
from bearpipe.utils.text import escape_control_characters
lazy from bearpipe.serialization.record import Record

logger = logging.getLogger(__name__)
LOG_INTERVAL_SECONDS = 5.0
_BAR_INTERVAL_SECONDS = 0.2
_BAR_WIDTH = 24


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _write_stderr(line: str) -> None:
    """Ignore a closed or full stderr, which is no reason to lose the work."""
    if sys.stderr is not None:
        with suppress(OSError):
            sys.stderr.write(f"\r\x1b[K{line}" if _is_terminal() else line)
            sys.stderr.flush()


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write_stderr(f"bearpipe: {escape_control_characters(record.getMessage())}\n")


_HANDLER = _StderrHandler()


def configure_logging(is_quiet: bool) -> None:
    """Send the package's messages to stderr. If `is_quiet`, send only warnings and errors."""
    package_logger = logging.getLogger("bearpipe")
    package_logger.addHandler(_HANDLER)
    package_logger.setLevel(logging.WARNING if is_quiet else logging.INFO)


def log_error(message: str) -> None:
    configure_logging(is_quiet=True)
    logger.error(message)


def _get_peak_memory() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


class ProgressReporter:
    """While entered, shows a bar on a terminal, lines in a log, and heartbeats for Hadoop."""

    def __init__(self, command: str) -> None:
        self._command, self._start_time = command, time.monotonic()
        self._counters: Counter[str] = Counter()
        self._lock, self._finished = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._report_periodically, daemon=True)
        self._loss: float | None = None
        self._budget: tuple[float, float] | None = None  # its start time, and its length
        self.is_visible = logger.isEnabledFor(logging.INFO)
        self.row_count = self.update_count = 0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()
        self._counters.update(
            {f"{self._command} rows": self.row_count, f"{self._command} updates": self.update_count}
        )
        for name, amount in self._counters.items():
            if amount and is_hadoop_task():
                _write_stderr(f"reporter:counter:bearpipe,{name},{amount}\n")
        if self.is_visible and _is_terminal():
            _write_stderr("")

    def record_progress(self, progress: Progress) -> None:
        with self._lock:
            self.row_count += progress.row_count
            self.update_count += progress.update_count
        if progress.loss is not None:
            self._loss = progress.loss
        if progress.budget:
            self._budget = time.monotonic() - progress.budget[0], progress.budget[1]

    def count_records(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield `records`, and count those that are consumed."""
        for record in records:
            yield record
            self._counters[f"{record.KIND} records"] += 1

    def _format_status(self) -> str:
        fields = [f"{time.monotonic() - self._start_time:.0f} s"]
        if self.update_count:
            fields.append(f"{self.update_count:,} updates")
        elif self.row_count:
            fields.append(f"{self.row_count:,} rows")
        if self._loss is not None:
            fields.append(f"loss {self._loss:.5g}")
        return ", ".join([*fields, f"{_get_peak_memory() / 1e6:.0f} MB"])

    def _report_periodically(self) -> None:
        has_bar = self.is_visible and _is_terminal()
        while not self._finished.wait(_BAR_INTERVAL_SECONDS if has_bar else LOG_INTERVAL_SECONDS):
            if is_hadoop_task():
                _write_stderr(f"reporter:status:{self._command}: {self._format_status()}\n")
            elif not self.is_visible:
                continue
            elif has_bar and (budget := self._budget):
                bar = "#" * round(_BAR_WIDTH * min((time.monotonic() - budget[0]) / budget[1], 1))
                _write_stderr(f"[{bar:<{_BAR_WIDTH}}] {self._format_status()}")
            elif self.row_count or self.update_count:
                status = f"{self._command}: {self._format_status()}"
                _write_stderr(status if has_bar else f"bearpipe: {status}\n")
