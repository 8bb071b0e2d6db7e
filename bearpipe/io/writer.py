"""Writing predictions as text, JSON Lines or Parquet: ID and kept columns, then features, then results."""

import codecs
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, BinaryIO, cast

import numpy as np
import polars as pl
import zstandard
from msgspec.structs import replace

from bearpipe.errors import DataError, UsageError
from bearpipe.io.batch import Batch, Dialect
from bearpipe.io.formatting import (
    ColumnValues,
    build_named_frame,
    build_series,
    format_csv,
    format_json_lines,
    rebuild_input_column,
)
from bearpipe.io.formulas import may_contain_formula
from bearpipe.io.passthrough import KEPT_INDEX, PassthroughColumns
from bearpipe.io.schema.columns import Role, Schema
from bearpipe.utils.files import attribute_errors, open_atomic
from bearpipe.utils.text import escape_control_characters, format_names

_SEPARATORS = {"csv": ",", "tsv": "\t"}
_TYPES_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}


class PredictionWriter:
    """Write batches with their result columns to one output stream."""

    def __init__(
        self,
        output: IO[bytes],
        schema: Schema,
        features_out: bool,
        output_type: str | None,
        header: Sequence[str],
        escapes_formulas: bool,
    ) -> None:
        self.escapes_formulas = escapes_formulas
        self.output = output
        self.roles: tuple[Role, ...] = ("id", "feature") if features_out else ("id",)
        self.schema = schema
        self.output_type = output_type
        self.result_names = list(header)
        self.has_started = False
        self.first_batch_format: tuple[Dialect, list[int], list[str]] | None = None
        self.spool_directory: str | None = None  # holds the parts of a Parquet file
        self.part_paths: list[str] = []

    def write_batch(self, batch: Batch, columns: Sequence[tuple[str, ColumnValues]]) -> None:
        """Write the batch's IDs and features, then `columns`, and flush."""
        batch = self._align_columns(batch)
        dialect = self._choose_dialect(batch)
        result_names = self.result_names or [name for name, _ in columns]
        results = [build_series(values, batch.rows.row_count) for _, values in columns]
        if dialect is None or dialect.has_header:
            results += [build_series(None, batch.rows.row_count) for _ in result_names[len(columns) :]]
        input_names = self._get_input_names(batch)
        if dialect is None:
            names, cells = input_names + result_names, self._build_input_columns(batch, None) + results
            if self.output_type == "parquet":
                self._spool_part(names, cells)
            else:
                self._write_text(format_json_lines(names, cells))
            return
        if not self.has_started:
            self.has_started = True
            self._write_header(input_names + result_names, dialect)
        self._write_text(
            self._append_results(batch, results, dialect)
            or format_csv(self._build_input_columns(batch, dialect) + results, dialect, self.escapes_formulas)
        )

    def _align_columns(self, batch: Batch) -> Batch:
        """Return `batch` in the dialect and column order of the first batch, which may be of another file."""
        if not (passthrough := batch.passthrough):
            return batch
        self.first_batch_format = self.first_batch_format or (
            batch.get_dialect(),
            passthrough.column_indices,
            passthrough.names,
        )
        dialect, column_indices, names = self.first_batch_format
        if batch.get_dialect().separator != dialect.separator:
            batch = replace(batch, dialect=dialect)
        if passthrough.column_indices == column_indices:
            return batch
        if sorted(passthrough.column_indices) != sorted(column_indices):
            raise DataError(
                f"one file has the columns {format_names(names)} "
                f"and another {format_names(passthrough.names)}; predict them separately"
            )
        positions = np.empty(len(names), np.int64)
        positions[np.argsort(column_indices, stable=True)] = np.take(
            passthrough.positions, np.argsort(passthrough.column_indices, stable=True)
        )
        aligned = replace(
            passthrough, column_indices=column_indices, names=names, positions=positions.tolist()
        )
        return replace(batch, passthrough=aligned)

    def _write_header(self, names: list[str], dialect: Dialect) -> None:
        if dialect.has_byte_order_mark and not self.output.isatty():
            self.output.write(codecs.BOM_UTF8)
        if dialect.has_header:
            cells = [pl.Series([name or None], dtype=pl.String) for name in names]
            self._write_text(format_csv(cells, dialect, self.escapes_formulas))

    def _choose_dialect(self, batch: Batch) -> Dialect | None:
        """Return the output dialect for `batch`, or None for Parquet and JSON Lines."""
        dialect = batch.get_dialect()
        if self.output_type in ("parquet", "jsonl") or (dialect.is_json_lines and not self.output_type):
            return None
        separator = _SEPARATORS.get(self.output_type or "", dialect.separator)
        return replace(dialect, separator=separator, decimal=dialect.decimal if separator != "," else ".")

    def _get_input_indices(self, schema: Schema) -> list[int]:
        return [*schema.get_column_indices(role) for role in self.roles]

    def _get_input_names(self, batch: Batch) -> list[str]:
        if batch.passthrough:
            return self._select_written(batch.passthrough, batch.passthrough.names)
        return [batch.schema.columns[index].name for index in self._get_input_indices(batch.schema)]

    def _select_written[T](self, passthrough: PassthroughColumns, items: list[T]) -> list[T]:
        """Return those `items`, one per passthrough column, whose column is written."""
        pairs = zip(passthrough.column_indices, items, strict=True)
        return [
            item
            for index, item in pairs
            if index == KEPT_INDEX or self.schema.columns[index].role in self.roles
        ]

    def _build_input_columns(self, batch: Batch, dialect: Dialect | None) -> list[pl.Series]:
        if batch.passthrough:
            return batch.passthrough.read_columns(
                self._select_written(batch.passthrough, batch.passthrough.positions)
            )
        numbers = dict(zip(batch.rows.number_columns, batch.rows.numbers, strict=True))
        return [
            rebuild_input_column(batch, index, numbers.get(index), dialect)
            for index in self._get_input_indices(batch.schema)
        ]

    def _append_results(self, batch: Batch, results: list[pl.Series], dialect: Dialect) -> bytes | None:
        """Return the original input lines with `results` appended, or None if the cells need reformatting."""
        if not (passthrough := batch.passthrough) or not results:
            return None
        positions = self._select_written(passthrough, passthrough.positions)
        rows = passthrough.extract_row_texts(positions, dialect.separator)
        if not rows or (self.escapes_formulas and may_contain_formula(passthrough.data, dialect.separator)):
            return None
        suffix_columns = [build_series(None, len(rows)), *results]
        line_suffixes = format_csv(suffix_columns, dialect, self.escapes_formulas).splitlines(keepends=True)
        if len(line_suffixes) != len(rows):  # a class name contains a line break
            return None
        parts = rows + line_suffixes
        parts[::2], parts[1::2] = rows, line_suffixes
        return b"".join(parts)

    def _write_text(self, text: bytes) -> None:
        """Write and flush `text`, escaping control characters if the output is a terminal."""
        if self.output.isatty():
            lines = text.decode().split("\n")
            text = "\n".join(
                "\t".join(map(escape_control_characters, line.split("\t"))) for line in lines
            ).encode()
        self.output.write(text)
        self.output.flush()

    def _spool_part(self, names: list[str], cells: list[pl.Series]) -> None:
        """Store one part of a Parquet file on disk, because polars writes the file in a single call."""
        with self._create_spool_path(str(len(self.part_paths))) as path:
            build_named_frame(names, cells).write_ipc(path, compression="lz4")
        self.part_paths.append(path)

    @contextmanager
    def _create_spool_path(self, name: str) -> Iterator[str]:
        """Yield a temporary path for polars to write. A failure raises OSError, naming the directory."""
        assert self.spool_directory is not None
        with attribute_errors(os.path.dirname(self.spool_directory)):
            try:
                yield os.path.join(self.spool_directory, name)
            except pl.exceptions.ComputeError as error:
                raise OSError(str(error).partition("\n")[0]) from None

    def finish_parquet(self) -> None:
        """Write the stored parts to the output as one Parquet file."""
        parts = [pl.scan_ipc(part, glob=False) for part in self.part_paths] or [pl.LazyFrame()]
        with self._create_spool_path("output") as path:
            pl.concat(parts, how="diagonal_relaxed").sink_parquet(path)
        # Copied by Python, so that a full disk or a closed pipe raises an OSError with its error number.
        with open(path, "rb") as file:
            shutil.copyfileobj(file, self.output)


