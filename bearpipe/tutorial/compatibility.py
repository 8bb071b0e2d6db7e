"""Translation of the original Bear's model paths and file-type flags to bearpipe's."""

import argparse
import logging
import os
from typing import get_args

from bearpipe.errors import DataError
from bearpipe.io.options import FileType

_ORIGINAL_BEAR_SUFFIX = ".bear.gz"


def add_file_type_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, direction in (("-t", "input"), ("-T", "output")):
        parser.add_argument(
            flag,
            dest=f"{direction}_type",
            type=str.lower,
            choices=get_args(FileType),
            help=f"the same as --{direction}-type",
        )


def resolve_save_path(path: str) -> str:
    """Return `path` with .bear.gz replaced by .bear.zst, since the two model formats are incompatible."""
    if not path.endswith(_ORIGINAL_BEAR_SUFFIX):
        return path
    resolved_path = path.removesuffix(".gz") + ".zst"
    logging.getLogger(__name__).info(
        f"taking {path} to mean {resolved_path}: bearpipe has a model format of its own"
    )
    return resolved_path


def resolve_load_path(path: str) -> str:
    """Return the path to load. Raise `DataError` if only a model of the original Bear exists."""
    resolved_path = resolve_save_path(path)
    if resolved_path != path and os.path.exists(path) and not os.path.exists(resolved_path):
        raise DataError(
            f"{path} is named as a model of the original Bear, whose format is unpublished; "
            "train it again with this memory_bear"
        )
    return resolved_path
