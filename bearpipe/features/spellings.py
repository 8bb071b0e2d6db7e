"""Merging the spellings of a word that differ only in case, character width or a final period."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_WORDS = re.compile(r"[^\W\d_]{3,}(?:[ '-][^\W\d_]+)*|[^\W\d_]{1,2}(?:[ '-][^\W\d_]+)+|no", re.IGNORECASE)


def compute_spelling_key(text: str) -> str:
    """Return the key that the spellings of a word share. A code, such as mW or aB3, is its own key."""
    word = unicodedata.normalize("NFKC", text).removesuffix(".")
    has_ordinary_case = word.isupper() or word.istitle() or word[1:].islower()
    return word.casefold() if has_ordinary_case and _WORDS.fullmatch(word) else text


def select_spellings(texts: Iterable[str], frequencies: Mapping[str, float]) -> dict[str, str]:
    """Map each of `texts` to its most frequent spelling. Ties go to the first in sorted order."""
    keys = {text: compute_spelling_key(text) for text in sorted(texts)}
    spellings_by_key: dict[str, str] = {}
    for text, key in keys.items():
        if frequencies.get(text, 0) > frequencies.get(spellings_by_key.setdefault(key, text), 0):
            spellings_by_key[key] = text
    return {text: spellings_by_key[key] for text, key in keys.items()}
