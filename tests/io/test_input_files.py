"""Reading several files, directories and Hive-style partitions as one table."""

from pathlib import Path

import polars as pl
import pytest

from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_for_training, read_schema
from bearpipe.stages.support.inputs import read_input_rows
from tests.io.helpers import capture_error_message, collect_values, write_predictions, write_table

EXPECTED = {"x": [1, 2, 3], "y": [4, 5, 6], "city": ["New York", "Oslo", None], "month": [1, 2, 2]}
DIRECTORIES = ("city=New%20York/month=01", "city=Oslo/month=02", "city=__HIVE_DEFAULT_PARTITION__/month=02")


def write_partitions(format_rows):
    """Write one row to each of `DIRECTORIES`, beside the metadata files of Spark, and return the paths."""
    paths = []
    for directory, x, y in zip(DIRECTORIES, EXPECTED["x"], EXPECTED["y"], strict=True):
        Path("data", directory).mkdir(parents=True)
        paths.append(write_table(format_rows(x, y), f"data/{directory}/part-0"))
        write_table("", f"data/{directory}/part-1")
        write_table(b"\0", f"data/{directory}/.part-0.crc")
    write_table("{}", "data/_SUCCESS")
    return paths


def read_batches(paths, label="y", schema=None):
    return list(read_for_training(paths, ColumnOptions((label,)), ReadOptions(), schema))


@pytest.mark.parametrize(
    "format_rows",
    [
        lambda x, y: f"x,y\n{x},{y}\n",
        lambda x, y: f'{{"x": {x}, "y": {y}}}\n',
        lambda x, y: pl.DataFrame({"x": [x], "y": [y]}),
    ],
    ids=["csv", "jsonl", "parquet"],
)
def test_partitions_become_columns(format_rows):
    paths = write_partitions(format_rows)
    assert collect_values(read_batches(["data"])) == EXPECTED
    assert collect_values(read_batches(["data/_SUCCESS", *paths])) == EXPECTED
    schema = read_schema(["data"], ColumnOptions(("y",)), ReadOptions())
    assert collect_values(read_batches(paths[1:2], schema=schema))["city"] == ["Oslo"]
    for input_schema in (None, schema):
        batches = list(read_input_rows("data", schema, {0, 2, 3}, ReadOptions(), True, True, input_schema))
        assert collect_values(batches) == EXPECTED
        output = write_predictions(batches, schema, "out.csv")
        assert output == b"x,city,month,y\n1,New York,01,P\n2,Oslo,02,P\n3,,02,P\n"


def test_partitions_of_headerless_files_become_columns():
    write_partitions(lambda x, y: f"{x},{y}\n")
    assert list(collect_values(read_batches(["data"], "1")).values()) == list(EXPECTED.values())


def test_predictions_have_the_column_order_of_the_first_file():
    Path("data").mkdir()
    write_table("a,b,y\n1,2,3\n", "data/0.csv")
    write_table("y;b;a\n6;5;4\n", "data/1.csv")
    schema = read_batches(["data"])[-1].schema
    batches = read_input_rows("data", schema, {0, 1}, ReadOptions())
    assert write_predictions(batches, schema) == b"a,b,y\n1,2,P\n4,5,P\n"


def test_directory_without_data_files_is_rejected():
    Path("data").mkdir()
    assert "data has no data files" in capture_error_message(read_batches, ["data"])
