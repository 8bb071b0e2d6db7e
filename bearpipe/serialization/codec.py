"""Structs to msgpack and back, with every field checked against its declared type.

An array is a map of `dtype`, `shape`, `stored`, `zstd` and `data`. `data` holds little-endian items of type
`stored`, which is narrower than `dtype` when that loses nothing. With `zstd`, the items' first bytes come
first, then their second bytes and so on, and the whole is compressed.
"""

import math
from collections.abc import Callable
from typing import Any, get_args

import msgpack
import msgspec
import numpy as np
import zstandard

from bearpipe.utils.arrays import Array

MAX_RECORD_BYTES = 1 << 30
MAX_VALUES = 1 << 25  # in all the lists and maps of a record
_MAX_CONTAINER_LENGTH = 1 << 24  # of one list or map
_CONTAINER_OVERHEAD = 16  # the overhead of a list or map, in values
_DTYPES = frozenset(["u1", "u2", "u8", "i2", "i4", "i8", "f4", "f8"])
_NARROWER_DTYPES = {"f8": ("u1", "i2", "f4"), "i8": ("u1", "i2", "i4"), "i4": ("u1", "i2")}
_SAMPLE_SIZE = 4096  # items sampled before the whole array is processed
_SMALL_ARRAY_BYTES = 2048
_MAX_COMPRESSION_RATIO = 0.7  # compress only if the sample shrinks below this fraction


