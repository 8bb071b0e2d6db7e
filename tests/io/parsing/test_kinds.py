"""Inferring whether a column holds numbers or text."""

import pytest

from tests.io.helpers import (
    assert_contains,
    build_single_feature_csv,
    capture_error_message,
    collect_values,
    infer_schema,
    read_feature_values,
    read_prediction_values,
    read_training_batches,
    read_training_values,
)


@pytest.mark.parametrize(
    "invalid_cells", [["oops"], ["-"], ["unknown"] * 30, ["<5"] * 3, ["0x10"], ["1_0"], list("abcdef")]
)
def test_text_cell_in_number_column_is_rejected(invalid_cells):
    content = build_single_feature_csv(*(number + 0.5 for number in range(20)), *invalid_cells)
    assert_contains(
        capture_error_message(read_training_values, content),
        "t.csv, line 22",
        "'x'",
        repr(invalid_cells[0]),
        "--missing",
        "--category",
    )
    assert_contains(
        capture_error_message(read_prediction_values, content, infer_schema(build_single_feature_csv(1))),
        "new.csv, line 22",
        repr(invalid_cells[0]),
        "--missing",
    )


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(100, 160)), *(f"PC {number}" for number in range(20))],
        ["A320", "737", "B52", "150", "DC-9"],
        ["0", "1", "2", "3+"] * 3,
        ["Nan", "Ann", "Bo", "inf"],
    ],
    ids=["tickets", "models", "scale", "names"],
)
def test_text_column_may_contain_numeric_values(cells):
    assert read_feature_values(build_single_feature_csv(*cells)) == cells


def test_kind_mismatch_in_later_block_is_rejected(small_blocks):
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv(*range(50), "a", "b", "c")),
        "line 52",
        "'a'",
    )


def test_kind_is_empty_until_first_value(small_blocks):
    result = read_training_batches(build_single_feature_csv(*[""] * 50, *"ab" * 20))
    assert [
        schema.columns[0].kind for schema in {id(batch.schema): batch.schema for batch in result}.values()
    ] == [
        "empty",
        "text",
    ]
    assert collect_values(result)["x"] == [None] * 50 + list("ab" * 20)
