"""Shared plotting utilities: style, escaping of user text, and rendering to bytes."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bearpipe.utils.text import escape_control_characters

BLUE, ORANGE, GREY = "#1f6fb2", "#d9771e", "#8a8f98"
_MAX_CAPTION_LENGTH = 28
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a name may contain dollar signs
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "bearpipe",  # deterministic output
}
_DATE_METADATA_KEYS = {"svg": "Date", "pdf": "CreationDate", "png": "Creation Time"}


@contextmanager
def use_plot_style() -> Iterator[None]:
    """Apply the plot style. Figures must be created and rendered inside this context."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # missing-glyph and constrained-layout warnings
        yield


def format_caption(text: str, max_length: int = _MAX_CAPTION_LENGTH) -> str:
    """Return `text` with control characters escaped, truncated to `max_length`."""
    text = escape_control_characters(text)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def create_axes(width: float = 3.6, height: float = 2.7) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def render_figure(figure: Any, file_format: str) -> bytes:
    """Return `figure` encoded as `file_format`, without a timestamp."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=150, metadata={_DATE_METADATA_KEYS[file_format]: None})
    return buffer.getvalue()
