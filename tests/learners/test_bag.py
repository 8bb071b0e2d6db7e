"""Isolation of held-out rows from a bag's members."""

import dataclasses

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from bearpipe.io.frames import read_frame_for_training
from bearpipe.io.options import ColumnOptions
from bearpipe.learners.chain.bag import Bag
from bearpipe.learners.chain.hyperparameters import Hyperparameters
from bearpipe.learners.deadline import Deadline
from bearpipe.serialization.codec import pack_value
from tests.support.problems import build_problem


def build_chain_problem(columns):
    return build_problem(
        read_frame_for_training(pl.DataFrame(columns), ColumnOptions(labels=("y",))), "chain"
    )


@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_held_out_labels_do_not_affect_cuts_orders_or_tables(class_count):
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=2000), rng.integers(60, size=2000)
    y = x + codes % 3 + rng.normal(size=2000)
    y = np.char.add("c", (y.astype(int) % class_count).astype(str)) if class_count else y
    problem = build_chain_problem({"x": x, "k": np.char.add("k", codes.astype(str)), "y": y})
    fold = problem.create_folds((0,), 8)(3)

    def train_member(labels):
        rows = replace(problem.dataset.rows, labels=labels[None])
        relabeled_problem = dataclasses.replace(
            problem, dataset=dataclasses.replace(problem.dataset, rows=rows)
        )
        bag = Bag(
            relabeled_problem,
            (0,),
            Hyperparameters(member_count=1),
            lambda _: fold,
            is_clipped=not class_count,
        )
        bag.train_for_updates(Deadline(), 200)
        model = bag.build_model()
        assert len(model.hypercubes) > 50
        return pack_value([model.constant, model.axes, model.hypercubes])

    flipped = (class_count - 1 - problem.dataset.labels) if class_count else problem.dataset.labels * -100
    assert train_member(np.where(fold.validation > 0, flipped, problem.dataset.labels)) == train_member(
        problem.dataset.labels
    )
    assert train_member(np.where(fold.validation > 0, problem.dataset.labels, flipped)) != train_member(
        problem.dataset.labels
    )


def test_folds_hold_each_copy_of_each_row_out_once():
    x = np.random.default_rng(0).integers(6, size=(3000, 3))
    problem = build_chain_problem({"a": x[:, 0], "b": x[:, 1], "y": x[:, 2]})
    folds = list(map(problem.create_folds((0,), 8), range(8)))
    assert np.array_equal(sum(fold.validation for fold in folds), problem.dataset.frequencies)
    assert all(np.array_equal(fold.training + fold.validation, problem.dataset.frequencies) for fold in folds)
    assert np.all(sum(fold.is_scored for fold in folds) == 1)
