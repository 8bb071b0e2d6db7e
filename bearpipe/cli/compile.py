"""Compile all kernels for this machine's processor, so that no later command has to.

example:
  BEARPIPE_CACHE=kernels bearpipe compile
"""

import argparse

lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.jit.runtime import load_all_kernels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    load_all_kernels("bearpipe.kernels", "bearpipe.losses")
