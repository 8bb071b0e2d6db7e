"""Prediction intervals: a model of the size of residuals, and quantiles of residual over that size.

The quantiles are conformal, and are separate for residuals below and above the prediction. So an interval is
skewed as the noise is, and always contains the prediction.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import field

from bearpipe.features.feature import Feature
from bearpipe.model.union import Model
from bearpipe.serialization.record import Struct, require
from bearpipe.utils.arrays import F64x2

LEVELS = np.array([*range(0, 800, 50), *range(800, 990, 10), 990, 995, 998, 999, 1000]) / 1000


class IntervalModel(Struct):
    size_model: Model | None = field(name="model")  # of the log of a residual's size; None if it is constant
    residual_quantiles: F64x2 = field(name="reaches")  # [below or above, level] in multiples of that size
    row_count: int = field(name="n_rows")  # on which the quantiles were measured

    def validate(self, features: Sequence[Feature]) -> None:
        quantiles, shape = self.residual_quantiles, (2, len(LEVELS))
        require(quantiles.shape == shape, f"reaches: expected shape {shape}, got {quantiles.shape}")
        require(
            0 <= quantiles.min() <= quantiles.max() < np.inf,
            f"reaches: expected finite non-negative values, got {quantiles.min()} to {quantiles.max()}",
        )
        require(self.row_count > 0, f"spread: expected n_rows > 0, got {self.row_count}")
        if self.size_model:
            self.size_model.validate(features, 1)
