"""Run suites: each prints a Markdown table, and saves its results as NAME.md and NAME.json."""

import json
import os
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.context import BenchmarkContext
from benchmarks.options import parse_options
from benchmarks.process import CommandError, format_bearpipe_command, measure_script
from benchmarks.report import ResultRow, format_cell, format_markdown_table
from benchmarks.suites import SUITES


def main() -> int:
    options = parse_options()
    options.results.mkdir(parents=True, exist_ok=True)
    # In the results directory, since TMPDIR may be too small or memory-backed.
    with tempfile.TemporaryDirectory(dir=options.results) as temporary_directory:
        context = BenchmarkContext(
            results_directory=options.results,
            temporary_directory=Path(temporary_directory),
            table_names=options.tables,
            budget=options.budget,
            is_small=options.small,
            plot_path=options.plot,
            peer_python=options.peer_python,
            field_directory=options.field_tables,
        )
        for cache_name in options.fresh:
            context.clear_cache(cache_name)
        measure_script(format_bearpipe_command("compile"))
        failed_suites = [name for name in dict.fromkeys(options.suites) if not _run_suite(context, name)]
    if failed_suites:
        print(f"Failed: {', '.join(failed_suites)}", file=sys.stderr)
    return int(bool(failed_suites))


def _run_suite(context: BenchmarkContext, name: str) -> bool:
    """Run suite `name` and return whether it completed. Rows produced before a failure are reported."""
    start_time, rows, failure = time.perf_counter(), [], None
    try:
        for row in SUITES[name](context):
            rows.append(row)
            fields = (f"{heading} {format_cell(value)}" for heading, value in row.items())
            print(f"{name}: {'; '.join(fields)}", file=sys.stderr)
    except CommandError as error:
        failure = str(error)
        print(f"{name} failed: {failure}", file=sys.stderr)
    if rows:
        _write_report(context, name, rows, failure, time.perf_counter() - start_time)
    elif not failure:
        print(f"{name}: --tables selects none of this suite's tables", file=sys.stderr)
    return not failure


def _write_report(
    context: BenchmarkContext, name: str, rows: list[ResultRow], failure: str | None, seconds: float
) -> None:
    text = f"## {name}\n\n{SUITES[name].__doc__}\n\n{format_markdown_table(rows)}\n"
    if failure:
        text += "\nIncomplete: a command failed.\n"
    print(text, flush=True)
    (context.results_directory / f"{name}.md").write_text(text)
    summary = {
        "arguments": sys.argv[1:],
        "cores": os.process_cpu_count(),
        "versions": {"bearpipe": version("bearpipe"), **context.read_peer_versions()},
        "source": context.source_hash,
        "seconds": seconds,
        "failure": failure,
        "rows": rows,
    }
    (context.results_directory / f"{name}.json").write_text(json.dumps(summary, indent=1))


if __name__ == "__main__":
    sys.exit(main())
