"""Plot test loss against process time: one panel per table, with bearpipe's curve and a point per peer."""

import math
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.context import CATBOOST, TrainingResult

_COLUMN_COUNT = 4
# The shortest budgets can be far worse than any peer, and would compress the rest of the y axis.
_MAX_LOSS_RATIO = 1.5


class Panel(NamedTuple):
    title: str
    bearpipe_results: list[TrainingResult]  # in ascending order of budget
    peer_results: dict[str, TrainingResult]


def draw_panels(panels: list[Panel], output_path: Path) -> None:
    row_count = math.ceil(len(panels) / _COLUMN_COUNT)
    figure = Figure(figsize=(12, 2.6 * row_count + 0.8), layout="constrained")
    for panel_index, panel in enumerate(panels):
        axes = figure.add_subplot(row_count, min(_COLUMN_COUNT, len(panels)), panel_index + 1)
        baseline_loss = panel.peer_results[CATBOOST].loss
        seconds = [result.seconds for result in panel.bearpipe_results]
        losses = [result.loss / baseline_loss for result in panel.bearpipe_results]
        axes.plot(seconds, losses, ".-", color="black", label="bearpipe, by budget")
        for (name, result), marker in zip(panel.peer_results.items(), "sv^D", strict=True):
            axes.plot(result.seconds, result.loss / baseline_loss, marker, label=name)
        axes.set(title=panel.title, xscale="log")
        if max(losses) > _MAX_LOSS_RATIO > min(losses):
            axes.set_ylim(0.97 * axes.dataLim.ymin, _MAX_LOSS_RATIO)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.supxlabel("seconds from CSV to model, whole process")
    figure.supylabel("test loss / CatBoost's")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(output_path, dpi=100)
