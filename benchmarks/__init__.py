"""Benchmark bearpipe's commands against CatBoost and LightGBM. See `python -m benchmarks --help`."""

# The timed peers import this module, on the Python of .python-version: keep it portable and cheap to import.
import os

PROJECT_DIRECTORY = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
BUILD_DIRECTORY = os.path.join(PROJECT_DIRECTORY, "build", "bench")  # tables, models and results
