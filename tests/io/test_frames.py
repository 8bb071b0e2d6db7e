"""Reading typed tables: data frames and Parquet files."""

import io
from datetime import UTC, date, datetime, timedelta

import polars as pl

from bearpipe.io.frames import read_frame_for_prediction, read_frame_for_training
from bearpipe.io.options import ColumnOptions
from tests.io.helpers import assert_contains, capture_error_message, collect_values, read_training_values


def test_data_frame_types_are_converted():
    frame = pl.DataFrame(
        {
            "whole": [1, None],
            "code": pl.Series(["1", "2"], dtype=pl.Categorical),
            "day": [date(2024, 3, 15), None],
            "zoned": pl.Series([datetime(2024, 3, 15, tzinfo=UTC)] * 2).dt.convert_time_zone("Asia/Tokyo"),
            "wait": [timedelta(minutes=1), None],
            "price": pl.Series(["0.10", "2.30"]).cast(pl.Decimal(5, 2)),
            "y": [1.0, float("nan")],
        }
    )
    seconds = datetime(2024, 3, 15, tzinfo=UTC).timestamp()
    features = {
        "whole": [1, None],
        "code": ["1", "2"],
        "day": [seconds, None],
        "zoned": [seconds + 9 * 3600] * 2,
    }
    features |= {"wait": [60, None], "price": [0.1, 2.3]}
    (batch,) = read_frame_for_training(frame, ColumnOptions(("y",)))
    assert collect_values([batch]) == {**features, "y": [1, None]}
    assert collect_values(read_frame_for_prediction(frame[:, ::-1], batch.schema, set(range(6)))) == features


def test_parquet_list_column_is_rejected():
    buffer = io.BytesIO()
    pl.DataFrame({"x": [[1], [2]], "y": [1, 2]}).write_parquet(buffer)
    assert_contains(capture_error_message(read_training_values, buffer.getvalue()), "'x'", "--ignore")
    assert read_training_values(buffer.getvalue(), ignore=("x",)) == {"y": [1, 2]}
