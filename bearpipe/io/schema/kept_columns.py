"""Resolving --keep: the input columns that are copied to the predictions."""

from collections.abc import Sequence

from bearpipe.io.schema.columns import Schema
from bearpipe.io.schema.matching import ColumnMapping
from bearpipe.io.schema.roles import ColumnResolver


def resolve_kept_columns(
    references: Sequence[str],
    schema: Schema,
    mapping: ColumnMapping,
    input_schema: Schema | None,
    table_name: str,
) -> dict[int, str]:
    """Return the output name of each kept column, by position. Raise UsageError if one is unknown."""
    if not references:
        return {}
    input_names = mapping.header.cells if mapping.header else []
    input_names = [column.name for column in input_schema.columns] if input_schema else input_names
    names = dict(enumerate(input_names[: mapping.width]))
    for index, position in mapping.positions.items():
        names.setdefault(position, schema.columns[index].name)
    resolver = ColumnResolver(
        [names.get(position, "") for position in range(mapping.total_width)], table_name
    )
    label_positions = {mapping.positions.get(index) for index in schema.get_column_indices("label")}
    return {
        position: names.get(position, "") + (".actual" if position in label_positions else "")
        for position in resolver.resolve_columns("--keep", references)
    }
