"""An LRU cache of arrays that evicts to a temporary file."""

import logging

import numpy as np

from bearpipe.utils.arrays import F32
from bearpipe.utils.temporary_file import TemporaryFile

_logger = logging.getLogger(__name__)


class DiskBackedCache:
    """Float32 arrays of `length` elements, by index. At most `memory` bytes, or one array, stay in memory."""

    def __init__(self, length: int, memory: int) -> None:
        self._array_bytes = 4 * length
        self._capacity = max(memory // max(self._array_bytes, 1), 1)
        self._in_memory: dict[int, F32] = {}  # least recently used first
        self._file: TemporaryFile | None = None

    def __setitem__(self, index: int, array: F32) -> None:
        self._in_memory.pop(index, None)
        self._in_memory[index] = array
        if len(self._in_memory) > self._capacity:
            if self._file is None:
                _logger.info("the models' residuals exceed -g; swapping them to a temporary file")
                self._file = TemporaryFile()
            evicted_index = next(iter(self._in_memory))
            self._file.write_bytes(evicted_index * self._array_bytes, self._in_memory[evicted_index].data)
            del self._in_memory[evicted_index]

    def __getitem__(self, index: int) -> F32:
        array = self._in_memory.get(index)
        if array is None:
            assert self._file is not None
            array = np.frombuffer(
                self._file.read_bytes(index * self._array_bytes, self._array_bytes), np.float32
            )
        self[index] = array
        return array
