"""`bearpipe train`, with the spellings of Bear's tutorial. It saves NAME.bear.zst, not in Bear's format.

example:
  memory_bear linear-50.csv 10s -dl1 -o predictions.csv -s linear-50
"""

import argparse

from bearpipe.cli import train
from bearpipe.errors import UsageError
from bearpipe.tutorial.compatibility import add_file_type_arguments, resolve_save_path
lazy from bearpipe.cli.console import ProgressReporter


def _parse_column_list(text: str) -> str:
    return ",".join(item.strip() for item in text.strip().removeprefix("[").removesuffix("]").split(","))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    train.add_arguments(parser)
    parser.set_defaults(follows_tutorial=True)
    add_argument = parser.add_argument
    add_argument("-f", "--has-frequency-column", action="store_true", help="there is one; -c says which")
    add_argument("-c", dest="frequency_column", metavar="COL", help="the same as --frequency-column")
    add_argument(
        "-j",
        "--multi-id-columns",
        dest="id",
        type=_parse_column_list,
        action="append",
        metavar="[COL,...]",
        help="the same as --id",
    )
    add_file_type_arguments(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    if not args.label:
        raise UsageError("say which column to predict with -l; the first is -l0")
    if not args.save and not args.output:
        raise UsageError("name the model with -s, the predictions with -o, or both")
    if args.has_frequency_column and args.frequency_column is None:
        raise UsageError("-f says that there is a frequency column; say which with -c")
    args.save = args.save and resolve_save_path(args.save)
    train.run_command(args, progress)
