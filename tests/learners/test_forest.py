"""The forest learner, tested through the command line."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support.shell import capture_stdout, describe_as_json, parse_csv, run_script, write_csv

TWO_ROWS = "1,13\n2,23\n"


def train_model(rows, options):
    capture_stdout(f"bearpipe train - --work 1 --jobs 1 -s m {options}", rows)


def predict_lines(lines):
    return [float(line) for line in capture_stdout("bearpipe predict m --no-features-out", lines).split()]


def train_on_generated_data(options):
    """Return (x, prediction) for the test rows and (x, label, prediction, residual) for the training rows."""
    script = f"simple_bear_tutorial_data - {options} | bearpipe train - --work 1 --jobs 1 -l1 -d -o - -s m"
    rows = [
        [float(cell or "nan") for cell in line.split(",")] for line in capture_stdout(script).splitlines()
    ]
    return np.array([row for row in rows if len(row) == 2]).T, np.array(
        [row for row in rows if len(row) == 5]
    ).T[[0, 2, 3, 4]]


def test_two_rows_match_published_results():
    train_model(TWO_ROWS, "-l1")
    (model,) = describe_as_json("m")["models"]
    assert (model["label"], model["assembly"], model["weight"]) == ("1", "e|0", 1)
    assert model["updates"] > 1_000_000
    assert 1 - model["trivial_updates"] / model["updates"] == pytest.approx(0.080354, abs=0.0008)
    low, *others = predict_lines("1\n-99\n1.4980468749\n1.498046875\n2\n99\n\n")
    assert low == pytest.approx(17.598, abs=0.005)
    assert others == pytest.approx([low, low, 36 - low, 36 - low, 36 - low, 18], abs=1e-6)


def test_offset_preserves_the_threshold_of_large_values():
    train_model("1000001,13\n1000002,23\n", "-l1")
    first, before, at, last = predict_lines("1000001\n1000001.4999999\n1000001.5\n1000002\n")
    assert first == before < 18 < at == last


@pytest.mark.parametrize(
    ("frequency", "nontrivial_fraction", "step"), [(1, 0.0093, 0.07), (2, 0.249, 1.95), (10, 1, 9.99)]
)
def test_collinear_rows_give_the_published_steps(frequency, nontrivial_fraction, step):
    train_model(f"1,13,{frequency}\n2,23,{frequency}\n3,33,{frequency}\n", "-l1 --frequency-column 2")
    (model,) = describe_as_json("m")["models"]
    tolerance = 0.005 + 45 * math.sqrt(nontrivial_fraction / model["updates"])
    assert predict_lines("1\n2\n3\n") == pytest.approx([23 - step, 23, 23 + step], abs=tolerance)
    assert 1 - model["trivial_updates"] / model["updates"] == pytest.approx(
        nontrivial_fraction, abs=tolerance / 10
    )


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("42\n", "", 42),
        ("1\n2\n-300\n7\n", "", -72.5),
        ("1\n2\n-300\n7\n", "-n mae", 1.5),
        ("1\n2\n-300\n7\n9\n", "-n mae", 2),
        ("-1.5,4\n3,1\n100,2\n555,0\n", "--frequency-column 1", 197 / 7),
        ("-1.5,4\n3,2\n100,3\n555,0\n", "--frequency-column 1 -n mae", 3),
        ("-1.5,4\n3,1\n100,3\n", "--frequency-column 1 -n mae", 0.75),
    ],
)
def test_featureless_table_predicts_mean_or_median_without_searching(rows, options, expected):
    output = capture_stdout(f"bearpipe train - 3h -l0 -o - {options}", rows + "\n")
    assert float(output) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_fifty_rows_give_few_pieces_that_fit_the_line(seed):
    (x, predicted), _ = train_on_generated_data(f"-r{seed}")
    piece_counts = Counter()
    for hypercube in describe_as_json("m", "-v")["models"][0]["parts"][0]["hypercubes"]:
        piece_counts[len(hypercube["values"])] += hypercube["count"]
    assert piece_counts[3] + piece_counts[4] > 0.7 * piece_counts.total()
    assert np.abs(predicted - (3 * x + 10))[np.abs(x) < 1.8].mean() < 0.9


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_residuals_match_noise_on_a_thousand_rows(seed):
    _, (_, labels, predicted, residuals) = train_on_generated_data(f"-r{seed} -t1000")
    assert residuals == pytest.approx(labels - predicted)
    assert residuals.std() == pytest.approx(1.5, abs=0.1)


def test_quadratic_is_fitted():
    (x, predicted), _ = train_on_generated_data("-r1 -t1000 --weight 0 --quadratic 3 --bias -4")
    assert np.sqrt(np.mean((predicted - (3 * x**2 - 4)) ** 2)) < 0.7


def test_a_feature_that_is_missing_in_training_is_learned_from():
    (x, predicted), _ = train_on_generated_data("-r19680707 -n50 -t100")
    assert np.isnan(x[0]) and predicted[0] == pytest.approx(110, abs=1)
    assert np.abs(predicted - (3 * x + 10))[np.abs(x) < 1.8].mean() < 0.9


def test_unseen_missing_value_predicts_the_weighted_mean():
    train_model("1,0,30\n2,100,10\n", "-l1 --frequency-column 2")
    assert predict_lines("1\n2\n\n") == pytest.approx([0, 100, 25], abs=0.01)


@pytest.mark.parametrize("loss", ["", "-n mse"])
def test_binary_label_predicts_per_group_rates(loss):
    counts = {4: (20, 80), 7: (70, 80), 11: (30, 160)}
    train_model(
        "".join(
            f"{kind},1\n" * positive_count + f"{kind},0\n" * (row_count - positive_count)
            for kind, (positive_count, row_count) in counts.items()
        ),
        f"-l1 {loss}",
    )
    assert predict_lines("4\n7\n11\n") == pytest.approx([0.25, 0.875, 0.1875], abs=0.02)


def test_mae_is_robust_to_label_outliers():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, 900)
    write_csv("t.csv", {"x": x, "y": 10 * x + rng.normal(size=900) + 1e6 * (rng.random(900) < 0.05)})
    capture_stdout("bearpipe train t.csv --work 1 --jobs 1 -l y -n mae -s m")
    assert predict_lines("0\n1\n2\n") == pytest.approx([0, 10, 20], abs=0.7)


def write_xor_table(row_count):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (4, row_count))
    y = 10 * ((x[1] > 1) ^ (x[3] > 1))
    write_csv("xor.csv", {**dict(zip("abcd", x, strict=True)), "y": y + rng.normal(size=row_count)})
    return y


def test_an_xor_is_found_and_swapping_changes_nothing():
    signal = write_xor_table(400)
    command = "bearpipe train xor.csv -l y --method forest --work 1 --jobs 1"
    capture_stdout(f"{command} -s in-memory")
    # Shards follow from -g only in `train`, so the stages run separately.
    swapped = run_script(
        "bearpipe parse -l y xor.csv | bearpipe offset-analyse"
        " | bearpipe build-models --method forest --work 1 -g 8k | bearpipe select -s swapped"
    )
    assert b"swapping" in swapped.stderr
    assert Path("in-memory.bear.zst").read_bytes() == Path("swapped.bear.zst").read_bytes()
    assert {1, 3} <= set(map(int, describe_as_json("in-memory")["labels"][0]["parts"][0]["part"].split("-")))
    assert (
        np.abs(
            parse_csv(capture_stdout("bearpipe predict in-memory xor.csv"))["y"].to_numpy() - signal
        ).mean()
        < 0.5
    )


def test_merged_update_counts_are_the_sum_over_workers():
    script = """
        bearpipe parse -l1 | bearpipe offset-analyse > two.rec
        for w in 0 1; do bearpipe build-models two.rec --worker $w/2 --work 2 > $w.rec; done
        for w in 0 1; do bearpipe select $w.rec --allow-partial -s alone-$w; done
        bearpipe merge-updates 1.rec 0.rec 1.rec | bearpipe merge-updates | bearpipe select -s both
    """
    capture_stdout(script, TWO_ROWS)
    *single_workers, merged = (
        describe_as_json(name, "-v")["models"][0] for name in ("alone-0", "alone-1", "both")
    )
    for count in ("updates", "trivial_updates"):
        assert merged[count] == single_workers[0][count] + single_workers[1][count]
    (hypercube,) = merged["parts"][0]["hypercubes"]
    assert hypercube["count"] == merged["updates"] - merged["trivial_updates"]
    assert hypercube["weight"] == pytest.approx(hypercube["count"] / merged["updates"], rel=1e-12)


def test_refreshed_model_loss_matches_its_predictions():
    rng = np.random.default_rng(1)
    x = rng.integers(0, 8, (3, 300))
    y = x[0] + 2 * x[1] - x[2] + rng.normal(size=300)
    write_csv("t.csv", {**dict(zip("abc", x, strict=True)), "y": y})
    residuals = parse_csv(
        capture_stdout("bearpipe train t.csv -l y --method forest --work 1 --jobs 1 -s m -d -o -")
    )["y.residual"]
    description = describe_as_json("m")
    assemblies = [model["assembly"].split("|") for model in description["models"]]
    assert any(len(parts) > 2 for parts in assemblies)
    assert all(len(set(parts)) == len(parts) for parts in assemblies)
    assert sum(model["weight"] for model in description["models"]) == pytest.approx(1)
    assert description["labels"][0]["loss"] == pytest.approx(math.sqrt((residuals**2).mean()), rel=1e-4)
    assert description["labels"][0]["loss"] < 1.2


@pytest.mark.parametrize(
    ("row_count", "options", "method"),
    [
        (63, "", "chain"),
        (64, "", "chain"),
        (64, "--features a", "forest"),
        (64, "--features a --category a", "chain"),
    ],
)
def test_auto_method_selects_forest_only_for_one_numeric_feature(row_count, options, method):
    write_xor_table(row_count)
    capture_stdout(f"bearpipe train xor.csv 20ms --jobs 1 -l y -s m {options}")
    assert describe_as_json("m")["method"] == method


def test_tutorial_program_selects_forest_for_any_small_table():
    for row_count, method in ((63, "forest"), (64, "chain")):
        write_xor_table(row_count)
        capture_stdout("memory_bear xor.csv 20ms --jobs 1 -l y -s m")
        assert describe_as_json("m")["method"] == method


def test_missingness_alone_is_learned():
    (_, predicted), _ = train_on_generated_data("-r2 -n50 -t100 --weight 0")
    assert predicted[0] == pytest.approx(110, abs=2)
    assert predicted[1:] == pytest.approx(10, abs=2)


def test_missing_values_have_separate_cells_in_multi_feature_parts():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((2, 400)) < 0.3, np.nan, rng.integers(0, 9, (2, 400)))
    y = 10 * (np.isnan(x[0]) ^ np.isnan(x[1]))
    write_csv("t.csv", {"a": x[0], "b": x[1], "y": y + rng.normal(size=400)})
    capture_stdout("bearpipe train t.csv -l y --method forest --work 1 --jobs 1 -s m")
    assert predict_lines(",\n,0\n8,\n0,8\n") == pytest.approx([0, 10, 10, 0], abs=1)
