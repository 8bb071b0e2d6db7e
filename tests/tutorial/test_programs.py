"""The console blocks of docs/tutorial.md, and the commands of the original Bear's tutorial."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.shell import ROOT, capture_error, capture_stdout, run_script

PROGRAMS = ["memory_bear", "bear_predict", "bear_model_details", "simple_bear_tutorial_data"]
NUMBER_PATTERN = re.compile(r"-?\d+(?:\.\d+)?(?:e-\d+)?")
COLLINEAR_ROWS = "1,13,10\n2,23,10\n3,33,10\n"


def run_with_budget(script, stdin="", budget="--work 1"):
    """Return the stdout of `script`, with each time budget of memory_bear replaced by `budget`."""
    return capture_stdout(re.sub(r"(memory_bear .*?) \d+[sm] ", rf"\1 {budget} --jobs 1 ", script), stdin)


def extract_numbers(text):
    return [float(match) for match in NUMBER_PATTERN.findall(text)]


def parse_tutorial_sections():
    for section in (ROOT / "docs" / "tutorial.md").read_text().split("\n## "):
        if blocks := re.findall(r"```console\n(.*?)```", section, re.DOTALL):
            steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks), re.MULTILINE)
            yield pytest.param(steps, id=section.split("\n")[0])


@pytest.mark.parametrize("steps", list(parse_tutorial_sections()))
def test_documented_output_matches_actual_output(steps):
    for command, expected in steps:
        actual = run_with_budget(command)
        if "..." in expected:
            for line in expected.splitlines():
                assert line == "..." or "updates" in line or line in actual.splitlines()
        else:
            assert NUMBER_PATTERN.sub("N", actual) == NUMBER_PATTERN.sub("N", expected), command
            assert extract_numbers(actual) == pytest.approx(extract_numbers(expected), rel=0.02, abs=0.05), (
                command
            )


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_arguments_prints_help(program):
    output = capture_stdout(program)
    assert output.startswith(f"usage: {program}") and f"example:\n  {program} " in output


def test_missing_arguments_are_reported_in_order():
    Path("empty.csv").touch()
    assert "with -l" in capture_error("memory_bear empty.csv 1m", status=2)
    assert "with -s, the predictions with -o" in capture_error("memory_bear empty.csv 1m -l 0", status=2)
    assert "empty.csv is empty" in capture_error("memory_bear empty.csv 1m -l 0 -s empty")
    assert "with -c" in capture_error("memory_bear empty.csv 1m -l0 -f -s empty", status=2)


@pytest.mark.parametrize(
    ("command", "model", "expected"),
    [
        ("memory_bear 10-labels.csv 1m -l 0 -s 10-labels", "10-labels", -22.6),
        ("memory_bear 10-labels.csv 1m -l0 -nMAE -s10-labels-mae", "10-labels-mae", 3.5),
        ("memory_bear frequencies.csv 1m -l0 -f -c1 -sfrequencies", "frequencies", -9.05),
        ("memory_bear frequencies.csv 1m -l0 -fc1 -nMAE -sfrequencies-mae", "frequencies-mae", 3),
        ("memory_bear frequencies.csv 1m -l0 --has-frequency-column --frequency-column 1 -sf", "f", -9.05),
    ],
)
def test_featureless_tables_predict_mean_or_median(command, model, expected):
    Path("10-labels.csv").write_text("\n".join(map(str, [1, 2, 3, 4, 5, 6, 7, 8, -2, -260])) + "\n")
    Path("frequencies.csv").write_text("-1.3,4\n4.7,1\n3,10\n-174.3,1\n")
    output = capture_stdout(f"{command}; bear_predict - {model} - -tcsv -Tcsv", "\n\n")
    assert extract_numbers(output) == pytest.approx([expected] * 2)


def test_prediction_rows_are_read_from_a_file_or_after_training_rows():
    Path("collinear-3-f-10.csv").write_text(COLLINEAR_ROWS)
    Path("collinear-3-f-10-test.csv").write_text("0\n1.4\n1.6\n4\n")
    run_with_budget("""
        memory_bear collinear-3-f-10.csv 20s -l1 -fc2 -scollinear-3-f-10
        bear_predict collinear-3-f-10-test.csv collinear-3-f-10 collinear-3-f-10-predictions.csv
        cat collinear-3-f-10.csv collinear-3-f-10-test.csv > collinear-3-f-10-combined.csv
        memory_bear collinear-3-f-10-combined.csv 20s -l1 -fc2 -ocollinear-3-f-10-out.csv
    """)
    for name in ("predictions", "out"):
        actual = np.loadtxt(f"collinear-3-f-10-{name}.csv", delimiter=",")
        np.testing.assert_allclose(actual, [[0, 13], [1.4, 13], [1.6, 23], [4, 33]], atol=0.05)
    assert [path.name for path in Path().glob("*.bear*")] == ["collinear-3-f-10.bear.zst"]


def test_ids_come_first_and_features_can_be_left_out():
    Path("ids.csv").write_text(
        'a,1,13,10,one\nb,2,23,10,\nc,3,33,10,three\n007,1.20,,,"low, we hope"\ne,2.7\n'
    )
    run_with_budget("""
        memory_bear ids.csv 1m --multi-id-columns='[0,4]' -l2 -fc3 -o ids-out.csv
        memory_bear ids.csv 10s -j'[0,4]' -l2 -fc3 -o ids-out-nf.csv --no-features-out
    """)
    for name, expected_prefixes in (
        ("ids-out.csv", ('007,"low, we hope",1.20', "e,,2.7")),
        ("ids-out-nf.csv", ('007,"low, we hope"', "e,")),
    ):
        actual, predictions = zip(
            *(row.rsplit(",", 1) for row in Path(name).read_text().splitlines()), strict=True
        )
        assert actual == expected_prefixes
        assert list(map(float, predictions)) == pytest.approx([13, 33], abs=0.05)


def test_debug_output_is_the_rows_to_predict_and_then_the_training_rows():
    details = run_with_budget("""
        simple_bear_tutorial_data linear-50.csv -r19680707
        memory_bear linear-50.csv 10s -l1 -d -o linear-50-debug.csv -slinear-50
        bear_model_details linear-50 -v
    """)
    input_rows = [line.split(",") for line in Path("linear-50.csv").read_text().splitlines()]
    rows = [line.split(",") for line in Path("linear-50-debug.csv").read_text().splitlines()]
    assert [len(row) for row in rows] == [2] * 250 + [5] * 50
    assert [row[:1] for row in rows[:250]] == input_rows[50:]
    assert [(row[0], row[1], float(row[2])) for row in rows[250:]] == [
        (x, "", float(y)) for x, y in input_rows[:50]
    ]
    labels, predictions, residuals = np.array([row[2:] for row in rows[250:]], float).T
    assert residuals == pytest.approx(labels - predictions)
    assert "hypercube, count" in details


def test_interleaved_options_and_gzip_files_are_accepted():
    script = """
        simple_bear_tutorial_data missing-linear.csv.gz -r19680707 -n50 -t100
        memory_bear missing-linear.csv.gz -dl1 10s -omissing-linear-predictions.csv.gz
    """
    run_with_budget(script, budget="1ms")  # a positional budget between options must parse
    run_with_budget(script)
    lines = gzip.decompress(Path("missing-linear-predictions.csv.gz").read_bytes()).decode().splitlines()
    assert len(lines) == 1 + 250 + 100
    assert lines[0].startswith(",") and extract_numbers(lines[0]) == pytest.approx([110], abs=1)


def test_bear_gz_suffix_resolves_to_bear_zst():
    saved = run_script("memory_bear - 1m -l0 -s one.bear.gz", "42\n")
    assert b"taking one.bear.gz to mean one.bear.zst" in saved.stderr
    assert [path.name for path in Path().glob("one*")] == ["one.bear.zst"]
    assert "constant 42" in capture_stdout("bear_model_details one.bear.gz --verbose")
    assert capture_stdout("bear_predict - one.bear.gz - -tcsv -Tcsv", "\n") == "42.0\n"
    Path("theirs.bear.gz").write_bytes(gzip.compress(b"[Bear][/Bear]"))
    assert "original Bear" in capture_error("bear_model_details -q theirs.bear.gz")


def test_the_generator_follows_its_options():
    command = (
        "simple_bear_tutorial_data - -r7 -t4000 -n25 --weight -2 --bias 5 --quadratic 0.5 --missing-bias 30"
    )
    lines = capture_stdout(command).splitlines()
    assert (
        lines
        == capture_stdout(command).splitlines()
        != capture_stdout(command.replace("-r7", "-r8")).splitlines()
    )
    x, y = np.genfromtxt(lines[:4000], delimiter=",").T
    is_present = ~np.isnan(x)
    assert (is_present.mean(), x[is_present].min(), x[is_present].max()) == pytest.approx(
        (0.75, -2.5, 2.5), abs=0.03
    )
    noise = y - np.where(is_present, 0.5 * x**2 - 2 * x + 5, 35)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1.5), abs=0.07)
    assert lines[4000] == ""
    assert list(map(float, lines[4001:])) == pytest.approx(np.linspace(-2.49, 2.49, 250))
