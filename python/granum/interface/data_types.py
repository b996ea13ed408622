"""PyKokkos' path to the number types."""

from .._dtypes import *  # noqa: F403
