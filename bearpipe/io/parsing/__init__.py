"""Inferring column types, and parsing cells as numbers, dates and text."""
