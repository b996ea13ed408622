"""Keeps the tests away from the user's kernel cache."""

import os
import shutil
import tempfile

import pytest


def pytest_configure(config):

    # Set before collection, since importing a test module may already launch a kernel.
    cache = tempfile.mkdtemp(prefix="granum-tests-")
    patch = pytest.MonkeyPatch()
    patch.setitem(os.environ, "GRANUM_CACHE_DIR", cache)
    config.add_cleanup(patch.undo)
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
