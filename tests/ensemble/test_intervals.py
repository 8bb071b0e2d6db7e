"""Prediction intervals: coverage, width and validation."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.shell import capture_error, capture_stdout, parse_csv, run_script, write_csv


def write_heteroscedastic_tables(columns, row_count=2000):
    """Write tables whose mean depends on `a` and noise on `b`. Return the test table's `b` and `y`."""
    rng = np.random.default_rng(0)
    for name, size in (("t.csv", row_count), ("new.csv", 4000)):
        a, b = rng.random((2, size))
        y = 20 + 5 * a + rng.normal(0, 0.2 + 2 * b)
        write_csv(name, {key: {"a": a, "b": b}[key] for key in columns} | {"y": y})
    return b, y


def predict_intervals(level):
    return (
        parse_csv(capture_stdout(f"bearpipe predict m new.csv --no-features-out --interval {level}"))
        .to_numpy()
        .T
    )


@pytest.mark.parametrize(("columns", "flags"), [("ab", ""), ("ab", "-n rmsle"), ("b", "-n mae")])
def test_intervals_have_nominal_coverage_and_scale_with_noise(columns, flags):
    b, y = write_heteroscedastic_tables(columns)
    capture_stdout(f"bearpipe train t.csv -l y --work 1 -s m -q {flags}")
    for level in (0.5, 0.9):
        predicted, low, high = predict_intervals(level)
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(level, abs=0.03)
        assert np.all((low <= predicted) & (predicted <= high))
    assert (high - low)[b > 0.8].mean() > (3 if "a" in columns else 1.15) * (high - low)[b < 0.2].mean()


def test_homoscedastic_skewed_noise_gives_constant_asymmetric_intervals():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 2000))
    write_csv("new.csv", {"a": a, "b": b, "y": a + rng.exponential(1, 2000)})
    capture_stdout("bearpipe train new.csv -l y --work 1 -s m -q")
    predicted, low, high = predict_intervals("90%")
    assert np.ptp(high - low) < 1e-9
    assert np.all(high - predicted > 2 * (predicted - low))


def test_intervals_are_independent_of_work_partitioning():
    write_heteroscedastic_tables("ab", 500)
    capture_stdout("""bearpipe train t.csv -l y --work 2 -s m -q --jobs 2
        bearpipe parse -q -l y t.csv | bearpipe offset-analyse -q > t.rec
        for w in 1 0; do bearpipe build-models -q --worker $w/2 --work 2 < t.rec; done |
            bearpipe select -q -s n""")
    assert Path("m.bear.zst").read_bytes() == Path("n.bear.zst").read_bytes()


def test_intervals_store_no_category_names_in_the_model():
    rng = np.random.default_rng(0)
    write_csv("t.csv", {"who": [f"person {i}" for i in range(400)], "y": rng.normal(size=400) * 0 + 3})
    capture_stdout("bearpipe train t.csv -l y --work 1 -q > m.bear")
    assert b"person" not in Path("m.bear").read_bytes()


def test_few_rows_give_a_warning():
    capture_stdout("bearpipe train - -l y --ignore x --work 1 -s m -q", "x,y\n1,13\n2,23\n")
    process = run_script("bearpipe predict m --interval 0.9", "x\n1\n")
    assert parse_csv(process.stdout.decode()).columns == ["y", "y.low", "y.high"]
    assert "may be too narrow" in process.stderr.decode()


def test_class_labels_and_invalid_levels_are_rejected():
    capture_stdout("bearpipe train - -l y --ignore x --work 1 -s m -q", "x,y\n1,a\n2,b\n")
    assert "is for numbers" in capture_error("bearpipe predict m --interval 0.9", "x\n1\n", status=2)
    for level in ("90", "nan", "wide"):
        assert "between 0 and 1" in capture_error(f"bearpipe predict m --interval {level}", status=2)
