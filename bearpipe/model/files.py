"""Model files: one record, compressed with zstandard."""

import os

import zstandard

from bearpipe.errors import DataError
from bearpipe.model.bundle import ModelBundle
from bearpipe.serialization.framing import encode_record
from bearpipe.serialization.pipes import get_display_name, read_inputs
from bearpipe.utils.files import open_atomic

SUFFIXES = (".bear.zst", ".bear")


def get_model_path(name: str) -> str:
    return name if name.endswith(SUFFIXES) else name + SUFFIXES[0]


def save_model(bundle: ModelBundle, name: str) -> str:
    """Write the model called `name`, and return its path."""
    with open_atomic(path := get_model_path(name)) as file:
        file.write(zstandard.ZstdCompressor(write_checksum=True).compress(encode_record(bundle)))
    return path


def load_model(name: str) -> ModelBundle:
    """Read the model called `name`, with or without its suffix. `-` is standard input."""
    is_exact = name == "-" or name.endswith(SUFFIXES)
    paths = [name] if is_exact else [*(name + suffix for suffix in SUFFIXES), name]
    path = next((path for path in paths if path == "-" or os.path.exists(path)), None)
    if path is None:
        raise DataError(f"there is no model {paths[0]}; `bearpipe train -s NAME` makes one")
    records = read_inputs([path], [ModelBundle])
    bundle: ModelBundle | None = next(records, None)
    if bundle is None or next(records, None) is not None:
        raise DataError(
            f"{get_display_name(path)} is damaged (it does not hold one whole model); train it again"
        )
    return bundle
