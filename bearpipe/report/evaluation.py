"""Evaluation metrics as JSON-compatible data. `evaluation_text` and `page` format them."""

from collections.abc import Sequence

from bearpipe.losses import Loss
from bearpipe.model.bundle import ModelBundle
from bearpipe.model.evaluation import EvaluationResult
from bearpipe.report.describe import ReportData


def _describe_label(loss: Loss, result: EvaluationResult | None) -> ReportData:
    label = loss.label
    if result is None:
        return {"name": label.name, "rows": 0}
    report = {
        "name": label.name,
        "rows": result.row_count,
        "loss_name": loss.display_name,
        "metrics": result.metrics,
        "constant_metrics": result.constant_metrics,
    }
    counts = [list(map(int, row)) for row in result.counts.tolist()]
    if not label.classes:
        return report | {"grid": {"edges": result.edges.tolist(), "counts": counts}}
    majority_class = label.classes[int(label.class_counts.argmax())]
    return report | {
        "classes": [
            {
                "name": name,
                "rows": sum(row),
                "recall": row[index] / sum(row) if any(row) else None,
                "constant_recall": float(name == majority_class) if any(row) else None,
            }
            for index, (name, row) in enumerate(zip(label.classes, counts, strict=True))
        ],
        "confusion": counts,
        "calibration": [
            {"rows": int(row_count), "predicted": predicted / row_count, "observed": observed / row_count}
            for row_count, predicted, observed in result.calibration.T.tolist()
            if row_count >= 1
        ],
    }


def describe_evaluation(
    bundle: ModelBundle, table_results: Sequence[EvaluationResult | None] | None = None
) -> ReportData:
    """Return the report of `table_results`, or by default of the results stored by training."""
    results = table_results or [ensemble.evaluation for ensemble in bundle.ensembles]
    return {
        "source": "table" if table_results else "held-out" if bundle.ensembles[0].is_held_out else "training",
        "labels": [
            _describe_label(bundle.create_loss(index), result) for index, result in enumerate(results)
        ],
    }
