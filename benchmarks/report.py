"""A suite's result is a list of rows, each a dictionary from column heading to value."""

import statistics
from collections.abc import Iterable, Iterator

type ResultRow = dict[str, str | int | float | None]


def append_geometric_means(rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
    """Yield `rows`, then the geometric mean of each ratio column (one whose heading contains ` / `)."""
    previous_rows = []
    for row in rows:
        previous_rows.append(row)
        yield row
    if len(previous_rows) > 1:
        means = {
            heading: _compute_geometric_mean([row[heading] for row in previous_rows])
            for heading in previous_rows[0]
            if " / " in heading
        }
        yield {"table": "geometric mean", **means}


def _compute_geometric_mean(ratios: list[float | None]) -> float | str:
    valid_ratios = [ratio for ratio in ratios if ratio]
    if len(valid_ratios) == len(ratios):
        return statistics.geometric_mean(valid_ratios)
    # A missing ratio means the target loss was not reached. Omitting it biases the mean, so show the count.
    mean = format_cell(statistics.geometric_mean(valid_ratios)) if valid_ratios else "none"
    return f"{mean} (only {len(valid_ratios)} of {len(ratios)})"


def format_markdown_table(rows: list[ResultRow]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [
        headings,
        ["---"] * len(headings),
        *([format_cell(row.get(heading)) for heading in headings] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_cell(value: str | int | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 1000 else f"{value:.4g}"
