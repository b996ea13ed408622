"""PyKokkos' path to the default space, the default precision and the choice of device."""

from ._dtypes import get_default_precision as get_default_precision
from ._dtypes import set_default_precision as set_default_precision
from ._process import finalize as finalize
from ._process import initialize as initialize
from ._process import set_device_id as set_device_id
from ._spaces import *  # noqa: F403
