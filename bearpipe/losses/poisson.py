"""Poisson deviance under a log link, for counts. It is Tweedie deviance with a power of 1."""

from bearpipe.losses._base import reject_parameter
from bearpipe.losses.tweedie import TweedieDeviance


class PoissonDeviance(TweedieDeviance):
    display_name = "Poisson deviance"

    @classmethod
    def parse_parameter(cls, text: str | None) -> float:
        reject_parameter(text)
        return 1.0


LOSS = PoissonDeviance
