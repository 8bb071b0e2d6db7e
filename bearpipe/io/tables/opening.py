"""Opening an input as a text table or a typed table, according to its first bytes."""

import codecs
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from bearpipe.io.options import ReadOptions
from bearpipe.io.schema.columns import Schema
from bearpipe.io.source import PARQUET_MAGIC, is_regular_file, read_chunks
from bearpipe.io.tables.json_lines import JsonLinesTable, is_json_lines
from bearpipe.io.tables.text import TextTable
from bearpipe.io.tables.typed import TypedTable, open_parquet_table
from bearpipe.serialization.pipes import open_input

type Table = TextTable | TypedTable | JsonLinesTable

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@contextmanager
def open_table(
    source: str | BinaryIO, options: ReadOptions, reference_schema: Schema | None, is_streaming: bool
) -> Iterator[Table]:
    """Open a path, "-" or a stream. `reference_schema` gives the separator if none can be detected."""
    with ExitStack() as stack:
        stream: BinaryIO = stack.enter_context(open_input(source)) if isinstance(source, str) else source
        name = getattr(stream, "name", None)
        name = name if isinstance(name, str) and name != "<stdin>" else "stdin"
        is_file_at_start = is_regular_file(stream) and stream.tell() == 0
        is_live = is_streaming and not is_regular_file(stream)
        first_chunk, chunks = read_chunks(stream, name, is_live)
        if options.input_type == "jsonl" or (options.input_type is None and is_json_lines(first_chunk)):
            yield JsonLinesTable(name, chunks, options, allows_new_keys=is_streaming)
            return
        if not first_chunk.startswith(PARQUET_MAGIC) and options.input_type != "parquet":
            table = TextTable(name, chunks, options, reference_schema, is_live)
            table.has_byte_order_mark = first_chunk.startswith(_BYTE_ORDER_MARKS)
            yield table
            return
        # Parquet needs random access, so a pipe or a compressed file is copied to a temporary file.
        if not (is_file_at_start and stream.seek(0) == 0 and stream.read(len(first_chunk)) == first_chunk):
            if is_file_at_start:
                stream.seek(0)
                _, chunks = read_chunks(stream, name, is_streaming=False)
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(chunks)
        yield open_parquet_table(name, stream)
