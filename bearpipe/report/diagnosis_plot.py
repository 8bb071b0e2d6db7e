"""Diagnosis plots: each label's learning curves, and its --max-features sweep if present."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bearpipe.report.describe import ReportData
from bearpipe.report.plotting import BLUE, GREY, ORANGE, format_caption, render_figure, use_plot_style
from bearpipe.utils.files import open_atomic


def _plot_series(axes: Axes, points: list[ReportData], x_key: str, legend_names: dict[str, str]) -> None:
    for (key, name), color in zip(legend_names.items(), (BLUE, ORANGE), strict=True):
        axes.plot(
            [point[x_key] for point in points],
            [point[key] for point in points],
            "o-",
            color=color,
            label=name,
        )


def _plot_learning_curves(axes: Axes, label: ReportData) -> None:
    _plot_series(axes, label["curve"], "rows", {"held_out_loss": "held-out", "training_loss": "training"})
    axes.axhline(label["constant_loss"], color=GREY, linestyle="--", label="constant")
    axes.set(xlabel="training rows", xlim=(0, None), ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.set_title(f"{format_caption(label['name'])}: {label['verdict']['name']}")


def _plot_sweep(axes: Axes, label: ReportData) -> None:
    _plot_series(
        axes, label["sweep"], "max_features", {"bag_loss": "whole bag", "member_loss": "mean member"}
    )
    axes.set(xlabel="--max-features", xticks=[point["max_features"] for point in label["sweep"]])
    axes.set_title(f"members: {label['members_verdict']['name']}")


def save_curves(report: ReportData, path: str) -> None:
    labels = report["labels"]
    panels = [_plot_learning_curves, _plot_sweep] if "sweep" in labels[0] else [_plot_learning_curves]
    with use_plot_style(), open_atomic(path) as file:
        figure = Figure((5 * len(panels), 3.5 * len(labels)), layout="constrained")
        for row, label in zip(figure.subplots(len(labels), len(panels), squeeze=False), labels, strict=True):
            for axes, plot_panel in zip(row, panels, strict=True):
                plot_panel(axes, label)
                axes.set_ylabel(label["loss_name"])
                axes.legend()
        file.write(render_figure(figure, path.rpartition(".")[2].lower()))
