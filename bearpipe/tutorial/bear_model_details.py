"""`bearpipe describe`, under its name in Bear's tutorial.

example:
  bear_model_details linear-50 -v
"""

import argparse

from bearpipe.cli import describe
from bearpipe.tutorial.compatibility import resolve_load_path
lazy from bearpipe.cli.console import ProgressReporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    describe.add_arguments(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    args.model = resolve_load_path(args.model)
    describe.run_command(args, progress)
