"""Rounding to the paw number format."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bearpipe.features.paw import MAX_PAW, get_paw_lower_bounds, round_to_paw


def enumerate_paw_values():
    """Return every finite paw: 1 sign, 7 exponent and 8 mantissa bits. The top exponent is infinity."""
    exponents, mantissas = np.divmod(np.arange(127 * 256), 256)
    magnitudes = np.ldexp(mantissas / 256 + (exponents > 0), np.maximum(exponents, 1) - 63)
    return np.unique([-magnitudes, magnitudes])


PAW_VALUES = enumerate_paw_values()


def test_each_paw_rounds_to_itself():
    assert PAW_VALUES[-1] == MAX_PAW
    assert np.array_equal(round_to_paw(PAW_VALUES), PAW_VALUES)


def test_rounding_switches_half_way_between_paws():
    edges = get_paw_lower_bounds(PAW_VALUES[1:])
    assert np.array_equal(edges, (PAW_VALUES[:-1] + PAW_VALUES[1:]) / 2)
    assert np.array_equal(round_to_paw(edges), PAW_VALUES[1:])
    assert np.array_equal(round_to_paw(np.nextafter(edges, -np.inf)), PAW_VALUES[:-1])


@given(st.one_of(st.floats(allow_nan=False), st.floats(-10, 10)))
def test_any_value_rounds_to_the_nearest_paw(value):
    paw, value = round_to_paw(np.array([value]))[0], np.clip(value, -MAX_PAW, MAX_PAW)
    assert paw in PAW_VALUES
    assert abs(paw - value) == np.abs(PAW_VALUES - value).min()
