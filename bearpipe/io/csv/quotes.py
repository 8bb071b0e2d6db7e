"""Normalizing quotes. Polars accepts them only around whole cells, but files also have 5" disk."""

import re

import numpy as np

from bearpipe.utils.arrays import I64, U8

_QUOTE, _NEWLINE = b'"\n'
_QUOTED_CELL = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')
_BACKSLASH_ESCAPE = re.compile(rb'\\[\\"]')


class UnclosedQuoteError(Exception):
    """The quote at byte `offset` opens a cell that is never closed."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


def has_regular_quotes(text: U8, quote_offsets: I64, separator: str) -> bool:
    """Return whether each quote opens a cell, closes one or is doubled. `text` must end with a line feed."""
    is_delimiter = np.zeros(256, bool)
    is_delimiter[[ord(separator), _NEWLINE, _QUOTE]] = True
    return bool(
        is_delimiter[text[quote_offsets[::2] - 1]].all() and is_delimiter[text[quote_offsets[1::2] + 1]].all()
    )


def convert_escaped_quotes(text: bytes, separator: str) -> bytes:
    """Return `text` with each backslash-escaped quote doubled, if its quotes are valid only that way."""

    def rate_quotes(candidate: bytes) -> int:
        """Return 0 for irregular quotes, 1 if the last is still open, and otherwise 2."""
        byte_values = np.frombuffer(candidate, np.uint8)
        quote_offsets = np.flatnonzero(byte_values == _QUOTE)
        return 2 - len(quote_offsets) % 2 if has_regular_quotes(byte_values, quote_offsets, separator) else 0

    if b"\\" not in text or b'\\"' not in text:  # the search for one byte is much faster
        return text
    converted = _BACKSLASH_ESCAPE.sub(lambda match: match[0].replace(b'\\"', b'""'), text)
    return max(text, converted, key=rate_quotes)


def normalize_quotes(text: bytes, separator: str, separator_count: int, is_final: bool) -> bytes:
    """Return `text` with cells that contain a bare quote quoted, and no spaces around quoted cells.

    Raise UnclosedQuoteError if a quoted cell is not closed. Unless `is_final`, a quote that is open at the
    end of `text` is left for later text to close.
    """
    separator_bytes = separator.encode()
    cell_end = re.compile(b"[%s\n]" % re.escape(separator_bytes))
    padding = re.compile(b" *?(?=%s)" % cell_end.pattern)
    is_tsv = separator == "\t"
    parts = []
    consumed = 0
    while (quote_offset := text.find(b'"', consumed)) >= 0:
        start = max(
            text.rfind(separator_bytes, consumed, quote_offset) + 1,
            text.rfind(b"\n", consumed, quote_offset) + 1,
            consumed,
        )
        opens_cell = not text[start:quote_offset].strip(b" ")
        if opens_cell:
            quoted_match = _QUOTED_CELL.match(text, quote_offset)
            if not (is_tsv and _is_spanning_rows(text, quote_offset, quoted_match, separator_count)):
                if quoted_match and (padding_match := padding.match(text, quoted_match.end())):
                    parts += [text[consumed:start], quoted_match[0]]
                    consumed = padding_match.end()
                    continue
                if not quoted_match and not is_final:
                    break
        end = next(cell_end.finditer(text, quote_offset)).start()
        cell = text[start:end]
        if opens_cell and not is_tsv and cell.count(b'"') % 2:
            raise UnclosedQuoteError(quote_offset)
        parts += [text[consumed:start], b'"', cell.replace(b'"', b'""'), b'"']
        consumed = end
    return b"".join([*parts, text[consumed:]])


def _is_spanning_rows(
    text: bytes, quote_offset: int, quoted_match: re.Match[bytes] | None, tab_count: int
) -> bool:
    """Return whether the quote at `quote_offset` would join two complete rows.

    Many programs write TSV without quoting, so such a quote is a literal character.
    """
    if quoted_match and b"\n" not in quoted_match[0]:
        return False
    start, next_line_start = text.rfind(b"\n", 0, quote_offset) + 1, text.find(b"\n", quote_offset) + 1
    end = text.find(b"\n", next_line_start) + 1
    return (
        0
        < tab_count
        <= min(text.count(b"\t", start, next_line_start), text.count(b"\t", next_line_start, end))
    )
