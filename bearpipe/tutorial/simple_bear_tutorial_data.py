"""Write noisy rows of y = 3x + 10, for x from -2.5 to 2.5, and then 250 evenly spaced rows to predict.

example:
  simple_bear_tutorial_data linear-50.csv -r19680707

Bear's random generator is unpublished, so a seed gives other rows here than it does there.
"""

import argparse
import gzip
import math
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack

from bearpipe.cli.options import check_output_path, parse_count
from bearpipe.utils.files import open_atomic
lazy from bearpipe.cli.console import ProgressReporter

_MAX_ABS_X = 2.5
_PREDICTION_ROW_COUNT = 250


def _parse_number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _parse_percentage(text: str) -> float:
    if not 0 <= (value := _parse_number(text)) <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to 100")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("output", metavar="OUTPUT", help="CSV, compressed if it ends in .gz; - is stdout")
    add_argument("-r", "--seed", type=int, help="default: a new one each time")
    add_argument("-t", "--training-rows", type=parse_count, default=50, metavar="N", help="default: 50")
    add_argument(
        "-n",
        "--missing-percentage",
        type=_parse_percentage,
        default=0,
        metavar="P",
        help="leave x out of about P%% of the training rows, and add an empty row to predict",
    )
    for flag, default, help_text in (
        ("--weight", 3, "the multiple of x"),
        ("--bias", 10, "the constant"),
        ("--quadratic", 0, "the multiple of x squared"),
        ("--missing-bias", 100, "added to the constant where x is missing"),
        ("--noise", 1.5, "the standard deviation of the normal noise"),
    ):
        add_argument(
            flag, type=_parse_number, default=default, metavar="X", help=f"{help_text} (default: {default})"
        )


def _generate_lines(args: argparse.Namespace) -> Iterator[str]:
    rng = random.Random(args.seed)
    for _ in range(args.training_rows):
        x, noisy_bias = rng.uniform(-_MAX_ABS_X, _MAX_ABS_X), rng.normalvariate(args.bias, args.noise)
        if rng.random() < args.missing_percentage / 100:
            yield f",{noisy_bias + args.missing_bias!r}\n"
        else:
            yield f"{x!r},{noisy_bias + args.weight * x + args.quadratic * x * x!r}\n"
    if args.missing_percentage:
        yield "\n"
    for index in range(_PREDICTION_ROW_COUNT):
        yield f"{_MAX_ABS_X * ((2 * index + 1) / _PREDICTION_ROW_COUNT - 1):.2f}\n"


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    check_output_path(args.output)
    with ExitStack() as stack:
        file = sys.stdout.buffer if args.output == "-" else stack.enter_context(open_atomic(args.output))
        is_compressed = args.output.endswith(".gz")
        stream = (
            stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0)) if is_compressed else file
        )
        stream.writelines(line.encode() for line in _generate_lines(args))
