"""Becomes granum's `numba` when a child process of ``granum run --numba`` imports it."""

import sys

from granum._command import _numba_alias

del sys.modules[__name__]
_numba_alias.install()
# The import that is under way returns whatever now stands under this name.
__import__(__name__)
