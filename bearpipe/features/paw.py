"""Paw, Bear's 16-bit float: a sign, 7 bits of exponent and 8 of mantissa. Halves round up."""

import numpy as np

from bearpipe.utils.arrays import Array

_MANTISSA_BITS = 8
_MIN_EXPONENT = -62
MAX_PAW = (2 - 2.0**-_MANTISSA_BITS) * 2.0**63


def _compute_spacing(values: Array) -> Array:
    exponents = np.frexp(np.maximum(np.abs(values), 2.0**_MIN_EXPONENT))[1] - 1
    return np.ldexp(1.0, exponents - _MANTISSA_BITS)


def round_to_paw(values: Array) -> Array:
    values = np.clip(values, -MAX_PAW, MAX_PAW)
    spacing = _compute_spacing(values)
    steps = values / spacing
    floors = np.floor(steps)
    return (floors + (steps - floors >= 0.5)) * spacing


def get_paw_lower_bounds(paws: Array) -> Array:
    """Return the least float64 that rounds to each of `paws`."""
    return paws - _compute_spacing(np.nextafter(paws, -np.inf)) / 2
