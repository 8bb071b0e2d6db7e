"""Dividing a dataset into training and validation rows, once for each member of a bag."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bearpipe.dataset.dataset import Dataset
from bearpipe.dataset.options import Bagging
from bearpipe.utils.arrays import F32, Array

FOLD_COUNT = 8
_HALF_FOLD_MIN_ROWS = 50_000  # from this size, half a fold is enough for a member to hold out
_FIXED_FRACTION = 0.2
_MAX_VALIDATION_ROWS = 200_000  # in a whole bag; more would not improve early stopping
_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)])


class Fold(NamedTuple):
    """Each row's frequency in training and in validation."""

    training: F32
    validation: F32
    is_scored: Array  # a row's duplicates may be in several folds; its score comes from that of the first


type FoldGenerator = Callable[[int], Fold]  # from a member's index


def _draw_nested_folds(unit_count: int, fold_count: int, rng: np.random.Generator) -> Array:
    """Return each unit's fold. The first 2 or 4 folds cover a prefix, whatever the seed.

    So bags of any size, and those that drop their last members, have held-out rows in common.
    """
    folds = np.arange(unit_count) * fold_count // max(unit_count, 1)
    for stratum in np.split(folds, np.searchsorted(folds, [2, 4])):
        rng.shuffle(stratum)
    return folds


def create_folds(dataset: Dataset, bagging: Bagging, member_count: int, seed: Sequence[int]) -> FoldGenerator:
    rows = dataset.rows
    frequencies = rows.frequencies.astype(np.float32)

    def hold_out(is_first_held_out: Array, held_out_duplicates: Array | int = 0) -> Fold:
        validation = is_first_held_out * first_frequencies
        validation[divided_rows] += held_out_duplicates
        return Fold(frequencies - validation, validation, is_first_held_out)

    # A unit is a row or a group. Unless duplicates are grouped, those after the first are assigned singly.
    is_indivisible = rows.times is not None or dataset.groups_duplicates
    divided_rows = np.empty(0, np.int64) if is_indivisible else np.flatnonzero(rows.frequencies > 1)
    duplicate_counts, first_frequencies = rows.frequencies[divided_rows] - 1, frequencies.copy()
    first_frequencies[divided_rows] = 1
    if rows.times is not None and dataset.validation_start is not None:
        is_latest = rows.times >= dataset.validation_start
        return lambda _: hold_out(is_latest)
    units = (
        np.arange(rows.row_count) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    )
    unit_count = int(units.max(initial=0)) + 1
    rng = np.random.default_rng(seed)

    if bagging == "bootstrap":
        phases, member_seeds = rng.random(unit_count)[units], rng.integers(2**63, size=member_count)

        def draw_bootstrap(member: int) -> Fold:
            # Evenly spaced phases still give Poisson counts, and leave every row out of some member.
            draws = np.searchsorted(_POISSON_CDF, (phases + member / member_count) % 1)
            member_rng = np.random.default_rng(member_seeds[member])
            held_out = member_rng.binomial(duplicate_counts, _POISSON_CDF[0])
            kept = duplicate_counts - held_out
            training = (draws * first_frequencies).astype(np.float32)
            training[divided_rows] += kept + member_rng.poisson(kept / (math.e - 1))
            return hold_out(draws == 0, held_out)._replace(training=training)

        return draw_bootstrap

    # The units with the lowest hashes are held out, since the scoring rows have the lowest hashes too.
    part_count = FOLD_COUNT if rows.row_count < _HALF_FOLD_MIN_ROWS else 2 * FOLD_COUNT
    fold_count, fraction = (
        (1, _FIXED_FRACTION) if bagging == "fixed" else (member_count, min(member_count / part_count, 1))
    )
    fraction = min(fraction, _MAX_VALIDATION_ROWS / max(rows.row_count, 1))
    unit_folds = np.full(unit_count, -1, np.int8)
    held_out_count = math.ceil(fraction * unit_count)
    unit_folds[:held_out_count] = _draw_nested_folds(held_out_count, fold_count, rng)
    row_folds = unit_folds[units]
    duplicates = rng.multinomial(duplicate_counts, [fraction / fold_count] * fold_count + [1 - fraction])
    return lambda member: hold_out(row_folds == member % fold_count, duplicates[:, member % fold_count])
