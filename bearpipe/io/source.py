"""Reading a file, pipe or terminal as chunks of decompressed bytes."""

import itertools
import os
import select
import stat
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import zstandard

from bearpipe.errors import DataError

CHUNK_BYTES = 8 << 20
PARQUET_MAGIC = b"PAR1\x15"  # includes the next byte, because a column may be named PAR1

_BURST_BYTES = 4096  # a read this large comes from a program, so more data is likely to follow
_BURST_TIMEOUT_SECONDS = 0.005
_DECOMPRESSOR_INPUT_BYTES = 1024  # zstandard expands this to at most 32 MB
_MAX_WINDOW_BYTES = 1 << 31  # as written by `zstd --long=31`
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: zlib.decompressobj(wbits=31),
    b"\x28\xb5\x2f\xfd": lambda: _create_zstandard_decompressor(),
    b"\x50\x2a\x4d\x18": lambda: _create_zstandard_decompressor(),  # pzstd's skippable frame
}
_UNSUPPORTED_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; pipe it through xzcat",
    b"BZh91AY": "compressed with bzip2; pipe it through bzcat",
}
_MAGIC_NUMBERS = (PARQUET_MAGIC, *_DECOMPRESSORS, *_UNSUPPORTED_FORMATS)


def _create_zstandard_decompressor() -> Any:
    return zstandard.ZstdDecompressor(max_window_size=_MAX_WINDOW_BYTES).decompressobj()


def read_chunks(stream: BinaryIO, name: str, is_streaming: bool) -> tuple[bytes, Iterator[bytes]]:
    """Return the first chunk, and an iterator over all chunks including the first, decompressed.

    With `is_streaming`, a chunk holds only the data that has arrived. Raise DataError if the format is
    unsupported.
    """
    chunks = _read_available_chunks(stream) if is_streaming else _read_full_chunks(stream)
    first_chunk = b""
    while any(magic.startswith(first_chunk) for magic in _MAGIC_NUMBERS) and (chunk := next(chunks, b"")):
        first_chunk += chunk
    for magic, description in _UNSUPPORTED_FORMATS.items():
        if first_chunk.startswith(magic):
            raise DataError(f"{name} is {description}")
    for magic, create_decompressor in _DECOMPRESSORS.items():
        if first_chunk.startswith(magic):
            chunks = _decompress_chunks(itertools.chain([first_chunk], chunks), create_decompressor, name)
            first_chunk = next(chunks)
            break
    return first_chunk, itertools.chain([first_chunk], chunks)


def is_regular_file(stream: BinaryIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:  # an in-memory stream has no descriptor
        return False


def _read_full_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Yield chunks of `CHUNK_BYTES`. One `read` would loop in C, where a pending Ctrl-C goes unnoticed."""
    read = getattr(stream, "read1", stream.read)
    parts, size = [], 0
    while part := read(CHUNK_BYTES - size):
        parts.append(part)
        size += len(part)
        if size >= CHUNK_BYTES:
            yield b"".join(parts)
            parts, size = [], 0
    if parts:
        yield b"".join(parts)


def _read_available_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Yield data as it arrives, combining a burst of reads into one chunk."""
    read = getattr(stream, "read1", stream.read)
    while part := read(CHUNK_BYTES):
        parts, size = [part], len(part)
        while _BURST_BYTES <= size < CHUNK_BYTES and _has_pending_data(stream):
            parts.append(part := read(CHUNK_BYTES - size))
            size += len(part)
            if not part:
                break
        yield b"".join(parts)
        if not part:
            return


def _has_pending_data(stream: BinaryIO) -> bool:
    try:
        return bool(select.select([stream], [], [], _BURST_TIMEOUT_SECONDS)[0])
    except OSError, ValueError:  # an in-memory stream has no descriptor, and never blocks
        return True


def _decompress_chunks(
    chunks: Iterator[bytes], create_decompressor: Callable[[], Any], name: str
) -> Iterator[bytes]:
    """Yield the decompressed data of all frames in `chunks`.

    Raise DataError if it is corrupt or truncated.
    """
    decompressor = create_decompressor()
    output = bytearray()
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _DECOMPRESSOR_INPUT_BYTES):
                compressed = chunk[start : start + _DECOMPRESSOR_INPUT_BYTES]
                while compressed:
                    if decompressor.eof:
                        decompressor = create_decompressor()
                    output += decompressor.decompress(compressed)
                    compressed = decompressor.unused_data if decompressor.eof else b""
                while len(output) >= CHUNK_BYTES:
                    yield bytes(memoryview(output)[:CHUNK_BYTES])
                    del output[:CHUNK_BYTES]
    except (zlib.error, zstandard.ZstdError) as error:
        raise DataError(f"{name} is corrupt and cannot be decompressed ({error}); copy it again") from None
    if not decompressor.eof:
        raise DataError(f"{name} is truncated: its compressed data is incomplete; copy it again")
    yield bytes(output)
