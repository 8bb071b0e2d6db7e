"""Plots of evaluation results and feature importances."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bearpipe.model.bundle import Ensemble
from bearpipe.report.describe import ReportData
from bearpipe.report.plotting import BLUE, GREY, create_axes, format_caption

_MAX_PLOTTED_FEATURES = 12
_MAX_LABELED_CLASSES = 30
_MAX_ANNOTATED_CLASSES = 7


def plot_importances(features: list[ReportData]) -> Axes:
    axes, top_features = create_axes(), features[:_MAX_PLOTTED_FEATURES]
    axes.barh(range(len(top_features)), [entry["share"] for entry in top_features], color=BLUE)
    axes.set_yticks(range(len(top_features)), [format_caption(entry["name"], 22) for entry in top_features])
    axes.set(xlabel="share of the gain", ylim=(max(len(top_features), 4) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return axes


def plot_loss_curves(ensemble: Ensemble, loss_name: str) -> Axes:
    """Return a plot of held-out loss against update count, with one line per bag."""
    axes = create_axes()
    for model in ensemble.models:
        axes.plot(*model.loss_curve, color=BLUE, linewidth=1.2)
    axes.axhline(ensemble.constant_loss or 0, color=GREY, linestyle="--", label="constant")
    axes.set(
        xlabel="updates of each member", ylabel=textwrap.fill(f"held-out {loss_name}", 32), xlim=(0, None)
    )
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.legend(loc="best")
    return axes


def plot_predicted_against_actual(grid: ReportData) -> Axes:
    axes, edges = create_axes(), grid["edges"]
    counts = np.ma.masked_equal(np.transpose(grid["counts"]), 0)
    mesh = axes.pcolormesh(edges, edges, counts, cmap="Blues", norm=PowerNorm(0.4, 0), rasterized=True)
    axes.plot([edges[0], edges[-1]], [edges[0], edges[-1]], color=GREY, linewidth=0.8)
    axes.set(xlabel="actual", ylabel="predicted")
    axes.locator_params(nbins=4)
    axes.figure.colorbar(mesh, label="rows", ticks=MaxNLocator(4, integer=True))
    return axes


def plot_calibration(label: ReportData) -> Axes:
    axes, classes = create_axes(), label["classes"]
    row_counts, predicted, observed = (
        [calibration_bin[key] for calibration_bin in label["calibration"]]
        for key in ("rows", "predicted", "observed")
    )
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    axes.plot(predicted, observed, color=BLUE, linewidth=1)
    axes.scatter(predicted, observed, 10 + 120 * np.sqrt(np.divide(row_counts, label["rows"])), color=BLUE)
    class_name = format_caption(classes[1]["name"]) if len(classes) == 2 else "the likeliest class"
    axes.set(xlabel=f"probability of {class_name}", ylabel="how often it was so")
    return axes


def plot_confusion_matrix(label: ReportData) -> Axes:
    """Return a heat map of the confusion matrix, normalized by actual class."""
    axes, counts = create_axes(3.6, 3.3), np.array(label["confusion"], float)
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(fractions, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    axes.set(xlabel="predicted", ylabel="actual")
    names = (
        [format_caption(entry["name"], 12) for entry in label["classes"]]
        if len(counts) <= _MAX_LABELED_CLASSES
        else []
    )
    font_size = min(9, 170 / len(counts))
    axes.set_xticks(range(len(names)), names, size=font_size, rotation=90 * (len("".join(names)) > 30))
    axes.set_yticks(range(len(names)), names, size=font_size)
    if len(counts) <= _MAX_ANNOTATED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if fractions[row, column] > 0.4 else "black"
            axes.text(column, row, f"{count:,.0f}", ha="center", va="center", color=color, size=8)
    return axes
