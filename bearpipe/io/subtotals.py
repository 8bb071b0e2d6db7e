"""Detecting subtotal rows, which may be anywhere in a file."""

import numpy as np
import polars as pl

from bearpipe.io.batch import Batch
from bearpipe.io.parsing.numbers import concatenate_columns
from bearpipe.io.raw_batch import RawBatch
from bearpipe.io.row_operations import get_numbers
from bearpipe.io.rows import RowBlock
from bearpipe.utils.arrays import F64, I64, Array

_CAPTION_PATTERN = (
    r"(?i)^\s*(((grand |sub-? ?)?totals?|sum|summe|gesamt|average|mean)\b|.* (sub)?total:?\s*$)"
)
_CONCLUSIVE_CAPTION_PATTERN = r"(?i)^\s*(grand |sub-? ?)totals?\b"
_MAX_CATEGORIES = 1000
_MAX_REPORTED_LINES = 1000


class _CandidateRows:
    """Rows of one kind that may be subtotals of one label. They are, if at least half have evidence of it."""

    def __init__(self, min_term_count: int) -> None:
        self.min_term_count = min_term_count
        self.candidate_count = self.evidence_count = 0
        self.lines: list[int] = []
        self.open_run = np.zeros((2, 1))  # the sum and the count of the terms after the last candidate

    def add_rows(self, labels: F64, lines: I64, rows: Array, has_evidence: Array) -> None:
        """Add the candidates at `rows`. A label that is the sum of an adjacent run is evidence too."""
        terms = np.where(np.isnan(labels), 0, labels)
        is_labelled = ~np.isnan(labels[rows])
        rows, has_evidence = rows[is_labelled], has_evidence[is_labelled]
        terms[rows] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            if not len(rows):
                self.open_run += [[terms.sum()], [np.count_nonzero(terms)]]
                return
            runs = np.add.reduceat([np.append(0, terms), np.append(0, terms != 0)], [0, *rows + 1], axis=1)
            runs[:, :1] += self.open_run
            self.open_run = runs[:, -1:]
            for sums, counts in (runs[:, :-1], runs[:, 1:]):
                has_evidence |= (counts >= self.min_term_count) & np.isclose(sums, labels[rows], 1e-4, 0)
        self.candidate_count += len(rows)
        self.evidence_count += int(has_evidence.sum())
        self.lines += lines[rows[has_evidence]][: _MAX_REPORTED_LINES - len(self.lines)].tolist()


class SubtotalDetector:
    """Find rows that have a caption such as Subtotal, or no numeric feature, and a label that is a sum."""

    def __init__(self) -> None:
        self.candidates_by_label: dict[int, tuple[_CandidateRows, _CandidateRows]] = {}

    def add_batch(self, batch: Batch, raw_batch: RawBatch, positions: dict[int, int]) -> None:
        """`positions` maps each schema index to its column in `raw_batch`."""
        rows, columns = batch.rows, batch.schema.columns
        label_indices = [index for index in rows.number_columns if columns[index].role == "label"]
        if not label_indices or not rows.row_count:
            return
        captioned_rows, is_conclusive = _find_captioned_rows(rows, raw_batch, positions)
        features = [
            offset for offset, index in enumerate(rows.number_columns) if columns[index].role == "feature"
        ]
        empty_rows = np.flatnonzero(np.isnan(rows.numbers[features[:1]]))
        if len(empty_rows):
            empty_rows = empty_rows[np.isnan(rows.numbers[np.ix_(features, empty_rows)]).all(axis=0)]
        for index in label_indices:
            captioned, empty = self.candidates_by_label.setdefault(
                index, (_CandidateRows(2), _CandidateRows(4))
            )
            labels = get_numbers(rows, index)
            has_evidence = is_conclusive | (np.isin(captioned_rows, empty_rows) & (len(features) > 1))
            captioned.add_rows(labels, raw_batch.lines, captioned_rows, has_evidence)
            empty.add_rows(labels, raw_batch.lines, empty_rows, np.zeros(len(empty_rows), bool))

    def list_lines(self) -> list[int]:
        """Return the line numbers of the subtotal rows."""
        groups = [*pair for pair in self.candidates_by_label.values()]
        return sorted({*group.lines for group in groups if 2 * group.evidence_count >= group.candidate_count})


def _find_captioned_rows(
    rows: RowBlock, raw_batch: RawBatch, positions: dict[int, int]
) -> tuple[Array, Array]:
    """Return the rows that have a totals caption, and whether each caption can mean nothing else."""
    # Searching the few distinct values of categorical columns usually excludes them all.
    categorical = {
        index: texts for index, texts in rows.texts.items() if len(texts.values) <= _MAX_CATEGORIES
    }
    values = pl.Series([*texts.values for texts in categorical.values()], dtype=pl.String)
    excluded_indices = [*rows.number_columns, *(() if len(_find_captions(values)) else categorical)]
    searched_positions = set(range(len(raw_batch.columns))) - {positions[index] for index in excluded_indices}
    columns = [raw_batch.columns[position] for position in sorted(searched_positions)]
    if not (text_columns := [cells for cells in columns if isinstance(cells.dtype, pl.String)]):
        return np.empty(0, np.int64), np.empty(0, bool)
    cells = concatenate_columns(text_columns)
    indices = _find_captions(cells)
    captions = cells.gather(indices) if len(indices) else cells.clear()  # a gather copies every chunk
    is_conclusive = captions.str.contains(_CONCLUSIVE_CAPTION_PATTERN).to_numpy()
    captioned_rows = np.unique(indices % len(raw_batch))
    return captioned_rows, np.isin(captioned_rows, indices[is_conclusive] % len(raw_batch))


def _find_captions(cells: pl.Series) -> I64:
    """Return the indices of the `cells` that are a totals caption."""
    return cells.str.contains(_CAPTION_PATTERN).arg_true().to_numpy().astype(np.int64)
