"""The field tables: a user's directory of shuffled NAME.csv.zst files, which its index.json lists."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.table import Split, Table, split_rows


def load_field_tables(source_directory: Path, output_directory: Path) -> list[Table]:
    """Return the tables in `source_directory`. Their splits are written to `output_directory` on use."""
    index = json.loads((source_directory / "index.json").read_text())
    return [
        Table(
            name,
            entry["label"],
            "regression" if entry["task"] == "regression" else "classification",
            partial(_generate_batches, source_directory / f"{name}.csv.zst"),
            output_directory,
        )
        for name, entry in index.items()
    ]


def _generate_batches(path: Path) -> Iterator[Split]:
    yield split_rows(pl.read_csv(path, infer_schema=False))
