"""The longest of the twelve tables: on a short budget, in shards, and as a forecast."""

from collections.abc import Iterator

import numpy as np

from benchmarks import scoring
from benchmarks.context import CATBOOST, BenchmarkContext, TrainingResult
from benchmarks.process import format_bearpipe_command, format_pipeline
from benchmarks.public_tables import FLIGHTS, FLIGHTS_FORECAST, FLIGHTS_SORTED
from benchmarks.report import ResultRow
from benchmarks.table import Table


def measure_flights(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Flights: test RMSE on a 5 s budget; in 8 shards, with one worker; and July's, trained up to June."""
    shuffled, sorted_by_label, forecast = map(
        context.prepare_table, [FLIGHTS, FLIGHTS_SORTED, FLIGHTS_FORECAST]
    )
    yield _build_row(
        "5 s budget",
        context.train_bearpipe(shuffled, 5),
        "catboost",
        context.train_peer(CATBOOST, shuffled).loss,
    )

    unsharded_result = _train_with_pipeline(context, shuffled)
    yield _build_row("unsharded", unsharded_result, "unsharded", unsharded_result.loss)
    for case, table in {"8 shards, shuffled": shuffled, "8 shards, sorted by label": sorted_by_label}.items():
        yield _build_row(
            case, _train_with_pipeline(context, table, "--shards", "8"), "unsharded", unsharded_result.loss
        )

    train_labels, test_labels = (
        scoring.read_labels(forecast, path).to_numpy() for path in (forecast.train_path, forecast.test_path)
    )
    constant_loss = float(np.sqrt(np.mean((test_labels - train_labels.mean()) ** 2)))
    yield _build_row(
        "July",
        context.train_bearpipe(forecast, context.budget, "--time-column", "time_hour"),
        "constant",
        constant_loss,
    )


def _train_with_pipeline(context: BenchmarkContext, table: Table, *shard_options: str) -> TrainingResult:
    budget = context.format_budget(context.budget)
    return context.train_with_script(
        table,
        " ".join(["pipeline", budget, *shard_options]),
        lambda model_path: format_pipeline(
            format_bearpipe_command("parse", "-l", table.label, table.train_path),
            format_bearpipe_command("offset-analyse", *shard_options),
            format_bearpipe_command("build-models", "--time", budget),
            format_bearpipe_command("merge-updates"),
            format_bearpipe_command("select", "-s", model_path),
        ),
    )


def _build_row(case: str, result: TrainingResult, baseline: str, baseline_loss: float) -> ResultRow:
    return {
        "case": case,
        "RMSE": result.loss,
        "baseline": baseline,
        "RMSE / baseline's": result.loss / baseline_loss,
        "seconds": result.seconds,
        "peak MB": result.megabytes,
    }
