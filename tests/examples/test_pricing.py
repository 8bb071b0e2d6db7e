"""The commands of docs/pricing.md run in order, and give the right prices."""

import json
import os
import re

import pytest

from tests.support.shell import ROOT, capture_stdout, parse_csv


def test_pricing_page_runs_and_recovers_the_true_rates():
    os.symlink(ROOT / "examples", "examples")
    capture_stdout("\n".join(re.findall(r"(?m)^    (\S.*)$", (ROOT / "docs/pricing.md").read_text())))
    rates = parse_csv(capture_stdout("bearpipe predict frequency quotes.csv"))["claims"].to_list()
    assert rates == pytest.approx([0.12, 0.17, 0.33], rel=0.15)
    figures = json.loads(capture_stdout("bearpipe evaluate premium policies-test.csv --json"))["labels"][0]
    assert figures["metrics"]["actual_over_expected"] == pytest.approx(1, abs=0.05)
    assert figures["metrics"]["deviance"] < 0.97 * figures["constant_metrics"]["deviance"]
