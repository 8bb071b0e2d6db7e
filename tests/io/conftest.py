"""Fixtures shared by the table tests."""

import pytest

from tests.io.helpers import infer_schema, use_small_blocks


@pytest.fixture
def small_blocks(monkeypatch):
    use_small_blocks(monkeypatch, 64)


@pytest.fixture
def schema():
    """Return a schema with number feature a, label y, text feature b and frequency f."""
    return infer_schema("a,y,b,f\n1,2,u,1\n", frequency="f")
