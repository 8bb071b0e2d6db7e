"""Formats that a column's schema stores: booleans, zones, units, durations, codes and label markers."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bearpipe.errors import DataError
from bearpipe.io.parsing.date_patterns import compute_seconds, match_date
from bearpipe.io.parsing.durations import parse_duration
from bearpipe.io.schema.columns import Column, find_format_conflict, merge_schemas
from bearpipe.sklearn.frames import read_input_frame
from bearpipe.stages.offset_analyse import analyse_and_bin
from bearpipe.stages.parse import parse_batches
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

SECONDS = datetime(2023, 3, 14, 17, 29, 47, tzinfo=UTC).timestamp()
TIMESTAMP_FORMATS = [
    "%Y-%m-%dT%H:%M:%S-08:00",
    "%Y-%m-%d %H:%M:%S EST",
    "%Y-%m-%d %H:%M:%S +0100 CET",
    "%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]",
    "%Y-%m-%d-%H.%M.%S.000000",
    "%Y:%m:%d %H:%M:%S",
    "%Y%m%dT%H%M%SZ",
    "%d-%b-%y %I.%M.%S.000000 %p",
    "%d%b%Y:%H:%M:%S",
    "%d/%b/%Y:%H:%M:%S +0200",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S PDT %Y",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)",
    "%B %d, %Y at %I:%M:%S %p",
]


def predict_cells(training_cells, cells, **options):
    schema = infer_schema(build_single_feature_csv(*training_cells))
    return read_prediction_values(build_single_feature_csv(*cells), schema, **options)["x"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["True", "0", "1.0", "false"], ["true", "false", "true", "false"]),
        (["2.35 mm", "7mm", "NA", "0"], [2.35, 7, None, 0]),
        (["1 year", "2 years"], [1, 2]),
        (["1,5 m²", "1.200,5 m²"], [1.5, 1200.5]),
        (["kr 12", "kr 13"], [12, 13]),
        ([" $-   ", " $3,035.00 ", "12.50-"], [0, 3035, -12.5]),
        (["13:30", "1:30 PM", "00:00:05", ""], [48600, 48600, 5, None]),
        (["59:30", "1:02:03"], [3570, 3723]),
        (["1 days 01:00:00", "PT1H30M", "1h 30m", "45m"], [90000, 5400, 5400, 2700]),
        (["1970-02", "Feb 1970", "02/1970", "Feb-70"], [31 * 86400] * 4),
        (["1234567890123456780", "1234567890123456781"], None),
        (["12A", "12B", "14C"], None),
        (["1 year", "2 years", "3 years", "10+ years"], None),
        (["2010-11", "2011-12", "2012-13"], None),
        (["1700000000123456789", "1700000001123456789"], [1700000000123456789.0, 1700000001123456789.0]),
    ],
)
def test_cells_have_the_same_values_in_training_and_prediction(cells, expected):
    assert read_feature_values(build_single_feature_csv(*cells)) == (expected or cells)


def test_booleans_and_digits_are_interchangeable():
    assert predict_cells(["True", "False"], [1, 0, "1.0", "TRUE"]) == ["true", "false", "true", "true"]
    assert predict_cells([0, 1], ["True", "false", 1, ""]) == [1, 0, 1, None]
    assert "'True' is not a number" in capture_error_message(predict_cells, [0, 7], ["True"])


@pytest.mark.parametrize("copy_count", [1, 100])
@pytest.mark.parametrize("date_format", TIMESTAMP_FORMATS)
def test_timestamps_are_read_on_the_clock_as_written(date_format, copy_count):
    cells = [datetime.fromtimestamp(SECONDS, UTC).strftime(date_format)] * copy_count
    assert read_feature_values(build_single_feature_csv(*cells)) == [SECONDS] * copy_count


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**31), st.sampled_from(TIMESTAMP_FORMATS))
def test_formatted_timestamp_and_duration_round_trip(seconds, date_format):
    text = datetime.fromtimestamp(seconds, UTC).strftime(date_format)
    assert compute_seconds(match_date(text), None) == seconds
    assert parse_duration(str(timedelta(seconds=seconds - 2**30))) == seconds - 2**30


def test_typed_timestamps_and_times_are_read_on_their_own_clock():
    timestamps = pl.Series([datetime(2023, 3, 14, 17, 29, 47)]).dt.replace_time_zone("Asia/Tokyo")
    assert read_feature_values(pl.DataFrame({"x": timestamps, "y": 1})) == [SECONDS]
    assert read_feature_values(pl.DataFrame({"x": timestamps.dt.time(), "y": 1})) == [SECONDS % 86400]


@pytest.mark.parametrize("copy_count", [1, 100])
def test_missing_zone_is_rejected_if_training_had_zones(copy_count):
    zoned, local = ["2023-03-14T17:29:47+09:00"] * copy_count, ["2023-03-14T17:29:47"]
    message = capture_error_message(predict_cells, zoned, zoned + local)
    assert_contains(message, f"line {copy_count + 2}", "no time zone", "--ignore-zones")
    assert predict_cells(zoned, local, ignore_zones=True) == [SECONDS]
    assert predict_cells(zoned + local, local) == [SECONDS]


def test_column_without_stored_formats_keeps_utc_and_distinct_booleans():
    for cells, expected in (
        (["2023-03-14T18:29:47+01:00", "2023-03-14 17:29:47"] * 50, [SECONDS] * 100),
        (["True", "1"], ["true", "1"]),
    ):
        content = build_single_feature_csv(*cells)
        schema = infer_schema(content)
        feature, label = schema.columns
        schema = replace(schema, columns=[Column("x", "feature", feature.kind, feature.spelling), label])
        assert read_prediction_values(content, schema)["x"] == expected


def test_date_format_is_stored_in_schema():
    content = build_single_feature_csv("19700201", "NA")
    assert read_feature_values(content, date_formats=(("x", "%Y%m%d"),)) == [31 * 86400, None]
    message = capture_error_message(read_training_values, content, date_formats=(("x", "%d.%m.%Y"),))
    assert_contains(message, "line 2", "'%d.%m.%Y'")


@pytest.mark.parametrize("cells", [["1 kg", "2 kg", "500 g"], ["900", "800", "1.2k"], ["$1", "$2", "€3"]])
def test_mixed_units_are_rejected(cells):
    message = capture_error_message(read_training_values, build_single_feature_csv(*cells))
    assert_contains(message, "line 4", repr(cells[2]), "convert")
    assert_contains(capture_error_message(predict_cells, cells[:2], cells[2:]), "line 2", "convert")


def test_splits_with_different_units_are_rejected():
    with pytest.raises(DataError, match="the unit 'kg' in one split and the unit 'g' in another"):
        merge_schemas(*(infer_schema(build_single_feature_csv(cell)) for cell in ("1 kg", "1 g")))


def test_label_with_a_unit_is_a_number():
    assert read_training_values("x,y\n1,2.5 kg\n2,4 kg\n")["y"] == [2.5, 4]


def test_integer_prices_with_several_placeholders_are_rejected():
    placeholders = ("n.a.", "unknown", "tbc", "-", "POA")
    content = build_single_feature_csv(*placeholders * 3, *range(1000, 1100))
    assert_contains(capture_error_message(read_training_values, content), "'n.a.'", "--missing")
    assert read_feature_values(content, missing=placeholders) == [None] * 15 + list(range(1000, 1100))


def test_typed_codes_stay_distinct():
    for codes in (["0123", "123", "00123"], [2**60, 2**60 + 1]):
        assert read_feature_values(pl.DataFrame({"x": codes, "y": 1})) == list(map(str, codes))


def test_quoting_decides_whether_na_is_a_class():
    content = '"x","y"\n1,NA\n2,"yes"\n3,"no"\n'
    assert read_training_values(content)["y"] == [None, "yes", "no"]
    for schema in (infer_schema(content), infer_schema("x,y\n1,yes\n2,no\n")):
        assert read_prediction_values(content, schema, with_labels=True)["y"] == [None, "yes", "no"]
    assert read_training_values(content.replace("NA", '"NA"'))["y"] == ["NA", "yes", "no"]


def test_unquoted_na_among_few_classes_is_rejected():
    content = "x,y\n1,NA\n2,yes\n3,no\n"
    assert_contains(capture_error_message(read_training_values, content), "line 2", "--missing", "--category")
    assert read_training_values(content, missing=("NA",))["y"] == [None, "yes", "no"]
    assert read_training_values(content, categories=("y",))["y"] == ["NA", "yes", "no"]


def test_time_column_orders_rows_by_instant():
    content = "t,y\n1970-01-01T10:00+09:00,1\n1970-01-01T02:00Z,2\n1970-01-01T03:00Z,3\n"
    spec, block, _ = analyse_and_bin(parse_batches(read_training_batches(content, time_column="t")))
    assert block.rows.times.tolist() == sorted(spec.scoring_rows.times) == [3600, 7200, 10800]


def test_times_without_zones_are_compatible_with_a_utc_column():
    utc_column = Column("x", "feature", "date")
    local, zoned = (infer_schema(f"x,y\n1970-01-01T10:00{zone},1\n") for zone in ("", "+01:00"))
    assert find_format_conflict(local.columns[0], utc_column) is None
    assert find_format_conflict(zoned.columns[0], utc_column) == ("times as written", "times in UTC")
    assert merge_schemas(zoned, local).columns[0].clock == "mixed"


def test_pandas_zones_and_long_integers_are_kept():
    timestamps = pd.to_datetime(["2023-03-14 17:29:47+09:00", None])
    frame = pd.DataFrame({"x": timestamps, "y": 1})
    assert read_feature_values(read_input_frame(frame).to_polars_frame()) == [SECONDS, None]
    frame["x"] = pd.array([2**60, 2**60 + 1], "Int64")
    assert read_feature_values(read_input_frame(frame).to_polars_frame()) == [str(2**60), str(2**60 + 1)]
