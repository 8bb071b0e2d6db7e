"""Assigning roles to columns."""

from tests.io.helpers import assert_contains, capture_error_message, infer_schema, read_training_values


def test_unnamed_index_column_is_ignored():
    assert read_training_values(",x,y\n0,5,6\n1,7,8\n") == {"x": [5, 7], "y": [6, 8]}


def test_column_options_assign_roles():
    content = 'k,"a,b",c,d,g,t,y\n 07,1,2,3,4,5,6\n'
    column_values = read_training_values(
        content, labels=("Y",), ids=("0",), features=("a,b", "c,3"), group="g", time_column="t"
    )
    assert column_values == {"k": [" 07"], "a,b": [1], "c": [2], "d": [3], "g": ["4"], "t": [5], "y": [6]}
    schema = infer_schema(content, ignore=("k,c",), time_column="t")
    assert (schema.get_column_indices("feature"), schema.time_column) == ([1, 3, 4, 5], 5)
    assert_contains(
        capture_error_message(read_training_values, "x,price\n1,2\n", labels=("prize",)), "'prize'", "'price'"
    )
    assert_contains(capture_error_message(read_training_values, content, labels=("9",)), "0 to 6")
    assert_contains(capture_error_message(read_training_values, content, ids=("y",)), "--label", "--id")
    assert_contains(capture_error_message(read_training_values, content, labels=()), "--label")
    assert_contains(
        capture_error_message(read_training_values, "t,y\nsoon,1\n", time_column="t"),
        "line 2",
        "'soon'",
        "--time-column",
    )
