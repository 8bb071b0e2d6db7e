"""Finding an ID column whose values repeat, from a bounded sketch that combines exactly across splits."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import field

from bearpipe.features.hashing import compute_checksum, deduplicate_rows, hash_rows
from bearpipe.io.row_operations import get_frequencies, get_numbers
from bearpipe.io.rows import RowBlock
from bearpipe.kernels.rng import mix_bits
from bearpipe.serialization.record import Struct, require
from bearpipe.utils.arrays import I64, U64

_SKETCH_SIZE = 4096
_MIN_DISTINCT_IDS = 16  # fewer are batches or periods, and too few to fill the folds
_MIN_REPEATED_FRACTION = 0.02


class IdSketch(Struct):
    hashes: U64 = field(name="hashes")  # the lowest distinct ones, ascending
    counts: I64 = field(name="counts")  # lines with each
    checksum: int = field(name="checksum")  # of the table, if this column were part of a row's identity

    def __post_init__(self) -> None:
        require(
            len(self.hashes) == len(self.counts),
            f"ID counts: expected {len(self.hashes)}, got {len(self.counts)}",
        )


def _find_known_ids(rows: RowBlock, column: int) -> np.ndarray:
    return rows.texts[column].codes >= 0 if column in rows.texts else ~np.isnan(get_numbers(rows, column))


def hash_with_ids(rows: RowBlock, row_hashes: U64, column: int) -> tuple[U64, U64]:
    """Return each row's hash with its ID included, and its group. A row with no ID is its own group."""
    groups = np.where(_find_known_ids(rows, column), hash_rows(rows, [column]), ~row_hashes)
    return mix_bits(row_hashes + mix_bits(groups)), groups


def combine_sketches(sketches: Sequence[IdSketch]) -> IdSketch:
    hashes = np.concatenate([sketch.hashes for sketch in sketches])
    rows, counts = deduplicate_rows(hashes, np.concatenate([sketch.counts for sketch in sketches]))
    checksum = sum(sketch.checksum for sketch in sketches) % 2**64
    return IdSketch(hashes[rows[:_SKETCH_SIZE]], counts[:_SKETCH_SIZE], checksum)


def sketch_ids(rows: RowBlock, row_hashes: U64, column: int) -> IdSketch:
    hashes, groups = hash_with_ids(rows, row_hashes, column)
    distinct, counts = np.unique(groups[_find_known_ids(rows, column)], return_counts=True)
    return IdSketch(
        distinct[:_SKETCH_SIZE], counts[:_SKETCH_SIZE], compute_checksum(hashes, get_frequencies(rows))
    )


def find_repeated_id(sketches: Mapping[int, IdSketch]) -> int | None:
    """Return the column with the most distinct values, among those whose values repeat."""
    rows_per_id = {
        column: sketch.counts.mean()
        for column, sketch in sorted(sketches.items())
        if len(sketch.counts) >= _MIN_DISTINCT_IDS and sketch.counts.mean() > 1 + _MIN_REPEATED_FRACTION
    }
    return min(rows_per_id, key=rows_per_id.__getitem__, default=None)
