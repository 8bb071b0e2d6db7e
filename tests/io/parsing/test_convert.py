"""Converting raw batches: successive blocks, labels and frequencies."""

import pytest

from tests.io.helpers import (
    assert_contains,
    build_single_feature_csv,
    capture_error_message,
    infer_schema,
    read_feature_values,
    read_prediction_values,
    read_training_batches,
    read_training_values,
)


def test_later_blocks_are_parsed_like_first_block(small_blocks):
    cells = [1.5] * 20 + ["NA"] * 20 + ["$2", "?", "3 "] + [4] * 40
    assert (
        read_feature_values(build_single_feature_csv(*cells))
        == [1.5] * 20 + [None] * 20 + [2, None, 3] + [4] * 40
    )


def test_labels_keep_precision_and_are_validated():
    assert read_training_values("y\n0.1\n16777217.000001\n")["y"] == [0.1, 16777217.000001]
    assert_contains(capture_error_message(read_training_values, "y\n1\n-inf\n"), "line 3", "'y'", "infinite")
    assert_contains(
        capture_error_message(read_training_values, "y\n1\n-2\n", loss="rmsle"), "line 3", "'-2'", "rmsle"
    )
    assert_contains(
        capture_error_message(read_training_values, "y\ncat\ndog\n", loss="mae"), "line 2", "'cat'", "--loss"
    )


def test_frequencies_are_parsed_and_zero_frequency_rows_dropped():
    content = "x,y,f\na,1,2\nb,inf,0\nc,3,1.0\nd\n"
    assert read_training_values(content, frequency="f") == {
        "x": ["a", "c", "d"],
        "y": [1, 3, None],
        "*": [2, 1, 1],
    }
    assert read_training_batches(content, frequency="f")[0].rows.texts[0].values == ["a", "c", "d"]
    schema = infer_schema(content, frequency="f")
    assert read_prediction_values(content, schema, with_labels=True) == read_training_values(
        content, frequency="f"
    )
    assert read_prediction_values(content, schema) == {"x": ["a", "b", "c", "d"]}


@pytest.mark.parametrize("cell", ["-1", "1.5", "", "many", "1e30"])
def test_invalid_frequency_is_rejected(cell):
    assert_contains(
        capture_error_message(read_training_values, f"y,f\n1,1\n2,{cell}\n", frequency="f"),
        "line 3",
        "'f'",
        cell,
    )
