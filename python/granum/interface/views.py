"""PyKokkos' path to views, their annotations and the functions that make them."""

from .. import *  # noqa: F403
from .._view_functions import from_array as from_array
from .._view_functions import from_numpy as from_numpy
