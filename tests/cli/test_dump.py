"""`dump`: every kind of record as a line of strict JSON."""

import json

import pytest

from tests.support.shell import capture_error, capture_stdout


def capture_json_lines(script, stdin=""):
    return [
        json.loads(line, parse_constant=pytest.fail) for line in capture_stdout(script, stdin).splitlines()
    ]


def test_output_of_every_stage_is_dumped():
    script = """
        bearpipe parse -l y > parsed
        bearpipe offset-analyse --summarise parsed > summary
        bearpipe offset-analyse parsed --lines > binned
        bearpipe build-models binned --work 1 > models
        bearpipe select models -s m
        bearpipe dump parsed summary binned models m.bear.zst
    """
    records = capture_json_lines(script, "x,y\n1,13\n2,23\ninf,\n")
    last_by_kind = {record["kind"]: record for record in records}
    assert " ".join(last_by_kind) == "schema rows end summary layout binned receipt run candidate model"
    assert {record["version"] for record in records} == {2}
    assert [(column["name"], column["role"]) for column in last_by_kind["schema"]["columns"]] == [
        ("x", "feature"),
        ("y", "label"),
    ]
    assert last_by_kind["rows"]["numbers"] == [[1, 2, None], [13, 23, None]]
    assert last_by_kind["layout"]["columns"]["features"][0]["thresholds"] == [1.498046875]
    assert (last_by_kind["binned"]["key"], last_by_kind["binned"]["rows"]["codes"]["numbers"]) == (
        "shard/000000",
        [[1, 2]],
    )
    assert last_by_kind["candidate"]["key"] == "model/0/e|0"
    assert last_by_kind["candidate"]["model"] == last_by_kind["model"]["fits"][0]["models"][0]
    assert last_by_kind["candidate"]["model"]["constant"] == [18]


def test_both_framings_give_identical_json():
    rows = "town,y\nZürich,1\n,2\n"
    binary_records = capture_json_lines("bearpipe parse -l y | bearpipe dump", rows)
    assert binary_records == capture_json_lines("bearpipe parse -l y --lines | bearpipe dump", rows)
    assert binary_records[1]["texts"] == {"0": {"codes": [0, -1], "values": ["Zürich"]}}


def test_empty_input_gives_no_output_and_csv_is_rejected():
    assert capture_stdout("bearpipe dump") == ""
    assert "holds no bearpipe records" in capture_error("bearpipe dump", "x,y\n1,2\n")
