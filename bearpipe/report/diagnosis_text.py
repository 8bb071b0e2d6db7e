"""Text formatting of a diagnosis."""

from collections.abc import Iterator

from bearpipe.report.describe import ReportData
from bearpipe.report.tables import format_number, format_table
from bearpipe.utils.text import escape_control_characters, format_count


def _format_timeout_note(row: ReportData) -> str:
    return "cut short" * row["cut_short"]


def _format_bags(label: ReportData, bags: list[ReportData]) -> Iterator[str]:
    agreement_header = "same class" if label["has_classes"] else "error correlation"
    header = [
        "--bagging",
        "--max-features",
        "rows left out",
        "whole bag",
        "mean member",
        agreement_header,
        "distinct",
        "",
    ]
    rows = (
        [
            bag["bagging"],
            "all" if bag["max_features"] == label["features"] else str(bag["max_features"]),
            f"{bag['left_out']:.1%}",
            format_number(bag["bag_loss"]),
            format_number(bag["member_loss"]),
            format_number(bag["agreement"], ".1%" if label["has_classes"] else ".3f"),
            f"{bag['distinct_members']} of {bag['members']}",
            _format_timeout_note(bag),
        ]
        for bag in bags
    )
    return format_table([header, *rows])


def _format_label(label: ReportData) -> Iterator[str]:
    yield escape_control_characters(
        f"Label {label['name']}: {format_count(label['rows_set_aside'], 'row')} set aside, "
        f"on which the best constant's {label['loss_name']} is {format_number(label['constant_loss'])}"
    )
    points = (
        [
            f"{point['rows']:,}",
            format_number(point["training_loss"]),
            format_number(point["held_out_loss"]),
            _format_timeout_note(point),
        ]
        for point in label["curve"]
    )
    yield from format_table([["rows", "training", "held-out", ""], *points])
    yield from ["", label["verdict"]["advice"], *(f"  {line}" for line in label["verdict"]["evidence"])]
    yield from ["", "The bag:", *_format_bags(label, [label["bag"]])]
    if "corners" in label:
        yield from [
            "",
            "Row bagging on and off, with feature bagging on and off:",
            *_format_bags(label, label["corners"]),
        ]
        yield from ["", "Features open to each update:", *_format_bags(label, label["sweep"])]
        yield from ["", label["members_verdict"]["advice"]]


def format_diagnosis(report: ReportData) -> Iterator[str]:
    for index, label in enumerate(report["labels"]):
        yield from [""] * (index > 0)
        yield from _format_label(label)
