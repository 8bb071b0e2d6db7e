"""Average the models that share a key, and drop retries. It is safe to run any number of times.

example:
  bearpipe merge-updates worker-*.rec | bearpipe select -s price
"""

import argparse

from bearpipe.cli.options import add_lines_option
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.distributed.records import MODEL_RECORDS
lazy from bearpipe.serialization.pipes import read_inputs, write_output
lazy from bearpipe.stages.merge_updates import merge_updates


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="the output of build-models (default: stdin)"
    )
    add_lines_option(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    write_output(progress.count_records(merge_updates(read_inputs(args.files, MODEL_RECORDS))), args.lines)
