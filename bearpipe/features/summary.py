"""A bounded summary of a table that does not depend on the order of its rows, or on how they were split.

It holds a sample: the distinct rows with the lowest hashes, each with its total frequency. Ranges are exact.
A text column keeps the distinct values with the lowest hashes.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import field

from bearpipe.features.hashing import (
    average_duplicates,
    compute_checksum,
    deduplicate_rows,
    get_training_columns,
    hash_rows,
    hash_texts,
)
from bearpipe.features.identifiers import IdSketch, combine_sketches, sketch_ids
from bearpipe.io.row_operations import (
    concatenate_rows,
    drop_unused_values,
    get_frequencies,
    get_numbers,
    get_weights,
    take_rows,
)
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import Schema, merge_schemas
from bearpipe.kernels.cells import compute_ranges
from bearpipe.losses import MAX_CLASSES, get_loss_class
from bearpipe.serialization.record import Record, require
from bearpipe.utils.arrays import F64, U64, F64x2

MAX_SAMPLE_ROWS = 200_000
MIN_SAMPLE_ROWS = 2_000
MAX_SAMPLE_CELLS = 4_000_000
MAX_CATEGORIES = 1 << 18
LOW, HIGH, HAS_MISSING = range(3)
_MAX_PENDING_SUMMARIES = 200


class Summary(Record):
    KIND = "summary"

    schema: Schema = field(name="schema")
    row_count: int = field(name="n_rows")  # the total frequency
    line_count: int = field(name="n_lines")  # rows as they were stored
    checksum: int = field(name="checksum")
    ranges: F64x2 = field(name="ranges")  # [LOW, HIGH or HAS_MISSING; column]
    categories: dict[int, list[str]] = field(name="categories")
    label_values: dict[int, F64] = field(name="label_values")  # a numeric label's lowest distinct values
    sample: RowBlock = field(name="sample")
    hashes: U64 = field(name="hashes")  # [sampled row]
    id_sketches: dict[int, IdSketch] = field(name="ids")  # by column

    def __post_init__(self) -> None:
        shape = (3, len(self.schema.columns))
        require(self.ranges.shape == shape, f"ranges: expected shape {shape}, got {self.ranges.shape}")
        require(
            len(self.hashes) == self.sample.row_count,
            f"hashes: expected {self.sample.row_count}, got {len(self.hashes)}",
        )
        validate_rows(self.sample, self.schema)
        id_columns = self.schema.get_column_indices("id")
        require(
            sorted(self.id_sketches) == id_columns,
            f"ids: expected columns {id_columns}, got {list(self.id_sketches)}",
        )
        require(
            0 <= self.line_count <= self.row_count < 2**63,
            f"expected 0 <= n_lines <= n_rows < 2**63, got {self.line_count}, {self.row_count}",
        )


def validate_rows(rows: RowBlock, schema: Schema) -> None:
    """Raise ValueError unless `rows` have only columns of `schema`, and labels that its loss can take."""
    column_count = len(schema.columns)
    unknown = [column for column in (*rows.number_columns, *rows.texts) if not 0 <= column < column_count]
    require(not unknown, f"rows: expected column indices below {column_count}, got {unknown[:1]}")
    for column in schema.get_column_indices("label"):
        labels, prefix = get_numbers(rows, column), f"label {schema.columns[column].name!r}: a value"
        require(not np.isinf(labels).any(), f"{prefix} is infinite")
        if schema.loss:
            loss_class = get_loss_class(schema.loss)
            require(
                not loss_class.find_invalid_labels(labels).any(),
                f"{prefix} {loss_class.invalid_label_reason}",
            )


def _get_sample_capacity(schema: Schema) -> int:
    column_count = max(len(get_training_columns(schema)), 1)
    return min(max(MAX_SAMPLE_CELLS // column_count, MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)


def _sample_categories(values: set[str]) -> list[str]:
    categories = list(values)
    if len(categories) > MAX_CATEGORIES:
        categories = [
            categories[index] for index in np.argsort(hash_texts(categories))[:MAX_CATEGORIES].tolist()
        ]
    return sorted(categories)


def _combine_summaries(summaries: Sequence[Summary]) -> Summary:
    schema = summaries[0].schema
    categories: dict[int, set[str]] = {}
    label_values: dict[int, F64] = {}
    for summary in summaries:
        if summary.schema is not schema:
            schema = merge_schemas(schema, summary.schema)
        for column, texts in summary.categories.items():
            categories.setdefault(column, set()).update(texts)
        for column, values in summary.label_values.items():
            label_values[column] = np.union1d(label_values.get(column, values), values)[: MAX_CLASSES + 1]
    all_ranges = np.stack([summary.ranges for summary in summaries])
    ranges = all_ranges.max(axis=0)
    ranges[LOW] = all_ranges[:, LOW].min(axis=0)
    pooled = concatenate_rows([summary.sample for summary in summaries])
    hashes = np.concatenate([summary.hashes for summary in summaries])
    id_columns = schema.get_column_indices("id")
    id_hashes = hash_rows(pooled, id_columns) if id_columns else None
    rows, frequencies = deduplicate_rows(hashes, get_frequencies(pooled), id_hashes)
    capacity = _get_sample_capacity(schema)
    sample = take_rows(pooled, rows[:capacity], get_training_columns(schema) + id_columns)
    if (weights := get_weights(pooled, schema)) is not None and len(rows):
        weight_index = sample.number_columns.index(schema.get_column_indices("weight")[0])
        sample.numbers[weight_index] = average_duplicates(hashes, get_frequencies(pooled), weights)[:capacity]
    return Summary(
        schema=schema,
        row_count=sum(summary.row_count for summary in summaries),
        line_count=sum(summary.line_count for summary in summaries),
        checksum=sum(summary.checksum for summary in summaries) % 2**64,
        ranges=ranges,
        categories={column: _sample_categories(categories[column]) for column in sorted(categories)},
        label_values=label_values,
        sample=RowBlock(
            sample.number_columns, sample.numbers, sample.texts, frequencies[:capacity], sample.utc_times
        ),
        hashes=hashes[rows[:capacity]],
        id_sketches={
            c: combine_sketches([summary.id_sketches[c] for summary in summaries]) for c in id_columns
        },
    )


class SummaryBuilder:
    """Summarises a stream of row blocks or of summaries, in bounded memory."""

    def __init__(self) -> None:
        self._pending: list[Summary] = []
        self._max_hash = np.uint64(2**64 - 1)  # no row with a greater hash can enter the sample

    def add_rows(self, rows: RowBlock, schema: Schema) -> None:
        columns = get_training_columns(schema)
        hashes, frequencies = hash_rows(rows, columns), get_frequencies(rows)
        ranges = np.repeat([[np.inf], [-np.inf], [float(rows.row_count > 0)]], len(schema.columns), axis=1)
        number_ranges = np.empty((3, len(rows.numbers)))
        compute_ranges(np.ascontiguousarray(rows.numbers), number_ranges)
        ranges[:, rows.number_columns] = number_ranges
        categories = {}
        for column, texts in rows.texts.items():
            ranges[HAS_MISSING, column] = texts.codes.min(initial=0) < 0
            if schema.columns[column].role in ("feature", "label"):
                categories[column] = drop_unused_values(texts).values
        label_values = {}
        for column in schema.get_column_indices("label"):
            values = np.unique(get_numbers(rows, column))[: MAX_CLASSES + 1]
            label_values[column] = values[~np.isnan(values)]
        id_sketches = {column: sketch_ids(rows, hashes, column) for column in schema.get_column_indices("id")}
        sampled = np.flatnonzero(hashes <= self._max_hash)
        sample = (
            rows if len(sampled) == rows.row_count else take_rows(rows, sampled, [*columns, *id_sketches])
        )
        totals = int(frequencies.sum()), rows.row_count, compute_checksum(hashes, frequencies)
        self.add_summary(
            Summary(schema, *totals, ranges, categories, label_values, sample, hashes[sampled], id_sketches)
        )

    def add_summary(self, summary: Summary) -> None:
        self._pending.append(summary)
        capacity = _get_sample_capacity(summary.schema)
        sample_size = sum(len(pending.hashes) for pending in self._pending)
        category_count = max(
            (
                sum(len(pending.categories.get(c, ())) for pending in self._pending)
                for c in summary.categories
            ),
            default=0,
        )
        if len(self._pending) > 1 and (
            sample_size > 2 * capacity
            or category_count > 4 * MAX_CATEGORIES
            or len(self._pending) > _MAX_PENDING_SUMMARIES
        ):
            self._pending = [combined := _combine_summaries(self._pending)]
            if len(combined.hashes) == capacity:
                self._max_hash = combined.hashes[-1]

    def build_summary(self) -> Summary | None:
        """Return the summary of everything added, or None if nothing was."""
        return _combine_summaries(self._pending) if self._pending else None
