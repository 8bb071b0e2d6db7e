"""The training data of one label, as learners see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bearpipe.dataset.binned import BinnedRows
from bearpipe.dataset.spec import DatasetSpec
from bearpipe.dataset.weights import CopyWeights, compute_copy_weights
from bearpipe.features.feature import Feature
from bearpipe.utils.arrays import F64, I64, U64, Array


@dataclass(frozen=True)
class Dataset:
    features: Sequence[Feature]
    rows: BinnedRows  # distinct, in hash order, and all with this label
    label_index: int = 0
    has_independent_duplicates: bool = False  # otherwise a row's frequency is only a weight
    validation_start: float | None = None  # rows from this time on are held out

    @property
    def row_count(self) -> int:
        return self.rows.row_count

    @property
    def labels(self) -> F64:
        return self.rows.labels[self.label_index]

    @property
    def frequencies(self) -> I64:
        return self.rows.frequencies

    @property
    def exposures(self) -> F64 | None:
        return self.rows.codes.exposures

    @property
    def groups_duplicates(self) -> bool:
        """Whether all of a row's frequency goes to one fold."""
        return not self.has_independent_duplicates or self.rows.groups is not None

    @cached_property
    def copy_weights(self) -> CopyWeights:
        return compute_copy_weights(self.rows, self.has_independent_duplicates)

    @property
    def weights(self) -> F64:
        """Each row's weight in the loss."""
        return self.frequencies * self.copy_weights.weights

    def with_frequencies(self, frequencies: Array) -> Dataset:
        """Return the rows whose entry in `frequencies` is not 0, with those frequencies."""
        kept = np.flatnonzero(frequencies)
        return replace(self, rows=self.rows.take_rows(kept, frequencies[kept].astype(np.int64)))

    def find_rows(self, hashes: U64) -> tuple[I64, I64]:
        """Return the indices of those `hashes` that are in this dataset, and the row of each."""
        rows = np.searchsorted(self.rows.hashes, hashes)
        in_range = np.flatnonzero(rows < self.row_count)
        found = in_range[self.rows.hashes[rows[in_range]] == hashes[in_range]]
        return found, rows[found]


def create_dataset(spec: DatasetSpec, rows: BinnedRows, label_index: int) -> Dataset:
    """Return the dataset of one label, without the `rows` that lack it."""
    if (is_missing := np.isnan(rows.labels[label_index])).any():
        rows = rows.take_rows(np.flatnonzero(~is_missing))
    return Dataset(
        spec.encoding.features, rows, label_index, spec.has_independent_duplicates, spec.validation_start
    )
