"""Scaling of the stages with the number of bytes, rows, updates and workers."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.context import BenchmarkContext, format_predict_command
from benchmarks.process import format_bearpipe_command, format_pipeline, measure_script
from benchmarks.public_tables import DIAMONDS, FLIGHTS, OPEN_TABLES
from benchmarks.report import ResultRow
from benchmarks.synthetic import GIGABYTE_TABLE, LINE, ROWS_2M, ROWS_20M, TWO_ROWS
from benchmarks.table import Table

_FOREST_SECONDS = 5
_TASK_COUNT = 4
_MAPPER_COUNT = 100
_MAPPER_SECONDS = 0.5


def measure_parse_throughput(context: BenchmarkContext) -> Iterator[ResultRow]:
    """`parse` on a 1 GB CSV file of numbers and text."""
    table = context.prepare_table(GIGABYTE_TABLE)
    usage = measure_script(_format_parse_command(table))
    file_megabytes = table.train_path.stat().st_size / 1e6
    yield {
        "file MB": file_megabytes,
        "seconds": usage.seconds,
        "MB/s": file_megabytes / usage.seconds,
        "peak MB": usage.megabytes,
    }


def measure_update_rate(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Forest updates in the final model, per second of the whole training process."""
    for table in context.select_tables([TWO_ROWS, LINE]):
        result = context.train_bearpipe(table, _FOREST_SECONDS, "--method", "forest")
        update_count = sum(entry["updates"] for entry in context.describe_model(result.model_path)["models"])
        yield {
            "table": table.name,
            "updates": update_count,
            "seconds": result.seconds,
            "a second": update_count / result.seconds,
        }


def measure_worker_speedup(context: BenchmarkContext) -> Iterator[ResultRow]:
    """Two workers against one, on the same `--work`."""
    for table in context.select_tables([DIAMONDS], OPEN_TABLES):
        binned_path = _write_binned_table(context, table)
        single_worker, first_worker, second_worker = (
            format_pipeline(
                format_bearpipe_command("build-models", "--work", _TASK_COUNT, "--worker", worker),
                input_path=binned_path,
            )
            for worker in ("0/1", "0/2", "1/2")
        )
        model_path = context.temporary_directory / "model"
        train_arguments = (
            "train",
            table.train_path,
            "-l",
            table.label,
            "--work",
            _TASK_COUNT,
            "-s",
            model_path,
        )
        cases = {
            "build-models": (single_worker, f"{first_worker} & {second_worker}; wait $!"),
            "train --jobs": (
                format_bearpipe_command(*train_arguments, "--jobs", 1),
                format_bearpipe_command(*train_arguments, "--jobs", 2),
            ),
        }
        for case, scripts in cases.items():
            serial_seconds, parallel_seconds = (measure_script(script).seconds for script in scripts)
            yield {
                "table": table.name,
                "case": case,
                "one s": serial_seconds,
                "two s": parallel_seconds,
                "speed-up": serial_seconds / parallel_seconds,
            }


def measure_row_scaling(context: BenchmarkContext) -> Iterator[ResultRow]:
    """2 million against 20 million rows of 20 features. Both are predicted by the longer table's model."""
    short_table, long_table = context.prepare_table(ROWS_2M), context.prepare_table(ROWS_20M)
    result = context.train_bearpipe(long_table, context.budget, "-g", "1G")
    parsed_paths = {
        table.name: context.temporary_directory / f"{table.name}.rec" for table in (short_table, long_table)
    }
    for table in (short_table, long_table):  # untimed, since writing gigabytes would measure the disk
        measure_script(format_pipeline(_format_parse_command(table), output_path=parsed_paths[table.name]))
    os.sync()
    steps = {
        "parse": _format_parse_command,
        "offset-analyse": lambda table: format_pipeline(
            format_bearpipe_command("offset-analyse"), input_path=parsed_paths[table.name]
        ),
        "predict": lambda table: format_predict_command(
            result.model_path, table.train_path, context.predictions_path
        ),
    }
    short_usages, long_usages = (
        [measure_script(format_script(table)) for format_script in steps.values()]
        for table in (short_table, long_table)
    )
    for path in parsed_paths.values():
        path.unlink()
    for step, short_usage, long_usage in zip(steps, short_usages, long_usages, strict=True):
        yield {
            "step": step,
            "2 million s": short_usage.seconds,
            "20 million s": long_usage.seconds,
            "time, 20 / 2": long_usage.seconds / short_usage.seconds,
            "2 million MB": short_usage.megabytes,
            "20 million MB": long_usage.megabytes,
        }
    yield {
        "step": "train -g 1G",
        "20 million s": result.seconds,
        "20 million MB": result.megabytes,
        "RMSE": result.loss,
    }


def measure_merge(context: BenchmarkContext) -> Iterator[ResultRow]:
    """100 mappers' output, half a second's work each, through `merge-updates | select`."""
    mapper_count = 4 if context.is_small else _MAPPER_COUNT
    for table in context.select_tables([FLIGHTS], OPEN_TABLES):
        output_paths = _run_mappers(context, table, mapper_count)
        model_path = context.temporary_directory / "merged.bear.zst"
        usage = measure_script(
            format_pipeline(
                format_bearpipe_command("merge-updates", *output_paths),
                format_bearpipe_command("select", "-s", model_path),
            )
        )
        yield {
            "table": table.name,
            "mappers": mapper_count,
            "bytes a mapper": sum(path.stat().st_size for path in output_paths) // mapper_count,
            "seconds": usage.seconds,
            "peak MB": usage.megabytes,
            "model bytes": model_path.stat().st_size,
        }


def _format_parse_command(table: Table) -> str:
    return format_bearpipe_command("parse", "-l", table.label, table.train_path)


def _write_binned_table(context: BenchmarkContext, table: Table) -> Path:
    path = context.temporary_directory / "binned.rec"
    measure_script(
        format_pipeline(
            _format_parse_command(table), format_bearpipe_command("offset-analyse"), output_path=path
        )
    )
    return path


def _run_mappers(context: BenchmarkContext, table: Table, mapper_count: int) -> list[Path]:
    binned_path, budget = _write_binned_table(context, table), context.format_budget(_MAPPER_SECONDS)

    def run_mapper(worker: int) -> Path:
        path = context.temporary_directory / f"mapper-{worker}.rec"
        build_command = format_bearpipe_command(
            "build-models", "--worker", f"{worker}/{mapper_count}", "--time", budget
        )
        measure_script(format_pipeline(build_command, input_path=binned_path, output_path=path))
        return path

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return list(pool.map(run_mapper, range(mapper_count)))
