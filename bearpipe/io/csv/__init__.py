"""Splitting delimited text into rows and cells."""
