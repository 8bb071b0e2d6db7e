"""Quoted cells, bare quotes and unclosed quotes."""

import pytest

from tests.io.helpers import (
    assert_contains,
    capture_error_message,
    infer_schema,
    read_prediction_values,
    read_training_values,
)


@pytest.mark.parametrize(
    "cells",
    [
        ['5" disk', "b", '3" disk'],
        ['"big', "b", "c"],
        ['"big', "b", '12"'],
        ['"', '"', "c"],
        ['"A" B', "b", "c"],
    ],
)
def test_bare_quote_in_tsv_cell_is_literal(cells):
    content = "x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells)
    assert (
        read_training_values(content)["x"]
        == read_prediction_values(content, infer_schema(content))["x"]
        == cells
    )


def test_csv_quotes_are_parsed_and_unclosed_quote_is_rejected():
    content = 'y,x\n1,5" disk\n2, "a, b" \n3,"say ""hi"""\n4,"A" B\n'
    assert read_training_values(content)["x"] == ['5" disk', "a, b", 'say "hi"', '"A" B']
    assert_contains(
        capture_error_message(read_training_values, 'y,x\n1,a\n2,"b\n3,c\n'), "line 3", "quote", "--no-quotes"
    )
    assert_contains(capture_error_message(read_training_values, 'y,x\n1,a\n2,"b\n3,"c"\n'), "line 3", "quote")
    assert read_training_values('y,x\n2,"b\n3,c\n', quotes=False)["x"] == ['"b', "c"]
