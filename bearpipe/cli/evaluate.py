"""Say how good a model is, beside a constant: on a labelled table, or else on the rows held out in training.

example:
  bearpipe evaluate price test.csv
"""

import argparse
import json

from bearpipe.cli.options import add_jobs_option
from bearpipe.cli.table_options import add_read_options, get_read_options
from bearpipe.errors import UsageError
from bearpipe.utils import machine
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.inspection.population import PopulationSampler
lazy from bearpipe.model.bundle import ModelBundle
lazy from bearpipe.model.files import load_model
lazy from bearpipe.report.describe import ReportData
lazy from bearpipe.report.evaluation import describe_evaluation
lazy from bearpipe.report.evaluation_text import format_evaluation
lazy from bearpipe.stages.evaluate import evaluate_batches
lazy from bearpipe.stages.predict import ModelPredictor
lazy from bearpipe.stages.support.inputs import read_input_rows


def add_model_and_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="with or without .bear.zst; - is stdin")
    parser.add_argument(
        "table",
        nargs="?",
        metavar="TABLE",
        help="rows with labels; - is stdin (default: training's held-out rows)",
    )
    add_jobs_option(parser)
    add_read_options(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="the same facts, as JSON")
    add_model_and_table_arguments(parser)


def load_model_argument(args: argparse.Namespace) -> ModelBundle:
    if args.model == args.table == "-":
        raise UsageError("the model and the rows cannot both be stdin; name a file for TABLE")
    return load_model(args.model)


def evaluate_model(
    bundle: ModelBundle,
    args: argparse.Namespace,
    progress: ProgressReporter,
    sampler: PopulationSampler | None = None,
) -> ReportData:
    """Return the metrics on TABLE, whose rows are added to `sampler`, or else the stored metrics."""
    if args.table is None:
        return describe_evaluation(bundle)

    predictor, schema = (
        ModelPredictor(bundle, args.jobs or machine.count_available_cpus()),
        bundle.encoding.schema,
    )
    header: set[str] = set()
    batches = read_input_rows(
        args.table,
        schema,
        predictor.required_columns,
        get_read_options(args),
        with_labels=True,
        keep_text=False,
        on_progress=progress.record_progress,
        on_header=header.update,
    )
    return describe_evaluation(bundle, evaluate_batches(predictor, batches, header, sampler))


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    data = evaluate_model(load_model_argument(args), args, progress)
    for line in [json.dumps(data)] if args.json else format_evaluation(data):
        print(line)
