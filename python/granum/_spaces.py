"""Where kernels run and where views live, and the process-wide defaults for both."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any


class ExecutionSpace(Enum):
    """Where a launch runs.

    `OpenMP`, `Threads` and `Serial` mean the CPU, and `Cuda`, `HIP` and `SYCL` the GPU; where that
    kind is missing, the other serves. `Serial` runs one index at a time, ascending. `Debug` runs
    the workunit in the interpreter. `Default` is whatever `set_default_space` chose.
    """

    Cuda = "Cuda"
    HIP = "HIP"
    SYCL = "SYCL"
    OpenMP = "OpenMP"
    Threads = "Threads"
    Serial = "Serial"
    Debug = "Debug"
    Default = "Default"


class MemorySpace(Enum):
    """Where a view is meant to live. Any view can be used on the host and on any device."""

    HostSpace = "HostSpace"
    CudaSpace = "CudaSpace"
    CudaUVMSpace = "CudaUVMSpace"
    HIPSpace = "HIPSpace"
    HIPManagedSpace = "HIPManagedSpace"
    OpenMPTargetSpace = "OpenMPTargetSpace"
    MemorySpaceDefault = "MemorySpaceDefault"


class Layout(Enum):
    """The order of a view's elements: `LayoutRight` is C's and `LayoutLeft` is Fortran's."""

    LayoutRight = "LayoutRight"
    LayoutLeft = "LayoutLeft"
    LayoutDefault = "LayoutDefault"


class Trait(Enum):
    """How a view is used. `Atomic` makes each access in a kernel atomic; the rest are hints."""

    TraitDefault = "TraitDefault"
    Atomic = "Atomic"
    RandomAccess = "RandomAccess"
    Restrict = "Restrict"
    Unmanaged = "Unmanaged"


_GPU_SPACES = (ExecutionSpace.Cuda, ExecutionSpace.HIP, ExecutionSpace.SYCL)


class _Defaults(threading.local):
    """The class holds the process's settings; `execute` overrides the space for one thread."""

    space = ExecutionSpace.OpenMP
    #: See `request_of`.
    _request: object = ExecutionSpace.Default
    uvm = False
    is_in_main = False
    #: Until some thread has overridden the space, launches read the class, which is quicker.
    is_overridden = False


defaults = _Defaults()


class ExecutionSpaceInstance:
    """A space with an optional stream of CuPy or Torch, accepted wherever a space is.

    With the CUDA back end, launches run on that stream. Otherwise it changes nothing.
    """

    def __init__(self, space: ExecutionSpace, stream: object = None) -> None:
        self.space = resolve_space(space)
        self._handle = None if stream is None else _stream_handle(stream)
        if stream is not None and self.space not in (ExecutionSpace.Cuda, ExecutionSpace.HIP):
            raise ValueError(f"a stream needs the Cuda or HIP space, not {self.space.name}")
        self.stream = stream

    def __reduce__(self) -> tuple[Any, ...]:
        """A stream means nothing in another process."""
        return type(self), (self.space,)


def _stream_handle(stream: Any) -> int:
    for name in ("cuda_stream", "ptr"):
        if isinstance(handle := getattr(stream, name, None), int):
            return handle
    raise TypeError(f"stream must be a CuPy or Torch stream, not {type(stream).__name__}")


def request_of(space: object) -> object:
    """What a launch needs to know of `space` beyond where it resolves to.

    That is `Default` if the launch may follow its arguments to a GPU, an instance if it has a
    stream, and otherwise `None`.
    """
    if space is ExecutionSpace.Default:
        return defaults._request
    return space if getattr(space, "_handle", None) is not None else None


def resolve_space(space: object) -> ExecutionSpace:
    """The space that `space` stands for now, which is never `Default`."""
    if space is ExecutionSpace.Default:
        return defaults.space
    if isinstance(space, ExecutionSpace):
        return space
    if isinstance(space, ExecutionSpaceInstance):
        return space.space
    raise TypeError(f"expected an execution space such as pk.OpenMP, not {space!r}")


@contextmanager
def running_main(space: object) -> Iterator[None]:
    """Makes `space` the default of this thread while a workload's `main` runs."""
    overrides, _Defaults.is_overridden = vars(defaults), True
    before = dict(overrides)
    defaults.space, defaults._request = resolve_space(space), request_of(space)
    defaults.is_in_main = True
    try:
        yield
    finally:
        overrides.clear()
        overrides.update(before)


def get_default_space() -> ExecutionSpace:
    """The space of launches that name none. It starts as `OpenMP`, the CPU."""
    return defaults.space


def set_default_space(space: ExecutionSpace) -> None:
    """Chooses the space of later launches that name none."""
    _Defaults.space = resolve_space(space)
    _Defaults._request = request_of(space) or ExecutionSpace.Default


def is_host_execution_space(space: ExecutionSpace) -> bool:
    """Whether `space` means the CPU."""
    return resolve_space(space) not in _GPU_SPACES


def get_default_memory_space(space: ExecutionSpace = ExecutionSpace.Default) -> MemorySpace:
    """The memory space that goes with an execution space."""
    space = resolve_space(space)
    if space not in _GPU_SPACES:
        return MemorySpace.HostSpace
    if space is ExecutionSpace.HIP:
        return MemorySpace.HIPManagedSpace if defaults.uvm else MemorySpace.HIPSpace
    return MemorySpace.CudaUVMSpace if defaults.uvm else MemorySpace.CudaSpace


def get_default_layout(space: MemorySpace | ExecutionSpace = ExecutionSpace.Default) -> Layout:
    """The layout of a view in `space` that asks for none: C's on the host, Fortran's on a GPU."""
    if space is MemorySpace.MemorySpaceDefault:
        space = ExecutionSpace.Default
    if not isinstance(space, MemorySpace):
        space = get_default_memory_space(space)
    return Layout.LayoutRight if space is MemorySpace.HostSpace else Layout.LayoutLeft


def enable_uvm() -> None:
    """Makes unified memory the default memory space of a GPU. It changes no result."""
    _Defaults.uvm = True


def disable_uvm() -> None:
    """Undoes `enable_uvm`."""
    _Defaults.uvm = False


def is_uvm_enabled() -> bool:
    """Whether `enable_uvm` is in force."""
    return defaults.uvm
