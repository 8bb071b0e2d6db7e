"""Hashes of rows, the same on every machine. They choose samples, shards and folds, and find duplicates."""

from collections.abc import Sequence

import numpy as np

from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import Schema
from bearpipe.kernels import cells
from bearpipe.kernels.rng import GOLDEN_GAMMA, mix_bits
from bearpipe.utils.arrays import F64, I64, U64, Array


def hash_texts(values: Sequence[str]) -> U64:
    encoded = [value.encode(errors="surrogatepass") for value in values]
    ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    hashes = np.empty(len(values), np.uint64)
    cells.hash_texts(np.frombuffer(b"".join(encoded), np.uint8), ends, hashes)
    return hashes


def get_training_columns(schema: Schema) -> list[int]:
    """Return the columns that make one training row differ from another."""
    return [
        index
        for index, column in enumerate(schema.columns)
        if column.role in ("feature", "label", "group", "exposure") or index == schema.time_column
    ]


def hash_rows(rows: RowBlock, columns: Sequence[int]) -> U64:
    salts = dict(
        zip(columns, mix_bits(np.arange(1, len(columns) + 1, dtype=np.uint64) * GOLDEN_GAMMA), strict=True)
    )
    hashes = np.full(rows.row_count, GOLDEN_GAMMA)
    number_salts = np.array([salts.get(column, 0) for column in rows.number_columns], np.uint64)
    cells.add_number_hashes(np.ascontiguousarray(rows.numbers), number_salts, hashes)
    for column, texts in rows.texts.items():
        if column in salts:
            hashes += np.append(mix_bits(hash_texts(texts.values) ^ salts[column]), np.uint64(0))[texts.codes]
    return mix_bits(hashes)


def compute_checksum(hashes: U64, frequencies: I64) -> int:
    """Return a sum over rows, so that the checksums of a table's splits add up to its own, modulo 2**64."""
    return int((hashes * frequencies.astype(np.uint64)).sum())


def deduplicate_rows(hashes: U64, frequencies: Array, tie_breakers: U64 | None = None) -> tuple[I64, Array]:
    """Return one row index for each hash, in hash order, and the total frequency of its duplicates.

    The row is the one with the least of `tie_breakers`, if those are given.
    """
    order = np.argsort(hashes) if tie_breakers is None else np.lexsort((tie_breakers, hashes))
    sorted_hashes = hashes[order]
    run_starts = np.flatnonzero(np.append(True, sorted_hashes[1:] != sorted_hashes[:-1])[: len(order)])
    return order[run_starts], np.add.reduceat(frequencies[order], run_starts)


def average_duplicates(hashes: U64, frequencies: I64, values: F64) -> F64:
    """Return the mean of `values` for each hash, in hash order."""
    order = np.lexsort((values, hashes))  # a fixed order of addition
    inverse = np.unique(hashes[order], return_inverse=True)[1]
    return np.bincount(inverse, (values * frequencies)[order]) / np.bincount(inverse, frequencies[order])
