"""Mapping an input's columns to a model's schema."""

import pytest

from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_schema
from tests.io.helpers import (
    assert_contains,
    capture_error_message,
    infer_schema,
    read_prediction_batches,
    read_prediction_values,
    write_predictions,
    write_table,
)


@pytest.mark.parametrize(
    "content",
    [
        "b,a\nv,5\n",
        " A , B \n5,v\n",
        "z,y,a,z,b\n,oops,5,,v\n",
        "a,2024,b\n5,1,v\n",
        "5,v\n",
        "\n5,,v,\n",
        "5,v,\n",
    ],
)
def test_columns_are_matched_by_name_or_count(content, schema):
    assert read_prediction_values(content, schema) == {"a": [5], "b": ["v"]}


def test_absent_required_column_is_reported(schema):
    assert_contains(capture_error_message(read_prediction_values, "a,c\n5,v\n", schema), "new.csv", "'b'")
    assert_contains(
        capture_error_message(read_prediction_values, "a,b,a\n5,v,6\n", schema), "'a'", "repeated"
    )
    assert_contains(
        capture_error_message(read_prediction_values, "a,b\n5,v\n", schema, with_labels=True), "'y'"
    )
    assert read_prediction_values("a\n5\n", schema, required_indices={0}) == {"a": [5]}


def test_names_that_differ_only_in_case_are_distinct():
    schema = infer_schema("x,X,y\n1,2,3\n")
    assert read_prediction_values("X,x\n2,1\n", schema) == {"x": [1], "X": [2]}
    assert_contains(capture_error_message(read_prediction_values, "x\n1\n", schema), "'X'")


def test_first_line_is_header_only_if_it_names_columns(schema):
    assert read_prediction_values("5,b\n", schema) == {"a": [5], "b": ["b"]}
    assert_contains(capture_error_message(read_prediction_values, "p,q\n5,v\n", schema), "line 1", "'p'")
    numeric_name_schema = infer_schema("0,1,y\n5,6,7\n")
    assert read_prediction_values("1,0\n6,5\n", numeric_name_schema, header=True) == {"0": [5], "1": [6]}
    assert read_prediction_values("0,9\n", numeric_name_schema) == {"0": [0], "1": [9]}
    assert read_prediction_values("p,q\n5,6\n", infer_schema("1,2,3\n", labels=("2",)), header=True) == {
        "0": [5],
        "1": [6],
    }


def test_first_row_determines_column_count(schema):
    assert_contains(
        capture_error_message(read_prediction_values, "5,2,v\n", schema), "line 1", "3 cells", "4", "2"
    )
    assert_contains(capture_error_message(read_prediction_values, "5,v\n5,2,v,1\n", schema), "line 2")
    assert read_prediction_values("5,v\n6\n", schema) == {"a": [5, 6], "b": ["v", None]}


def test_split_columns_are_mapped_through_input_schema(schema):
    input_schema = read_schema([write_table("b;z;a\nv;0;1,5\n")], ColumnOptions(), ReadOptions())
    splits = ["b;z;a\nv;0;1,5\n", "w;0;1,250\n", ""]
    outputs = [
        write_predictions(read_prediction_batches(split, schema, input_schema=input_schema), schema)
        for split in splits
    ]
    assert outputs == [b"b;a;y\nv;1,5;0,30000000000000004\n", b"w;1,250;0,30000000000000004\n", b""]
    assert read_prediction_values(splits[1], schema, input_schema=input_schema) == {"a": [1.25], "b": ["w"]}
