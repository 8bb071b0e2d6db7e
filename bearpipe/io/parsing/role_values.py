"""The values that a weight or an exposure column may have."""

import numpy as np

from bearpipe.io.raw_batch import InvalidCellError
from bearpipe.io.schema.columns import Role
from bearpipe.utils.arrays import F64, Array

SCALE_ROLES = ("weight", "exposure")
_MAX_SCALE = 1e100  # its square, times a row count, is finite


def check_scales(role: Role, values: F64, is_labelled: Array | None) -> None:
    """Raise InvalidCellError if any of `values` is invalid in a column with `role`.

    `is_labelled` marks the rows that are trained on or scored, or is None if all rows are only predicted.
    """
    is_valid = (values >= 0) & (values <= _MAX_SCALE)
    if role == "exposure" and is_labelled is not None:
        is_valid &= values > 0
        problem = "is not an exposure; give a number above 0, or remove the row"
    else:
        problem = f"is not {'a weight' if role == 'weight' else 'an exposure'}; give a number of 0 or more"
    is_invalid = ~is_valid if is_labelled is None else ~is_valid & is_labelled
    if is_invalid.any():
        raise InvalidCellError(np.flatnonzero(is_invalid), problem)
