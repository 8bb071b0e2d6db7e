"""Build one worker's models from a binned table. Many workers may write to one pipe.

example:
  for w in 0 1; do bearpipe build-models --worker $w/2 --time 20s < train.rec & done |
      bearpipe merge-updates | bearpipe select -s price
"""

import argparse
import dataclasses
import itertools
import re

from bearpipe.cli.options import add_build_options, add_lines_option, get_build_options
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.dataset.spec import DatasetSpec
lazy from bearpipe.serialization.pipes import (
    exit_on_broken_pipe,
    read_first_record,
    read_inputs,
    write_output,
)
lazy from bearpipe.stages.build_models import build_models
lazy from bearpipe.stages.support.shards import BINNED_RECORDS


def _parse_worker(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N-1")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="the output of offset-analyse (default: stdin)"
    )
    parser.add_argument(
        "--worker", type=_parse_worker, default=(0, 1), metavar="I/N", help="worker I of N (default: 0/1)"
    )
    parser.add_argument("--layout", metavar="FILE", help="the layout, if the input is shards without it")
    add_lines_option(parser)
    add_build_options(parser, default_jobs=1)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    options = dataclasses.replace(get_build_options(args), worker=args.worker[0], worker_count=args.worker[1])
    specs = [read_first_record(args.layout, DatasetSpec)] if args.layout else []
    exit_on_broken_pipe()
    records = itertools.chain(specs, read_inputs(args.files, BINNED_RECORDS))
    models = build_models(records, options, on_progress=progress.record_progress)
    write_output(progress.count_records(models), args.lines)
