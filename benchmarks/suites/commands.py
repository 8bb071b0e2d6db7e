"""Time and peak memory of every command."""

import sys
from collections.abc import Iterator

from benchmarks.context import BenchmarkContext, format_predict_command
from benchmarks.process import format_bearpipe_command, format_command, format_pipeline, measure_script
from benchmarks.public_tables import CONCRETE
from benchmarks.report import ResultRow
from benchmarks.synthetic import ROWS_2M, WIDE_TABLE
from benchmarks.table import Table

_ESTIMATOR_SCRIPT = """
import sys
import polars
from bearpipe.sklearn import BearRegressor

features = polars.read_csv(sys.argv[1], infer_schema_length=1000)
labels = features.drop_in_place(sys.argv[2])
BearRegressor(time=float(sys.argv[3].removesuffix("ms")) / 1000).fit(features, labels).predict(features)
"""


def measure_commands(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Every command on a small, a long and a wide table, with a 1 s budget where it takes one."""
    scripts_by_table = {
        table.name: _format_scripts(context, table)
        for table in context.select_tables([CONCRETE, ROWS_2M, WIDE_TABLE])
    }
    for command in next(iter(scripts_by_table.values()), ()):
        row: ResultRow = {"command": command}
        for name, scripts_by_command in scripts_by_table.items():
            usage = measure_script(scripts_by_command[command])
            row |= {f"{name} s": usage.seconds, f"{name} MB": usage.megabytes}
        yield row


def _format_scripts(context: BenchmarkContext, table: Table) -> dict[str, str]:
    """Return a script per command, in execution order: later ones read the output of earlier ones."""
    parsed_path, binned_path, updates_path, merged_path, model_path, report_path = (
        context.temporary_directory / f"{table.name}.{suffix}"
        for suffix in ("parsed", "binned", "built", "merged", "bear.zst", "html")
    )
    input_path, budget = table.train_path, context.format_budget(1)
    return {
        "parse": format_pipeline(
            format_bearpipe_command("parse", "-l", table.label, input_path), output_path=parsed_path
        ),
        "offset-analyse": format_pipeline(
            format_bearpipe_command("offset-analyse"), input_path=parsed_path, output_path=binned_path
        ),
        "build-models": format_pipeline(
            format_bearpipe_command("build-models", "--time", budget),
            input_path=binned_path,
            output_path=updates_path,
        ),
        "merge-updates": format_pipeline(
            format_bearpipe_command("merge-updates"), input_path=updates_path, output_path=merged_path
        ),
        "select": format_pipeline(
            format_bearpipe_command("select", "-s", model_path), input_path=merged_path
        ),
        "train": format_bearpipe_command("train", input_path, budget, "-l", table.label, "-s", model_path),
        "predict": format_predict_command(model_path, input_path, context.predictions_path),
        "predict --explain": format_predict_command(
            model_path, input_path, context.predictions_path, "--explain"
        ),
        "predict --interval": format_predict_command(
            model_path, input_path, context.predictions_path, "--interval", 0.9
        ),
        "describe": format_bearpipe_command("describe", model_path),
        "dump": format_pipeline(format_bearpipe_command("dump"), input_path=merged_path),
        "evaluate": format_bearpipe_command("evaluate", model_path, input_path),
        "report": format_bearpipe_command("report", model_path, input_path, "-o", report_path),
        "diagnose": format_bearpipe_command("diagnose", input_path, "-l", table.label, "--time", budget),
        "BearRegressor, fit and predict": format_command(
            sys.executable, "-c", _ESTIMATOR_SCRIPT, input_path, table.label, budget
        ),
    }
