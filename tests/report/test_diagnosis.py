"""Verdicts derived from a study's trials."""

import numpy as np

from bearpipe.inspection.diagnosis.study import BaggingSettings, Study, Trial
from bearpipe.losses import Label, create_loss
from bearpipe.report.diagnosis import summarize_studies
from bearpipe.report.diagnosis_text import format_diagnosis


def test_correlated_members_are_distinguished_from_weak_members():
    errors = np.random.default_rng(0).chisquare(1, 500)
    correlated_trial = Trial(errors, 0.9, 1.05, 0.99, 8, 8, 0.2, 0)
    diverse_trial = Trial(0.8 * errors, 0.7, 1.1, 0.7, 8, 8, 0.368, 0)
    loss, baseline = (
        create_loss(Label("y", 0, "mse"), 2500),
        BaggingSettings("fixed", 5),
    )
    corners = {baseline: correlated_trial, BaggingSettings("bootstrap", 5): diverse_trial}
    report = summarize_studies(
        [
            Study(
                loss,
                5,
                500,
                np.ones(500),
                4.0,
                baseline,
                {1000: correlated_trial, 2000: correlated_trial},
                corners,
                {},
            )
        ]
    )
    assert list(format_diagnosis(report))[-1] == (
        "The members are too alike: --bagging bootstrap makes them more varied, "
        "and the bag's loss 10.6% lower."
    )
