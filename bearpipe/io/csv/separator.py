"""Detecting the character that separates the cells of a text table."""

import re
from collections import Counter

_CANDIDATES = (b"\t", b";", b",", b"|")  # the earlier wins a tie: commas are common inside cells
_SAMPLE_BYTES = 1 << 18
_SAMPLE_LINES = 200
_QUOTED_CELL = re.compile(rb'(?:^|(?<=[\t;,| ]))"[^"]*+(?:""[^"]*+)*+"(?=[\t;,| \n])', re.MULTILINE)
_EXCEL_SEPARATOR_LINE = re.compile(rb'"?sep=([^\n"\x80-\xff])"?[\t;,]*\n', re.IGNORECASE)


def find_declared_separator(text: bytes) -> str | None:
    """Return the separator that Excel's `sep=` line declares, or None if there is no such line."""
    match = _EXCEL_SEPARATOR_LINE.match(text)
    return match[1].decode() if match else None


def _sample_lines(text: bytes) -> list[bytes]:
    """Return the first non-empty lines, with each quoted cell replaced by a placeholder."""
    lines = text.lstrip(b"\n")[:_SAMPLE_BYTES].split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    return [line for line in _QUOTED_CELL.sub(b"_", b"\n".join(lines) + b"\n").split(b"\n") if line]


def find_separator(text: bytes, default: str) -> str:
    """Return the candidate that occurs on the most lines, or `default` if none qualifies.

    A tie goes to the candidate whose count per line varies least.
    """
    lines = _sample_lines(text)

    def score_candidate(candidate: bytes) -> tuple[int, int]:
        counts = Counter(line.count(candidate) for line in lines if candidate in line)
        if not counts or (
            candidate not in lines[0] and candidate != b"," and 2 * counts.total() < len(lines)
        ):
            return 0, 0
        return counts.total(), max(counts.values())

    best_candidate = max(_CANDIDATES, key=score_candidate)
    return best_candidate.decode() if score_candidate(best_candidate)[0] else default


def find_modal_separator_count(text: bytes, separator: str) -> int:
    """Return the most common number of separators per line."""
    counts = Counter(line.count(separator.encode()) for line in _sample_lines(text))
    return max(counts, key=lambda count: (counts[count], count), default=0)
