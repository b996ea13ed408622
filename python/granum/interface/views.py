"""PyKokkos' path to views, their annotations and the functions that make them."""

from .._annotations import *  # noqa: F403
from .._spaces import Layout as Layout
from .._spaces import MemorySpace as MemorySpace
from .._spaces import Trait as Trait
from .._view import *  # noqa: F403
from .._view_functions import *  # noqa: F403
from .._view_functions import from_array as from_array
from .._view_functions import from_numpy as from_numpy
