"""`report`: the HTML page."""

import base64
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.shell import capture_error, capture_stdout, write_csv


class PageParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.plots = set(), [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, _, svg_base64 = dict(attributes)["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            self.plots[dict(attributes)["alt"]] = list(
                ElementTree.fromstring(base64.b64decode(svg_base64)).itertext()
            )

    def handle_data(self, text):
        self.texts.append(text)


def test_regression_page_escapes_user_text():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 500))
    kinds = np.array(["<b>", "$x_$", "東京\x1b"])[rng.integers(0, 3, 500)]
    days = np.datetime64("2023-01-01") + rng.integers(0, 5, 500) * 7
    y = 9 * a * b + (kinds == "<b>") + (days > days.min()) + rng.normal(0, 0.1, 500)
    write_csv(
        "t.csv", {"<script>": a, '"$b$': np.where(b < 0.1, np.nan, b), "kind": kinds, "day": days, "y": y}
    )
    capture_stdout("bearpipe train t.csv -l y --work 1 -s m -q; bearpipe report m t.csv -o p.html")
    page = PageParser(Path("p.html").read_text())
    assert not page.tags & {"script", "b", "link"}
    assert {"<script>", "RMSE", "Strongest pairs"} <= set(page.texts)
    assert {"Predicted against actual", "Loss against updates", "day", '<script> and "$b$'} <= set(page.plots)
    assert {"<script>", '"$b$'} <= set(page.plots["Importance"])
    assert {"<b>", "$x_$", "東京\\x1b"} <= set(page.plots["kind"])


def test_multiclass_page_renders_without_a_table():
    a, b = np.random.default_rng(0).random((2, 300))
    write_csv("t.csv", {"a": a, "b": b, "y": np.array(["_k", "<i>", "m"])[(3 * a).astype(int)]})
    page = PageParser(capture_stdout("bearpipe train t.csv -l y --work 1 -q | bearpipe report -"))
    assert {"_k", "<i>", "m"} <= set(page.plots["a"]) & set(page.plots["Confusion"])
    assert "Calibration" in page.plots and "<i>" in page.texts and "i" not in page.tags


@pytest.mark.parametrize("rows", ["y\n7\n", "x,y\n1,a\n2,a\n"])
def test_a_constant_model_has_a_page(rows):
    assert (
        "Importance"
        not in PageParser(capture_stdout("bearpipe train - -l y --work 1 -q | bearpipe report -", rows)).plots
    )


@pytest.mark.parametrize("command", ["report m", "diagnose t.csv -l y --plot c.png"])
def test_missing_matplotlib_gives_install_instructions(command):
    script = "import sys; sys.modules['matplotlib'] = None; from bearpipe.cli.main import main; main()"
    assert "pip install matplotlib" in capture_error(f'{sys.executable} -c "{script}" {command}')
