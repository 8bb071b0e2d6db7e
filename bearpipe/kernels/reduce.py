"""Reduction of a hypercube of counts, by merging adjacent slices that do not differ significantly."""

from typing import NamedTuple

import numpy as np

from bearpipe.jit import helper
from bearpipe.kernels.rng import draw_integer, draw_uniform, shuffle_prefix
from bearpipe.kernels.significance import compute_chi_squared, compute_p_value
from bearpipe.utils.arrays import F32, F64, I64, U64, U8x2

MAX_FIELDS = 16
_MAX_RANK = 1 << 62  # sorts after every boundary that is still a merge candidate


class Reducer(NamedTuple):
    """The input, result and scratch arrays of `reduce_hypercube`."""

    counts: F32  # the hypercube; field 0 varies fastest initially
    swap_buffer: F32
    sizes: I64  # [field] remaining bin count
    cuts: U8x2  # [field, boundary] the indices of the remaining initial boundaries
    strides: I64
    order: I64
    totals: F64  # this and the following arrays are indexed by slice of the current field
    statistics: F64
    ranks: I64
    next_indices: I64
    previous_indices: I64


def create_reducer(max_size: int) -> Reducer:
    """Return buffers for hypercubes of at most `max_size` counts."""
    return Reducer(
        counts=np.zeros(max_size, np.float32),
        swap_buffer=np.zeros(max_size, np.float32),
        sizes=np.zeros(MAX_FIELDS, np.int64),
        cuts=np.zeros((MAX_FIELDS, 256), np.uint8),
        strides=np.zeros(MAX_FIELDS, np.int64),
        order=np.zeros(MAX_FIELDS, np.int64),
        totals=np.zeros(256),
        statistics=np.zeros(256),
        ranks=np.zeros(256, np.int64),
        next_indices=np.zeros(257, np.int64),
        previous_indices=np.zeros(257, np.int64),
    )


@helper
def _test_boundary(reducer: Reducer, slices: F32, slice_length: int, left: int, rng: U64) -> None:
    """Store the statistic and rank of the boundary between slice `left` and the next.

    A rank packs the rounded statistic, a random tie-breaker and `left`, from high bits to low.
    """
    right = reducer.next_indices[left]
    left_slice = slices[left * slice_length : (left + 1) * slice_length]
    right_slice = slices[right * slice_length : (right + 1) * slice_length]
    statistic = compute_chi_squared(left_slice, right_slice, reducer.totals[left], reducer.totals[right])
    reducer.statistics[left] = statistic
    # Statistics that differ only by rounding must tie.
    rounded_statistic = (np.int64(np.float32(statistic).view(np.int32)) + 128) >> 8
    reducer.ranks[left] = rounded_statistic << 32 | draw_integer(rng, 1 << 24) << 8 | left


@helper
def _sample_merge(reducer: Reducer, bin_count: int, degrees_of_freedom: int, rng: U64) -> int:
    """Accept boundaries in rank order, each with its p-value. Return the first accepted, or -1."""
    ranks, previous_rank = reducer.ranks, -1
    while True:
        best_rank = _MAX_RANK
        for index in range(bin_count - 1):
            best_rank = min(best_rank, ranks[index] if ranks[index] > previous_rank else _MAX_RANK)
        if best_rank == _MAX_RANK:
            return -1
        p_value = compute_p_value(reducer.statistics[best_rank & 255], degrees_of_freedom)
        if draw_uniform(rng) < p_value:
            return best_rank & 255
        if p_value < 1e-9:
            return -1
        previous_rank = best_rank


@helper
def _merge_field_slices(reducer: Reducer, field: int, slices: F32, slice_length: int, rng: U64) -> int:
    """Merge adjacent slices of `field`, which must vary slowest. Return the remaining bin count."""
    bin_count = reducer.sizes[field]
    next_indices, previous_indices = reducer.next_indices, reducer.previous_indices
    for index in range(bin_count):
        counts, total = slices[index * slice_length : (index + 1) * slice_length], np.float32(0)
        for cell in range(slice_length):
            total += counts[cell]
        reducer.totals[index], next_indices[index], previous_indices[index] = total, index + 1, index - 1
    for index in range(bin_count - 1):
        _test_boundary(reducer, slices, slice_length, index, rng)
    for _ in range(max(2, bin_count // 2)):
        left = _sample_merge(reducer, bin_count, slice_length, rng)
        if left < 0:
            break
        right = next_indices[left]
        destination, counts = slices[left * slice_length :], slices[right * slice_length :]
        for cell in range(slice_length):
            destination[cell] += counts[cell]
        reducer.totals[left] += reducer.totals[right]
        next_indices[left] = next_indices[right]
        previous_indices[next_indices[left]] = left
        reducer.ranks[left] = reducer.ranks[right] = _MAX_RANK
        for neighbour in (previous_indices[left], left):
            if neighbour >= 0 and next_indices[neighbour] < bin_count:
                _test_boundary(reducer, slices, slice_length, neighbour, rng)
    remaining_count, index = 1, next_indices[0]
    while index < bin_count:
        if index > remaining_count:
            reducer.cuts[field, remaining_count - 1] = reducer.cuts[field, index - 1]
            destination, counts = slices[remaining_count * slice_length :], slices[index * slice_length :]
            for cell in range(slice_length):
                destination[cell] = counts[cell]
        remaining_count, index = remaining_count + 1, next_indices[index]
    return remaining_count


@helper
def _transpose_field(counts: F32, size: int, stride: int, bin_count: int, slices: F32) -> None:
    """Copy `counts` to `slices` so that the field with `stride` varies slowest."""
    slice_length = size // bin_count
    for index in range(bin_count):
        destination, source_index, run_length = slices[index * slice_length :], np.uint64(index * stride), 0
        for cell in range(slice_length):
            destination[cell] = counts[source_index]
            run_length += 1
            source_index += np.uint64(1 + (bin_count - 1) * stride if run_length == stride else 1)
            run_length = 0 if run_length == stride else run_length


@helper
def reduce_hypercube(reducer: Reducer, field_count: int, rng: U64) -> bool:
    """Reduce `reducer.counts` into `reducer.sizes` and `reducer.cuts`. Return False if it is trivial.

    Field 0 is the residual. The result is trivial once that field, or every feature field, has one bin.
    """
    counts, swap_buffer, sizes, strides = reducer.counts, reducer.swap_buffer, reducer.sizes, reducer.strides
    size = 1
    for field in range(field_count):
        strides[field], reducer.order[field] = size, field
        size *= sizes[field]
        for boundary in range(sizes[field] - 1):
            reducer.cuts[field, boundary] = boundary
    previous_size = 0
    while size != previous_size:
        previous_size = size
        shuffle_prefix(rng, reducer.order[:field_count], field_count - 1)
        for position in range(field_count):
            field = reducer.order[position]
            bin_count, stride = sizes[field], strides[field]
            if bin_count > 1:
                _transpose_field(counts, size, stride, bin_count, swap_buffer)
                counts, swap_buffer = swap_buffer, counts
                for other_field in range(field_count):
                    if strides[other_field] > stride:
                        strides[other_field] //= bin_count
                strides[field] = slice_length = size // bin_count
                sizes[field] = _merge_field_slices(reducer, field, counts, slice_length, rng)
                size = slice_length * sizes[field]
            if sizes[0] == 1 or size == sizes[0]:
                return False
    return True
