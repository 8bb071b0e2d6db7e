"""Parsing numbers and missing values."""

import pytest

from tests.io.helpers import (
    assert_contains,
    build_single_feature_csv,
    capture_error_message,
    infer_schema,
    read_feature_values,
    read_prediction_values,
    read_training_values,
)

NUMBER_FORMATS = {
    "007": 7,
    "+1e3": 1000,
    ".5": 0.5,
    "1,234.5": 1234.5,
    "1,234,567": 1234567,
    "12,34,567": 1234567,
    "1 234.5": 1234.5,
    "1'234.5": 1234.5,
    "1.234,5": 1234.5,
    "$12": 12,
    "US$12": 12,
    "12.50 EUR": 12.5,
    "-$12": -12,
    "$-12": -12,
    "($1,200.50)": -1200.5,
    "12,5 €": 12.5,
    "12%": 0.12,
    "5.7 %": 0.057,
    "\u22123": -3,
    "-inf": float("-inf"),
}


def test_missing_markers_parse_as_missing_values():
    markers = [
        "",
        " ",
        "NA",
        "N/A",
        "n/a",
        "NaN",
        "null",
        "NULL",
        "?",
        r"\N",
        "#N/A",
        "#DIV/0!",
        "#VALUE!",
        " NA ",
    ]
    assert read_feature_values(build_single_feature_csv(1, *markers)) == [1] + [None] * len(markers)


def test_custom_missing_markers_are_stored_in_schema():
    assert read_feature_values(build_single_feature_csv(1, "-", -999, -999.0), missing=("-", "-999")) == [
        1,
        None,
        None,
        None,
    ]
    assert read_feature_values(build_single_feature_csv("a", "NA", "-"), missing=("-",)) == ["a", "NA", None]
    assert read_prediction_values(
        build_single_feature_csv("-"), infer_schema(build_single_feature_csv(1)), missing=("-",)
    )["x"] == [None]


@pytest.mark.parametrize("cell", NUMBER_FORMATS)
def test_number_formats_are_parsed(cell):
    assert read_feature_values(build_single_feature_csv(cell, 1)) == [NUMBER_FORMATS[cell], 1]


def test_ambiguous_decimal_mark_is_rejected():
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv(5, "1,234")),
        "line 3",
        "'1,234'",
        "--decimal",
    )
    assert_contains(
        capture_error_message(read_training_values, "x;y\n1.234;1\n"), "line 2", "'1.234'", "--decimal"
    )
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv(2.5, "1,5")),
        "line 3",
        "'1,5'",
        "--decimal",
    )
    assert read_feature_values(build_single_feature_csv("1,234"), decimal=".") == [1234]
    assert read_feature_values(build_single_feature_csv("1,234"), decimal=",") == [1.234]
    assert read_feature_values(build_single_feature_csv("1,234", 0.5)) == [1234, 0.5]
    assert read_feature_values("x;y\n1.234;0,5\n") == [1234]


def test_decimal_comma_in_single_feature_input_is_not_a_separator():
    assert read_prediction_values("2,5\n", infer_schema("x;y\n1,5;2\n")) == {"x": [2.5]}


def test_mixed_currencies_are_rejected():
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv("$1", "$2", "€3")),
        "line 4",
        "'€3'",
    )
