"""Size limits and format versions of the record stream."""

import base64
import zlib

import msgpack
import pytest
import zstandard

from bearpipe.serialization.codec import pack_value
from bearpipe.serialization.framing import FORMAT_VERSION
from tests.support.shell import capture_error


def encode_header(kind, crc32, length, version=FORMAT_VERSION):
    """Return the bytes of a record that precede its body."""
    empty = msgpack.packb({"version": version, "kind": kind, "key": kind, "crc32": crc32, "body": b""})
    return empty[:-2] + b"\xc6" + length.to_bytes(4)


def write_compressed(chunks):
    with zstandard.ZstdCompressor(level=1).stream_writer(open("bomb.bear.zst", "wb")) as out:
        for chunk in chunks:
            out.write(chunk)


def encode_with_checksum(kind, chunks):
    crc32 = zlib.crc32(f"{kind}\t{kind}\t".encode())
    for chunk in chunks:
        crc32 = zlib.crc32(chunk, crc32)
    return [encode_header(kind, crc32, sum(map(len, chunks))), *chunks]


MEGABYTE = bytes(1 << 20)
DECOMPRESSION_BOMBS = {
    "holds no bearpipe records": lambda: [MEGABYTE] * 200,
    "limit of 1 GB)": lambda: [encode_header("model", 0, 2**32 - 1), *[MEGABYTE] * 200],
    "fails its checksum": lambda: [encode_header("model", 0, 1000 << 20), *[MEGABYTE] * 1000],
    "does not fit in memory": lambda: encode_with_checksum(
        "model", [b"\xc6" + (1020 << 20).to_bytes(4), *[MEGABYTE] * 1020]
    ),
    "values": lambda: encode_with_checksum(
        "model", [b"\xdc\xff\xff", *[b"\xdc\x03\xe8" + b"\x90" * 1000] * 0xFFFF]
    ),
    "limit of 512 MB": lambda: [
        b"model\t" + base64.b64encode(encode_header("model", 0, 0))[:16],
        *[MEGABYTE] * 520,
    ],
}
# The limit is on CPU time, so that machine load cannot fail the test.
RESOURCE_LIMITS = "ulimit -v 2000000; ulimit -t 5; "


@pytest.mark.parametrize("expected", DECOMPRESSION_BOMBS)
def test_decompression_bomb_is_rejected_within_resource_limits(expected):
    write_compressed(DECOMPRESSION_BOMBS[expected]())
    assert expected in capture_error(RESOURCE_LIMITS + "bearpipe describe bomb")


@pytest.mark.parametrize("shape", [[1, 2**30], [0, 2**30], [2**40, 2**40]])
def test_oversized_array_is_rejected(shape):
    numbers = {"dtype": "f8", "shape": shape, "stored": "u1", "zstd": True, "data": zstandard.compress(b"")}
    write_compressed(
        encode_with_checksum("rows", [pack_value({"number_columns": [], "numbers": numbers, "texts": {}})])
    )
    assert "limit of 1 GB a record" in capture_error(
        RESOURCE_LIMITS + "bearpipe offset-analyse < bomb.bear.zst"
    )


def test_newer_format_version_is_reported():
    write_compressed([encode_header("model", 0, 5, FORMAT_VERSION + 1), b"later"])
    for command in ("describe bomb", "predict bomb", "dump bomb.bear.zst"):
        message = capture_error(f"bearpipe {command}")
        assert f"format version {FORMAT_VERSION + 1}" in message and message.endswith("upgrade bearpipe")
