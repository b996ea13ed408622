"""A derivative is compiled code, so the Debug space has none of its own."""

import os

import pytest


@pytest.fixture(autouse=True)
def compiled():
    if os.environ.get("GRANUM_DEVICE") == "debug":
        pytest.skip("tests the compiler")
