"""Files from other programs: escaped quotes, row names, repeated names and long compression windows."""

import io

import pytest
import zstandard
from msgspec.structs import replace

from tests.io.helpers import (
    capture_error_message,
    infer_schema,
    read_feature_values,
    read_prediction_values,
    read_training_values,
)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (r'"12\" pan"', '12" pan'),
        (r'"a, \"b\""', 'a, "b"'),
        (r'"12\""', '12"'),
        (r'"C:\data\"', "C:\\data\\"),
    ],
)
@pytest.mark.parametrize("copy_count", [1, 2])
def test_backslash_escapes_a_quote_only_if_required(cell, expected, copy_count):
    assert read_feature_values("x,y\n" + f"{cell},1\n" * copy_count) == [expected] * copy_count


def test_schema_without_escaped_quotes_keeps_backslashes():
    schema = replace(infer_schema("x,y\na,1\n"), allows_escaped_quotes=False)
    assert read_prediction_values('x\n"a \\"b\\" c"\n', schema)["x"] == ['"a \\"b\\" c"']


@pytest.mark.parametrize(
    "content", ['"x"\t"y"\n"c"\t7\t1\n"a"\t8\t2\n"b"\t9\t3\n', "x\ty\n1\t7\t1\n2\t8\t2\n3\t9\t3\n"]
)
def test_row_names_without_a_header_cell_are_ignored(content):
    assert read_training_values(content) == {"x": [7, 8, 9], "y": [1, 2, 3]}
    assert read_prediction_values(content, infer_schema("x,y\n1,2\n")) == {"x": [7, 8, 9]}


@pytest.mark.parametrize("options", [{"ignore": ("note",)}, {"features": ("x",)}])
def test_repeated_name_is_accepted_if_unused(options):
    content = "note,x,note,y\na,1,b,2\n"
    assert read_training_values(content, content, **options) == {"x": [1, 1], "y": [2, 2]}
    assert read_feature_values(content, **options) == [1]
    assert "--ignore 'note'" in capture_error_message(read_training_values, content)


def test_long_zstandard_window_is_accepted():
    buffer = io.BytesIO()
    parameters = zstandard.ZstdCompressionParameters(window_log=31)
    with zstandard.ZstdCompressor(compression_params=parameters).stream_writer(
        buffer, closefd=False
    ) as writer:
        writer.write(b"x,y\n1,2\n")
    assert read_feature_values(buffer.getvalue()) == [1]
