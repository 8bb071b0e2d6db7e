"""The update kernel against the reference implementation and Bear's published results."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from bearpipe.io.options import ColumnOptions, ReadOptions
from bearpipe.io.reader import read_for_training
from bearpipe.learners.forest.updater import ForestUpdater
from bearpipe.model.hypercubes import deduplicate_hypercubes
from tests.support import naive
from tests.support.problems import build_problem
from tests.support.shell import write_csv


class UpdateHarness:
    """Numeric features, a label and frequencies, ready for updates of the part that has all the features."""

    def __init__(self, features, labels, frequencies=1):
        columns = {f"x{index}": values for index, values in enumerate(features)}
        write_csv("t.csv", {**columns, "y": labels, "n": np.broadcast_to(frequencies, len(labels))})
        batches = read_for_training(["t.csv"], ColumnOptions(labels=("y",), frequency="n"), ReadOptions())
        problem = build_problem(batches, "forest")
        self.updater, rows = ForestUpdater(problem, (0,)), problem.dataset.rows
        self.bins, self.frequencies = rows.codes.numbers - 1, rows.frequencies
        self.residuals, self.part = self.updater.initial_residuals, tuple(range(len(features)))
        self.scale = problem.loss.link.scale

    def fit_updates(self, update_count):
        return deduplicate_hypercubes(self.updater.fit_updates(self.part, self.residuals, update_count))[0]

    def get_cuts(self, by_axis):
        return tuple(tuple(by_axis.get(axis, ())) for axis in self.part)

    def count_outcomes(self, update_count):
        """Return the frequency of each set of cuts. The key None counts trivial updates."""
        hypercubes = self.fit_updates(update_count)
        actual = Counter(
            {self.get_cuts(by_axis): int(n) for by_axis, _, n in naive.iterate_hypercubes(hypercubes)}
        )
        return actual + Counter({None: update_count - actual.total()})

    def reduce_with_reference(self, choose):
        return naive.reduce_grid(naive.count_grid(self.bins, self.residuals[:, 0], self.frequencies), choose)


def build_collinear_harness(row_count, frequency):
    x = np.arange(1, row_count + 1)
    return UpdateHarness([x], 10 * x + 3, frequency)


def build_linear_harness(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2.5, 2.5, 50)
    return UpdateHarness([x], 3 * x + 10 + rng.normal(0, 1.5, 50))


def assert_same_distribution(first, second):
    """Assert homogeneity of a large sample and a small one, with rare outcomes pooled."""
    common = [key for key, count in first.items() if count / first.total() * second.total() >= 10]
    observed = np.array([[*(each[key] for key in common), each.total()] for each in (first, second)])
    observed[:, -1] -= observed[:, :-1].sum(axis=1)
    assert len(common) > 2
    assert stats.chi2_contingency(observed[:, observed.any(axis=0)]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("row_count", "frequency", "nontrivial_fraction", "step"),
    [(2, 1, 0.080354, 0.80354), (3, 1, 0.0093, 0.070), (3, 2, 0.249, 1.95), (3, 10, 1.0, 9.99)],
)
def test_tiny_tables_give_the_published_figures(row_count, frequency, nontrivial_fraction, step):
    harness, update_count = build_collinear_harness(row_count, frequency), 300_000
    exact = naive.compute_exact_distribution(harness.reduce_with_reference)
    assert 1 - exact[None] == pytest.approx(nontrivial_fraction, rel=0.005)
    actual = harness.count_outcomes(update_count)
    assert actual.keys() <= exact.keys()
    for outcome, probability in exact.items():
        assert (
            abs(actual[outcome] - probability * update_count)
            <= 4 * math.sqrt(update_count * probability * (1 - probability)) + 1
        )
    means = harness.updater.sum_tables(harness.fit_updates(update_count))[:, 0] * harness.scale / update_count
    assert np.diff(means[np.argsort(harness.bins[0])]) == pytest.approx(step, abs=0.02 * math.sqrt(step))


def test_reference_matches_analytic_probabilities():
    two = naive.compute_exact_distribution(build_collinear_harness(2, 1).reduce_with_reference)
    assert 1 - two[None] == pytest.approx((1 - math.exp(-1 / 3)) ** 2)
    three = naive.compute_exact_distribution(build_collinear_harness(3, 1).reduce_with_reference)
    fractions = [three[(cuts,)] / (1 - three[None]) for cuts in ((0,), (1,), (0, 1))]
    assert fractions == pytest.approx([0.489, 0.489, 0.022], abs=0.001)


def test_merge_order_matches_reference_on_two_features():
    rng = np.random.default_rng(1)
    x = rng.integers(0, [[3], [5]], (2, 40))
    harness = UpdateHarness(x, (x[0] + x[1] + rng.integers(0, 3, 40)) // 3 * 2, rng.integers(1, 3, 40))
    choose = naive.make_random_chooser(random.Random(0))
    assert_same_distribution(
        harness.count_outcomes(50_000), Counter(harness.reduce_with_reference(choose) for _ in range(3000))
    )


def test_merge_order_matches_reference_at_the_merge_limit():
    x = np.arange(12)
    harness, choose = (
        UpdateHarness([x], x + np.tile([0, 2.5, -2.5], 4), 2),
        naive.make_random_chooser(random.Random(0)),
    )
    assert_same_distribution(
        harness.count_outcomes(50_000), Counter(harness.reduce_with_reference(choose) for _ in range(700))
    )


def test_fifty_rows_mostly_give_three_or_four_pieces():
    piece_counts = Counter(n for seed in range(12) for n in _count_pieces(build_linear_harness(seed), 1000))
    assert sum(piece_counts[n] for n in range(2, 7)) > 0.99 * 12_000
    assert (piece_counts[3] + piece_counts[4]) / 12_000 == pytest.approx(0.94, abs=0.06)
    assert piece_counts[4] / 12_000 == pytest.approx(0.64, abs=0.15)


def _count_pieces(harness, update_count):
    return harness.updater.fit_updates(harness.part, harness.residuals, update_count).cell_counts.tolist()


@pytest.mark.parametrize("class_count", [None, 3, 11])
def test_cells_hold_the_mean_residual(class_count):
    rng = np.random.default_rng(2)
    x = rng.integers(0, [[4], [6], [7]], (3, 300))
    x[1, x[0] == 0] = 0  # leaves some cells empty
    y = x.sum(axis=0) + rng.integers(0, 2, 300)
    harness = UpdateHarness(
        x, [f"c{each % class_count}" for each in y // 2] if class_count else y, rng.integers(1, 4, 300)
    )
    hypercubes, other_residuals = (
        harness.fit_updates(30),
        rng.normal(size=harness.residuals.shape).astype(np.float32),
    )
    assert len(hypercubes) > 1 and (hypercubes.values == 0).any()
    for fitted, residuals in (
        (hypercubes, harness.residuals),
        (harness.updater.refit_tables(hypercubes, other_residuals), other_residuals),
    ):
        for by_axis, values, _ in naive.iterate_hypercubes(fitted):
            expected = naive.compute_cell_means(
                harness.bins[list(by_axis)], by_axis.values(), residuals, harness.frequencies
            )
            np.testing.assert_allclose(values, expected, atol=1e-5)
