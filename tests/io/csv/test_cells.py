"""Splitting rows whose cell count differs from the table's."""

from tests.io.helpers import (
    assert_contains,
    capture_error_message,
    infer_schema,
    read_prediction_values,
    read_training_values,
)


def test_short_rows_are_padded_and_long_rows_rejected():
    assert read_training_values("y,a,b\n1\n2,3\n4,5,c\n") == {
        "y": [1, 2, 4],
        "a": [None, 3, 5],
        "b": [None, None, "c"],
    }
    content = 'a,y\n"b\nc",2\nd,4,5\n'
    assert_contains(capture_error_message(read_training_values, content), "t.csv, line 4", "'5'")
    assert_contains(
        capture_error_message(read_prediction_values, content, infer_schema("a,y\nb,1\n")),
        "new.csv, line 4",
        "'5'",
    )
    assert_contains(capture_error_message(read_training_values, "1,2\n3,4\n5,6,7\n", labels=("1",)), "line 3")
    assert read_training_values("1,2,\n3,4,\n", labels=("1",)) == {"0": [1, 3], "1": [2, 4]}
    assert len(infer_schema("1,2,\n3,4,\n", labels=("1",)).columns) == 2
