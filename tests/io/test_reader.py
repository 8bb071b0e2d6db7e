"""Reading file variants, multiple files, splits and streams."""

import pytest

from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_schema
from bearpipe.io.schema.columns import merge_schemas
from bearpipe.stages.parse import parse_batches
from tests.io.file_variants import COLUMN_NAMES, FILE_VARIANTS, REFERENCE_CSV, ROWS, format_table
from tests.io.helpers import (
    ChunkedStream,
    assert_contains,
    capture_error_message,
    infer_schema,
    read_prediction_batches,
    read_prediction_values,
    read_training_batches,
    read_training_values,
    write_table,
)


def test_reference_table_is_parsed():
    first_row = {name: column[0] for name, column in read_training_values(REFERENCE_CSV).items()}
    assert first_row == {"size": 1000.25, "kind": "café", "day": 1709251200, "sold": "true", "y": 0}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_each_variant_equals_reference_table(variant):
    schema = infer_schema(REFERENCE_CSV)
    assert read_training_values(FILE_VARIANTS[variant]) == read_training_values(REFERENCE_CSV)
    assert read_prediction_values(FILE_VARIANTS[variant], schema) == read_prediction_values(
        REFERENCE_CSV, schema
    )
    assert read_prediction_values(ChunkedStream([FILE_VARIANTS[variant]]), schema) == read_prediction_values(
        REFERENCE_CSV, schema
    )
    assert read_prediction_values(
        REFERENCE_CSV, infer_schema(FILE_VARIANTS[variant])
    ) == read_prediction_values(REFERENCE_CSV, schema)


def test_multiple_files_are_read_as_one_table():
    reordered = format_table([row[::-1] for row in ROWS[30:60]], COLUMN_NAMES[::-1], delimiter="\t")
    headerless = format_table(ROWS[61:], ROWS[60])
    assert read_training_values(format_table(ROWS[:30]), reordered, "", headerless) == read_training_values(
        REFERENCE_CSV
    )
    assert_contains(
        capture_error_message(read_training_values, "a,b,y\n1,2,3\n", "a,y\n1,3\n"), "u.csv", "'b'"
    )
    assert_contains(
        capture_error_message(read_training_values, "a,y\n1,3\n", "a,b,y\n1,2,3\n"), "u.csv", "'b'"
    )


def test_batches_are_yielded_as_rows_arrive(schema):
    pipe = ChunkedStream([b"a,b\n", b"5,v\n6,", b"w\r\n", b'7,"x\n', b'y"\n'])
    arrivals = [(pipe.read_count, batch.rows.row_count) for batch in read_prediction_batches(pipe, schema)]
    assert arrivals == [(2, 1), (3, 1), (5, 1)]


def test_splits_share_schema():
    schema = read_schema([write_table("a;b;y\n1,5;;2\n")], ColumnOptions(("y",)), ReadOptions())
    assert read_training_values("a;b;y\n1,5;;2\n", schema=schema) == {"a": [1.5], "y": [2]}
    assert read_training_values("1,250;u;2\n", schema=schema) == {"a": [1.25], "b": ["u"], "y": [2]}
    assert [record.KIND for record in parse_batches(read_training_batches("", schema=schema))] == [
        "schema",
        "end",
    ]
    text_schema, number_schema = (infer_schema(split, schema=schema) for split in ("1;u;2\n", "1;5;2\n"))
    assert (
        merge_schemas(schema, text_schema).columns[1].kind
        == merge_schemas(text_schema, schema).columns[1].kind
        == "text"
    )
    assert_contains(capture_error_message(merge_schemas, text_schema, number_schema), "'b'", "text", "number")
    assert_contains(
        capture_error_message(merge_schemas, text_schema, infer_schema(REFERENCE_CSV)), "different tables"
    )


def test_blank_line_is_row_only_with_at_most_one_feature():
    assert read_training_values("1\n\n2\n", labels=("0",)) == {"0": [1, None, 2]}
    assert read_training_values("x,y\n1,2\n\n") == {"x": [1, None], "y": [2, None]}
    assert read_training_values("a,b,y\n1,2,3\n\n") == {"a": [1], "b": [2], "y": [3]}


def test_parse_logs_column_kinds_and_row_counts(caplog):
    caplog.set_level("INFO")
    records = list(parse_batches(read_training_batches("a,\x1bb,y\n1,u,3\n4,v,\n5,w\n")))
    assert [record.KIND for record in records] == ["schema", "rows", "end"]
    assert records[-1].row_count == 3
    assert_contains(
        "\n".join(caplog.messages), "number: 'a'", r"text: '\x1bb'", "1 row to train on, and 2 to predict"
    )


def test_parse_log_is_truncated_for_wide_table(caplog):
    caplog.set_level("INFO")
    list(parse_batches(read_training_batches("1," * 4999 + "2\n", labels=("0",))))
    assert len("\n".join(caplog.messages)) < 400
