"""`bearpipe predict`, with the arguments in the order of Bear's tutorial.

example:
  bear_predict new.csv linear-50 predictions.csv
  bear_predict - linear-50 - -tcsv -Tcsv
"""

import argparse

from bearpipe.cli import predict
from bearpipe.tutorial.compatibility import add_file_type_arguments, resolve_load_path
lazy from bearpipe.cli.console import ProgressReporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="the rows to predict; - is stdin")
    parser.add_argument("model", metavar="MODEL", help="with or without .bear.zst")
    parser.add_argument("output", metavar="OUTPUT", help="- is stdout")
    predict.add_prediction_options(parser)
    add_file_type_arguments(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    args.model = resolve_load_path(args.model)
    predict.run_command(args, progress)
