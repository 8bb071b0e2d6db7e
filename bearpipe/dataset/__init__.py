"""The dataset specification, binned rows, and folds."""
