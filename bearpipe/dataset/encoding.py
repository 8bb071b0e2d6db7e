"""How a table becomes feature codes and labels. It is stored in the model."""

from msgspec import field

from bearpipe.features.feature import Feature
from bearpipe.io.schema.columns import Schema
from bearpipe.losses import Label, create_loss, get_loss_class
from bearpipe.serialization.record import Struct, require
from bearpipe.utils.arrays import F64x2


class TableEncoding(Struct):
    schema: Schema = field(name="schema")
    features: list[Feature] = field(name="features")
    labels: list[Label] = field(name="labels")
    row_count: int = field(name="n_rows")  # the total frequency
    # An ID column whose values repeat, so that it groups rows as --group would.
    grouping_id: int | None = field(name="grouping_id", default=None)

    def __post_init__(self) -> None:
        column_count = len(self.schema.columns)
        columns = [feature.column for feature in self.features] + [label.column for label in self.labels]
        columns += [] if self.grouping_id is None else [self.grouping_id]
        unknown = [column for column in columns if not 0 <= column < column_count]
        require(not unknown, f"columns: expected column indices below {column_count}, got {unknown[:1]}")
        require(
            self.labels and self.row_count > 0,
            f"columns: expected a label and a row, got {len(self.labels)} labels and {self.row_count} rows",
        )
        for label in self.labels:
            get_loss_class(label.loss).validate_label(label)

    def validate_labels(self, values: F64x2) -> None:
        """Raise ValueError unless `values` [label, row] are valid encoded labels."""
        require(len(values) == len(self.labels), f"labels: expected {len(self.labels)}, got {len(values)}")
        for label, label_values in zip(self.labels, values, strict=True):
            create_loss(label, self.row_count).validate_values(label_values)
