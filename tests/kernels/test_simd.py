"""Compiled vector operations against their Python definitions."""

import numba
import numpy as np

import bearpipe.jit.simd_llvm  # noqa: F401 (registers the vector operations)
from bearpipe.jit import simd


def _use_every_vector_operation(floats, bins, indices, output, cells):
    a, b = simd.load_vector(floats, 3, 16), simd.load_vector(floats, 101, 16)
    simd.store_vector(output, 0, (a + b) * a - b / simd.broadcast_scalar(np.float32(4), 16))
    simd.store_vector(output, 16, simd.swap_pairs(a))
    output[32] = simd.sum_lanes(b)
    simd.store_vector(
        output, 33, simd.permute_table(simd.load_vector(floats, 1, 32), simd.load_vector(indices, 0, 16))
    )
    simd.store_vector(
        output, 49, simd.permute_table(simd.load_vector(floats, 1, 64), simd.load_vector(indices, 16, 16))
    )
    simd.store_vector(
        output, 65, simd.permute_table(simd.load_vector(floats, 1, 128), simd.load_vector(indices, 32, 16))
    )
    simd.store_vector(
        output, 81, simd.permute_table(simd.load_vector(floats, 1, 256), simd.load_vector(indices, 48, 16))
    )
    actual = simd.add_where_above(
        simd.broadcast_scalar(np.uint16(7), 128), 1000, simd.load_vector(bins, 5, 128), bins[0, 9]
    )
    simd.store_vector(cells, 1, actual)


def test_compiled_vector_operations_match_interpreted():
    compiled, rng = numba.njit(_use_every_vector_operation), np.random.default_rng(0)
    for _ in range(20):
        floats = rng.integers(-99, 99, 300).astype(np.float32)  # integers, so that rounding cannot differ
        bins = rng.integers(0, 256, (2, 70), np.uint8)
        indices = rng.integers(0, [[32], [64], [128], [256]], (4, 16)).astype(np.uint16)
        results = []
        for function in (_use_every_vector_operation, compiled):
            output, cells = np.zeros(100, np.float32), np.zeros(130, np.uint16)
            function(floats, bins, indices, output, cells)
            results.append((output.tolist(), cells.tolist()))
        assert results[0] == results[1]
