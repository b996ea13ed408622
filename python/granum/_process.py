"""The state of the process: its devices, its queued work, and time."""

from __future__ import annotations

import atexit
import sys
import time
from types import MethodType
from typing import Any, NamedTuple, NoReturn

from . import _native
from ._policies import whole_number
from ._spaces import ExecutionSpace, is_host_execution_space


class Device(NamedTuple):
    """Something that can run kernels."""

    name: str
    #: `"cpu"` or `"gpu"`.
    kind: str
    driver: str


def devices() -> list[Device]:
    """The devices that can build and run a kernel, starting with the default space's.

    `granum doctor` explains why others cannot.
    """
    wants_gpu = not is_host_execution_space(ExecutionSpace.Default)
    return [Device(*device) for device in _native.devices(wants_gpu)]


def set_device_id(device_id: int) -> None:
    """Sends later launches in a GPU space to the GPU with this number. CuPy's device follows."""
    _native.select_gpu(whole_number(device_id, "device_id"))
    if cupy := sys.modules.get("cupy"):
        cupy.cuda.Device(device_id).use()


def source(target: Any, /, *positional: Any, **arguments: Any) -> str:
    """The OpenCL C that a launch of a workunit, or a call of a `jit` function, would use.

    A `jit` function is followed by the arguments of the call, and gives its serial code.

    A workunit is followed by a policy and by its arguments as keywords. The parameters that are
    left over tell the kind of launch. Without a policy, the range is the largest that fits in all
    the arrays.
    """
    if described := _describe_call(target, positional, arguments):
        return described[0]
    return _native.source(*_guess_launch(target, positional, arguments))


def explain(target: Any, /, *positional: Any, **arguments: Any) -> str:
    """For each loop of a workunit, `jit` function or gradient, what the compiler does and why.

    It takes the arguments of `source`, and runs nothing. The text is for people, and may change.
    """
    if described := _describe_call(target, positional, arguments):
        return described[1]
    return _native.explain(*_guess_launch(target, positional, arguments))


def _describe_call(
    target: Any, positional: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[str, str] | None:
    from ._gradients._transforms import Gradient

    if isinstance(target, MethodType):
        target, positional = target.__func__, (target.__self__, *positional)
    is_compiled = isinstance(target, _native.JitBase | Gradient)
    return target._describe(positional, keywords) if is_compiled else None


def _guess_launch(
    workunit: Any, positional: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[str, Any, Any, dict[str, Any]]:
    from ._launching._listing import launch_for

    if len(positional) > 1:
        raise TypeError("a workunit is followed by a policy, and by its arguments as keywords")
    return *launch_for(workunit, next(iter(positional), None), keywords), workunit, keywords


class Timer:
    """Measures wall time from its creation. It waits for queued launches, so they count."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Starts again from zero."""
        _native.fence()
        self._start = time.perf_counter()

    def seconds(self) -> float:
        """The time since the start."""
        _native.fence()
        return time.perf_counter() - self._start


def initialize() -> None:
    """Does nothing: a driver starts with the first launch."""


def finalize() -> None:
    """Waits for all launches. So does the exit, so a program need not call it."""
    _native.fence()


def flush() -> None:
    """Does nothing: launches are never deferred for fusion."""


def compile_into_module(*arguments: object, **keywords: object) -> NoReturn:
    """Raises `NotImplementedError`. In PyKokkos it builds C++ text into a module."""
    raise NotImplementedError("granum has no C++ compiler; build the module with pybind11 itself")


atexit.register(_native.fence_at_exit)
