"""Learning curves and bagging comparisons for `diagnose`."""
