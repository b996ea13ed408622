"""PyKokkos' path to the names that are also at the top level."""

import granum as _granum

from .. import *  # noqa: F403
from . import data_types as data_types
from . import views as views


def __getattr__(name: str) -> object:
    """The names that a star import leaves out, such as `float`."""
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_granum, name)
