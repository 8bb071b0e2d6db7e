"""Write one self-contained page about a model: how good it is, and how it depends on its main features.

example:
  bearpipe report price test.csv -o price.html
"""

import argparse
import logging
import os
import sys

from bearpipe.cli.evaluate import add_model_and_table_arguments, evaluate_model, load_model_argument
from bearpipe.cli.options import check_output_path
from bearpipe.errors import UsageError
from bearpipe.utils import machine
from bearpipe.utils.extras import require_extra
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.inspection.population import PopulationSampler
lazy from bearpipe.model.files import get_model_path
lazy from bearpipe.report.page import render_page
lazy from bearpipe.utils.files import open_atomic

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="-", metavar="PAGE", help="an HTML file (default: stdout)")
    add_model_and_table_arguments(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    require_extra("plot", "report")
    if args.output == "-" and sys.stdout.isatty():
        raise UsageError("stdout is a terminal, and the page is HTML; name its file with -o")
    check_output_path(args.output, args.model, get_model_path(args.model), args.table or args.model)
    title = "Model" if args.model == "-" else os.path.basename(args.model)
    bundle = load_model_argument(args)
    sampler = PopulationSampler(bundle.encoding.features)
    evaluation = evaluate_model(bundle, args, progress, sampler)
    thread_count = args.jobs or machine.count_available_cpus()
    html = render_page(title, bundle, evaluation, sampler.get_population(), thread_count).encode()
    if args.output == "-":
        sys.stdout.buffer.write(html)
        return
    with open_atomic(args.output) as file:
        file.write(html)
    logger.info(f"saved {args.output}")
