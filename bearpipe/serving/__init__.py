"""Prediction engines, built from a stored model when it is loaded."""
