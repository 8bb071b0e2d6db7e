"""Default settings on the generated cases, compared with simple baselines and with the reported loss."""

from collections.abc import Iterator

from benchmarks.context import BenchmarkContext
from benchmarks.report import ResultRow
lazy from benchmarks import generated_cases


def measure_defaults(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Test error, reported error and interval coverage on the generated cases, with `work=1`."""
    if context.table_names:  # the cases are not named tables, so --tables selects none
        return
    for case in generated_cases.list_cases():
        if context.limit_row_count(case.row_count) == case.row_count:
            yield _measure_case(case)


def _measure_case(case: generated_cases.Case) -> ResultRow:
    result = generated_cases.run_case(case, work=1)
    is_judged = result.independent_row_count >= generated_cases.MIN_ROWS_TO_JUDGE
    return {
        "case": str(case),
        "error / constant": result.error / result.constant_error,
        "error / tree": result.error / result.tree_error,
        "reported / test error": result.reported_error / result.error,
        "90% intervals cover": result.coverage,
        "failures": (", ".join(result.list_failures()) or "none") if is_judged else "too few rows to judge",
    }
