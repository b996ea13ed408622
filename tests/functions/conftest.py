"""Fixtures for the tests of whole functions."""

import pytest

import granum as pk
from kernels.conftest import compiled_and_debug  # noqa: F401
from system.conftest import examined, real, sandbox  # noqa: F401


@pytest.fixture
def sizes(compiled_and_debug):  # noqa: F811
    """A length for which array statements stay serial, and one for which they are launched."""
    is_slow = pk.get_default_space() is pk.Debug or "Oclgrind" in pk.devices()[0].driver
    return (37,) if is_slow else (37, 300_007)
