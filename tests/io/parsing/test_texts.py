"""Parsing text, booleans and categories."""

import pytest

from tests.io.helpers import build_single_feature_csv, read_feature_values, read_training_values


@pytest.mark.parametrize("copy_count", [1, 100])
def test_text_values_are_normalized(copy_count):
    cells = ["NA", "", " ZA ", "ZA", "é", "e\u0301", "007"]
    assert (
        read_feature_values(build_single_feature_csv(*cells * copy_count))
        == ["NA", None, "ZA", "ZA", "é", "é", "007"] * copy_count
    )


def test_boolean_case_is_normalized():
    assert read_feature_values(build_single_feature_csv("TRUE", "False", "NA")) == ["true", "false", None]
    assert read_training_values("x,y\n1,TRUE\n2,FALSE\n3,NA\n")["y"] == ["TRUE", "FALSE", None]


def test_category_option_parses_numbers_as_text():
    assert read_feature_values(build_single_feature_csv(1, 2.0, "007", "NA"), categories=("x",)) == [
        "1",
        "2",
        "007",
        None,
    ]
    assert read_training_values("x,y\n1,3\n2,4\n", categories=("y",))["y"] == ["3", "4"]
