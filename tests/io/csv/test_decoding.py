"""Decoding text in encodings other than UTF-8."""

import pytest

from tests.io.file_variants import REFERENCE_CSV
from tests.io.helpers import assert_contains, capture_error_message, read_training_values


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_non_utf8_input_requires_encoding_option(encoding):
    assert_contains(
        capture_error_message(read_training_values, REFERENCE_CSV.encode(encoding)),
        "t.csv, line",
        "--encoding",
    )
    assert read_training_values(REFERENCE_CSV.encode(encoding), encoding=encoding) == read_training_values(
        REFERENCE_CSV
    )
