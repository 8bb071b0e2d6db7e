"""Column names, roles and types, and matching an input's columns to them."""
