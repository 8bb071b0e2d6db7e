"""Counting the cells to predict that are unlike any in training."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bearpipe.features.encoding import find_number_sources
from bearpipe.features.feature import MISSING, UNKNOWN, Feature, FeatureCodes, get_feature_slots
from bearpipe.io.rows import RowBlock
from bearpipe.kernels.cells import count_out_of_range

_MAX_LISTED_COLUMNS = 8


def _format_counts(description: str, pairs: Iterable[tuple[Feature, float]]) -> str:
    """Return a line that lists the non-zero counts in `pairs`, or "" if there are none."""
    counts = Counter({feature.name: int(count) for feature, count in pairs if count})
    if not counts:
        return ""
    listed = ", ".join(f"{count:,} in {name!r}" for name, count in counts.most_common(_MAX_LISTED_COLUMNS))
    unlisted_count = len(counts) - _MAX_LISTED_COLUMNS
    return f"{description}: {listed}" + (f", and {unlisted_count} more columns" if unlisted_count > 0 else "")


def format_unseen_categories(features: Sequence[Feature], counts: Iterable[float]) -> str:
    """Return a line for the `counts` of unseen categories, one per text feature, or "" if all are 0."""
    return _format_counts("new categories", zip((f for f in features if f.is_text), counts, strict=True))


class DriftCounter:
    def __init__(self, features: Sequence[Feature], used_features: Sequence[int]) -> None:
        self._numbers = [features[i] for i in used_features if features[i].kind in ("number", "date")]
        self._ranges = np.array([(feature.low, feature.high) for feature in self._numbers]).reshape(-1, 2)
        text_indices = [index for index in used_features if features[index].is_text]
        self._texts = [features[index] for index in text_indices]
        self._text_slots = get_feature_slots(features)[text_indices]
        self._number_counts = np.zeros((len(self._numbers), 2))  # out of range, missing
        self._text_counts = np.zeros((len(self._texts), 2))  # unknown, missing

    def update_counts(self, rows: RowBlock, codes: FeatureCodes) -> None:
        sources = find_number_sources(rows, self._numbers)
        count_out_of_range(np.ascontiguousarray(rows.numbers), sources, self._ranges, self._number_counts)
        texts = codes.texts[self._text_slots]
        self._text_counts += np.column_stack(
            [np.count_nonzero(texts == c, axis=1) for c in (UNKNOWN, MISSING)]
        )

    def format_messages(self) -> Iterator[str]:
        """Yield a line for each kind of drift that was counted."""
        missing_counts = zip(
            [*self._numbers, *self._texts],
            [*self._number_counts[:, 1], *self._text_counts[:, 1]],
            strict=True,
        )
        messages = (
            format_unseen_categories(self._texts, self._text_counts[:, 0]),
            _format_counts(
                "values beyond the training range", zip(self._numbers, self._number_counts[:, 0], strict=True)
            ),
            _format_counts(
                "missing values where training had none",
                ((f, n) for f, n in missing_counts if not f.has_missing),
            ),
        )
        yield from filter(None, messages)
