"""The prediction kernel against the reference implementation."""

import math

import numpy as np
import pytest

from bearpipe.model.hypercubes import Hypercubes
from bearpipe.serving.engine import sum_hypercubes
from bearpipe.serving.packing import merge_single_axis_hypercubes, pack_hypercubes
from tests.support import naive


def generate_hypercubes(shapes, axis_count, output_count, rng):
    cut_count, cell_count = (
        [sum(shape) - len(shape) for shape in shapes],
        [math.prod(shape) for shape in shapes],
    )
    axes = [np.repeat(rng.permutation(axis_count)[: len(shape)], np.array(shape) - 1) for shape in shapes]
    cuts = [np.sort(rng.permutation(255)[: size - 1]) for shape in shapes for size in shape]
    return Hypercubes(
        cut_counts=np.array(cut_count),
        cell_counts=np.array(cell_count),
        weights=rng.random(len(shapes)),
        update_counts=np.ones(len(shapes), np.int64),
        cut_axes=np.concatenate(axes).astype(np.int32),
        cut_bins=np.concatenate(cuts).astype(np.uint8),
        gains=np.zeros(sum(cut_count), np.float32),
        values=rng.normal(size=(sum(cell_count), output_count)).astype(np.float32),
    )


@pytest.mark.parametrize(("row_count", "output_count"), [(1, 1), (2100, 1), (130, 3), (130, 8), (600, 17)])
def test_prediction_matches_reference(row_count, output_count):
    # Each size at which the kernel changes how it looks a table up, and the next.
    shapes = [(2,), (3,), (5,), (4, 8), (3, 11), (2,) * 6, (5, 13), (8, 16), (3, 43), (256,), (16, 16)]
    shapes += [(3, 86), (10, 10, 10)]
    rng = np.random.default_rng(row_count)
    hypercubes = generate_hypercubes(shapes, 6, output_count, rng)
    hypercubes.validate(6, output_count)
    bins = rng.integers(0, 256, (6, -(-row_count // 128) * 128), np.uint8)
    expected = naive.predict_scores(hypercubes, bins[:, :row_count])
    for each in (hypercubes, merge_single_axis_hypercubes(hypercubes)):
        np.testing.assert_allclose(
            sum_hypercubes(pack_hypercubes(each), bins, row_count)[:, :output_count], expected, atol=1e-4
        )
