"""Gamma deviance under a log link, for positive amounts. It is Tweedie deviance with a power of 2."""

from bearpipe.losses._base import reject_parameter
from bearpipe.losses.tweedie import TweedieDeviance
from bearpipe.utils.arrays import F64, Array


class GammaDeviance(TweedieDeviance):
    display_name = "gamma deviance"
    invalid_label_reason = "is not positive"
    alternative_loss = "tweedie"

    @classmethod
    def parse_parameter(cls, text: str | None) -> float:
        reject_parameter(text)
        return 2.0

    @classmethod
    def find_invalid_labels(cls, labels: F64) -> Array:
        return labels <= 0


LOSS = GammaDeviance
