"""The first rows of a table, from which its header is detected."""

from typing import NamedTuple


class HeadRow(NamedTuple):
    """One of the first rows of a table, split into cells for header detection."""

    line: int
    cells: list[str]  # stripped of surrounding whitespace

    @property
    def filled_count(self) -> int:
        """The number of non-empty cells."""
        return len(self.cells) - self.cells.count("")

    @property
    def width(self) -> int:
        """The number of cells, excluding trailing empty ones."""
        return next((index + 1 for index in reversed(range(len(self.cells))) if self.cells[index]), 0)
