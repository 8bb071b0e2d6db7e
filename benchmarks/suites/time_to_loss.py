"""Loss against time: the best model within a limit, and the least time to a peer's loss."""

from collections.abc import Iterator, Sequence

from benchmarks.context import (
    CATBOOST,
    LIGHTGBM_BAGGED,
    LIGHTGBM_STOPPED,
    PEERS,
    BenchmarkContext,
    TrainingResult,
)
from benchmarks.images import IMAGE_TABLES
from benchmarks.public_tables import FLIGHTS, OPEN_TABLES
from benchmarks.report import ResultRow, append_geometric_means
from benchmarks.synthetic import ROWS_5M
from benchmarks.table import Table
lazy from benchmarks.plot import Panel, draw_panels

_BUDGETS = (0.1, 0.2, 0.4, 0.7, 1, 2, 3, 5, 10, 20)
# Every run reads the whole table, so a long table gets fewer budgets.
_LONG_TABLE_BUDGETS = (3, 10, 30, 100)
_MAX_ATTEMPT_COUNT = 4


def measure_time_limited_loss(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test loss with the whole training process limited to a quarter of CatBoost's time (1.5 s at least)."""

    def measure_table(table: Table) -> ResultRow:
        catboost_result = context.train_peer(CATBOOST, table)
        bearpipe_result, timing = _train_within_limit(context, table, max(catboost_result.seconds / 4, 1.5))
        losses = {
            "loss": bearpipe_result.loss,
            "bearpipe / catboost": bearpipe_result.loss / catboost_result.loss,
        }
        return {"table": table.name, "catboost s": catboost_result.seconds} | timing | losses

    return append_geometric_means(map(measure_table, context.select_tables(OPEN_TABLES)))


def measure_time_to_loss(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Time to the test loss of bagged LightGBM on the twelve tables."""
    tables = context.select_tables(OPEN_TABLES)
    yield from append_geometric_means(
        _compare_time_to_loss(context, table, LIGHTGBM_BAGGED, _BUDGETS) for table in tables
    )
    if context.plot_path and tables:
        draw_panels([_build_panel(context, table) for table in tables], context.plot_path)


def measure_long_tables(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Time and memory to the test loss of stopped LightGBM, on flights and on 5 million rows."""
    for table in context.select_tables([FLIGHTS]):
        yield _compare_time_to_loss(context, table, LIGHTGBM_STOPPED, _BUDGETS)
    for table in context.select_tables([ROWS_5M]):
        yield _compare_time_to_loss(context, table, LIGHTGBM_STOPPED, _LONG_TABLE_BUDGETS)


def measure_images(context: BenchmarkContext) -> Iterator[ResultRow]:
    """MNIST and Fashion-MNIST from raw pixels, with the whole training process limited to 20 s."""
    for table in context.select_tables(IMAGE_TABLES):
        yield _build_image_row(table, *_train_within_limit(context, table, 20, "--loss", "log"))


def measure_images_with_long_budget(context: BenchmarkContext) -> Iterator[ResultRow]:
    """MNIST and Fashion-MNIST from raw pixels, with a 5-minute budget."""
    for table in context.select_tables(IMAGE_TABLES):
        result = context.train_bearpipe(table, 300, "--loss", "log")
        yield _build_image_row(
            table, result, {"budget": context.format_budget(300), "bearpipe s": result.seconds}
        )


def _build_image_row(table: Table, result: TrainingResult, timing: ResultRow) -> ResultRow:
    scores = {"accuracy %": 100 * result.scores["accuracy"], "log loss": result.loss}
    return {"table": table.name} | timing | scores | {"peak MB": result.megabytes}


def _train_within_limit(
    context: BenchmarkContext, table: Table, limit_seconds: float, *options: str
) -> tuple[TrainingResult, ResultRow]:
    """Search for the longest budget whose process ends within `limit_seconds`, regardless of loss."""
    budget = _BUDGETS[0]
    result = context.train_bearpipe(table, budget, *options)
    for _ in range(_MAX_ATTEMPT_COUNT):
        # Target 96% of the limit, or timing noise would fail half of the attempts.
        budget = max(_BUDGETS[0], budget + 0.96 * limit_seconds - result.seconds)
        result = context.train_bearpipe(table, budget, *options)
        if result.seconds <= limit_seconds:
            break
    within_limit = "yes" if result.seconds <= limit_seconds else "NO"
    return result, {
        "limit s": limit_seconds,
        "budget": context.format_budget(budget),
        "bearpipe s": result.seconds,
        "in time": within_limit,
    }


def _compare_time_to_loss(
    context: BenchmarkContext, table: Table, peer: str, budgets: Sequence[float]
) -> ResultRow:
    peer_result = context.train_peer(peer, table)
    budget, bearpipe_result = context.train_until_loss(table, peer_result.loss, budgets).popitem()
    is_reached = bearpipe_result.loss <= peer_result.loss
    return {
        "table": table.name,
        "lightgbm loss": peer_result.loss,
        "bearpipe loss": bearpipe_result.loss,
        "reached": f"at {context.format_budget(budget)}"
        if is_reached
        else f"NOT by {context.format_budget(budget)}",
        "lightgbm s": peer_result.seconds,
        "bearpipe s": bearpipe_result.seconds,
        "time, bearpipe / lightgbm": bearpipe_result.seconds / peer_result.seconds if is_reached else None,
        "lightgbm MB": peer_result.megabytes,
        "bearpipe MB": bearpipe_result.megabytes,
    }


def _build_panel(context: BenchmarkContext, table: Table) -> Panel:
    peer_results = {peer: context.train_peer(peer, table) for peer in PEERS}
    results = context.train_until_loss(table, peer_results[LIGHTGBM_BAGGED].loss, _BUDGETS) | {
        context.budget: context.train_bearpipe(table, context.budget)
    }
    return Panel(table.name, [results[budget] for budget in sorted(results)], peer_results)
