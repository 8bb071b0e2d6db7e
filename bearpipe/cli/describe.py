"""Say what a model is: its columns, its loss, and the features and parts that matter.

example:
  bearpipe describe price
"""

import argparse
import json

lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.model.files import load_model
lazy from bearpipe.report.describe import describe_model
lazy from bearpipe.report.describe_text import format_description


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default="-", metavar="MODEL", help="default: stdin")
    parser.add_argument("-v", "--verbose", action="store_true", help="add every hypercube")
    parser.add_argument("--json", action="store_true", help="the same facts, as JSON")


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    data = describe_model(load_model(args.model), args.verbose)
    for line in [json.dumps(data)] if args.json else format_description(data):
        print(line)
