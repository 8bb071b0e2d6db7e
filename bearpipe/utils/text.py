"""Formatting text for messages."""

import unicodedata

_MAX_DISPLAY_LENGTH = 40
_JOINERS = "\u00ad\u200c\u200d\u2060"  # part of ordinary words and emoji


def _is_displayable(char: str) -> bool:
    return char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"


def escape_control_characters(text: str) -> str:
    """Return `text` with non-printable characters escaped, so it cannot control a terminal or add a line."""
    if text.isprintable():
        return text
    return "".join(char if _is_displayable(char) else char.encode("unicode_escape").decode() for char in text)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_value(text: str) -> str:
    """Return `text` quoted, escaped and truncated for a one-line message."""
    return repr(text if len(text) <= _MAX_DISPLAY_LENGTH else text[:_MAX_DISPLAY_LENGTH] + "...")


def format_names(names: list[str], max_count: int = 8) -> str:
    """Return the first `max_count` names, formatted for a message, and the count of the rest."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(format_value, names[:max_count])) + suffix
