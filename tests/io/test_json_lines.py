"""Reading and writing JSON Lines."""

import gzip
import json

from tests.io.helpers import (
    ChunkedStream,
    assert_contains,
    capture_error_message,
    infer_schema,
    read_feature_values,
    read_prediction_batches,
    read_prediction_values,
    read_training_values,
    use_small_blocks,
    write_predictions,
)

CONTENT = '{"x": 1, "code": "007", "y": 2}\n\n{"y": NaN, "x": 2.5, "flag": true}\r\n{"x": "3", "y": 4}'


def test_keys_become_columns():
    expected = {
        "x": [1, 2.5, 3],
        "code": ["007", None, None],
        "y": [2, None, 4],
        "flag": [None, "true", None],
    }
    assert read_training_values(CONTENT) == read_training_values(gzip.compress(CONTENT.encode())) == expected
    assert read_feature_values(CONTENT) == expected["x"]


def test_integers_beyond_64_bits_stay_distinct():
    content = "".join(f'{{"x": {10**30 + offset}, "y": 1}}\n' for offset in (0, 1))
    assert read_feature_values(content) == [str(10**30), str(10**30 + 1)]


def test_output_has_the_format_of_the_input():
    schema = infer_schema("x,y\n1,2\n")
    assert write_predictions(read_prediction_batches('{"x": 5}\n', schema), schema) == b'{"x":5,"y":P}\n'
    output = write_predictions(read_prediction_batches("x\n5\n", schema), schema, "out.jsonl")
    assert json.loads(output.replace(b"P", b"0")) == {"x": "5", "y": 0}


def test_rows_are_read_as_they_arrive():
    stream = ChunkedStream([b'{"x": 5}\n', b'{"other": 1, "x": 6}\n'])
    assert read_prediction_values(stream, infer_schema("x,y\n1,2\n")) == {"x": [5, 6]}


def test_invalid_line_and_late_key_are_rejected(monkeypatch):
    assert_contains(
        capture_error_message(read_training_values, '{"y": 1}\n{"y": \n'), "line 2", "JSON object"
    )
    use_small_blocks(monkeypatch, 16)
    assert_contains(capture_error_message(read_training_values, CONTENT + "\n" * 20 + '{"z": 1}'), "lack")
