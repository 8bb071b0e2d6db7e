"""Seeded tables of sizes and shapes that no package provides."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.table import Split, Table

_BATCH_ROW_COUNT = 250_000
_CATEGORY_COUNT = 20

INCREASING_FEATURES = ("x3", "x4", "x5", "x8", "x9", "x10")  # `_compute_signal` is non-decreasing in these


def _compute_signal(x: np.ndarray) -> np.ndarray:
    """Friedman's first test function, a step, an XOR and a three-way product. `x` is (features, rows)."""
    friedman = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return friedman + 4 * (x[5] > 0.7) + 3 * ((x[6] > 0.5) ^ (x[7] > 0.5)) + 8 * x[8] * x[9] * x[10]


def _generate_rows(
    rng: np.random.Generator, row_count: int, feature_count: int, text_column_count: int, noise_std: float
) -> pl.DataFrame:
    x = rng.random((feature_count, row_count)).round(4)
    y = (_compute_signal(x) + rng.normal(0, noise_std, row_count)).round(3)
    frame = pl.DataFrame({f"x{index}": column for index, column in enumerate(x)} | {"y": y})
    return frame.with_columns(
        pl.format("kind_{}", (pl.col(f"x{index}") * _CATEGORY_COUNT).cast(pl.Int32)).alias(f"x{index}")
        for index in range(text_column_count)
    )


def _define_synthetic_table(
    name: str, row_count: int, feature_count: int, text_column_count: int = 0, noise_std: float = 3
) -> Table:
    def generate_batches() -> Iterator[Split]:
        rng = np.random.default_rng(7)
        for start in range(0, row_count, _BATCH_ROW_COUNT):
            batch_row_count = min(_BATCH_ROW_COUNT, row_count - start)
            train_rows = _generate_rows(rng, batch_row_count, feature_count, text_column_count, noise_std)
            test_row_count = batch_row_count if start == 0 else 0
            yield train_rows, _generate_rows(rng, test_row_count, feature_count, text_column_count, noise_std)

    return Table(name, "y", "regression", generate_batches)


def _generate_two_rows() -> Iterator[Split]:
    rows = pl.DataFrame({"x": [1, 2], "y": [13, 23]})
    yield rows, rows


def _generate_line() -> Iterator[Split]:
    rng = np.random.default_rng(7)
    x = rng.uniform(-2.5, 2.5, 2000)
    rows = pl.DataFrame({"x": x, "y": 3 * x + 10 + rng.normal(0, 1.5, len(x))})
    yield rows[:1000], rows[1000:]


# Noise is three quarters of the variance. With less, LightGBM takes far longer to stop.
ROWS_5M = _define_synthetic_table("5m-by-30", 5_000_000, 30, noise_std=10)
ROWS_2M = _define_synthetic_table("2m-by-20", 2_000_000, 20)
ROWS_20M = _define_synthetic_table("20m-by-20", 20_000_000, 20)
ROWS_20K = _define_synthetic_table("20k-by-12", 20_000, 12)
GIGABYTE_TABLE = _define_synthetic_table("gigabyte", 6_900_000, 20, text_column_count=4)
WIDE_TABLE = _define_synthetic_table("2k-by-5000", 2000, 5000)

# The two tables on which Bear's tutorial gives its own update rate.
TWO_ROWS = Table("two-rows", "y", "regression", _generate_two_rows)
LINE = Table("line-1000", "y", "regression", _generate_line)
