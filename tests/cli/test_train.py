"""`train`: equivalence with the pipeline, and interrupts."""

import os
import pty
import re
import signal
from pathlib import Path

import pytest

from tests.fanning import error_of, start_process, write_sorted_by_label
from tests.support.penguins import NEW_PENGUINS, PENGUINS, TRAIN_PENGUINS
from tests.support.shell import capture_stdout, parse_csv

EXPECTED_MASSES = [3600, 4700, 3475, 5300, 5500, 3400]


def test_pipeline_and_train_produce_identical_models():
    capture_stdout(f"""
        bear-parse -l body_mass_g {PENGUINS} | bear-offset-analyse > train.rec
        for w in 0 1; do bear-build-models --worker $w/2 --work 2 < train.rec & done |
            bear-merge-updates | bear-select -s piped
        {TRAIN_PENGUINS} -s whole
    """)
    assert Path("piped.bear.zst").read_bytes() == Path("whole.bear.zst").read_bytes()
    assert parse_csv(capture_stdout(f"bear-predict piped < {NEW_PENGUINS}"))[
        "body_mass_g"
    ].to_list() == pytest.approx(EXPECTED_MASSES, rel=0.15)
    assert "held-out RMSE" in capture_stdout("bear-describe piped")


EXISTING_MODEL = b"the old model"


def interrupt_train(arguments, pattern):
    """Send SIGINT once the progress line matches `pattern`. Return the exit status and terminal output."""
    controller, terminal = pty.openpty()
    output, is_interrupted = b"", False
    with start_process(f"bearpipe train {arguments}", stderr=terminal, start_new_session=True) as train:
        os.close(terminal)
        with open(controller, "rb", buffering=0) as file:
            try:
                while chunk := file.read(4096):
                    output += chunk
                    if not is_interrupted and re.search(pattern, output):
                        os.killpg(train.pid, signal.SIGINT)
                        is_interrupted = True
            except OSError:  # Linux raises EIO once the terminal is closed
                pass
    with pytest.raises(ProcessLookupError):
        os.killpg(train.pid, 0)
    return train.returncode, output.decode()


@pytest.mark.parametrize("options", ["", "-g 100k"], ids=["whole", "sharded"])
def test_sigint_during_training_saves_the_best_model(options):
    write_sorted_by_label("table.csv", 40_000)
    status, output = interrupt_train(f"table.csv --work 100000 -l y -s model {options}", rb",\d\d\d updates")
    assert status == 0
    assert "interrupted: saved model.bear.zst with the best model so far" in output
    assert ("4 shards" in output) == bool(options)
    assert sorted(os.listdir()) == ["model.bear.zst", "table.csv"]
    assert error_of("model", "table.csv") < 1.5


def test_sigint_before_training_preserves_the_existing_model():
    Path("model.bear.zst").write_bytes(EXISTING_MODEL)
    os.mkfifo("table.csv")
    with start_process("bearpipe train -q table.csv -l y -s model") as train, open("table.csv", "w"):
        train.send_signal(signal.SIGINT)
        assert (train.communicate(timeout=60)[1], train.returncode) == (
            b"bearpipe: interrupted\n",
            -signal.SIGINT,
        )
    assert Path("model.bear.zst").read_bytes() == EXISTING_MODEL
    assert sorted(os.listdir()) == ["model.bear.zst", "table.csv"]
