"""Text formatting of an evaluation."""

import heapq
from collections.abc import Iterator

from bearpipe.model.evaluation import REGRESSION_METRICS
from bearpipe.report.describe import ReportData
from bearpipe.report.tables import TextTable, format_number, format_table
from bearpipe.utils.text import escape_control_characters, format_count

_METRIC_FORMATS = {
    "rmse": ("RMSE", ".5g"),
    "mae": ("MAE", ".5g"),
    "r2": ("R2", "z.4f"),
    "actual_over_expected": ("actual / expected", ".4f"),
    "coverage": ("labels at or below", ".2%"),
    "log_loss": ("log loss", ".5g"),
    "accuracy": ("accuracy", ".2%"),
    "auc": ("AUC", ".4f"),
}
_MAX_MATRIX_CLASSES = 12  # a wider matrix would not fit a terminal
_MAX_LISTED_ERRORS = 10


def format_source(source: str, row_count: int) -> str:
    """Return a phrase that describes the evaluated rows, or why there are none."""
    if not row_count:
        return (
            "no row of the table has it"
            if source == "table"
            else "too few rows to hold any out; give a TABLE"
        )
    if source == "training":
        return f"{format_count(row_count, 'training row')}, which flatter it; give a TABLE of others"
    return format_count(row_count, "row" if source == "table" else "held-out row")


def build_metrics_table(label: ReportData) -> TextTable:
    model_metrics, constant_metrics = label["metrics"], label["constant_metrics"]
    # A loss with figures of its own leads with them, since R2 says little of a quantile or a rare count.
    keys = sorted(model_metrics, key=lambda key: key in REGRESSION_METRICS)
    formats = {key: _METRIC_FORMATS.get(key, (label["loss_name"], ".5g")) for key in keys}
    return [
        ["", "model", "constant"],
        *(
            [
                name,
                format_number(model_metrics[key], format_spec),
                format_number(constant_metrics[key], format_spec),
            ]
            for key, (name, format_spec) in formats.items()
        ),
    ]


def build_recall_table(label: ReportData) -> TextTable:
    return [
        ["class", "rows", "recall", "constant"],
        *(
            [
                entry["name"],
                f"{entry['rows']:,}",
                format_number(entry["recall"], ".1%"),
                format_number(entry["constant_recall"], ".0%"),
            ]
            for entry in label["classes"]
        ),
    ]


def _format_confusion_matrix(label: ReportData) -> Iterator[str]:
    names, counts = [entry["name"] for entry in label["classes"]], label["confusion"]
    if len(names) <= _MAX_MATRIX_CLASSES:
        rows = ([name, *(f"{count:,}" for count in row)] for name, row in zip(names, counts, strict=True))
        yield from format_table([["actual \\ predicted", *names], *rows])
        return
    cells = (
        (count, actual, predicted)
        for actual, row in enumerate(counts)
        for predicted, count in enumerate(row)
        if count and actual != predicted
    )
    top_errors = heapq.nlargest(_MAX_LISTED_ERRORS, cells, key=lambda cell: cell[0])
    yield "  The commonest mistakes (--json has the whole confusion matrix):"
    yield from format_table(
        [
            ["actual", "predicted", "rows"],
            *([names[actual], names[predicted], f"{count:,}"] for count, actual, predicted in top_errors),
        ]
    )


def format_evaluation(report: ReportData) -> Iterator[str]:
    for index, label in enumerate(report["labels"]):
        yield from [""] * (index > 0)
        yield escape_control_characters(
            f"Label {label['name']}: {format_source(report['source'], label['rows'])}"
        )
        if label["rows"]:
            yield from format_table(build_metrics_table(label))
        if "classes" in label:
            yield from ["", *format_table(build_recall_table(label)), "", *_format_confusion_matrix(label)]
