"""Seeded tables that vary in size, classes, tails, duplicates and groups, and what defaults must do on them.

`tests/ensemble/test_generated_cases.py` runs the small cases, and the `defaults` suite runs all.
"""

import itertools
import zlib
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bearpipe import BearClassifier, BearRegressor

TEST_ROW_COUNT = 20_000
MIN_ROWS_TO_JUDGE = 200  # independent ones
_FEATURE_COUNT = 6
_GROUP_SIZE = 10
_MAX_Z = 3.5


@dataclass(frozen=True)
class Case:
    row_count: int
    label: str = "normal"  # or heavy, claims, counts, classes
    class_count: int = 0
    rare_fraction: float = 0.0  # of the second of two classes
    loss: str = "mse"
    duplicates: str = ""  # copies, frequencies or discrete
    has_groups: bool = False

    def __str__(self):
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return ", ".join(f"{name} {getattr(self, name)}" for name in changed)

    @property
    def independent_row_count(self):
        return self.row_count // _GROUP_SIZE if self.has_groups else self.row_count


@dataclass(frozen=True)
class Result:
    """Losses are mean errors on new rows, but for `reported_error`."""

    error: float
    constant_error: float
    tree_error: float
    reported_error: float
    standard_error: float  # of `reported_error` less `error`
    coverage: float | None  # of 90% intervals
    coverage_margin: float  # the sampling error that calibrating on few rows leaves
    independent_row_count: int

    def list_failures(self):
        if self.independent_row_count < MIN_ROWS_TO_JUDGE:
            return []
        baseline_error = min(self.constant_error, self.tree_error)
        # Reported losses are those of single members, which train on fewer rows than the whole bag sees.
        pessimism = 0.1 * self.error
        checks = {
            "worse than a baseline": self.error <= 1.005 * baseline_error,
            "reported loss too low": self.reported_error >= self.error - _MAX_Z * self.standard_error,
            "reported loss too high": self.reported_error
            <= self.error + _MAX_Z * self.standard_error + pessimism,
            "coverage": self.coverage is None or abs(self.coverage - 0.9) <= max(0.03, self.coverage_margin),
        }
        return [name for name, has_passed in checks.items() if not has_passed]


def list_cases():
    sizes = (20, 60, 300, 2_000, 20_000)
    cases = [Case(size, label) for size in sizes for label in ("normal", "heavy", "claims", "counts")]
    cases += [Case(size, "heavy", loss="mae") for size in sizes]
    cases += [Case(size, "classes", count) for size, count in itertools.product(sizes, (2, 5))]
    cases += [Case(2_000, "classes", 2, 0.03), Case(20_000, "classes", 2, 0.005), Case(20_000, "classes", 60)]
    for size, duplicates in itertools.product((300, 2_000, 20_000), ("copies", "frequencies", "discrete")):
        cases += [Case(size, duplicates=duplicates), Case(size, "classes", 2, duplicates=duplicates)]
    for size in (2_000, 20_000):
        cases += [Case(size, has_groups=True), Case(size, "classes", 2, has_groups=True)]
    return [*cases, Case(500_000), Case(500_000, "claims"), Case(500_000, "classes", 2, 0.0005)]


def _draw_labels(case, rng, signal):
    size = len(signal)
    match case.label:
        case "normal":
            return signal + rng.normal(size=size)
        case "heavy":
            return signal + rng.standard_t(4, size) * (1 + (signal > 0))
        case "claims":
            return (rng.random(size) < 0.3 / (1 + np.exp(-signal))) * rng.lognormal(7 + signal / 4, 0.8)
        case "counts":
            return rng.poisson(5 * np.exp(signal / 2)).astype(float)
    if case.class_count > 2:
        ranks = 1 / (1 + np.exp(-signal - rng.normal(0, 0.5, size)))
        return (ranks * case.class_count).astype(int)
    log_odds = 1.5 * signal + (np.log(case.rare_fraction) - 2.5 if case.rare_fraction else 0)
    return (rng.random(size) < 1 / (1 + np.exp(-log_odds))).astype(int)


