"""Reading tables through the commands, in subprocesses connected by pipes."""

import gzip
import subprocess
import sys

import pytest
import zstandard

from tests.io.file_variants import COLUMN_NAMES, FILE_VARIANTS, REFERENCE_CSV, ROWS, format_table
from tests.io.helpers import write_table
from tests.support.shell import build_environment, capture_error, capture_stdout, parse_csv, run_script

TRAIN_COMMAND = "bearpipe train -q --seed 1 --work 1 --jobs 1 -l y -s model"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clean")
    capture_stdout(f"cd {directory}; {TRAIN_COMMAND} -", REFERENCE_CSV)
    return directory / "model"


@pytest.fixture(scope="module")
def expected_predictions(model_path):
    return predict_labels(model_path, REFERENCE_CSV)


def predict_labels(model_path, content):
    return parse_csv(
        capture_stdout(f"bearpipe predict -q {model_path} --no-features-out --output-type csv", content)
    )["y"].to_list()


def test_predictions_vary_between_rows(expected_predictions):
    assert max(expected_predictions) - min(expected_predictions) > 10


@pytest.mark.parametrize("variant", ["decimal commas", "title rows", "R output", "gzip", "parquet"])
def test_file_variant_gives_reference_predictions(variant, expected_predictions):
    capture_stdout(f"{TRAIN_COMMAND} -", FILE_VARIANTS[variant])
    assert predict_labels("model", FILE_VARIANTS[variant]) == expected_predictions


def test_column_order_case_and_extra_columns_do_not_affect_predictions(model_path, expected_predictions):
    names = ["extra", *(f" {name.upper()}" for name in COLUMN_NAMES[-2::-1])]
    assert (
        predict_labels(model_path, format_table([["?", *row[-2::-1]] for row in ROWS], names))
        == expected_predictions
    )


def test_prediction_is_written_before_next_line_is_sent(model_path, expected_predictions):
    command = ["bearpipe", "predict", "-q", str(model_path)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=build_environment()
    ) as process:
        for row in (0, 1):
            line = format_table([], ROWS[row][:-1]).encode()
            process.stdin.write(line)
            process.stdin.flush()
            assert process.stdout.readline() == b"%s,%r\n" % (line[:-1], expected_predictions[row])


def test_unseen_values_are_reported(model_path):
    result = run_script(f"bearpipe predict {model_path}", "size,kind,day,sold\n1e9,new,,true\n")
    assert result.returncode == 0
    assert all(name in result.stderr.decode() for name in ("size", "kind"))


def test_na_and_empty_category_give_same_prediction(model_path):
    na_prediction, empty_prediction = predict_labels(
        model_path, "size,kind,day,sold\n1500,NA,2024-03-01,true\n1500,,2024-03-01,true\n"
    )
    assert na_prediction == empty_prediction


def test_constant_multiclass_and_binary_labels_are_predicted():
    rows = [[index, 7, "rare" if index == 0 else "ab"[index % 2], index % 2] for index in range(80)]
    write_table(format_table(rows, ["x", "y", "class", "flag"]))
    predictions = parse_csv(
        capture_stdout(f"{TRAIN_COMMAND} -l class,flag t.csv; bearpipe predict -q model t.csv")
    )
    assert sorted(predictions.columns) == ["class", "class=a", "class=b", "class=rare", "flag", "x", "y"]
    assert set(predictions["y"]) == {7}
    assert predictions["flag"].is_between(0, 1).all()


def test_label_with_too_many_classes_is_rejected():
    assert "1,000" in capture_error(
        f"{TRAIN_COMMAND} -", format_table([[index, f"name {index}"] for index in range(3000)], ["x", "y"])
    )


def test_frequency_is_equivalent_to_repeated_rows():
    write_table("y,f\n1,3\n100,0\n5,1\n")
    assert (
        capture_stdout(f"{TRAIN_COMMAND} --frequency-column f t.csv; echo | bearpipe predict -q model")
        == "2.0\n"
    )


def test_split_is_predicted_with_input_schema(model_path, expected_predictions):
    write_table(format_table([row[-2::-1] for row in ROWS], COLUMN_NAMES[-2::-1]))
    capture_stdout("bearpipe parse --schema-only t.csv > schema")
    split = format_table([], ROWS[1][-2::-1])
    assert (
        float(capture_stdout(f"bearpipe predict -q {model_path} --schema schema --no-features-out", split))
        == expected_predictions[1]
    )


def test_table_options_import_neither_polars_nor_numpy():
    script = "import sys, bearpipe.cli.table_options; assert not {'polars', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


MEGABYTE = 1 << 20
OVERSIZED_INPUTS = {
    "zstandard bomb": (lambda: zstandard.compress(b"1" * 16 * MEGABYTE) * 1000, "64 MB"),
    "gzip bomb": (lambda: gzip.compress(b"1" * 16 * MEGABYTE, 1) * 200, "64 MB"),
    "unclosed quote": (
        lambda: zstandard.compress(b'1,"2\n') + zstandard.compress(b"3,4\n" * MEGABYTE) * 999,
        "quote",
    ),
    "too many columns": (lambda: b"1," * 100_000 + b"1\n", "100,000"),
    "too many columns later": (lambda: b"1,2\n" * 200 + b"1," * 20 * MEGABYTE + b"1\n", "100,000"),
}


@pytest.mark.parametrize("case", OVERSIZED_INPUTS)
def test_oversized_input_is_rejected_in_bounded_memory(case):
    build_content, cause = OVERSIZED_INPUTS[case]
    memory_limit = "ulimit -d 2000000; " if sys.platform == "linux" else ""
    assert cause in capture_error(
        f"{memory_limit}bearpipe parse -q -l 0 {write_table(build_content())} > /dev/null"
    )


def test_several_files_train_the_reference_model(expected_predictions):
    for index in (0, 1):
        write_table(format_table(ROWS[index::2]), f"part-{index}.csv")
    capture_stdout(f"{TRAIN_COMMAND} part-0.csv part-1.csv")
    assert predict_labels("model", REFERENCE_CSV) == expected_predictions


def test_keep_and_rejects_in_a_pipe(model_path, expected_predictions):
    content = format_table([ROWS[0], ["bad"] * len(COLUMN_NAMES), ROWS[1]])
    command = f"bearpipe predict -q {model_path} --no-features-out --keep y --rejects rejects.csv"
    output = parse_csv(capture_stdout(command, content))
    assert output.columns == ["y.actual", "y"]
    assert output["y"].to_list() == expected_predictions[:2]
    ((line, reason, row),) = parse_csv(capture_stdout("cat rejects.csv")).rows()
    assert (line, row) == (3, ",".join(["bad"] * len(COLUMN_NAMES)))
    assert "'bad' is not a" in reason
