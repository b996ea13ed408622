"""Where kernels run and where views live, and the process-wide defaults for both."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum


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
    uvm = False
    is_in_main = False


defaults = _Defaults()


class ExecutionSpaceInstance:
    """A space with an optional CuPy stream, accepted wherever a space is.

    granum orders all launches on a device, so the stream changes no result.
    """

    def __init__(self, space: ExecutionSpace, stream: object = None) -> None:
        self.space = resolve_space(space)
        if stream is not None:
            if not any(base.__module__.startswith("cupy") for base in type(stream).__mro__):
                raise TypeError(f"stream must be a CuPy stream, not {type(stream).__name__}")
            if self.space not in (ExecutionSpace.Cuda, ExecutionSpace.HIP):
                raise ValueError(f"a stream needs the Cuda or HIP space, not {self.space.name}")
        self.stream = stream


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
    overrides = vars(defaults)
    before = dict(overrides)
    defaults.space = resolve_space(space)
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
