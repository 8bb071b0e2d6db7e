"""Looking up columns by name, ignoring case and surrounding whitespace."""

from collections import defaultdict
from collections.abc import Sequence

from bearpipe.io.parsing.texts import normalize_text


def clean_name(name: str) -> str:
    """Return `name` in NFC form, without a byte-order mark or surrounding whitespace."""
    return normalize_text(name.strip().removeprefix("\ufeff"))


def normalize_name(name: str) -> str:
    """Return the key by which names are compared: case-folded, with whitespace collapsed."""
    return " ".join(clean_name(name).casefold().split())


class NameLookup:
    def __init__(self, names: Sequence[str]) -> None:
        self.positions_by_name = defaultdict(list)
        self.positions_by_normalized_name = defaultdict(list)
        for position, name in enumerate(names):
            if name:
                self.positions_by_name[clean_name(name)].append(position)
                self.positions_by_normalized_name[normalize_name(name)].append(position)

    def find_positions(self, name: str) -> list[int]:
        """Return the positions that match `name` exactly or, if there are none, after normalization."""
        return self.positions_by_name.get(clean_name(name)) or self.positions_by_normalized_name.get(
            normalize_name(name), []
        )
