"""Expanding directories to files, and reading Hive-style `key=value` partitions from their paths."""

import os
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from bearpipe.errors import DataError
from bearpipe.io.schema.columns import Schema

type Partition = dict[str, str | None]  # the value of each column that a path gives; None is missing

_NULL_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"
_SUCCESS_MARKER = "_SUCCESS"


class InputFile(NamedTuple):
    path: str
    root: str  # the absolute path that contains all the inputs

    def parse_partition(self, schema: Schema | None) -> Partition:
        """Return the partitions below `root`, and those above it that are columns of `schema`."""
        partition: Partition = {}
        if self.path == "-":
            return partition
        names = {column.name for column in schema.columns} if schema else set()
        root_depth = len(PurePath(self.root).parts)
        for depth, directory in enumerate(PurePath(os.path.abspath(self.path)).parent.parts):
            key, separator, value = map(unquote, directory.partition("="))
            if key and separator and (depth >= root_depth or key in names):
                partition[key] = None if value in ("", _NULL_PARTITION_VALUE) else value
        return partition


def _iterate_data_files(directory: str) -> Iterator[str]:
    """Yield the files below `directory` in name order, except hidden, metadata and empty files."""
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.startswith(".") or (entry.name.startswith("_") and "=" not in entry.name):
            continue
        if entry.is_dir():
            yield from _iterate_data_files(entry.path)
        elif entry.stat().st_size:
            yield entry.path


def list_input_files(paths: Sequence[str]) -> list[InputFile]:
    """Return the files that `paths` name, or stdin if it is empty. Raise DataError for an empty directory."""
    paths = [path for path in paths if os.path.basename(path) != _SUCCESS_MARKER] or paths or ["-"]
    root = os.path.commonpath(list(map(os.path.abspath, paths)))
    file_paths: list[str] = []
    for path in paths:
        file_paths += _iterate_data_files(path) if path != "-" and os.path.isdir(path) else [path]
    if not file_paths:
        raise DataError(
            f"{paths[0]} has no data files; empty files and names that start with _ or . are skipped"
        )
    return [InputFile(path, root) for path in file_paths]
