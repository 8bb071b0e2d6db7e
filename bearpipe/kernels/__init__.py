"""Kernels and helpers that numba compiles. They do not check bounds: callers validate and allocate."""