@contextmanager
def open_prediction_writer(
    path: str,
    schema: Schema,
    features_out: bool = True,
    output_type: str | None = None,
    header: Sequence[str] = (),
    escapes_formulas: bool = True,
) -> Iterator[PredictionWriter]:
    """Open a writer on `path`, or on stdout for "-".

    The format is `output_type`, else that of the path's suffix, else the input's. `header` names all result
    columns if some writes pass only the first few; their rows are padded if the output has a header. Raise
    UsageError for Parquet output to a terminal.
    """
    stem, suffix = os.path.splitext(path.lower())
    compression = suffix if suffix in (".gz", ".zst") else None
    suffix = os.path.splitext(stem)[1] if compression else suffix
    output_type = output_type or _TYPES_BY_SUFFIX.get(suffix)
    with ExitStack() as stack:
        output = sys.stdout.buffer if path == "-" else stack.enter_context(open_atomic(path))
        if output_type == "parquet" and output.isatty():
            raise UsageError("Parquet is not written to a terminal; name an output file")
        if compression == ".gz":
            output = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 3, output, mtime=0)))
        elif compression == ".zst":
            compressor = zstandard.ZstdCompressor(write_checksum=True)
            output = stack.enter_context(compressor.stream_writer(output, closefd=False))
        writer = PredictionWriter(output, schema, features_out, output_type, header, escapes_formulas)
        if output_type == "parquet":
            writer.spool_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="bearpipe-"))
        yield writer
        if output_type == "parquet":
            writer.finish_parquet()
