"""Validating the fields of row blocks and schemas."""

import re

import numpy as np
import pytest

from bearpipe.io.rows import RowBlock, TextColumn
from bearpipe.io.schema.columns import Schema


def build_text_column(*codes):
    return TextColumn(np.array(codes, np.int32), ["a"])


def build_row_block(number_columns=(0,), texts=None, frequencies=(1, 1)):
    return RowBlock(list(number_columns), np.zeros((1, 2)), texts or {}, np.array(frequencies, np.int64))


@pytest.mark.parametrize(
    ("build_struct", "expected_message"),
    [
        (lambda: build_text_column(-2), "codes: expected at least -1, got -2"),
        (lambda: build_text_column(1), "codes: expected less than 1 (len(values)), got 1"),
        (lambda: build_row_block((0, 1)), "numbers: expected 2 columns (len(number_columns)), got 1"),
        (lambda: build_row_block(texts={3: build_text_column(0)}), "texts[3].codes: expected 2 rows, got 1"),
        (lambda: build_row_block(frequencies=[1]), "frequencies: expected 2 rows, got 1"),
        (lambda: build_row_block(frequencies=[1, -4]), "frequencies: expected at least 0, got -4"),
        (lambda: Schema([], True, time_column=0), "time_column: expected None or 0 <= index < 0, got 0"),
        (lambda: Schema([], True, separator="ab"), "a quote, a line break or NUL, got 'ab'"),
    ],
)
def test_invalid_field_is_reported_with_its_value(build_struct, expected_message):
    with pytest.raises(ValueError, match=re.escape(expected_message)):
        build_struct()
