"""The cost of monotone constraints that are true of the data, and a sweep for violations of them."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import scoring
from benchmarks.context import BenchmarkContext, format_predict_command
from benchmarks.motor_claims import MotorTables, open_motor_tables
from benchmarks.process import measure_script
from benchmarks.public_tables import CONCRETE, DIAMONDS, PHYSICIAN_VISITS, WAGES
from benchmarks.report import ResultRow, append_geometric_means
from benchmarks.synthetic import INCREASING_FEATURES, ROWS_20K
from benchmarks.table import Table

type Constraints = dict[str, str]  # feature name to "increasing" or "decreasing"

_SWEPT_ROW_COUNT = 500
_SWEPT_VALUE_COUNT = 100


def measure_constraints(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test loss with true monotone constraints over that without, and violations in sweeps of test rows."""
    with open_motor_tables(context.field_directory) as motor_tables:
        yield from append_geometric_means(
            _compare_with_unconstrained(context, selected_table, constraints)
            for table, constraints in _list_cases(motor_tables)
            for selected_table in context.select_tables([table])
        )


def _list_cases(motor_tables: MotorTables) -> list[tuple[Table, Constraints]]:
    cases = [
        (motor_tables.frequency, "poisson", {"bm": "increasing"}),
        (motor_tables.pure_premium, "tweedie:1.5", {"bm": "increasing"}),
        (DIAMONDS, "gamma", {"carat": "increasing"}),
        (WAGES, "quantile:0.9", {"education": "increasing"}),
        (PHYSICIAN_VISITS, "poisson", {"chronic": "increasing"}),
        (CONCRETE, None, {"cement": "increasing", "age": "increasing", "water": "decreasing"}),
        (ROWS_20K, None, dict.fromkeys(INCREASING_FEATURES, "increasing")),
    ]
    return [(replace(table, loss=loss), constraints) for table, loss, constraints in cases if table]


def _compare_with_unconstrained(
    context: BenchmarkContext, table: Table, constraints: Constraints
) -> ResultRow:
    options = [f"--{direction}={feature}" for feature, direction in constraints.items()]
    constrained_result = context.train_bearpipe(table, context.budget, *options)
    unconstrained_result = context.train_bearpipe(table, context.budget)
    rows = pl.read_csv(table.test_path, infer_schema=False).drop(table.label).head(_SWEPT_ROW_COUNT)

    def count_all_violations(model_path: Path) -> int:
        return sum(
            _count_violations(context, table, model_path, rows, feature, direction)
            for feature, direction in constraints.items()
        )

    return {
        "table": table.name,
        "loss": table.loss or "rmse",
        "constraints": ", ".join(f"{feature} {direction}" for feature, direction in constraints.items()),
        "unconstrained loss": unconstrained_result.loss,
        "constrained / unconstrained": constrained_result.loss / unconstrained_result.loss,
        "sweeps": len(rows) * len(constraints),
        "violations": count_all_violations(constrained_result.model_path),
        "violations, unconstrained": count_all_violations(unconstrained_result.model_path),
    }


def _count_violations(
    context: BenchmarkContext,
    table: Table,
    model_path: Path,
    rows: pl.DataFrame,
    feature: str,
    direction: str,
) -> int:
    """Return how many of `rows` have a prediction that moves against `direction` as `feature` increases."""
    values = _select_sweep_values(table, feature)
    sweep_rows = rows[np.repeat(np.arange(len(rows)), len(values))]
    # In TMPDIR, since rows of a field table must stay outside the project.
    with tempfile.NamedTemporaryFile(suffix=".csv") as sweep_file:
        sweep_rows.with_columns(pl.Series(feature, np.tile(values, len(rows)))).write_csv(sweep_file.name)
        measure_script(format_predict_command(model_path, Path(sweep_file.name), context.predictions_path))
    predictions = scoring.read_labels(table, context.predictions_path).to_numpy().reshape(len(rows), -1)
    differences = np.diff(predictions, axis=1)
    return int((differences < 0 if direction == "increasing" else differences > 0).any(axis=1).sum())


def _select_sweep_values(table: Table, feature: str) -> np.ndarray:
    """Return ascending quantiles of the distinct training values of `feature`, and one beyond each end."""
    column = pl.read_csv(table.train_path, columns=[feature], schema_overrides={feature: pl.Float64})[feature]
    levels = np.linspace(0, 1, _SWEPT_VALUE_COUNT)
    values = np.unique(np.quantile(column.drop_nulls().unique().to_numpy(), levels, method="nearest"))
    return np.concatenate([[values[0] - 1], values, [values[-1] + 1]])
