"""The array functions that `granum` itself offers: PyKokkos' own, then the standard's others."""

from typing import Any

from .. import array_api
from . import constants, create, info, manipulate, ufuncs, util
from ._bridge import on_views

NAMES: dict[str, Any] = {
    name: getattr(module, name)
    for module in (constants, create, info, manipulate, ufuncs, util)
    for name in module.__all__
}
for _name in array_api.__all__:
    _value = getattr(array_api, _name)
    if callable(_value) and not isinstance(_value, type):
        NAMES.setdefault(_name, on_views(_value))
