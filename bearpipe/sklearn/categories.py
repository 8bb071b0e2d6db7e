"""Matching cells to a text feature's categories by value: 1, 1.0 and True are one category."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from bearpipe.errors import DataError
from bearpipe.features.feature import Feature
from bearpipe.io.parsing.numbers import parse_number
from bearpipe.io.parsing.texts import parse_boolean
from bearpipe.io.rows import TextColumn
from bearpipe.utils.arrays import Array


def _parse_category(text: str) -> float | None:
    """Return the numeric value of `text`, or None. An integer is not rounded to a float."""
    if (boolean := parse_boolean(text)) is not None:
        return boolean
    is_integer = text.isascii() and text.removeprefix("-").isdigit() and len(text) < 40
    return int(text) if is_integer else parse_number(text, ".") if text[-1:].isdigit() else None


class CategoryMatcher:
    def __init__(self, feature: Feature) -> None:
        self._feature, self._categories = feature, frozenset(feature.categories)
        self._indexes: dict[Any, dict[float, list[str]]] = {}

    @cached_property
    def _numeric_categories(self) -> list[tuple[float, str]]:
        pairs = ((_parse_category(text), text) for text in self._feature.categories)
        return [(value, text) for value, text in pairs if value is not None]

    def _find_categories(self, value: float, float_type: Any = None) -> list[str]:
        """Return the categories that equal `value`, after they are rounded to any `float_type`."""
        if float_type not in self._indexes:
            index = defaultdict(list)
            with np.errstate(over="ignore"):
                for number, text in self._numeric_categories:
                    index[float(float_type(number)) if float_type else number].append(text)
            self._indexes[float_type] = index
        return self._indexes[float_type].get(value, [])

    def _match_number(self, value: float, float_type: Any) -> str:
        text = repr(value + 0).removesuffix(".0")
        matches = self._find_categories(value, float_type)
        if not matches and value % 1:  # it may be a float32 that was widened
            matches = self._find_categories(value, np.float32)
        if len(matches) > 1 and len(set(map(_parse_category, matches))) > 1:
            raise DataError(
                f"X, column {self._feature.name!r}: the float {text} is too imprecise to distinguish the "
                f"categories {matches[0]} and {matches[1]}; pass the column with its type in training"
            )
        return matches[0] if matches and text not in matches else text

    def match_numbers(self, numbers: Array) -> TextColumn:
        """Return `numbers` as text, spelled as the categories that they equal at their own precision."""
        distinct, codes = np.unique(numbers, return_inverse=True)
        float_type = numbers.dtype.type if numbers.dtype.kind == "f" else None
        values = [self._match_number(value, float_type) for value in distinct.tolist() if value == value]
        return TextColumn(np.where(codes < len(values), codes, -1).astype(np.int32), values)  # NaN sorts last

    def match_booleans(self, texts: TextColumn) -> TextColumn:
        """Return `texts` with an unseen true, false, 1 or 0 replaced by the category of equal value."""

        def match_text(text: str) -> str:
            if text in self._categories:
                return text
            value = int(text[0]) if text in ("0", "1", "0.0", "1.0") else parse_boolean(text)
            return text if value is None else next(iter(self._find_categories(value)), text)

        return TextColumn(texts.codes, [match_text(text) for text in texts.values])
