"""Becomes granum when a child process of ``granum run`` imports it."""

import sys

from granum._command import _alias

del sys.modules[__name__]
_alias.install()
# The import that is under way returns whatever now stands under this name.
__import__(__name__)
