"""The estimators predict from formatted columns as the table reader parses them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bearpipe import BearRegressor
from bearpipe.errors import DataError

LEVELS = np.arange(400) % 40
TIMES = pd.Series(pd.date_range("2023-03-20", periods=24 * 20, freq="h", tz="Europe/Paris"))


@pytest.mark.parametrize(
    ("template", "scale", "invalid_cell"),
    [("{} mm", 1, "3 cm"), ("${}", 1, "€3"), ("0:{:02}:00", 60, "soon")],
)
def test_formatted_cells_predict_as_their_numbers(template, scale, invalid_cell):
    frame = pd.DataFrame({"x": [template.format(level) for level in LEVELS], "z": 1})
    model = BearRegressor(work=1).fit(frame, 10.0 * (LEVELS > 20))
    predicted = model.predict(frame)
    assert predicted == pytest.approx(10.0 * (LEVELS > 20), abs=0.5)
    assert predicted.tolist() == model.predict(frame.assign(x=LEVELS * scale)).tolist()
    with pytest.raises(DataError, match=f"row 1, column 'x': '{invalid_cell}'"):
        model.predict(frame.assign(x=invalid_cell))


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, pl.from_pandas, lambda frame: frame.astype(str)],
    ids=["pandas", "polars", "text"],
)
def test_zoned_timestamps_use_the_local_clock_across_a_transition(convert):
    frame, is_noon = pd.DataFrame({"t": TIMES}), 10.0 * (TIMES.dt.hour == 12).to_numpy()
    model = BearRegressor(work=1).fit(convert(frame), is_noon)
    assert model.predict(convert(frame)) == pytest.approx(is_noon, abs=1)
    with pytest.raises(DataError, match="has no time zone"):
        model.predict(convert(pd.DataFrame({"t": TIMES.dt.tz_localize(None)})))


@pytest.mark.parametrize("exposure", [-1.0, np.nan, np.inf])
def test_invalid_exposure_is_refused_in_prediction(exposure):
    model = BearRegressor(loss="poisson", exposure=1, work=1).fit(np.c_[LEVELS, 1 + LEVELS % 3], LEVELS % 2)
    with pytest.raises(DataError, match=r"row 2, column 'x1': .* is not an exposure"):
        model.predict(np.array([[1, 0], [1, exposure]]))
