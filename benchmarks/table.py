"""A benchmark table: a training and a test CSV file, with a header and the label, written on first use."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import polars as pl

from benchmarks import BUILD_DIRECTORY

type Task = Literal["regression", "classification"]
type Split = tuple[pl.DataFrame, pl.DataFrame]  # training rows, test rows


def split_rows(frame: pl.DataFrame) -> Split:
    """Return the first three quarters of `frame` for training, and the remainder for testing."""
    train_row_count = len(frame) * 3 // 4
    return frame[:train_row_count], frame[train_row_count:]


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    task: Task
    # Rows are generated in batches, so that a long table need not fit in memory.
    generate_batches: Callable[[], Iterable[Split]] = field(compare=False, repr=False)
    directory: Path = Path(BUILD_DIRECTORY, "tables")
    loss: str | None = None  # a --loss value, with any parameter; None is the default for `task`
    exposure_column: str | None = None  # requires a `loss` with a log link

    @property
    def quantile_level(self) -> float | None:
        name, _, parameter = (self.loss or "").partition(":")
        return float(parameter) if name == "quantile" else None

    @property
    def train_path(self) -> Path:
        return self._ensure_file("train")

    @property
    def test_path(self) -> Path:
        return self._ensure_file("test")

    def take_first_rows(self, row_count: int) -> Table:
        """Return this table with at most `row_count` rows in each file."""

        def generate_batches() -> Iterator[Split]:
            train_rows, test_rows = next(iter(self.generate_batches()))
            yield train_rows.head(row_count), test_rows.head(row_count)

        return replace(self, name=f"{self.name}-head{row_count}", generate_batches=generate_batches)

    def _ensure_file(self, split_name: str) -> Path:
        path = self.directory / f"{self.name}.{split_name}.csv"
        if not path.exists():
            self._write_files()
        return path

    def _write_files(self) -> None:
        # The files are renamed once complete, so that an interrupted write leaves no truncated table.
        train_path, test_path = (self.directory / f"{self.name}.{name}.partial" for name in ("train", "test"))
        self.directory.mkdir(parents=True, exist_ok=True)
        with train_path.open("wb") as train_file, test_path.open("wb") as test_file:
            for batch_index, (train_rows, test_rows) in enumerate(self.generate_batches()):
                train_rows.write_csv(train_file, include_header=batch_index == 0)
                test_rows.write_csv(test_file, include_header=batch_index == 0)
        for path in (train_path, test_path):
            path.rename(path.with_suffix(".csv"))
