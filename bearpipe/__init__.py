"""Predict a column of a table with John Costella's Bear."""

# Lazy, because scikit-learn is optional and slow to import.
lazy from bearpipe.sklearn import BearClassifier as BearClassifier
lazy from bearpipe.sklearn import BearRegressor as BearRegressor

__version__ = "0.2.0"
