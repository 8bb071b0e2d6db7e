"""Formatting of numbers and aligned text tables for a terminal."""

from collections.abc import Iterator, Sequence

from bearpipe.utils.text import escape_control_characters

TextTable = Sequence[Sequence[str]]  # a header, then rows


def format_number(value: float | None, format_spec: str = ".5g") -> str:
    return "-" if value is None else format(value, format_spec)


def format_table(table: TextTable) -> Iterator[str]:
    """Yield indented lines, with the first column left-aligned and the others right-aligned."""
    rows = [list(map(escape_control_characters, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *remaining in rows:
        yield "  ".join(
            ["", first.ljust(widths[0]), *map(str.rjust, remaining, widths[1:], strict=True)]
        ).rstrip()
