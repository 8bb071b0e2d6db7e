"""Upgrading the fields of a stored model, one format version at a time, before they are validated.

A migration works on plain maps with wire names. It must not use the current structs, which will change.
"""

from collections.abc import Callable
from typing import Any

from bearpipe.serialization.framing import FORMAT_VERSION

type Fields = dict[str, Any]

_VERSION_1_LINKS = {
    "chain": {"mse": "identity", "mae": "identity", "rmsle": "log1p", "log": "logit"},
    "forest": {"mse": "identity", "mae": "rank", "rmsle": "log1p", "log": "indicator"},
}


def _migrate_version_1(bundle: Fields) -> None:
    """Tag each model with its type, and store what version 1 derived from the method."""
    for fit, label in zip(bundle["fits"], bundle["columns"]["labels"], strict=True):
        fit["link"] = _VERSION_1_LINKS[bundle["method"]][label["loss"]]
        fit["held_out"] = bundle["method"] == "chain"
        for model in (*fit["models"], fit["spread"] and fit["spread"]["model"]):
            if model:
                model["type"] = "hypercubes"


_MIGRATIONS: dict[int, Callable[[Fields], None]] = {1: _migrate_version_1}  # by the version that they read


def migrate_bundle(fields: Fields, version: int) -> Fields:
    """Upgrade `fields` in place from `version` to the current one. Raise ValueError if they are malformed."""
    for source_version in range(version, FORMAT_VERSION):
        try:
            _MIGRATIONS[source_version](fields)
        except (LookupError, TypeError) as error:
            raise ValueError(f"not a model of format version {source_version}: {error!r}") from None
    return fields
