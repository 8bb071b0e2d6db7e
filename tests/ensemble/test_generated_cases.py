"""The small generated cases: defaults beat simple baselines, and report honest losses and intervals."""

import pytest

from benchmarks.generated_cases import list_cases, run_case


@pytest.mark.parametrize("case", [case for case in list_cases() if case.row_count in (300, 2_000)], ids=str)
def test_default_model_meets_every_requirement(case):
    assert run_case(case, work=1, n_jobs=1).list_failures() == []
