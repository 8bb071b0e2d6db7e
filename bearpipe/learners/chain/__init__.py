"""The chain learner: bags of boosted hypercubes with early stopping."""
