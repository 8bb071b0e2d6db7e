"""Choose offsets and bins for parsed rows, and write the layout and the binned rows.

example:
  bearpipe parse -l price train.csv | bearpipe offset-analyse > train.rec
"""

import argparse

from bearpipe.cli.options import add_lines_option, add_memory_option, parse_count
lazy from bearpipe.cli.console import ProgressReporter
lazy from bearpipe.dataset.spec import DatasetSpec
lazy from bearpipe.features.summary import Summary
lazy from bearpipe.serialization.pipes import read_first_record, read_inputs, write_output
lazy from bearpipe.stages.offset_analyse import analyse_and_bin, bin_split, combine_summaries, summarise_split
lazy from bearpipe.stages.support.parsed_rows import PARSED_RECORDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="records (default: stdin)")
    add_step = parser.add_mutually_exclusive_group().add_argument
    add_step("--summarise", action="store_true", help="for a split: write only its summary")
    add_step("--combine", action="store_true", help="read the summaries of all splits, and write the layout")
    add_step("--layout", metavar="FILE", help="for a split: bin its rows as they come, by this layout")
    parser.add_argument(
        "--shards", type=parse_count, default=1, metavar="K", help="assign rows to K shards, by hash"
    )
    add_memory_option(parser)
    add_lines_option(parser)


def run_command(args: argparse.Namespace, progress: ProgressReporter) -> None:
    records = read_inputs(args.files, [Summary] if args.combine else PARSED_RECORDS)
    if args.summarise:
        records = summarise_split(records, progress.record_progress)
    elif args.combine:
        records = combine_summaries(records)
    elif args.layout:
        records = bin_split(
            records, read_first_record(args.layout, DatasetSpec), args.shards, progress.record_progress
        )
    else:
        records = analyse_and_bin(records, args.shards, args.memory, progress.record_progress)
    write_output(progress.count_records(records), args.lines)
