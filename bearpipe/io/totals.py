"""Detecting a spreadsheet's totals row, which would otherwise be an extreme outlier in training."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from bearpipe.errors import DataError
from bearpipe.io.batch import Batch
from bearpipe.io.raw_batch import RawBatch
from bearpipe.io.row_operations import find_labelled_rows
from bearpipe.io.subtotals import SubtotalDetector
from bearpipe.utils.arrays import F64
from bearpipe.utils.text import format_value

_CAPTION_PATTERN = re.compile(
    r"((grand |sub-? ?)?totals?|sum|summe|gesamt|average|mean)( ?\(.*\))?:?", re.IGNORECASE
)
_MAX_INCONCLUSIVE_TERMS = 5  # with this few terms, one is too often the sum of the others by chance


@dataclass
class _LabelStatistics:
    """Running statistics that show whether a label's first or last value is the sum of the others."""

    first_entry: tuple[float, int]  # value and line
    last_entry: tuple[float, int]
    total: float = 0.0
    term_count: int = 0
    largest_magnitudes: tuple[float, ...] = ()  # the two largest magnitudes

    def add_values(self, values: F64, last_line: int) -> None:
        self.last_entry = (float(values[-1]), last_line)
        with np.errstate(over="ignore", invalid="ignore"):
            self.total += float(values.sum())
        self.term_count += int(np.count_nonzero(values))
        magnitudes = np.concatenate([np.abs(values), self.largest_magnitudes, [0]])
        self.largest_magnitudes = tuple(np.partition(magnitudes, -2)[-2:])

    def is_sum(self, value: float) -> bool:
        """Return whether `value` equals the sum of the other values, within a rounding tolerance."""
        error = abs(self.total - value - value)
        if self.term_count <= _MAX_INCONCLUSIVE_TERMS:
            return False
        if abs(value) > 2 * self.largest_magnitudes[0]:
            return error <= 1e-4 * abs(value)  # the terms may have been rounded after summation
        return self.term_count > 20 and round(value, 1) != value and error <= 1e-9 * abs(value)


class TotalsDetector:
    """Accumulate label sums per batch of one file; `check_totals` raises DataError on a totals row."""

    def __init__(self) -> None:
        self.origin = ""
        self.subtotal_detector = SubtotalDetector()
        self.statistics_by_label: dict[str, _LabelStatistics] = {}
        self.caption: tuple[str, int] | None = None  # the last labelled row's caption and line

    def update_statistics(self, batch: Batch, raw_batch: RawBatch, positions: dict[int, int]) -> None:
        self.origin = raw_batch.origin
        self.subtotal_detector.add_batch(batch, raw_batch, positions)
        rows = batch.rows
        for index in batch.schema.get_column_indices("label"):
            if index in rows.number_columns:
                values = rows.numbers[rows.number_columns.index(index)]
                if len(present_rows := np.flatnonzero(~np.isnan(values))):
                    first_entry = (float(values[present_rows[0]]), int(raw_batch.lines[present_rows[0]]))
                    statistics = self.statistics_by_label.setdefault(
                        batch.schema.columns[index].name, _LabelStatistics(first_entry, first_entry)
                    )
                    statistics.add_values(values[present_rows], int(raw_batch.lines[present_rows[-1]]))
        if len(labelled_rows := np.flatnonzero(find_labelled_rows(batch.schema, rows))) > 2:
            self.caption = _find_caption(raw_batch, int(labelled_rows[-1]))
        elif len(labelled_rows):
            self.caption = None

    def check_totals(self) -> None:
        """Raise DataError for subtotals, a last row with a totals caption, or a first or last total."""
        subtotal_lines = self.subtotal_detector.list_lines()
        if self.caption:
            caption, line = self.caption
            raise self._build_totals_error([line, *subtotal_lines], f"{format_value(caption)} marks")
        if subtotal_lines:
            raise self._build_totals_error(subtotal_lines, "its caption or the sum in its label marks")
        for name, statistics in self.statistics_by_label.items():
            for value, line in (statistics.last_entry, statistics.first_entry):
                if statistics.is_sum(value):
                    raise self._build_totals_error(
                        [line], f"{value:.12g} in column {format_value(name)} is the sum of the rest, as in"
                    )

    def _build_totals_error(self, lines: list[int], evidence: str) -> DataError:
        """`evidence` is for the first of `lines`."""
        line_list = ",".join(map(str, sorted(set(lines))))
        pronoun = "all such rows" if "," in line_list else "it"
        return DataError(
            f"{self.origin} {lines[0]}: {evidence} a totals row; "
            f"pass --skip-line {line_list} to leave {pronoun} out, or --keep-totals to keep {pronoun}"
        )


def _find_caption(raw_batch: RawBatch, row: int) -> tuple[str, int] | None:
    """Return the text and line of the row's first non-empty cell if it is a caption such as Total.

    Return None if it is not, or if the same text occurs elsewhere in its column.
    """
    for cells in raw_batch.columns:
        if cell := cells[row]:
            if (
                cells.dtype == pl.String
                and _CAPTION_PATTERN.fullmatch(cell.strip())
                and (cells == cell).sum() == 1
            ):
                return cell, int(raw_batch.lines[row])
            break
    return None
