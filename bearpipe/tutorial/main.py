"""The entry points. As in Bear, a program that is given no arguments prints its help."""

import sys
from typing import NoReturn

from bearpipe.cli.main import run_and_exit, run_module


def _run_program(program: str) -> NoReturn:
    run_and_exit(lambda: run_module(program, f"bearpipe.tutorial.{program}", sys.argv[1:] or ["--help"]))


def memory_bear() -> NoReturn:
    _run_program("memory_bear")


def bear_predict() -> NoReturn:
    _run_program("bear_predict")


def bear_model_details() -> NoReturn:
    _run_program("bear_model_details")


def simple_bear_tutorial_data() -> NoReturn:
    _run_program("simple_bear_tutorial_data")
