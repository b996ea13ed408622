"""Keeps the tests away from the user's kernel cache, and declares the markers."""

import os
import shutil
import tempfile

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "oclgrind: small and quick enough for the simulator")
    config.addinivalue_line("markers", "once: need not be repeated per driver and schedule")

    # Set before collection, since importing a test module may already launch a kernel.
    cache = tempfile.mkdtemp(prefix="granum-tests-")
    patch = pytest.MonkeyPatch()
    patch.setitem(os.environ, "GRANUM_CACHE_DIR", cache)
    config.add_cleanup(patch.undo)
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
