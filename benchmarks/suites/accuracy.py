"""Test loss at a fixed budget, compared with the peers'."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import scoring
from benchmarks.context import CATBOOST, LIGHTGBM_L1, PEERS, BenchmarkContext, format_predict_command
from benchmarks.field_tables import load_field_tables
from benchmarks.process import measure_script
from benchmarks.public_tables import OPEN_TABLES, UNSEEN_TABLES
from benchmarks.report import ResultRow, append_geometric_means
from benchmarks.table import Table


def measure_open_tables(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test loss (RMSE or log loss) and training time on the twelve tables, against the peers."""
    return append_geometric_means(
        _compare_with_peers(context, table) for table in context.select_tables(OPEN_TABLES)
    )


def measure_unseen_tables(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test loss and training time on six tables that are never tuned on, against the peers."""
    return append_geometric_means(
        _compare_with_peers(context, table) for table in context.select_tables(UNSEEN_TABLES)
    )


def measure_field_tables(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test loss and training time on the tables in --field-tables, against the peers."""
    # The tables may not be redistributable, so their splits stay outside the project.
    with tempfile.TemporaryDirectory() as split_directory:
        tables = load_field_tables(context.field_directory, Path(split_directory))
        yield from append_geometric_means(
            _compare_with_peers(context, table) for table in context.select_tables(tables)
        )


def measure_forest_loss(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test loss of the forest search, given a quarter of the budget, against the chain's."""

    def measure_table(table: Table) -> ResultRow:
        bearpipe_result = context.train_bearpipe(table, context.budget / 4, "--method", "forest")
        catboost_result = context.train_peer(CATBOOST, table)
        return {
            "table": table.name,
            "forest loss": bearpipe_result.loss,
            "forest / catboost": bearpipe_result.loss / catboost_result.loss,
            "chain / catboost": context.train_bearpipe(table, context.budget).loss / catboost_result.loss,
            "forest s": bearpipe_result.seconds,
        }

    return append_geometric_means(map(measure_table, context.select_tables(OPEN_TABLES)))


def measure_absolute_error(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test MAE under `--loss mae`, against stopped LightGBM with the L1 objective."""

    def measure_table(table: Table) -> ResultRow:
        bearpipe_result = context.train_bearpipe(table, context.budget, "--loss", "mae")
        peer_result = context.train_peer(LIGHTGBM_L1, table)
        return {
            "table": table.name,
            "bearpipe MAE": bearpipe_result.scores["mae"],
            "lightgbm MAE": peer_result.scores["mae"],
            "bearpipe / lightgbm": bearpipe_result.scores["mae"] / peer_result.scores["mae"],
            "bearpipe s": bearpipe_result.seconds,
            "lightgbm s": peer_result.seconds,
        }

    return append_geometric_means(
        map(
            measure_table,
            context.select_tables([table for table in OPEN_TABLES if table.task == "regression"]),
        )
    )


def _compare_with_peers(context: BenchmarkContext, table: Table) -> ResultRow:
    bearpipe_result = context.train_bearpipe(table, context.budget)
    results = {"bearpipe": bearpipe_result} | {peer: context.train_peer(peer, table) for peer in PEERS}
    catboost_result = results[CATBOOST]
    row: ResultRow = {
        "table": table.name,
        "bearpipe loss": bearpipe_result.loss,
        "catboost loss": catboost_result.loss,
    }
    row |= {
        f"{name} / catboost": result.loss / catboost_result.loss
        for name, result in results.items()
        if name != CATBOOST
    }
    row |= {f"{name} s": result.seconds for name, result in results.items()}
    row["model MB"] = bearpipe_result.model_path.stat().st_size / 1e6
    row["reported / test loss"] = (
        context.describe_model(bearpipe_result.model_path)["labels"][0]["loss"] / bearpipe_result.loss
    )
    if table.task == "regression":
        measure_script(
            format_predict_command(
                bearpipe_result.model_path, table.test_path, context.predictions_path, "--interval", 0.9
            )
        )
        row["90% intervals cover"] = scoring.compute_coverage(table, context.predictions_path)
    return row
