"""The chi-squared test against SciPy and the reference implementation."""

import numpy as np
import pytest
from scipy import stats

from bearpipe.kernels.significance import compute_chi_squared, compute_p_value
from tests.support import naive


@pytest.mark.parametrize("dof", [1, 2, 3, 4, 7, 30, 99, 100, 101, 256, 5000])
def test_p_value_matches_chi_squared_survival_function(dof):
    for statistic in [0, 1e-9, 1000 * dof, *stats.chi2.isf([0.999, 0.9, 0.5, 0.1, 1e-3, 1e-8], dof)]:
        tolerance = 1e-12 if dof <= 100 else 1e-4
        assert compute_p_value(statistic, dof) == pytest.approx(stats.chi2.sf(statistic, dof), abs=tolerance)


def test_statistic_matches_reference():
    for a, b in np.random.default_rng(0).poisson(1, (100, 2, 3)).astype(np.float32):
        probability = compute_p_value(compute_chi_squared(a, b, a.sum(), b.sum()), len(a))
        assert probability == pytest.approx(naive.compute_merge_probability(a, b), abs=1e-5)
