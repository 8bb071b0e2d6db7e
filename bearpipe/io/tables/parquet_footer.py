"""Reading the sizes of a Parquet file's row groups, which polars does not expose.

The footer is a struct in Thrift's compact protocol. Fields are keyed by their IDs in parquet.thrift.
"""

import io
import os
from typing import Any, BinaryIO

_MAX_FOOTER_BYTES = 1 << 18  # a longer one would be slow to decode in Python
_ROW_GROUPS, _TOTAL_BYTE_SIZE, _NUM_ROWS = 4, 2, 3
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


def _read_varint(footer: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = footer.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _read_value(footer: BinaryIO, value_type: int) -> Any:
    """Return the next value. Raise LookupError if the footer is malformed."""
    if value_type in (_I16, _I32, _I64):
        zigzag = _read_varint(footer)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if value_type == _STRUCT:
        fields, field_id = {}, 0
        while header := footer.read(1)[0]:
            field_id = field_id + (header >> 4) if header >> 4 else _read_value(footer, _I16)
            fields[field_id] = None if header & 15 in (_TRUE, _FALSE) else _read_value(footer, header & 15)
        return fields
    if value_type in (_LIST, _SET):
        length, item_type = divmod(footer.read(1)[0], 16)
        length = _read_varint(footer) if length == 15 else length
        return [_read_value(footer, item_type) for _ in range(min(length, _MAX_FOOTER_BYTES))]
    if value_type == _BINARY:
        return footer.read(min(_read_varint(footer), _MAX_FOOTER_BYTES))
    return footer.read({_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[value_type])[0]


def read_row_group_sizes(file: BinaryIO) -> list[tuple[int, int]]:
    """Return each row group's decompressed byte count and row count, or none if the footer is unreadable."""
    try:
        file.seek(-8, os.SEEK_END)
        if (footer_bytes := int.from_bytes(file.read(4), "little")) > _MAX_FOOTER_BYTES:
            return []
        file.seek(-8 - footer_bytes, os.SEEK_END)
        groups = _read_value(io.BytesIO(file.read(footer_bytes)), _STRUCT)[_ROW_GROUPS]
        return [(int(group[_TOTAL_BYTE_SIZE]), int(group[_NUM_ROWS])) for group in groups]
    except LookupError, OSError, RecursionError, TypeError, ValueError:  # polars reports what is wrong
        return []
