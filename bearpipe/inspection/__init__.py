"""Explanations, importances, partial dependence and diagnosis."""
