"""Say whether more rows, new features, more time or other bagging would make a better model.

example:
  bearpipe diagnose train.csv -l price --time 1m --plot curves.png
"""

import argparse
import json
import logging
import os

from bearpipe.cli.options import add_build_options, check_output_path, get_build_options
from bearpipe.cli.table_options import (
    add_column_options,
    add_read_options,
    get_column_options,
    get_read_options,
)
from bearpipe.utils.extras import require_extra
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.io.reader import read_for_training
lazy from bearpipe.report.diagnosis import summarize_studies
lazy from bearpipe.report.diagnosis_plot import save_curves
lazy from bearpipe.report.diagnosis_text import format_diagnosis
lazy from bearpipe.stages.diagnose import diagnose_table

logger = logging.getLogger(__name__)


def _parse_image_path(path: str) -> str:
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{path!r} does not end in .png, .svg or .pdf")
    return path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables", nargs="+", metavar="TABLE", help="files or directories of tables; - is stdin"
    )
    parser.add_argument("--corners", action="store_true", help="also compare --bagging and --max-features")
    parser.add_argument(
        "--plot", type=_parse_image_path, metavar="FILE", help="draw the curves, as PNG, SVG or PDF"
    )
    parser.add_argument("--json", action="store_true", help="the same facts, as JSON")
    add_column_options(parser)
    add_build_options(parser)
    add_read_options(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    options = get_build_options(args)
    if args.plot:
        require_extra("plot", "--plot")
        check_output_path(args.plot, *args.tables)
    batches = read_for_training(args.tables, get_column_options(args), get_read_options(args))
    data = summarize_studies(diagnose_table(batches, options, args.corners, progress.record_progress))
    for line in [json.dumps(data)] if args.json else format_diagnosis(data):
        print(line)
    if args.plot:
        save_curves(data, args.plot)
        logger.info(f"saved {args.plot}")
