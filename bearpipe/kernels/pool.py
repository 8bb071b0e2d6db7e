"""A pool of parts that recently reduced a chain's loss, from which random initial grids are drawn."""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper
from bearpipe.kernels.greedy import MAX_DEPTH
from bearpipe.kernels.grids import AxisTable
from bearpipe.kernels.rng import draw_integer, draw_uniform, draw_weighted_index
from bearpipe.utils.arrays import F32, I32, U8, U64, I32x2

_POOL_SIZE = 200
_GAIN_DECAY = 0.99
_SINGLE_FEATURE_PROBABILITY = 0.3  # that a draw adds one uniformly sampled feature
_UNIFORM_PART_PROBABILITY = 0.1  # only uniform parts can find interactions with no main effects


class PartPool(NamedTuple):
    """A ring buffer of parts, each with an exponentially decaying gain."""

    parts: I32x2  # [entry, 1 + feature] the feature count, then the features
    gains: F32
    part: I32  # the part being drawn


def create_part_pool() -> PartPool:
    return PartPool(
        np.zeros((_POOL_SIZE, 1 + MAX_DEPTH), np.int32),
        np.zeros(_POOL_SIZE, np.float32),
        np.zeros(MAX_DEPTH, np.int32),
    )


@helper
def _melt_feature(part: I32, length: int, feature: int, axes: AxisTable) -> int:
    """Insert `feature` into `part`, sorted by bin count, unless it is present. Return the new length."""
    for index in range(length):
        if part[index] == feature:
            return length
    insert_index, bin_count = length, axes.sizes[axes.feature_starts[feature]]
    while insert_index > 0 and axes.sizes[axes.feature_starts[part[insert_index - 1]]] > bin_count:
        part[insert_index] = part[insert_index - 1]
        insert_index -= 1
    part[insert_index] = feature
    return length + 1


@helper
def draw_part(
    pool: PartPool, axes: AxisTable, features: I32, is_allowed: U8, max_length: int, rng: U64
) -> int:
    """Write to `pool.part` a part of allowed features, or the melt of several. Return its length."""
    length = 0
    is_uniform = draw_uniform(rng) < _UNIFORM_PART_PROBABILITY
    for _ in range(2 + draw_integer(rng, max_length) if is_uniform else 1 + draw_integer(rng, 2)):
        entry = (
            draw_weighted_index(rng, pool.gains)
            if not is_uniform and draw_uniform(rng) > _SINGLE_FEATURE_PROBABILITY
            else -1
        )
        previous_length = length
        if entry >= 0 and pool.gains[entry] > 0:
            feature_count = pool.parts[entry, 0]
            rotation = draw_integer(rng, feature_count)
            for index in range(feature_count):
                feature = pool.parts[entry, 1 + (rotation + index) % feature_count]
                if length < max_length and is_allowed[feature]:
                    length = _melt_feature(pool.part, length, feature, axes)
        if length == previous_length and length < max_length:
            length = _melt_feature(pool.part, length, features[draw_integer(rng, len(features))], axes)
    return length


@helper
def record_part(pool: PartPool, hypercube: int, cut_axes: I32, axes: AxisTable, gain: float) -> None:
    """Replace the oldest entry of `pool` with the features of `cut_axes`, and decay the other gains."""
    for index in range(_POOL_SIZE):
        pool.gains[index] *= np.float32(_GAIN_DECAY)
    entry, length = pool.parts[hypercube % _POOL_SIZE], 0
    for cut in range(len(cut_axes)):
        length = _melt_feature(entry[1:], length, axes.features[cut_axes[cut]], axes)
    entry[0], pool.gains[hypercube % _POOL_SIZE] = length, max(gain, 0.0)
