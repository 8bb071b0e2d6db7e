"""The user's choices about folds. This module does not import numpy, so that `--help` can import it."""

from typing import Literal

Bagging = Literal["folds", "bootstrap", "fixed"]
