"""Converting the raw batches of one table: each column's type is inferred once, then enforced."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from bearpipe.io.batch import Batch, Dialect
from bearpipe.io.options import ReadOptions
from bearpipe.io.parsing.column_parser import ColumnParser, RejectedRowsError
from bearpipe.io.parsing.kinds import infer_column_kinds
from bearpipe.io.parsing.numbers import parse_plain_numbers
from bearpipe.io.parsing.repeated_headers import RepeatedHeaderFilter
from bearpipe.io.parsing.role_values import SCALE_ROLES, check_scales
from bearpipe.io.parsing.texts import cast_to_text, encode_texts
from bearpipe.io.passthrough import KEPT_INDEX, PassthroughColumns, build_passthrough_columns
from bearpipe.io.raw_batch import RawBatch
from bearpipe.io.row_operations import find_labelled_rows, get_numbers
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import Schema
from bearpipe.io.schema.matching import ColumnMapping
from bearpipe.losses import get_loss_class
from bearpipe.utils.arrays import F64, I64

_MAX_FREQUENCY = 10**12


class BatchConverter(ColumnParser):
    """Parse the columns in `selected_indices`. In training, also add what is inferred to `schema`."""

    def __init__(
        self,
        schema: Schema,
        mapping: ColumnMapping,
        selected_indices: Iterable[int],
        options: ReadOptions,
        separator: str,
        is_training: bool,
        keep_text: bool,
        kept_columns: dict[int, str] | None = None,
    ) -> None:
        super().__init__(schema, mapping, options, separator, is_training)
        self.width = mapping.width
        self.header_filter = RepeatedHeaderFilter(self.header)
        self.separator = separator
        present_indices = sorted(set(selected_indices) & self.positions.keys())
        roles = {index: schema.columns[index].role for index in present_indices}
        self.id_indices = [index for index in present_indices if roles[index] == "id"]
        self.label_indices = [index for index in present_indices if roles[index] == "label"]
        self.scale_indices = [index for index in present_indices if roles[index] in SCALE_ROLES]
        self.frequency_index = next((index for index in present_indices if roles[index] == "frequency"), None)
        self.value_indices = [
            index
            for index in present_indices
            if roles[index] not in ("id", "frequency") or index == schema.time_column
        ]
        self.passthrough_columns = (
            self._select_passthrough_columns(kept_columns or {}) if keep_text or kept_columns else None
        )
        # With partitions, the output is built from the split cells, which must therefore keep their text.
        self.requires_text = bool(mapping.partition_values) and self.passthrough_columns is not None

    def _select_passthrough_columns(self, kept_columns: dict[int, str]) -> dict[int, tuple[int, str]]:
        """Return the schema index and output name of the ID, kept and feature columns, by position."""
        header_names = (
            dict(enumerate(self.header.cells[: self.width])) if self.header and not self.is_training else {}
        )
        order = sorted(self.positions, key=None if self.is_training else self.positions.__getitem__)
        ids, features = (
            {
                self.positions[index]: (index, header_names.get(self.positions[index], column.name))
                for index in order
                if (column := self.schema.columns[index]).role == role
            }
            for role in ("id", "feature")
        )
        kept = {position: (KEPT_INDEX, name) for position, name in kept_columns.items()}
        return ids | kept | features | kept

    def get_plain_number_positions(self) -> set[int]:
        """Return the positions that polars may parse as floats, which is much faster than through text."""
        if self.requires_text or not self.number_parser.is_decimal_point_assumed():
            return set()
        columns = self.schema.columns
        return {
            self.positions[index]
            for index in self.value_indices
            if columns[index].kind == "number"
            and columns[index].role != "id"
            and self.positions[index] < self.width
        }

    def convert_batch(self, raw_batch: RawBatch) -> tuple[Batch, RawBatch]:
        """Return the parsed batch, and the rows of `raw_batch` that it holds."""
        raw_batch = self.header_filter.drop_headers(raw_batch)
        while True:
            try:
                return self._convert_rows(raw_batch)
            except RejectedRowsError as error:
                raw_batch = raw_batch.take_rows(~np.isin(raw_batch.lines, error.lines))

    def _convert_rows(self, raw_batch: RawBatch) -> tuple[Batch, RawBatch]:
        frequencies = None
        if self.frequency_index is not None:
            frequencies = self._read_numbers(raw_batch, [self.frequency_index])[0]
            if not (is_kept := frequencies != 0).all():
                raw_batch, frequencies = raw_batch.take_rows(is_kept), frequencies[is_kept]
        if self.is_training:
            self._infer_kinds(raw_batch)
        columns = self.schema.columns
        number_columns = [index for index in self.value_indices if columns[index].kind in ("number", "date")]
        texts = {
            index: self._read_texts(raw_batch, index)
            for index in self.value_indices
            if columns[index].kind == "text"
        }
        texts |= {
            index: encode_texts(cast_to_text(self._get_cells(raw_batch, index))) for index in self.id_indices
        }
        numbers = self._read_numbers(raw_batch, number_columns)
        rows = RowBlock(number_columns, numbers, texts, utc_times=self._read_utc_times(raw_batch))
        self._check_labels(raw_batch, rows)
        self._check_scales(raw_batch, rows)
        if frequencies is not None:
            rows = replace(rows, frequencies=self._validate_frequencies(raw_batch, rows, frequencies))
        if self.is_training:
            self._record_decimal_mark()
        dialect = Dialect(
            self.separator,
            self.number_parser.mark or self.number_parser.default_mark,
            self.header is not None,
        )
        batch = Batch(
            self.schema, rows, self._build_passthrough(raw_batch), None if self.is_training else dialect
        )
        return batch, raw_batch

    def _infer_kinds(self, raw_batch: RawBatch) -> None:
        """Infer the kind of each column that has had no value so far, and store it in `schema`."""
        columns = list(self.schema.columns)
        untyped_indices = [index for index in self.value_indices if columns[index].kind == "empty"]
        cells = [self._get_cells(raw_batch, index) for index in untyped_indices]
        is_typed = [raw_batch.is_typed(self.positions[index]) for index in untyped_indices]
        columns_with_kinds = infer_column_kinds(
            [columns[index] for index in untyped_indices], cells, is_typed, self.missing_markers
        )
        inferred = dict(zip(untyped_indices, columns_with_kinds, strict=True))
        if (time_index := self.schema.time_column) in inferred and inferred[time_index].spelling == "numbers":
            inferred[time_index] = replace(columns[time_index], kind="number")  # ordered, so not codes
        for index in self.id_indices:
            if columns[index].kind == "empty" and index not in inferred:
                inferred[index] = replace(columns[index], kind="text")
        for index in [*self.scale_indices, *([] if self.frequency_index is None else [self.frequency_index])]:
            if columns[index].kind == "empty" and inferred.get(index, columns[index]).kind != "number":
                inferred[index] = replace(columns[index], kind="number")
        if newly_typed := {index: column for index, column in inferred.items() if column.kind != "empty"}:
            self.schema = replace(
                self.schema, columns=[newly_typed.get(index, column) for index, column in enumerate(columns)]
            )
            for index in newly_typed:
                self._check_kind(raw_batch, index)

    def _check_kind(self, raw_batch: RawBatch, index: int) -> None:
        """Raise DataError if the kind of column `index` is invalid for its role or for the loss."""
        column, loss = self.schema.columns[index], self.schema.loss
        if column.kind == "text" and index == self.schema.time_column:
            problem = "is not a number or a date, as the --time-column must be"
        elif (
            column.role == "label"
            and column.kind == "text"
            and loss
            and not get_loss_class(loss).is_classification
        ):
            problem = f"is a class, and --loss {loss} needs a label of numbers; pass --loss log"
        elif column.role == "label" and column.kind == "date":
            problem = "is a date, which cannot be a label; convert it to a number, or pass --category"
        else:
            return
        cells = cast_to_text(self._get_cells(raw_batch, index))
        _, unparsed_rows = parse_plain_numbers(cells)
        row = unparsed_rows[0] if len(unparsed_rows) else cells.is_not_null().arg_true()[0]
        raise self._build_cell_error(raw_batch, row, index, problem)

    def _record_decimal_mark(self) -> None:
        """Store the decimal mark in `schema`, for later rows that are ambiguous."""
        if (
            self.schema.decimal is None
            and self.number_parser.mark
            and self.separator == self.schema.separator
        ):
            self.schema = replace(self.schema, decimal=self.number_parser.mark)

    def _check_labels(self, raw_batch: RawBatch, rows: RowBlock) -> None:
        """Raise DataError if a numeric label is infinite, or is invalid for the loss."""
        loss_class = get_loss_class(self.schema.loss) if self.schema.loss else None
        for index in self.label_indices:
            if index in rows.number_columns:
                label_values = rows.numbers[rows.number_columns.index(index)]
                if (is_invalid := np.isinf(label_values)).any():
                    problem = "is infinite, which a label cannot be; correct it, or pass --missing TEXT"
                    raise self._build_cell_error(raw_batch, int(is_invalid.argmax()), index, problem)
                if loss_class and (is_invalid := loss_class.find_invalid_labels(label_values)).any():
                    problem = (
                        f"{loss_class.invalid_label_reason}, which --loss {self.schema.loss} cannot take; "
                        f"correct it, or use --loss {loss_class.alternative_loss}"
                    )
                    raise self._build_cell_error(raw_batch, int(is_invalid.argmax()), index, problem)

    def _check_scales(self, raw_batch: RawBatch, rows: RowBlock) -> None:
        """Raise DataError if a weight or an exposure is invalid."""
        if not self.scale_indices:
            return
        is_labelled = find_labelled_rows(self.schema, rows) if self.label_indices else None
        for index in self.scale_indices:
            with self._translate_cell_errors(raw_batch, [index]):
                check_scales(self.schema.columns[index].role, get_numbers(rows, index), is_labelled)

    def _validate_frequencies(self, raw_batch: RawBatch, rows: RowBlock, frequencies: F64) -> I64:
        """Return `frequencies` as integers. Raise DataError if one is not an integer in the valid range."""
        assert self.frequency_index is not None
        frequencies = np.where(np.isnan(frequencies) & ~find_labelled_rows(self.schema, rows), 1, frequencies)
        is_valid = (
            (frequencies == np.floor(frequencies)) & (frequencies >= 0) & (frequencies <= _MAX_FREQUENCY)
        )
        if not is_valid.all():
            problem = f"is not a frequency; give an integer from 0 to {_MAX_FREQUENCY:,}"
            raise self._build_cell_error(raw_batch, int(is_valid.argmin()), self.frequency_index, problem)
        return frequencies.astype(np.int64)

    def _build_passthrough(self, raw_batch: RawBatch) -> PassthroughColumns | None:
        if (columns := self.passthrough_columns) is None:
            return None
        indices, names = [index for index, _ in columns.values()], [name for _, name in columns.values()]
        return build_passthrough_columns(raw_batch, indices, names, list(columns))
