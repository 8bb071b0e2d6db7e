"""Calls from one kernel to another by address."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from bearpipe.jit import call_kernel, get_kernel_address, kernel
from bearpipe.utils.arrays import F64, F64x2


class Coefficients(NamedTuple):
    scale: float
    matrix: F64x2


@kernel
def add_scaled_row(row: int, coefficients: Coefficients, output: F64) -> None:
    for column in range(len(output)):
        output[column] += coefficients.scale * coefficients.matrix[row, column]


@kernel
def add_shape(row: int, coefficients: Coefficients, output: F64) -> None:
    output[0] += coefficients.matrix.shape[0]
    output[1] += coefficients.matrix.shape[1]


@kernel
def repeat_call(address: int, call_count: int, row: int, matrix: F64x2, output: F64) -> None:
    for _ in range(call_count):
        call_kernel(address, (np.int32(row), Coefficients(np.float32(0.5), matrix), output[1:3]))


def call_by_address(callee, call_count=1, row=1, caller=repeat_call):
    output = np.zeros(4)
    caller(get_kernel_address(callee), call_count, row, np.arange(6.0).reshape(3, 2), output)
    return output.tolist()


@pytest.mark.parametrize("caller", [repeat_call, repeat_call.function], ids=["compiled", "interpreted"])
def test_the_address_selects_the_callee(caller):
    assert call_by_address(add_scaled_row, caller=caller) == [0, 1, 1.5, 0]
    assert call_by_address(add_shape, caller=caller) == [0, 3, 2, 0]


def test_calls_in_a_loop_do_not_overflow_the_stack():
    assert call_by_address(add_scaled_row, call_count=2_000_000) == [0, 2e6, 3e6, 0]


def test_a_bounds_error_in_the_callee_propagates(tmp_path):
    script = f"from {__name__} import *; print(call_by_address(add_scaled_row)); "
    result = subprocess.run(
        [sys.executable, "-c", script + "call_by_address(add_scaled_row, row=3)"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "BEARPIPE_CACHE": str(tmp_path)},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.stdout == "[0.0, 1.0, 1.5, 0.0]\n"
    assert "IndexError: repeat_call" in result.stderr


def test_an_undecorated_function_has_no_address():
    with pytest.raises(TypeError, match="expected a function decorated with @kernel"):
        get_kernel_address(call_by_address)
