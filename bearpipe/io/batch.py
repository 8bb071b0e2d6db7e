"""A block of parsed rows, with the data needed to write them beside their predictions."""

import numpy as np
from msgspec import field
from msgspec.structs import replace

from bearpipe.io.passthrough import PassthroughColumns
from bearpipe.io.row_operations import take_rows
from bearpipe.io.rows import RowBlock
from bearpipe.io.schema.columns import DecimalMark, Schema
from bearpipe.serialization.record import Struct
from bearpipe.utils.arrays import Array


class Dialect(Struct):
    """The text format in which rows are written."""

    separator: str = field(name="separator")
    decimal: DecimalMark | None = field(name="decimal")
    has_header: bool = field(name="has_header")
    has_byte_order_mark: bool = field(name="byte_order_mark", default=False)
    is_json_lines: bool = field(name="json_lines", default=False)


class Batch(Struct):
    schema: Schema = field(name="schema")
    rows: RowBlock = field(name="rows")
    # None: the input columns are formatted from their parsed values.
    passthrough: PassthroughColumns | None = field(name="echo", default=None)
    dialect: Dialect | None = field(name="dialect", default=None)  # None: the schema's dialect

    def get_dialect(self) -> Dialect:
        return self.dialect or Dialect(self.schema.separator, self.schema.decimal, self.schema.has_header)

    def take_rows(self, mask: Array) -> Batch:
        """Return the rows where `mask` is true."""
        if mask.all():
            return self
        rows = take_rows(self.rows, np.flatnonzero(mask), self.rows.texts)
        return replace(
            self, rows=rows, passthrough=self.passthrough.take_rows(mask) if self.passthrough else None
        )
