"""Parsing dates and timestamps."""

from datetime import UTC, datetime

import pytest

from tests.io.helpers import (
    assert_contains,
    build_single_feature_csv,
    capture_error_message,
    infer_schema,
    read_feature_values,
    read_prediction_values,
    read_training_values,
)

DATE_SECONDS = datetime(2024, 3, 15, tzinfo=UTC).timestamp()
DATE_FORMATS = {
    **dict.fromkeys(
        ["2024-03-15", "2024/3/15", "15/03/2024", "3/15/2024", "15.3.2024", "15-Mar-24"], DATE_SECONDS
    ),
    **dict.fromkeys(["15 March 2024", "Mar 15, 2024", "Friday, March 15th, 2024", "15MAR2024"], DATE_SECONDS),
    **dict.fromkeys(["2024-03-15 13:30", "2024-03-15T13:30:00Z", "3/15/2024 1:30 PM"], DATE_SECONDS + 48600),
    **dict.fromkeys(["2024-03-15 13:30:00 UTC", "2024-03-15 13:30:00-05:30"], DATE_SECONDS + 48600),
    "2024-03-15 00:00:00.25": DATE_SECONDS + 0.25,
    "3/15/2024 12:00:01 AM": DATE_SECONDS + 1,
}


@pytest.mark.parametrize("copy_count", [1, 100])
@pytest.mark.parametrize("cell", DATE_FORMATS)
def test_date_formats_are_parsed(cell, copy_count):
    content = build_single_feature_csv(*[cell] * copy_count, "NA", "2024-03-15")
    assert infer_schema(content).columns[0].kind == "date"
    assert read_feature_values(content) == [DATE_FORMATS[cell]] * copy_count + [None, DATE_SECONDS]


def test_ambiguous_date_order_is_rejected():
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv("01/02/2024", "03/04/2024")),
        "line 2",
        "'01/02/2024'",
        "--date-order",
    )
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv("15/03/24")),
        "--date-order dmy",
        "--date-order ymd",
    )
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv("15/03/2024", "03/15/2024")),
        "line 3",
        "--date-order",
    )
    assert_contains(
        capture_error_message(
            read_prediction_values,
            build_single_feature_csv("01/03/2024"),
            infer_schema(build_single_feature_csv("2024-03-15")),
        ),
        "--date-order",
    )
    march_first = DATE_SECONDS - 14 * 86400
    assert read_feature_values(build_single_feature_csv("03/01/2024"), date_order="mdy") == [march_first]
    assert read_prediction_values(
        build_single_feature_csv("01/03/2024"), infer_schema(build_single_feature_csv("15/03/2024"))
    )["x"] == [march_first]


@pytest.mark.parametrize("cell", ["2023-02-29", "soon", "45000"])
def test_invalid_date_is_rejected(cell):
    assert_contains(
        capture_error_message(read_training_values, build_single_feature_csv(*["2024-03-15"] * 100, cell)),
        "line 102",
        repr(cell),
    )
