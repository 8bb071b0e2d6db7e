"""Detecting rows of totals and units."""

import pytest

from tests.io.helpers import (
    assert_contains,
    capture_error_message,
    infer_schema,
    read_prediction_values,
    read_training_values,
    use_small_blocks,
)

DATA_ROWS = "".join(f"shop {index},{index},{10 + index}\n" for index in range(8))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f"{DATA_ROWS}Total,28,108\n", 10),
        (f"{DATA_ROWS},,108\n\n", 10),
        (f"{DATA_ROWS}Average,3.5,13.5\n", 10),
        (f"All,28,108\n{DATA_ROWS}", 2),
        (f"{DATA_ROWS},Total,108\n", 10),
        (f",kg,EUR\n{DATA_ROWS}", 2),
    ],
    ids=range(6),
)
def test_totals_and_units_rows_are_rejected(content, line):
    assert_contains(
        capture_error_message(read_training_values, "s,x,y\n" + content), f"line {line}", "--skip-line"
    )
    assert read_training_values("s,x,y\n" + content, skip_lines=(line,)) == read_training_values(
        "s,x,y\n" + DATA_ROWS
    )


@pytest.mark.parametrize("block_bytes", [32, 1 << 20])
@pytest.mark.parametrize("row", ["Subtotal,,107", "North Total,28,108", "Total north,28,108", "north,,108"])
def test_subtotal_rows_are_rejected_anywhere(row, block_bytes, monkeypatch):
    use_small_blocks(monkeypatch, block_bytes)
    content = "s,x,y\n" + f"{DATA_ROWS}{row}\n" * 2 + DATA_ROWS
    schema = infer_schema(content, skip_lines=(10, 19))
    assert "--skip-line 10,19 " in capture_error_message(read_training_values, content)
    assert "--skip-line 10,19 " in capture_error_message(
        read_prediction_values, content, schema, with_labels=True
    )
    assert read_training_values(content, skip_lines=(10, 19))["y"] == [*range(10, 18)] * 3


def test_rows_that_only_resemble_totals_are_kept():
    assert read_training_values(f"s,x,y\n{DATA_ROWS},,108\n", keep_totals=True)["y"][-1] == 108
    assert read_training_values("x,y\n1,10\n2,20\n3,30\n")["y"] == [10, 20, 30]
    assert read_training_values("x,y\nMen,1\nTotal,2\nMen,3\nTotal,4\n")["y"] == [1, 2, 3, 4]
