"""Detecting the header and the column count."""

from tests.io.helpers import assert_contains, capture_error_message, read_training_values


def test_header_is_detected():
    assert read_training_values("a,b\n1,2\n", labels=("1",)) == {"a": [1], "b": [2]}
    assert read_training_values("a,b\n1,2", labels=("1",)) == {"a": [1], "b": [2]}
    assert read_training_values("Report\na,b\n1,2\n3,4\n", labels=("1",)) == {"a": [1, 3], "b": [2, 4]}
    assert read_training_values("a,1\nb,2\n", labels=("1",)) == {"0": ["a", "b"], "1": [1, 2]}
    assert read_training_values("NA,1\n3,2\n", labels=("1",)) == {"0": [None, 3], "1": [1, 2]}
    assert read_training_values("y\nx,y\na,b\nc,d\n") == {"x": ["a", "c"], "y": ["b", "d"]}
    assert read_training_values("0,1,y\n5,6,7\n") == {"0": [5], "1": [6], "y": [7]}
    assert read_training_values("2023,2024\n5,6\n", labels=("2024",)) == {"2023": [5], "2024": [6]}
    assert_contains(
        capture_error_message(read_training_values, "0,1,2,3\n5,6,7,8\n", labels=("3",)), "line 1", "--header"
    )
    assert_contains(
        capture_error_message(read_training_values, "1.5,oops\n2.5,3\n", labels=("0",)),
        "line 1",
        "'oops'",
        "--header",
    )


def test_header_option_overrides_detection():
    assert read_training_values("7,8\n1,2\n", labels=("1",), header=True) == {"7": [1], "8": [2]}
    assert read_training_values("a,b\nc,d\n", labels=("1",), header=True) == {"a": ["c"], "b": ["d"]}
    assert_contains(
        capture_error_message(read_training_values, "a,b\n1,2\n3,4\n", labels=("1",), header=False),
        "line 1",
        "'a'",
    )


def test_repeated_names_are_rejected():
    assert_contains(
        capture_error_message(read_training_values, "a,y,a\n1,2,3\n"), "line 1", "'a'", "repeated"
    )
    assert read_training_values("a,A,y\n1,2,3\n") == {"a": [1], "A": [2], "y": [3]}


def test_short_unlabelled_rows_may_precede_training_rows():
    expected = {"0": [7, 8, 1], "1": [None, None, 13], "*": [1, 1, 10]}
    assert read_training_values("7\n8\n1,13,10\n", labels=("1",), frequency="2") == expected
