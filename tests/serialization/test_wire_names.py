"""The wire format does not depend on attribute names, and is strict about fields and versions."""

import io
import zlib

import msgpack
import pytest
from msgspec import field

from bearpipe.errors import DataError
from bearpipe.serialization.codec import pack_value, unpack_value
from bearpipe.serialization.framing import read_records
from bearpipe.serialization.record import EndOfRows, Struct


class Renamed(Struct):
    new_name: int = field(name="old_name")


def test_struct_is_packed_under_its_declared_names():
    assert msgpack.unpackb(pack_value(Renamed(3))) == {"old_name": 3}


def test_undeclared_name_is_rejected_at_class_creation():
    with pytest.raises(TypeError, match="'size' has no wire name"):

        class Undeclared(Struct):
            size: int


def test_unknown_field_is_rejected():
    with pytest.raises(ValueError, match="unknown field `exposure`"):
        unpack_value(msgpack.packb({"old_name": 3, "exposure": 1}), Renamed)


def test_intermediate_record_of_an_earlier_version_is_rejected():
    body = msgpack.packb({"rows": 1})
    envelope = {"version": 1, "kind": "end", "key": "end", "crc32": zlib.crc32(b"end\tend\t" + body)}
    stream = io.BufferedReader(io.BytesIO(msgpack.packb({**envelope, "body": body})))
    with pytest.raises(DataError, match="format version 1, from an earlier bearpipe; rerun"):
        list(read_records(stream, "input", [EndOfRows]))
