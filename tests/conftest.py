import os

import hypothesis
import numpy as np
import pytest

from tests.fanning import BIN_PENGUINS
from tests.support.shell import capture_stdout

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--lazy-imports", action="store_true", help="run commands under PYTHON_LAZY_IMPORTS=all")


@pytest.fixture(scope="session", autouse=True)
def set_lazy_imports(request):
    """The variable is set only for commands, since pytest does not start under it."""
    if request.config.getoption("--lazy-imports"):
        os.environ["PYTHON_LAZY_IMPORTS"] = "all"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", os.fspath(tmp_path))


@pytest.fixture(scope="session")
def binned_path(tmp_path_factory):
    """The penguins table as binned records."""
    path = tmp_path_factory.mktemp("binned") / "penguins.rec"
    capture_stdout(f"{BIN_PENGUINS} > {path}")
    return path


@pytest.fixture
def rng():
    return np.random.default_rng(1)
