"""Selecting and blending candidates, and fitting prediction intervals."""
