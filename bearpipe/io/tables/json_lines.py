"""Reading JSON Lines, one object per row, as raw batches."""

import dataclasses
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from bearpipe.errors import DataError
from bearpipe.io.csv.blocks import BlockSplitter, TextBlock
from bearpipe.io.csv.decoding import transcode_to_utf8
from bearpipe.io.options import ReadOptions, RejectedRow
from bearpipe.io.raw_batch import MAX_BATCH_CELLS, RawBatch, check_column_count
from bearpipe.io.tables.head import HeadRow
from bearpipe.utils.text import format_names

_FIRST_KEY = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
_NATIVE_TYPES: dict[frozenset[type], type[pl.DataType]] = {
    frozenset([str]): pl.String,
    frozenset([bool]): pl.Boolean,
    frozenset([int]): pl.Int64,
    frozenset([float]): pl.Float64,
    frozenset([int, float]): pl.Float64,
}

type _Objects = dict[int, dict[str, Any]]  # by line number


def is_json_lines(first_chunk: bytes) -> bool:
    return _FIRST_KEY.match(first_chunk) is not None


def _build_column(name: str, values: list[Any]) -> pl.Series:
    """Return `values` in their common type, or else as text."""
    try:
        return pl.Series(name, values, _NATIVE_TYPES[frozenset(map(type, values)) - {type(None)}])
    except KeyError, OverflowError, TypeError, UnicodeError:
        texts = (value if value is None or isinstance(value, str) else json.dumps(value) for value in values)
        return pl.Series(name, [text and text.encode(errors="replace").decode() for text in texts], pl.String)


class JsonLinesTable:
    """A JSON Lines input. The keys in its first block are the only row of `head`."""

    separator = ","

    def __init__(
        self, name: str, chunks: Iterator[bytes], options: ReadOptions, allows_new_keys: bool
    ) -> None:
        self.name = name
        self.on_reject = options.on_reject
        self.allows_new_keys = allows_new_keys
        self.head: list[HeadRow] = []
        self.keys: list[str] = []
        splitter = BlockSplitter(name, dataclasses.replace(options, quotes=False), lambda _: ",", False)
        blocks = splitter.iterate_blocks(transcode_to_utf8(chunks, options.encoding), 0)
        self.object_blocks: Iterator[_Objects] = filter(None, map(self._decode_block, blocks))

    def _decode_block(self, block: TextBlock) -> _Objects:
        objects = {}
        for row in np.flatnonzero(~block.find_blank_rows()).tolist():
            text, line = block.get_row_text(row).decode(), int(block.lines[row])
            try:
                value = json.loads(text)
            except ValueError, RecursionError:
                value = None
            if isinstance(value, dict):
                objects[line] = value
                continue
            message = (
                f"{self.name}, line {line}: the line is not a JSON object; write one object on each line"
            )
            if not self.on_reject:
                raise DataError(message)
            self.on_reject([RejectedRow(line, message, text)])
        return objects

    def read_head(self) -> Iterator[int]:
        if objects := next(self.object_blocks, None):
            self.keys = list(dict.fromkeys(itertools.chain.from_iterable(objects.values())))
            check_column_count(len(self.keys), self.name)
            self.head = [HeadRow(0, [key.encode(errors="replace").decode().strip() for key in self.keys])]
            self.object_blocks = itertools.chain([objects], self.object_blocks)
        return iter(())

    def iterate_batches(
        self, width: int, after_line: int, keep_blank: bool, get_number_positions: object
    ) -> Iterator[RawBatch]:
        """Yield at least one batch. The parameters after `width` apply only to a text table."""
        if not self.head:
            frame = pl.DataFrame(schema=dict.fromkeys(map(str, range(width)), pl.String))
            yield RawBatch(frame, np.empty(0, np.int64), f"{self.name}, line")
        for objects in self.object_blocks:
            if not self.allows_new_keys:
                self._check_keys(objects)
            for lines in itertools.batched(objects, max(1, MAX_BATCH_CELLS // width), strict=False):
                rows = [objects[line] for line in lines]
                columns = [
                    _build_column(str(position), [row.get(key) for row in rows])
                    for position, key in enumerate(self.keys)
                ]
                yield RawBatch(pl.DataFrame(columns), np.array(lines), f"{self.name}, line")

    def _check_keys(self, objects: _Objects) -> None:
        known_keys = set(self.keys)
        for line, row in objects.items():
            if not known_keys.issuperset(row):
                new_keys = format_names(sorted(row.keys() - known_keys))
                raise DataError(
                    f"{self.name}, line {line}: the first rows lack {new_keys}; "
                    "give every key in line 1, with null for a missing value"
                )
