"""Tells a CPU from a GPU, where the two need different algorithms."""

import functools
import os

from .. import _native
from .._spaces import ExecutionSpace, is_host_execution_space


@functools.cache
def is_gpu(device: ExecutionSpace) -> bool:
    """Whether this is a GPU's space, or `GRANUM_DEVICE` has moved it to a GPU."""
    if not is_host_execution_space(device):
        return True
    # Listing the devices loads every driver, which these settings never need.
    if device is ExecutionSpace.Debug or os.environ.get("GRANUM_DEVICE", "") in ("", "cpu", "host"):
        return False
    return any(kind != "cpu" for _, kind, _ in _native.devices(False)[:1])
