"""Frequency, severity and pure premium tables from a user's shuffled copy of beMTPL97 (CASdatasets)."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.table import Split, Table, split_rows

_FILE_NAME = "motor_claims.csv.zst"


class MotorTables(NamedTuple):
    frequency: Table | None = None
    severity: Table | None = None
    pure_premium: Table | None = None


@contextmanager
def open_motor_tables(source_directory: Path | None) -> Iterator[MotorTables]:
    """Yield the tables, which are all None unless `source_directory` has motor_claims.csv.zst."""
    if not source_directory or not (source_directory / _FILE_NAME).is_file():
        print(f"Skipping motor claims: it requires --field-tables with {_FILE_NAME}", file=sys.stderr)
        yield MotorTables()
        return
    # The table may not be redistributable, so its splits stay outside the project.
    with tempfile.TemporaryDirectory() as split_directory:

        def define_table(
            name: str,
            label: str,
            transform: Callable[[pl.DataFrame], pl.DataFrame],
            exposure_column: str | None,
        ) -> Table:
            def generate_batches() -> Iterator[Split]:
                yield split_rows(
                    transform(pl.read_csv(source_directory / _FILE_NAME, infer_schema_length=None))
                )

            return Table(
                name,
                label,
                "regression",
                generate_batches,
                Path(split_directory),
                exposure_column=exposure_column,
            )

        yield MotorTables(
            define_table("motor-frequency", "nclaims", lambda rows: rows.drop("amount"), "expo"),
            define_table("motor-severity", "severity", _select_claims, None),
            define_table("motor-premium", "amount", lambda rows: rows.drop("nclaims"), "expo"),
        )


def _select_claims(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the `rows` that have a claim, with `severity`, the mean amount per claim."""
    claims = rows.filter(pl.col("nclaims") > 0)
    return claims.with_columns(severity=pl.col("amount") / pl.col("nclaims")).drop(
        "amount", "nclaims", "expo"
    )
