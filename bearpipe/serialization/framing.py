"""Records as bytes: plain concatenated msgpack, or `key TAB base64 LF` lines. See docs/records.md."""

import binascii
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import msgpack
import zstandard

from bearpipe.errors import BearError, DataError
from bearpipe.serialization.codec import MAX_RECORD_BYTES, pack_value, unpack_value
from bearpipe.serialization.record import Record

FORMAT_VERSION = 2
MAX_LINE_BYTES = 1 << 29
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAP_HEADER = b"\x85"
_RECORD_PREFIX = _MAP_HEADER + msgpack.packb("version")
_LENGTH_BYTES = {b"\xc4": 1, b"\xc5": 2, b"\xc6": 4}  # msgpack's bin 8, 16 and 32
_LINE_START = re.compile(rb"([a-z][!-~]*)\t(?=%s)" % binascii.b2a_base64(_RECORD_PREFIX, newline=False))


class Frame(NamedTuple):
    """A record whose checksum has been verified, and whose body is still packed."""

    kind: str
    key: str
    body: bytes
    version: int = FORMAT_VERSION


def _compute_checksum(frame: Frame) -> int:
    return zlib.crc32(frame.body, zlib.crc32(f"{frame.kind}\t{frame.key}\t".encode()))


def encode_record(record: Record, lines: bool = False) -> bytes:
    frame = Frame(record.KIND, record.key, pack_value(record))
    envelope = {
        "version": FORMAT_VERSION,
        "kind": frame.kind,
        "key": frame.key,
        "crc32": _compute_checksum(frame),
    }
    data = msgpack.packb({**envelope, "body": frame.body})
    if len(data) > (MAX_LINE_BYTES * 2 // 3 if lines else MAX_RECORD_BYTES):
        raise DataError(
            f"a {frame.kind} record is over the size limit; use fewer columns or a shorter budget"
        )
    return b"%s\t%s" % (frame.key.encode(), binascii.b2a_base64(data)) if lines else data


def is_record_stream(head: bytes) -> bool:
    """Return whether `head` is the start of an uncompressed stream, in either framing."""
    return head.startswith(_RECORD_PREFIX) or _LINE_START.match(head) is not None


def _read_packed_frame(stream: Any, name: str) -> Frame:
    # One byte at a time, so that the body is read straight from the stream and nothing is read past it.
    unpacker = msgpack.Unpacker(stream, read_size=1, max_buffer_size=4096)
    envelope = {}
    unpacker.read_map_header()
    for field, expected_type in (("version", int), ("kind", str), ("key", str), ("crc32", int)):
        if unpacker.unpack() != field or not isinstance(value := unpacker.unpack(), expected_type):
            raise ValueError(
                f"record envelope: expected the field {field!r}, of type {expected_type.__name__}"
            )
        envelope[field] = value
        if field == "version" and value not in range(1, FORMAT_VERSION + 1):
            raise DataError(
                f"{name} is in format version {value}, and this bearpipe reads up to {FORMAT_VERSION}; "
                "upgrade bearpipe"
            )
    if unpacker.unpack() != "body" or (marker := stream.read(1)) not in _LENGTH_BYTES:
        raise ValueError("record envelope: expected the field 'body', of type binary")
    length = int.from_bytes(stream.read(_LENGTH_BYTES[marker]))
    if length > MAX_RECORD_BYTES:
        raise ValueError(f"a record of {length:,} bytes exceeds the limit of 1 GB")
    frame = Frame(str(envelope["kind"]), str(envelope["key"]), stream.read(length), int(envelope["version"]))
    if len(frame.body) < length:
        raise msgpack.OutOfData
    if _compute_checksum(frame) != envelope["crc32"]:
        raise ValueError("a record fails its checksum")
    return frame


def _read_line_frame(stream: io.BufferedReader, name: str, is_first: bool) -> Frame:
    line = stream.readline(256)
    start = _LINE_START.match(line)
    if start is None and is_first:
        raise DataError(f"{name} holds no bearpipe records; a table goes through `bearpipe parse` first")
    if start is None:
        raise ValueError("other text is mixed with the records")
    if not line.endswith(b"\n"):
        line += stream.readline(MAX_LINE_BYTES)
    if len(line) > MAX_LINE_BYTES:
        raise ValueError("a line exceeds the limit of 512 MB")
    data = io.BytesIO(binascii.a2b_base64(line[start.end() :].rstrip(), strict_mode=True))
    frame = _read_packed_frame(data, name)
    if frame.key.encode() != start[1] or data.read(1):
        raise ValueError(f"a line with key {start[1]!r:.60} does not match its record")
    return frame


def read_frames(stream: io.BufferedReader, name: str) -> Iterator[Frame]:
    """Read either framing, or a zstandard-compressed stream such as a model file."""
    with translate_decode_errors(name):
        if stream.peek(1)[:1] == ZSTD_MAGIC[:1]:
            decompressed: Any = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            stream = io.BufferedReader(decompressed)
        is_first = True
        try:
            while first := stream.peek(1)[:1]:
                yield (
                    _read_packed_frame(stream, name)
                    if first == _MAP_HEADER
                    else _read_line_frame(stream, name, is_first)
                )
                is_first = False
        except msgpack.OutOfData:
            raise DataError(f"{name} is cut short within a record; rerun the command that wrote it") from None


def make_corruption_error(name: str, problem: object) -> DataError:
    return DataError(
        f"{name} is damaged ({str(problem)[:200] or 'malformed'}); rerun the command that wrote it"
    )


@contextmanager
def translate_decode_errors(name: str) -> Iterator[None]:
    """Raise a ValueError or a decoding error as a DataError that says input `name` is damaged."""
    try:
        yield
    except BearError:
        raise
    except (ValueError, msgpack.UnpackException, zstandard.ZstdError) as error:
        raise make_corruption_error(name, error) from None
    except MemoryError:
        raise DataError(f"{name} does not fit in memory; it is damaged, or needs a larger machine") from None


def read_records(stream: io.BufferedReader, name: str, types: Iterable[type[Record]]) -> Iterator[Any]:
    types_by_kind = {record_type.KIND: record_type for record_type in types}
    for frame in read_frames(stream, name):
        if frame.kind not in types_by_kind:
            raise DataError(
                f"{name} holds {frame.kind} records, not {' or '.join(types_by_kind)}; "
                "the order of stages is parse, offset-analyse, build-models, merge-updates, select"
            )
        with translate_decode_errors(name):
            record_type = types_by_kind[frame.kind]
            migrate = partial(record_type.migrate_fields, version=frame.version)
            record = unpack_value(
                frame.body, record_type, migrate if frame.version < FORMAT_VERSION else None
            )
        yield record
