"""Counts, amounts and quantiles, compared with early-stopped peers that have the same objective."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import scoring
from benchmarks.context import CATBOOST_STOPPED, LIGHTGBM_STOPPED, BenchmarkContext, format_predict_command
from benchmarks.motor_claims import MotorTables, open_motor_tables
from benchmarks.process import measure_script
from benchmarks.public_tables import (
    DIAMONDS,
    DOCTOR_CONTACTS,
    MEDICAL_EXPENSES,
    PHYSICIAN_VISITS,
    WAGES,
    WEEKS_WORKED,
)
from benchmarks.report import ResultRow, append_geometric_means
from benchmarks.table import Table

_SHORT_BUDGETS = (0.1, 0.3, 1, 3)  # seconds; those below --budget are tried before it


def measure_losses(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test deviance or pinball loss, against the better of stopped LightGBM and stopped CatBoost."""
    with open_motor_tables(context.field_directory) as motor_tables:
        yield from append_geometric_means(
            _compare_with_best_peer(context, table)
            for table in context.select_tables(_list_tables(motor_tables))
        )


def _list_tables(motor_tables: MotorTables) -> list[Table]:
    positive_amount_tables = (motor_tables.severity, DIAMONDS, WAGES)
    tables_by_loss = {
        "poisson": (motor_tables.frequency, PHYSICIAN_VISITS, DOCTOR_CONTACTS),
        "gamma": positive_amount_tables,
        "tweedie:1.5": (motor_tables.pure_premium, MEDICAL_EXPENSES, WEEKS_WORKED),
        "quantile:0.1": positive_amount_tables,
        "quantile:0.9": positive_amount_tables,
    }
    return [replace(table, loss=loss) for loss, tables in tables_by_loss.items() for table in tables if table]


def _compare_with_best_peer(context: BenchmarkContext, table: Table) -> ResultRow:
    peer_results = {peer: context.train_peer(peer, table) for peer in (LIGHTGBM_STOPPED, CATBOOST_STOPPED)}
    best_peer, other_peer = sorted(peer_results, key=lambda peer: peer_results[peer].loss)
    peer_result = peer_results[best_peer]
    bearpipe_result = context.train_bearpipe(table, context.budget)
    budgets = [*(budget for budget in _SHORT_BUDGETS if budget < context.budget), context.budget]
    last_budget, last_result = context.train_until_loss(table, peer_result.loss, budgets).popitem()
    is_reached = last_result.loss <= peer_result.loss
    row: ResultRow = {
        "table": table.name,
        "loss": table.loss,
        "better peer": best_peer.split()[0],
        "peer loss": peer_result.loss,
        "peer s": peer_result.seconds,
        "other peer / peer": peer_results[other_peer].loss / peer_result.loss,
        "bearpipe / peer": bearpipe_result.loss / peer_result.loss,
        "reached": f"{'at' if is_reached else 'NOT by'} {context.format_budget(last_budget)}",
        "time, bearpipe / peer": last_result.seconds / peer_result.seconds if is_reached else None,
    }
    if table.quantile_level:
        return row | {
            "coverage %": 100 * bearpipe_result.scores["coverage"],
            "peer coverage %": 100 * peer_result.scores["coverage"],
        }
    return row | {
        "predicted over label total": _compute_total_ratio(context, table, bearpipe_result.model_path)
    }


def _compute_total_ratio(context: BenchmarkContext, table: Table, model_path: Path) -> float:
    """Return the sum of the predictions over the sum of the labels, on the training rows."""
    measure_script(format_predict_command(model_path, table.train_path, context.predictions_path))
    predicted_total = scoring.read_labels(table, context.predictions_path).sum()
    return predicted_total / scoring.read_labels(table, table.train_path).sum()
