"""The record stream: both framings, and detection of corruption."""

import base64
import io
import zlib
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from msgspec import field

from bearpipe.errors import DataError
from bearpipe.serialization.framing import encode_record, read_records
from bearpipe.serialization.record import Record
from bearpipe.utils.arrays import Array
from tests.support.shell import capture_error, capture_stdout


class SampleRecord(Record):
    KIND = "note"

    text: str = field(name="text")
    array: Array = field(name="array")

    def to_tuple(self):
        values = np.where(self.array == self.array, self.array, 0).tolist()
        return self.text, self.array.dtype, self.array.shape, values, np.isnan(self.array).tolist()


def build_array_strategy(lengths):
    types = st.sampled_from(["u1", "u2", "u8", "i2", "i4", "i8", "f4", "f8"])
    return arrays(types, st.tuples(lengths) | st.tuples(st.integers(0, 3), lengths))


small_streams = st.lists(
    st.builds(SampleRecord, st.text(), build_array_strategy(st.integers(0, 4))), min_size=1, max_size=3
)
# Long enough to be narrowed and compressed.
streams = st.lists(
    st.builds(SampleRecord, st.text(), build_array_strategy(st.sampled_from([0, 3, 3000, 9000]))), max_size=3
)


def decode_stream(data):
    return [
        record.to_tuple()
        for record in read_records(io.BufferedReader(io.BytesIO(data)), "it", [SampleRecord])
    ]


def convert_to_tuples(records):
    return [record.to_tuple() for record in records]


@given(streams, st.lists(st.booleans(), min_size=3), st.booleans())
def test_records_round_trip_in_either_framing_or_a_mixture(records, as_lines, compressed):
    data = b"".join(map(encode_record, records, as_lines, strict=False))
    assert decode_stream(zstandard.compress(data) if compressed else data) == convert_to_tuples(records)


@pytest.mark.parametrize("outlier", [0.5, 256, -40_000, 2**24 + 1, 0.1, 1e300, np.nan, -np.inf])
def test_array_narrowing_preserves_a_single_outlier(outlier):
    record = SampleRecord("", np.arange(20_000.0) % 7)
    assert len(encode_record(record)) < 2000
    record.array[12_346] = outlier
    assert decode_stream(encode_record(record)) == [record.to_tuple()]


@given(streams)
def test_generic_msgpack_library_decodes_a_stream(records):
    """Uses only the specification in docs/records.md."""
    actual = []
    for record in msgpack.Unpacker(io.BytesIO(b"".join(map(encode_record, records)))):
        assert list(record) == ["version", "kind", "key", "crc32", "body"]
        assert record["crc32"] == zlib.crc32(b"note\tnote\t" + record["body"])
        text, wire = msgpack.unpackb(record["body"]).values()
        data, stored = wire["data"], np.dtype("<" + wire["stored"])
        if wire["zstd"]:
            data = (
                np.frombuffer(zstandard.decompress(data), np.uint8).reshape(stored.itemsize, -1).T.tobytes()
            )
        actual.append(
            SampleRecord(text, np.frombuffer(data, stored).astype(wire["dtype"]).reshape(wire["shape"]))
        )
    assert convert_to_tuples(actual) == convert_to_tuples(records)


@given(small_streams)
def test_a_line_is_the_key_and_the_record_in_base64(records):
    line = encode_record(records[0], lines=True)
    assert line == b"note\t" + base64.b64encode(encode_record(records[0])) + b"\n"
    assert (
        decode_stream(line[:-1])
        == decode_stream(line[:-1] + b"\r\n")
        == decode_stream(line[:-1] + b"\t\n")
        == convert_to_tuples(records[:1])
    )


@given(small_streams, st.booleans(), st.randoms())
def test_truncation_is_detected_except_at_record_boundaries(records, lines, rng):
    chunks = [encode_record(record, lines) for record in records]
    complete_count = rng.randrange(len(chunks))
    before, last = b"".join(chunks[:complete_count]), chunks[complete_count].removesuffix(b"\n" * lines)
    assert decode_stream(before) == convert_to_tuples(records[:complete_count])
    for length in range(1, len(last)):
        with pytest.raises(DataError):
            decode_stream(before + last[:length])


@given(small_streams, st.sampled_from(["plain", "lines", "zstd"]), st.integers(1, 255))
def test_a_flipped_byte_never_changes_a_record(records, framing, xor_mask):
    data = b"".join(encode_record(record, framing == "lines") for record in records)
    data = zstandard.ZstdCompressor(write_checksum=True).compress(data) if framing == "zstd" else data
    for position in range(xor_mask % 3, len(data), 3):
        try:
            actual = decode_stream(
                data[:position] + bytes([data[position] ^ xor_mask]) + data[position + 1 :]
            )
        except DataError:
            continue
        assert actual == convert_to_tuples(records)


def test_wrong_input_kind_is_reported():
    Path("t.csv").write_text("1,13\n2,23\n")
    capture_stdout("bearpipe parse -l1 t.csv > t.rec")
    assert "goes through `bearpipe parse` first" in capture_error("bearpipe offset-analyse t.csv")
    assert "holds schema records" in capture_error("bearpipe select t.rec")
    assert "other text is mixed" in capture_error("(cat t.rec; echo done) | bearpipe offset-analyse")
    assert "cut short within a record" in capture_error("head -c 100 t.rec | bearpipe offset-analyse")
