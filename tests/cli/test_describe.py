"""`describe`: its output is sufficient to recompute a model's predictions."""

import bisect

import numpy as np
import pytest

from tests.support.shell import capture_error, capture_stdout, describe_as_json, parse_csv, write_csv


def train_model(rows, options, budget="--work 1"):
    capture_stdout(f"bearpipe train - {budget} --jobs 1 -s m {options}", rows)


def test_text_and_json_output_agree():
    train_model("size,price\n1000001,13\n1000002,23\n", "-l price")
    (model,) = describe_as_json("m", "-v")["models"]
    ((hypercube,),) = (part["hypercubes"] for part in model["parts"])
    (field,) = hypercube["fields"]
    assert (model["label"], model["assembly"], model["weight"], model["constant"]) == ("price", "e|0", 1, 18)
    assert hypercube["count"] == model["updates"] - model["trivial_updates"]
    assert (field["name"], field["cuts"], field["offset"]) == ("size", [1000001.5], 1000001.5)
    assert hypercube["values"] == pytest.approx([-5, 5])
    brief, verbose = (
        capture_stdout("bearpipe describe m"),
        capture_stdout("bearpipe describe -v < m.bear.zst"),
    )
    assert ["0", "price", "1", "e|0"] in [line.split() for line in brief.splitlines()]
    assert verbose.startswith(brief) and "hypercube" not in brief
    for expected in (
        f"{model['updates']:,} updates: {model['trivial_updates']:,} trivial, "
        f"{hypercube['count']:,} nontrivial",
        f"hypercube, count {hypercube['count']:,},",
        "feature 0 (size): cuts [1000001.5], offset 1000001.5",
        "values [-5, 5]",
    ):
        assert expected in verbose
    del model["parts"]
    assert describe_as_json("m")["models"] == [model]


def test_values_under_mae_are_in_the_labels_units():
    train_model("1,100,20\n2,200,20\n3,900,20\n", "-l1 --frequency-column 2 -n mae")
    model = describe_as_json("m", "-v")["models"][0]
    most_frequent = max(model["parts"][0]["hypercubes"], key=lambda hypercube: hypercube["count"])
    assert [model["constant"], *most_frequent["values"]] == pytest.approx([200, -100, 0, 700])


def find_piece_index(field, value):
    if value is None:
        return field["missing_piece"]
    if "categories" in field:
        return next(piece for piece, names in enumerate(field["categories"]) if value in names)
    # A cut of None separates missing values, which may be first or last.
    is_missing_first = field["cuts"][0] is None and field["missing_piece"] == 0
    return is_missing_first + bisect.bisect_right([cut for cut in field["cuts"] if cut is not None], value)


def predict_from_description(model, row):
    total = model["constant"]
    for hypercube in (hypercube for part in model["parts"] for hypercube in part["hypercubes"]):
        cell = 0
        for field in reversed(hypercube["fields"]):
            piece_count = len(field["categories"]) if "categories" in field else len(field["cuts"]) + 1
            cell = cell * piece_count + find_piece_index(field, row[field["name"]])
        total += hypercube["weight"] * hypercube["values"][cell]
    return total


@pytest.mark.parametrize("method", ["forest", "chain"])
def test_predictions_can_be_recomputed_from_verbose_output(method):
    rng = np.random.default_rng(0)
    size, town = rng.integers(0, 6, 200), rng.integers(0, 4, 200)
    age = np.where(rng.random(200) < 0.3, np.nan, rng.integers(0, 5, 200))
    y = size * (town % 2) + np.nan_to_num(age, nan=9) + rng.normal(size=200)
    write_csv("t.csv", {"size": size + 5000, "town": [f"town {entry}" for entry in town], "age": age, "y": y})
    capture_stdout(f"bearpipe train t.csv --work 1 --jobs 1 -l y --method {method} -s m")
    models = describe_as_json("m", "-v")["models"]
    for row in parse_csv(capture_stdout("head -13 t.csv | bearpipe predict m")).iter_rows(named=True):
        assert row["y"] == pytest.approx(
            sum(entry["weight"] * predict_from_description(entry, row) for entry in models), abs=1e-3
        )


def test_each_label_has_its_own_models():
    train_model("x,up,flat\n1,10,7\n2,20,7\n", "-l up,flat")
    models = describe_as_json("m")["models"]
    assert [(entry["label"], entry["assembly"]) for entry in models] == [("up", "e|0"), ("flat", "e")]


def test_control_characters_in_names_are_escaped():
    train_model("\x1b[2Jx,y\n1,13\n2,23\n", "-l y", budget="1ms")
    output = capture_stdout("bearpipe describe m -v")
    assert "\x1b" not in output and r"\x1b[2Jx" in output


def test_missing_or_corrupt_model_is_reported():
    assert "no model m.bear.zst" in capture_error("bearpipe describe m")
    train_model("1\n", "-l0")
    assert "short.bear.zst is" in capture_error(
        "head -c -9 m.bear.zst > short.bear.zst; bearpipe describe short"
    )
    assert "one whole model" in capture_error("cat m.bear.zst m.bear.zst | bearpipe describe")
