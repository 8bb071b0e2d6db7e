"""A bag that a slow machine would cut short must adapt. The clock is simulated, by the updates made."""

import time

import numpy as np
import polars as pl

from bearpipe.io.frames import read_frame_for_training
from bearpipe.io.options import ColumnOptions
from bearpipe.learners.chain.bag import Bag
from bearpipe.learners.chain.hyperparameters import Hyperparameters
from bearpipe.learners.deadline import Deadline
from tests.support.problems import build_problem
from tests.support.training import name_columns


def test_bag_that_cannot_converge_raises_its_rate_and_drops_members(rng, monkeypatch):
    x = rng.normal(size=(4000, 8))
    frame = pl.DataFrame({**name_columns(x), "y": np.sin(2 * x).sum(axis=1) + x[:, 0] * x[:, 1]})
    problem = build_problem(read_frame_for_training(frame, ColumnOptions(labels=("y",))), "chain")

    def train_bag(min_member_count):
        hyperparameters = Hyperparameters(learning_rate=0.2, min_member_count=min_member_count)
        bag = Bag(problem, (0,), hyperparameters, problem.create_folds((0,), 8))
        monkeypatch.setattr(time, "monotonic", lambda: bag.total_update_count / 200)
        bag.train_until_converged(Deadline(6))
        return len(bag.members), bag.build_model().loss_curve[1].min()

    (fixed_count, fixed_loss), (member_count, loss) = train_bag(None), train_bag(2)
    assert 2 <= member_count < fixed_count == 8
    assert loss < 0.9 * fixed_loss
