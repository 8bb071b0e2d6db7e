"""Kept columns, rejected rows, formula escaping and the byte-order mark."""

import codecs
import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bearpipe.io.formulas import escape_formulas, may_contain_formula
from bearpipe.utils.text import escape_control_characters
from tests.io.helpers import (
    capture_error_message,
    infer_schema,
    read_prediction_batches,
    read_prediction_values,
    write_predictions,
)

FORMULAS = ["=1+1", "=A", "+SUM(1)", "-A1", "@cmd|x!A0", "-2+$B$2", " =1"]
PLAIN_TEXTS = ["-a1B", "@name", "-5", "-1.e5", "+1 (555) 010", "-", "a=b", "-1.5E+10"]


def predict_text(content, kept_columns=(), **settings):
    schema = infer_schema("x,y\nu,1\n")
    return write_predictions(
        read_prediction_batches(content, schema, kept_columns=kept_columns), schema, **settings
    )


def test_kept_columns_precede_features():
    content = "x,y,Key\nu,1.50,007\n"
    assert predict_text(content, ("key,y",)) == b"Key,y.actual,x,y\n007,1.50,u,P\n"
    assert predict_text(content, ("0", "key"), features_out=False) == b"x,Key,y\nu,007,P\n"
    assert predict_text(pl.DataFrame({"x": ["u"], "key": [7]}), ("key",)) == b"key,x,y\n7,u,P\n"
    assert "did you mean 'Key'" in capture_error_message(predict_text, content, ("Kay",))


def test_rejected_rows_are_reported_and_the_rest_are_read():
    schema, rejected = infer_schema("x,day,y\n1,1970-01-02,2\n"), []
    content = "x,day\n1,1970-01-02\nbad,soon\n3,1970-01-02,extra\n4,soon\n5 kg,\n6,\n"
    assert read_prediction_values(content, schema, on_reject=rejected.extend) == {
        "x": [1, 6],
        "day": [86400, None],
    }
    assert [(row.line, row.row) for row in sorted(rejected)] == list(enumerate(content.splitlines(), 1))[2:6]
    assert "'soon' is not a date" in sorted(rejected)[2].reason
    for content in ("x,day\nbad,\n", "x,day\n1,,2\n"):
        assert read_prediction_values(content, schema, on_reject=rejected.extend) == {"x": [], "day": []}


@pytest.mark.parametrize("cell", FORMULAS + PLAIN_TEXTS)
@pytest.mark.parametrize("quote", ["", '"'])
def test_only_formulas_are_escaped(cell, quote):
    content = f"x,=name\n{quote}{cell}{quote},1\n"
    rows = list(csv.reader(io.StringIO(predict_text(content, ("x", "=name")).decode())))
    assert rows == [["x", "'=name", "y"], ["'" * (cell in FORMULAS) + cell, "1", "P"]]
    assert predict_text(content, escapes_formulas=False) == f"x,y\n{cell},P\n".encode()


@given(st.lists(st.text("=+-@A1($! ", max_size=5), min_size=1, max_size=3), st.sampled_from(",\t|"))
def test_row_prefilter_finds_every_formula(cells, separator):
    if escape_formulas(pl.Series(cells)).to_list() != cells:
        assert may_contain_formula(separator.join(cells).encode(), separator)


def test_byte_order_mark_is_kept():
    assert predict_text("\ufeffx\né\n") == codecs.BOM_UTF8 + "x,y\né,P\n".encode()


def test_no_break_spaces_and_joiners_are_displayed():
    assert escape_control_characters("a\u00a0b\u200dc\x1b\u202e") == "a\u00a0b\u200dc\\x1b\\u202e"
