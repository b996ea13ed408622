"""PyKokkos' path to the default space, the default precision and the choice of device."""

from . import (
    disable_uvm,
    enable_uvm,
    finalize,
    get_default_precision,
    get_default_space,
    initialize,
    is_uvm_enabled,
    set_default_precision,
    set_default_space,
    set_device_id,
)

__all__ = [
    "disable_uvm",
    "enable_uvm",
    "finalize",
    "get_default_precision",
    "get_default_space",
    "initialize",
    "is_uvm_enabled",
    "set_default_precision",
    "set_default_space",
    "set_device_id",
]
