"""Show any records, or a model, as JSON Lines.

example:
  bearpipe parse -l price train.csv | bearpipe dump | head -1
"""

import argparse

lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.serialization.pipes import read_inputs
lazy from bearpipe.stages.dump import ALL_RECORDS, dump_records


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="default: stdin")


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    for line in dump_records(read_inputs(args.files, ALL_RECORDS)):
        print(line)