def _narrow_dtype(items: Array) -> Array:
    """Return `items` in the narrowest dtype that represents them exactly."""
    with np.errstate(all="ignore"):
        for dtype in _NARROWER_DTYPES.get(items.dtype.str[1:], ()):
            for subset in (items[:: 1 + len(items) // _SAMPLE_SIZE], items):
                narrowed = subset.astype(dtype)
                if not np.array_equal(narrowed, subset, equal_nan=dtype == "f4"):
                    break
            else:
                return narrowed
    return items


def _compress_items(items: Array) -> bytes:
    """Return the byte planes of `items`, compressed with zstd."""
    byte_planes = np.ascontiguousarray(items).view(np.uint8).reshape(-1, items.itemsize).T
    return zstandard.ZstdCompressor(level=1).compress(byte_planes.tobytes())


def _encode_array(array: Array) -> dict[str, Any]:
    is_small = array.nbytes <= _SMALL_ARRAY_BYTES
    items = array.ravel() if is_small else _narrow_dtype(array.ravel())
    items = items.astype(items.dtype.newbyteorder("<"), copy=False)
    sample = items[len(items) // 2 :][:_SAMPLE_SIZE]
    should_compress = not is_small and len(_compress_items(sample)) < _MAX_COMPRESSION_RATIO * sample.nbytes
    return {
        "dtype": array.dtype.str[1:],
        "shape": array.shape,
        "stored": items.dtype.str[1:],
        "zstd": should_compress,
        "data": _compress_items(items) if should_compress else items.data.cast("B"),
    }


class _EncodedArray(msgspec.Struct):
    dtype: str
    shape: list[int]
    stored: str
    zstd: bool
    data: bytes


class ArrayDecoder:
    """Decodes the arrays of one record, within the limit on their total size."""

    def __init__(self) -> None:
        self.remaining_bytes = MAX_RECORD_BYTES

    def __call__(self, expected_type: Any, fields: Any) -> Array:
        """Return the array that `fields` encodes. Raise ValueError unless it is a valid `expected_type`."""
        encoded = msgspec.convert(fields, _EncodedArray)
        if encoded.dtype not in _DTYPES:
            raise ValueError(f"array dtype: expected one of {sorted(_DTYPES)}, got {encoded.dtype!r:.40}")
        storage_dtypes = [encoded.dtype, *_NARROWER_DTYPES.get(encoded.dtype, ())]
        if encoded.stored not in storage_dtypes:
            raise ValueError(f"array stored: expected one of {storage_dtypes}, got {encoded.stored!r:.40}")
        shape_type, dtype_type = get_args(expected_type)
        if shape_type is not Any and (
            len(get_args(shape_type)) != len(encoded.shape)
            or get_args(dtype_type)[0] != np.dtype(encoded.dtype)
        ):
            raise ValueError(
                "array dtype and shape: "
                f"expected {len(get_args(shape_type))}-d {np.dtype(get_args(dtype_type)[0])}, "
                f"got {len(encoded.shape)}-d {np.dtype(encoded.dtype)}"
            )
        stored_dtype = np.dtype("<" + encoded.stored)
        if len(encoded.shape) > 2 or min(encoded.shape, default=-1) < 0:
            raise ValueError(f"array shape: expected 1 or 2 non-negative lengths, got {encoded.shape!r:.80}")
        item_count = math.prod(encoded.shape)
        # A block with no columns has no items, but its consumer allocates memory for each row.
        self.remaining_bytes -= max(item_count, *encoded.shape) * np.dtype(encoded.dtype).itemsize
        if self.remaining_bytes < 0:
            raise ValueError(
                "array shape: expected arrays within the limit of 1 GB a record, "
                f"got {MAX_RECORD_BYTES - self.remaining_bytes:,} bytes with shape {encoded.shape}"
            )
        byte_count = zstandard.frame_content_size(encoded.data) if encoded.zstd else len(encoded.data)
        if byte_count != item_count * stored_dtype.itemsize:
            raise ValueError(
                f"array data: expected {item_count * stored_dtype.itemsize} bytes for shape {encoded.shape}, "
                f"got {byte_count}"
            )
        if encoded.zstd:
            byte_planes = np.frombuffer(zstandard.decompress(encoded.data), np.uint8).reshape(
                stored_dtype.itemsize, -1
            )
            items = np.stack(list(byte_planes), axis=1).view(stored_dtype)
        else:
            items = np.frombuffer(encoded.data, stored_dtype)
        return items.astype(encoded.dtype, copy=False).reshape(encoded.shape)


def get_wire_fields(struct: msgspec.Struct) -> dict[str, Any]:
    """Return the fields of `struct`, keyed by their declared wire names."""
    config = struct.__struct_config__
    fields = dict(zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True))
    return {config.tag_field: config.tag, **fields} if config.tag_field else fields


def _encode_custom_type(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        return get_wire_fields(value)
    return _encode_array(value) if isinstance(value, np.ndarray) else value.item()


def pack_value(value: Any) -> bytes:
    """Return `value` as msgpack. It may contain structs, arrays and numpy scalars."""
    return msgpack.packb(value, default=_encode_custom_type)


def _unpack_fields(data: bytes) -> Any:
    """Return `data` as built-in types. Raise ValueError if it holds more than MAX_VALUES values.

    One byte of msgpack can become a 60-byte object, so the limit on bytes does not bound memory.
    """
    value_count = 0

    def count_values(container: Any) -> Any:
        nonlocal value_count
        value_count += _CONTAINER_OVERHEAD + len(container)
        if value_count > MAX_VALUES:
            raise ValueError(f"record: expected at most {MAX_VALUES:,} values, got at least {value_count:,}")
        return container

    return msgpack.unpackb(
        data,
        strict_map_key=False,
        list_hook=count_values,
        object_hook=count_values,
        max_array_len=min(_MAX_CONTAINER_LENGTH, len(data)),
        max_map_len=min(_MAX_CONTAINER_LENGTH, len(data)),
    )


def unpack_value[T](data: bytes, expected_type: type[T], migrate: Callable[[Any], Any] | None = None) -> T:
    """Return `data` as `expected_type`, after `migrate`. Raise ValueError if it is invalid."""
    try:
        fields = _unpack_fields(data)
        return msgspec.convert(migrate(fields) if migrate else fields, expected_type, dec_hook=ArrayDecoder())
    except (msgspec.ValidationError, zstandard.ZstdError, TypeError, OverflowError) as error:
        raise ValueError(error) from error
