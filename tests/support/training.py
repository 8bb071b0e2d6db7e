"""Training and scoring through the real commands."""

import numpy as np

from tests.support.shell import capture_stdout, describe_as_json, parse_csv, write_csv


def compute_rmse(predicted, actual):
    return float(np.sqrt(np.mean((np.asarray(predicted) - actual) ** 2)))


def compute_log_loss(probability, actual):
    probability = np.asarray(probability)
    return float(-np.mean(np.log(np.where(actual, probability, 1 - probability))))


def name_columns(x):
    return {f"x{index}": column for index, column in enumerate(x.T)}


def train_and_predict(train, test, options="--work 1"):
    """Train on the columns `train`, whose label is y, and return the predictions for `test`."""
    write_csv("train.csv", train)
    write_csv("test.csv", test)
    capture_stdout(f"bearpipe train train.csv -l y -s m {options}")
    return parse_csv(capture_stdout("bearpipe predict m test.csv --no-features-out"))


def get_reported_loss():
    return describe_as_json("m")["labels"][0]["loss"]
