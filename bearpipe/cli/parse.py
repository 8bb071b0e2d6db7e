"""Read a table, and write its schema and blocks of rows.

example:
  bearpipe parse -l price train.csv | bearpipe offset-analyse > train.rec
"""

import argparse

from bearpipe.cli.options import add_lines_option
from bearpipe.cli.table_options import (
    add_column_options,
    add_read_options,
    get_column_options,
    get_read_options,
)
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.io.reader import read_for_training, read_schema
lazy from bearpipe.io.schema.columns import Schema
lazy from bearpipe.serialization.pipes import read_first_record, write_output
lazy from bearpipe.stages.parse import parse_batches


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="files or directories of tables (default: stdin)"
    )
    splits = parser.add_mutually_exclusive_group()
    splits.add_argument(
        "--schema-only", action="store_true", help="write just the schema, from the first rows"
    )
    splits.add_argument(
        "--schema", metavar="FILE", help="the input is a split of the table that FILE describes"
    )
    add_lines_option(parser)
    add_column_options(parser)
    add_read_options(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    if args.schema_only:
        write_output(
            progress.count_records(
                [read_schema(args.files, get_column_options(args), get_read_options(args))]
            ),
            args.lines,
        )
    else:
        schema = read_first_record(args.schema, Schema) if args.schema else None
        batches = read_for_training(args.files, get_column_options(args), get_read_options(args), schema)
        write_output(progress.count_records(parse_batches(batches, progress.record_progress)), args.lines)
