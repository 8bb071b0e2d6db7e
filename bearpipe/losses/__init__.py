"""Losses. Each public module is one loss: its name is the value of `--loss`, and its `LOSS` is the class.

Importing this package does not import numpy, so that `--help` can list the losses.
"""

import functools
import importlib
import os

lazy from bearpipe.losses._base import Link as Link
lazy from bearpipe.losses._base import Loss as Loss
lazy from bearpipe.losses._label import MAX_CLASSES as MAX_CLASSES
lazy from bearpipe.losses._label import Label as Label
lazy from bearpipe.losses._regression import LabelSample as LabelSample
lazy from bearpipe.losses._regression import RegressionLoss as RegressionLoss

DEFAULT_REGRESSION_LOSS = "mse"
DEFAULT_CLASSIFICATION_LOSS = "log"


@functools.cache
def list_loss_names() -> list[str]:
    file_names = (name for directory in __path__ for name in os.listdir(directory))
    return sorted(name.removesuffix(".py") for name in file_names if name.endswith(".py") and name[0] != "_")


def get_loss_class(specification: str) -> type[Loss]:
    """Return the class for NAME or NAME:PARAMETER. Raise ValueError if either is invalid."""
    name, colon, parameter = specification.partition(":")
    if name not in list_loss_names():
        raise ValueError(f"loss must be one of {', '.join(list_loss_names())}, not {specification!r}")
    loss_class = importlib.import_module(f"{__name__}.{name}").LOSS
    try:
        loss_class.parse_parameter(parameter if colon else None)
    except ValueError as error:
        raise ValueError(f"loss {name} {error}") from None
    return loss_class


def create_loss(label: Label, row_count: int, link_name: str | None = None) -> Loss:
    """Return the loss of `label`, with its default link unless `link_name` is given."""
    loss_class = get_loss_class(label.loss)
    return loss_class(loss_class.get_link_class(link_name)(label, row_count))
