"""PyKokkos' path to views, their annotations and the functions that make them."""

from .. import *  # noqa: F403
from .._view_functions import array

from_array = from_numpy = array
