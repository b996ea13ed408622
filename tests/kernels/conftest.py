"""Fixtures for the tests that run on each driver and schedule."""

import pytest

import granum as pk


@pytest.fixture(params=["compiled", pytest.param("debug", marks=pytest.mark.once)])
def compiled_and_debug(request):
    """Runs a test with the usual default space, and again with the Debug space as the default."""
    before = pk.get_default_space()
    pk.set_default_space(pk.Debug if request.param == "debug" else before)
    yield
    pk.set_default_space(before)
