"""The offset that a peer adds to its raw scores under a log link: log(base rate * exposure).

Neither library fits an intercept when it is given an offset, so the offset includes the base rate.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

_LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")


class LogOffset(NamedTuple):
    base_rate: float  # label total over exposure total, on the training rows
    exposure_column: str | None

    def compute_factors(self, frame: pl.DataFrame) -> np.ndarray:
        """Return the exponential of the offset for each row of `frame`."""
        return self.base_rate * _get_exposures(frame, self.exposure_column)


def fit_log_offset(
    loss: str | None, exposure_column: str | None, frame: pl.DataFrame, labels: pl.Series
) -> LogOffset | None:
    """Return None unless `loss` has a log link."""
    if not loss or not loss.startswith(_LOG_LINK_LOSSES):
        return None
    base_rate = labels.cast(pl.Float64).sum() / _get_exposures(frame, exposure_column).sum()
    return LogOffset(float(base_rate), exposure_column)


def _get_exposures(frame: pl.DataFrame, exposure_column: str | None) -> np.ndarray:
    return frame[exposure_column].cast(pl.Float64).to_numpy() if exposure_column else np.ones(len(frame))
