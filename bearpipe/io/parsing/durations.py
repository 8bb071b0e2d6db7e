"""Parsing times of day and durations as seconds."""

import re
from collections.abc import Iterable

from bearpipe.io.schema.columns import DurationFormat

_AMOUNT = r"\d{1,12}(?:\.\d+)?"
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?|(?P<sign>-))?(?P<first>\d{1,6}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?(?:\s?(?P<meridiem>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_COMPONENT_PATTERNS = (
    re.compile(rf"P(?:({_AMOUNT})D)?(?:T(?:({_AMOUNT})H)?(?:({_AMOUNT})M)?(?:({_AMOUNT})S)?)?"),  # ISO 8601
    re.compile(
        "".join(
            rf"(?:({_AMOUNT}) ?(?:{unit}),? ?)?"
            for unit in ("d|days?", "h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?")
        )
    ),
)
_COMPONENT_SECONDS = (86400, 3600, 60, 1)
_MINUTES_AND_SECONDS = re.compile(r"(2[4-9]|[3-5]\d):\d\d")


def parse_duration(text: str, duration_format: DurationFormat = "h:mm") -> float | None:
    """Return the seconds of `text`, or None. `duration_format` applies to two fields, as in 12:30."""
    if match := _CLOCK.fullmatch(text):
        first, second = int(match["first"]), int(match["second"])
        if match["meridiem"]:
            first = first % 12 + (12 if match["meridiem"] in "pP" else 0)
        seconds: float = 60 * first + second
        if match["third"] or match["meridiem"] or (duration_format == "h:mm" and not match["fraction"]):
            seconds = 60 * seconds + int(match["third"] or 0)
        seconds += float(f"0.{match['fraction'] or 0}")
        return -seconds if match["sign"] else seconds + 86400 * int(match["days"] or 0)
    for pattern in _COMPONENT_PATTERNS:
        if (match := pattern.fullmatch(text)) and match.lastindex:
            pairs = zip(match.groups("0"), _COMPONENT_SECONDS, strict=True)
            return sum(float(amount) * unit_seconds for amount, unit_seconds in pairs)
    return None


def infer_duration_format(texts: Iterable[str]) -> DurationFormat:
    """Return "m:ss" for stopwatch times, such as 59:30 beside 1:02:03 or 1:23.4, and otherwise "h:mm"."""
    matches = list(filter(None, map(_CLOCK.fullmatch, texts)))
    has_hours = any(match["third"] for match in matches)
    is_stopwatch = any(
        not match["third"] and (match["fraction"] or (has_hours and _MINUTES_AND_SECONDS.fullmatch(match[0])))
        for match in matches
    )
    return "m:ss" if is_stopwatch else "h:mm"
