"""Recognizing a date or a timestamp, and computing its seconds since 1970."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache

lazy from dateutil import parser as dateutil_parser

from bearpipe.io.schema.columns import DateOrder

EPOCH = datetime(1970, 1, 1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = r"[0-2]?\d|3[01]"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:[t:_-]|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?(?:[ \u202f]?(?P<meridiem>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
    r"(?: ?[\[(]?(?P<zone_name>(?-i:[A-Z]{2,5})|[a-z]+/[\w/+-]+|[a-z ]+ time)[\])]?)?)?"
)
_DATES = (
    rf"(?P<year>\d{{4}})(?P<mark>[-/.]|:(?=.*\s))(?P<month>0?\d|1[0-2]|{_MONTH})(?P=mark)(?P<day>{_DAY})",
    rf"(?P<a>{_DAY})(?P<mark>[-/.])(?P<b>{_DAY})(?P=mark)(?P<c>\d{{4}})",
    rf"(?P<a>\d\d|\d(?!\.))(?P<mark>[-/.])(?P<b>{_DAY})(?P=mark)(?P<c>\d\d)",
    rf"(?P<day>{_DAY})(?:st|nd|rd|th|\.)?[- /]?(?P<month>{_MONTH})\.?,?[- /]?(?P<year>\d{{4}}|\d\d)",
    rf"(?P<month>{_MONTH})\.?[- ](?P<day>{_DAY})(?:st|nd|rd|th)?,?[- ](?P<year>\d{{4}})",
)
_YEAR_MONTHS = (
    rf"(?P<year>(?:1[89]|2[01])\d\d)[-/m ](?P<month>(?<! )(?:0[1-9]|1[0-2])|{_MONTH})",
    r"(?P<month>0?[1-9]|1[0-2])[-/](?P<year>(?:1[89]|2[01])\d\d)",
    rf"(?P<month>{_MONTH})\.?,?[- /]?(?P<year>\d{{4}}|(?<=-)\d\d)",
)
_PATTERNS = (
    *(_WEEKDAY + date + _TIME for date in _DATES),
    *(rf"{date}(?P<day>)\Z{_TIME}" for date in _YEAR_MONTHS),
)
_YEAR_DIGITS = re.compile(r"\d\d")
# dateutil accepts fragments and guesses a day-month order, so it gets only complete, unambiguous timestamps.
_COMPLETE_TIMESTAMP = (
    rf"(?=.{{12,80}}\Z)(?:(?=.*\d:\d\d)(?=.*(?<![\d+-])\d{{4}}\b).*\b(?:{_MONTH})\b"
    rf"|\d{{8}}[t _-]\d\d:?\d\d)"
)
_SEASON = re.compile(r"\d{4}[-/]\d\d")


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` on first use, since compiling them all would slow start-up."""
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


def _match_with_dateutil(text: str) -> re.Match[str] | None:
    """Return the match for the ISO 8601 form of `text`, in which any zone has a placeholder name."""
    if not _compile_pattern(_COMPLETE_TIMESTAMP).match(text):
        return None
    try:
        timestamp = dateutil_parser.parse(
            text, default=EPOCH, tzinfos=lambda name, offset: UTC if name or offset is not None else None
        )
    except ValueError, OverflowError:
        return None
    zone_name = " ZONE" if timestamp.tzinfo else ""
    return _compile_pattern(_PATTERNS[0]).fullmatch(timestamp.replace(tzinfo=None).isoformat() + zone_name)


def match_date(text: str) -> re.Match[str] | None:
    """Return the match of the first date pattern that matches `text`, or None."""
    if not _YEAR_DIGITS.search(text):
        return None
    for pattern in _PATTERNS:
        if match := _compile_pattern(pattern).fullmatch(text):
            return match
    return _match_with_dateutil(text)


def is_season(text: str) -> bool:
    """Return whether `text` is a pair of years, such as 2012-13, which resembles a year and month."""
    return bool(_SEASON.fullmatch(text)) and (int(text[:4]) + 1) % 100 == int(text[-2:])


def is_order_dependent(match: re.Match[str]) -> bool:
    return "a" in match.re.groupindex


def has_zone(match: re.Match[str]) -> bool:
    return any(match.group("utc", "offset", "zone_name"))


def compute_seconds(match: re.Match[str], order: DateOrder | None, to_utc: bool = False) -> float | None:
    """Return the seconds since 1970 on the clock as written, or in UTC if `to_utc`.

    Return None if the date or time is invalid in `order`. A zone that has only a name has no offset.
    """
    if is_order_dependent(match):
        if order is None or (order == "ymd" and len(match["c"]) == 4):
            return None
        fields = dict(zip(order, match.group("a", "b", "c"), strict=True))
        year, month, day = fields["y"], fields["m"], fields["d"]
    else:
        year, month, day = match.group("year", "month", "day")
    if len(year) == 1:
        return None
    hour = int(match["hour"] or 0)
    if match["meridiem"]:
        hour = hour % 12 + (12 if match["meridiem"] in "pP" else 0)
    try:
        timestamp = datetime(
            int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900),
            int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1,
            int(day or 1),
            hour,
            int(match["minute"] or 0),
            int(match["second"] or 0),
            int((match["fraction"] or "").ljust(6, "0")[:6]),
        )
    except ValueError:
        return None
    elapsed = timestamp - EPOCH
    if to_utc and match["offset"]:
        offset = match["offset"].replace(":", "").ljust(5, "0")
        elapsed -= timedelta(hours=int(offset[:3]), minutes=int(offset[0] + offset[3:]))
    return elapsed // timedelta(microseconds=1) / 1e6
