"""Cache keys and cache hits, for a small package of kernels in a temporary directory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bearpipe

KERNEL_SOURCE = """
from bearpipe.jit import kernel
from bearpipe.utils.arrays import F64
{imports}

@kernel
def fill_output(output: F64) -> None:
    output[0] = {expression}
"""
SOURCES = {
    "__init__": "",
    "constants": "SCALE = 2.0\nOFFSET = 1.0",
    "structs": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    left: float\n    right: float",
    "helpers": """
from bearpipe.jit import helper, simd
from sample.constants import SCALE

@helper
def scale_value(value):
    return simd.sum_lanes(simd.broadcast_scalar(value, 2)) * SCALE
""",
    "dependent": KERNEL_SOURCE.format(
        imports="from sample import constants, helpers\nfrom sample.structs import Pair",
        expression="helpers.scale_value(Pair(3.0, 4.0).left) + constants.OFFSET",
    ),
    "independent": KERNEL_SOURCE.format(imports="", expression="7"),
}
PRINT_KEYS = """
from bearpipe.jit.cache_key import compute_cache_key
for module in (dependent, independent):
    print(compute_cache_key(module.fill_output.function))
"""
RUN_KERNELS = """
import sys, numpy
for module in (dependent, independent):
    module.fill_output(output := numpy.zeros(1))
    print(output[0])
print("cold" if "numba" in sys.modules else "warm")
"""


@pytest.fixture(autouse=True)
def create_installation(tmp_path, monkeypatch):
    directory = tmp_path / "installation"
    shutil.copytree(
        bearpipe.__path__[0], directory / "bearpipe", ignore=shutil.ignore_patterns("__pycache__")
    )
    (directory / "sample").mkdir()
    for name, source in SOURCES.items():
        (directory / "sample" / f"{name}.py").write_text(source)
    monkeypatch.chdir(directory)
    for name in [name for name in os.environ if name.startswith(("NUMBA_", "PYTHON_LAZY"))]:
        monkeypatch.delenv(name)


def run_script(script, **environment):
    return subprocess.check_output(
        [sys.executable, "-B", "-c", f"from sample import dependent, independent\n{script}"],
        env=os.environ | {"BEARPIPE_CACHE": "cache"} | environment,
        text=True,
    ).split()


def test_a_cache_compiled_with_lazy_imports_is_warm_after_relocation(tmp_path):
    assert run_script(RUN_KERNELS, PYTHON_LAZY_IMPORTS="all") == ["13.0", "7.0", "cold"]
    os.chdir(Path.cwd().rename(tmp_path / "relocated"))
    for mode in ("normal", "all"):
        assert run_script(RUN_KERNELS, PYTHON_LAZY_IMPORTS=mode) == ["13.0", "7.0", "warm"]


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        ("constants", "2.0", "3.0"),
        ("constants", "1.0", "5.0"),
        ("helpers", "* SCALE", "/ SCALE"),
        ("structs", "left: float\n    right", "right: float\n    left"),
        ("dependent", ".left", ".right"),
    ],
)
def test_an_edit_changes_only_the_keys_of_dependent_kernels(module, old, new):
    dependent_key, independent_key = run_script(PRINT_KEYS)
    Path(f"sample/{module}.py").write_text(SOURCES[module].replace(old, new))
    keys = run_script(PRINT_KEYS)
    assert keys[0] != dependent_key and keys[1] == independent_key


def test_identical_sources_in_different_modules_have_different_keys():
    shutil.copy("sample/independent.py", "sample/dependent.py")
    assert len(set(run_script(PRINT_KEYS))) == 2


def test_only_code_generation_settings_change_the_key():
    keys = run_script(PRINT_KEYS)
    assert run_script(PRINT_KEYS, NUMBA_NUM_THREADS="1") == keys
    for name in (
        "OPT",
        "LOOP_VECTORIZE",
        "SLP_VECTORIZE",
        "ENABLE_AVX",
        "DEBUGINFO",
        "BOUNDSCHECK",
        "CPU_NAME",
    ):
        assert set(run_script(PRINT_KEYS, **{f"NUMBA_{name}": "0"})).isdisjoint(keys), name


def test_the_configuration_file_changes_the_key():
    Path("yaml.py").touch()  # a mock of PyYAML, without which numba ignores the file
    keys = run_script(PRINT_KEYS)
    Path(".numba_config.yaml").write_text("opt: 0")
    assert set(run_script(PRINT_KEYS)).isdisjoint(keys)


def test_the_numba_version_changes_the_key():
    Path("numba").mkdir()
    Path("numba/__init__.py").touch()
    Path("numba/_version.py").write_text("version = '1'")
    keys = run_script(PRINT_KEYS)
    Path("numba/_version.py").write_text("version = '2'")
    assert set(run_script(PRINT_KEYS)).isdisjoint(keys)


def test_code_compiled_after_a_settings_change_is_not_cached():
    run_script(f"{PRINT_KEYS}\nimport os; os.environ['NUMBA_OPT'] = '0'; independent.fill_output.load()")
    assert not list(Path("cache").glob("*.o"))
