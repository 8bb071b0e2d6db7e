"""A queue of structs that spills to a temporary file once it exceeds a memory limit."""

import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import closing

from bearpipe.serialization.codec import pack_value, unpack_value
from bearpipe.serialization.record import Struct
from bearpipe.utils.temporary_file import TemporaryFile


class Spool[S: Struct]:
    """Items of `item_type`, of which the first `memory` bytes stay in memory."""

    def __init__(self, item_type: type[S], memory: int) -> None:
        self._item_type = item_type
        self._remaining_bytes = memory
        self._in_memory: deque[S] = deque()
        self._offsets = [0]  # boundaries of the items in the file
        self._file: TemporaryFile | None = None

    def append(self, item: S, byte_count: int) -> None:
        """Add `item`, which occupies `byte_count` bytes in memory. Raise OSError if spilling it fails."""
        self._remaining_bytes -= byte_count
        if self._remaining_bytes >= 0:
            self._in_memory.append(item)
            return
        self._file = self._file or TemporaryFile()
        data = pack_value(item)
        self._file.write_bytes(self._offsets[-1], data)
        self._offsets.append(self._offsets[-1] + len(data))

    def drain(self) -> Iterator[S]:
        """Yield the items in order, releasing each."""
        while self._in_memory:
            yield self._in_memory.popleft()
        if self._file is not None:
            with closing(self._file) as file:
                for start, stop in itertools.pairwise(self._offsets):
                    yield unpack_value(file.read_bytes(start, stop - start), self._item_type)
