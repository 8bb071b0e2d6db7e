"""A reference table, and the file formats and dialects in which it can be saved."""

import csv
import gzip
import io

import polars as pl
import zstandard

COLUMN_NAMES = ["size", "kind", "day", "sold", "y"]
_CATEGORIES = ["café", "b, c", "two\nlines", "NA"]
ROWS = [
    [
        None if index == 3 else 1000.25 + 37 * index,
        _CATEGORIES[index % 4],
        f"2024-03-{1 + index % 28:02}",
        index % 3 == 0,
        9 * (index % 4) + index / 8,
    ]
    for index in range(80)
]


def format_table(rows=ROWS, names=COLUMN_NAMES, **dialect):
    """Return `names` and `rows` as delimited text, written by the csv module with `dialect`."""
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows([names, *rows])
    return buffer.getvalue()


def transform_columns(transform, *positions):
    """Return `ROWS` with `transform` applied to the cells at `positions`."""
    return [
        [transform(cell) if position in positions else cell for position, cell in enumerate(row)]
        for row in ROWS
    ]


def _build_parquet():
    buffer = io.BytesIO()
    pl.DataFrame(ROWS, COLUMN_NAMES, orient="row").with_columns(pl.col("day").str.to_date()).write_parquet(
        buffer
    )
    return buffer.getvalue()


REFERENCE_CSV = format_table()
_DECIMAL_COMMA_ROWS = transform_columns(
    lambda cell: None if cell is None else str(cell).replace(".", ","), 0, 4
)
_TEXT_VARIANTS = {
    "tsv": format_table(delimiter="\t"),
    "pipes": format_table(delimiter="|"),
    "semicolons": format_table(delimiter=";"),
    "decimal commas": format_table(_DECIMAL_COMMA_ROWS, delimiter=";"),
    "quoted decimal commas": format_table(_DECIMAL_COMMA_ROWS),
    "byte-order mark": "\ufeff" + REFERENCE_CSV,
    "byte-order mark before a quoted header": "\ufeff" + format_table(quoting=csv.QUOTE_ALL),
    "windows line ends": REFERENCE_CSV.replace("\n", "\r\n"),
    "old mac line ends": REFERENCE_CSV.replace("\n", "\r"),
    "mixed line ends": REFERENCE_CSV.replace("\n", "\r", 20).replace("\n", "\r\n", 20),
    "no final newline": REFERENCE_CSV[:-1],
    "sep line": "sep=;\n" + format_table(delimiter=";"),
    "title rows": "Sales report\nMade on,Monday\n\n" + REFERENCE_CSV,
    "padded title rows": "Sales report,,,,\n,,,,\n" + REFERENCE_CSV,
    "trailing separator": format_table([[*row, None] for row in ROWS], [*COLUMN_NAMES, None]),
    "trailing separators in rows": format_table([[*row, None, None] for row in ROWS]),
    "blank lines": "\n" + REFERENCE_CSV.replace("\n1", "\n\n  \n1") + "\n\n",
    "spaces": format_table(
        transform_columns(lambda cell: cell if cell is None else f" {cell} ", 0, 1, 2, 3, 4)
    ),
    "decomposed accents": REFERENCE_CSV.replace("é", "e\u0301"),
    "dollars and thousands": format_table(
        transform_columns(lambda cell: f"${cell:,}" if cell else "#N/A", 0)
    ),
    "R output": format_table(
        transform_columns(lambda cell: "NA" if cell is None else str(cell).upper(), 0, 3)
    ),
    "day first": format_table(transform_columns(lambda cell: "/".join(reversed(cell.split("-"))), 2)),
    "header repeated": format_table(ROWS[:40]) + format_table(ROWS[40:]),
}
FILE_VARIANTS = {name: content.encode() for name, content in _TEXT_VARIANTS.items()} | {
    "gzip": gzip.compress(REFERENCE_CSV.encode()),
    "gzip in two members": gzip.compress(REFERENCE_CSV.encode()[:500])
    + gzip.compress(REFERENCE_CSV.encode()[500:]),
    "zstandard in two frames": zstandard.compress(REFERENCE_CSV.encode()[:500])
    + zstandard.compress(REFERENCE_CSV.encode()[500:]),
    "parquet": _build_parquet(),
    "gzipped parquet": gzip.compress(_build_parquet()),
}
