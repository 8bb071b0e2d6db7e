"""Deciding whether a marker such as NA, among the classes of a label, is a class or a missing value."""

import re

import numpy as np

from bearpipe.io.csv.blocks import TextBlock
from bearpipe.io.parsing.texts import is_missing_marker
from bearpipe.io.raw_batch import InvalidCellError
from bearpipe.io.rows import TextColumn
from bearpipe.io.schema.columns import MarkerMeaning

_MAX_FEW_CLASSES = 20  # among more, such as country codes, NA is a class
_MAX_INSPECTED_ROWS = 100


def _find_quoted_cells(block: TextBlock, row: int) -> list[bool]:
    """Return whether each cell of `row` is quoted."""
    separator = block.separator.encode()
    pattern = rb'((?:"[^"]*")+|[^%b]*)%b' % (re.escape(separator), re.escape(separator))
    return [cell.startswith(b'"') for cell in re.findall(pattern, block.get_row_text(row) + separator)]


def infer_marker_meaning(texts: TextColumn, block: TextBlock | None, position: int) -> MarkerMeaning:
    """Return the meaning of the markers in `texts`, the cells at `position`, or "unknown" if it has none.

    A typed table, which has no `block`, has nulls for missing values. Raise InvalidCellError if ambiguous.
    """
    marker_codes = [code for code, value in enumerate(texts.values) if is_missing_marker(value, ())]
    if not marker_codes:
        return "unknown"
    if block is None:
        return "text"
    is_marker = np.isin(texts.codes, marker_codes)
    marker_rows, class_rows = (
        [_find_quoted_cells(block, row) for row in np.flatnonzero(mask)[:_MAX_INSPECTED_ROWS]]
        for mask in (is_marker, ~is_marker & (texts.codes >= 0))
    )
    is_marker_quoted = [any(row[position : position + 1]) for row in marker_rows]
    if (
        class_rows
        and all(any(row[position : position + 1]) for row in class_rows)
        and not any(is_marker_quoted)
    ):
        return "missing"
    has_selective_quotes = all(is_marker_quoted) and not all(map(all, marker_rows))
    if has_selective_quotes or len(texts.values) > _MAX_FEW_CLASSES:
        return "text"
    marker = texts.values[marker_codes[0]]
    raise InvalidCellError(
        int(is_marker.argmax()),
        f"may be a missing label or a class; pass --missing {marker!r} if it is missing, "
        "or train with --category COL if it is a class",
    )
