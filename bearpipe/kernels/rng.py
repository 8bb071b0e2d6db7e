"""SplitMix64 hashing and random numbers. The state is a one-element array that kernels update."""

from typing import Any

import numpy as np

from bearpipe.jit import helper
from bearpipe.utils.arrays import U64

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@helper
def mix_bits(bits: Any) -> Any:
    """Return the SplitMix64 finalizer of a uint64, or of an array of them."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def draw_uniform(rng: U64) -> float:
    """Return a uniform float in [0, 1)."""
    rng[0] += GOLDEN_GAMMA
    return np.int64(mix_bits(rng[0]) >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@helper
def draw_integer(rng: U64, limit: int) -> int:
    """Return a uniform integer in [0, `limit`)."""
    return int(draw_uniform(rng) * limit)


@helper
def draw_weighted_index(rng: U64, weights: Any) -> int:
    """Return an index with probability proportional to its weight."""
    remaining_weight = 0.0
    for index in range(len(weights)):
        remaining_weight += weights[index]
    remaining_weight *= draw_uniform(rng)
    for index in range(len(weights) - 1):
        remaining_weight -= weights[index]
        if remaining_weight < 0:
            return index
    return len(weights) - 1


@helper
def shuffle_prefix(rng: U64, items: Any, count: int) -> None:
    """Make the first `count` items a random sample of all, in random order."""
    for index in range(count):
        swap_index = index + draw_integer(rng, len(items) - index)
        items[index], items[swap_index] = items[swap_index], items[index]


def create_rng(*seeds: int) -> U64:
    """Return a generator state that depends on all of `seeds`, in order."""
    state = np.zeros(1, np.uint64)
    for seed in seeds:
        state = mix_bits(state + GOLDEN_GAMMA + np.uint64(seed % 2**64))
    return state
