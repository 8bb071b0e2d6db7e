"""Numbers that are followed by a unit, such as 2.35 mm."""

import re
from collections import Counter
from collections.abc import Iterable

_MEASUREMENT = re.compile(
    r"(?P<number>[-+\u2212]?[.,]?\d(?:[\d.,'\s]*\d)?(?:[eE][-+]?\d+)?)(?P<space>\s*)"
    r"(?P<unit>(?:[^\W\d_]|°){1,12}(?:/[^\W\d_]{1,8}|[ .]?(?:ft|m|oz))?(?:(?<=m|t)[23])?)\.?"
)
# Without a space or a fraction, only these distinguish a measurement (12kg) from a code (12A).
_COMMON_UNITS = frozenset(
    "mm cm m km in ft mi mg g kg lb oz ml mL l L cc ms s sec min h hr hour day week month yr year "  # noqa: SIM905
    "° °C °F m2 m² m3 m³ sqft mph km/h W kW kwh hp Hz khz mhz ghz kB KB MB GB TB px k".split()
)
_MAX_MIXED_UNITS = 5
_MIN_VALUES_PER_MIXED_UNIT = 5


def _normalize_unit(unit: str) -> str:
    """Return the key by which units are compared. Case matters in a short symbol: mW is not MW."""
    return unit if len(unit) < 3 else unit.lower().removesuffix("s")


def find_unit(text: str) -> str | None:
    """Return the normalized unit of `text`, or None if it is not a number followed by a unit."""
    match = _MEASUREMENT.fullmatch(text)
    return _normalize_unit(match["unit"]) if match else None


def count_units(texts: Iterable[str]) -> Counter[str]:
    """Return the number of `texts` that have each unit. It is empty if they are codes, such as 12A."""
    matches = list(filter(None, map(_MEASUREMENT.fullmatch, texts)))
    units = Counter(_normalize_unit(match["unit"]) for match in matches)
    if units.keys() <= _COMMON_UNITS:
        return units
    has_fraction = any(not match["number"].isdigit() for match in matches)
    is_measured = has_fraction or all(match["space"] for match in matches)
    has_few_units = len(units) <= max(1, min(_MAX_MIXED_UNITS, len(matches) // _MIN_VALUES_PER_MIXED_UNIT))
    return units if is_measured and has_few_units else Counter()


def strip_unit(text: str, unit: str) -> str:
    """Return `text` with `unit` removed, or unchanged if it has another unit."""
    match = _MEASUREMENT.fullmatch(text)
    return match["number"] if match and _normalize_unit(match["unit"]) == unit else text