def _generate_rows(case, rng, row_count, group_size):
    x = rng.normal(size=(row_count, _FEATURE_COUNT))
    if case.duplicates in ("frequencies", "discrete"):
        x = np.sign(x)
    signal = x[:, 0] + np.sign(x[:, 1]) * (x[:, 2] > 0) + 0.5 * np.sin(2 * x[:, 3])
    groups = np.arange(row_count) // group_size
    if case.has_groups:  # one feature identifies the group, whose effect new groups do not share
        x[:, -1] = rng.normal(size=row_count)[groups]
        signal += rng.normal(size=row_count)[groups]
    y = _draw_labels(case, rng, signal)
    return x, y.round() if case.duplicates else y, groups


def _compute_errors(case, predictions, y):
    if case.class_count:
        return -np.log(predictions[np.arange(len(y)), y].clip(1e-15))
    return np.abs(predictions - y) ** (1 if case.loss == "mae" else 2)


def _predict_probabilities(case, model, x, floor=0.0):
    probabilities = np.zeros((len(x), case.class_count))
    probabilities[:, model.classes_.astype(int)] = model.predict_proba(x)
    return (probabilities + floor) / (1 + floor * case.class_count)


def _compute_baseline_errors(case, x, y, frequencies, x_test, y_test):
    """Return the test errors of a constant and of a tree of depth 3, with smoothed probabilities."""
    for features, test_features in ((0 * x, 0 * x_test), (x, x_test)):
        if case.class_count:
            tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(features, y, frequencies)
            predictions = _predict_probabilities(case, tree, test_features, 1 / len(y))
        else:
            criterion = "absolute_error" if case.loss == "mae" else "squared_error"
            tree = DecisionTreeRegressor(criterion=criterion, max_depth=3, random_state=0)
            predictions = tree.fit(features, y, frequencies).predict(test_features)
        yield _compute_errors(case, predictions, y_test).mean()


def run_case(case, seed=0, **budget):
    rng = np.random.default_rng([seed, zlib.crc32(str(case).encode())])
    x, y, groups = _generate_rows(case, rng, case.row_count, _GROUP_SIZE)
    x_test, y_test, _ = _generate_rows(case, rng, max(TEST_ROW_COUNT, case.row_count), 1)
    frequencies = rng.integers(20, 200, len(y)) if case.duplicates == "frequencies" else None
    baseline_errors = list(_compute_baseline_errors(case, x, y, frequencies, x_test, y_test))
    rows = np.repeat(np.arange(len(y)), 3 if case.duplicates == "copies" else 1)
    train, test = pl.DataFrame(x[rows]), pl.DataFrame(x_test)
    if case.has_groups:
        train, budget = train.with_columns(group=groups), {**budget, "group": "group"}
    model = BearClassifier(**budget) if case.class_count else BearRegressor(loss=case.loss, **budget)
    ensemble = model.fit(train, y[rows], frequencies=frequencies).model_.ensembles[0]
    predictions = _predict_probabilities(case, model, test) if case.class_count else model.predict(test)
    errors, coverage = _compute_errors(case, predictions, y_test), None
    if not case.class_count:
        low, high = model.predict_interval(test, 0.9).T
        coverage = float(np.mean((low <= y_test) & (y_test <= high)))
    scored_count = min(case.independent_row_count, ensemble.scored_row_count)
    if frequencies is not None:  # rows that happen to be equal cannot be told from copies
        scored_count = len(np.unique(np.column_stack([x, y]), axis=0))
    return Result(
        errors.mean(),
        *baseline_errors,
        reported_error=ensemble.loss ** (1 if case.class_count or case.loss == "mae" else 2),
        standard_error=errors.std() * np.sqrt(1 / scored_count + 1 / len(errors)),
        coverage=coverage,
        coverage_margin=_MAX_Z * 0.3 / np.sqrt(scored_count),
        independent_row_count=scored_count,
    )
