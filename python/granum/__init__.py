"""Write a loop body in plain Python, and run it in parallel on any CPU or GPU."""

import typing as _typing
from importlib import import_module as _import_module

from . import _host  # noqa: F401
from ._annotations import (
    Acc,
    BAnd,
    BOr,
    LAnd,
    LOr,
    Max,
    MaxLoc,
    Min,
    MinLoc,
    MinMax,
    MinMaxLoc,
    Prod,
    Reducer,
    ScratchView,
    ScratchView1D,
    ScratchView2D,
    ScratchView3D,
    ScratchView4D,
    ScratchView5D,
    ScratchView6D,
    ScratchView7D,
    ScratchView8D,
    Sum,
    TeamMember,
    View1D,
    View2D,
    View3D,
    View4D,
    View5D,
    View6D,
    View7D,
    View8D,
    ViewTypeInfo,
)
from ._decorators import (
    Decorator,
    Workunit,
    callback,
    classtype,
    function,
    functor,
    main,
    workload,
    workunit,
)
from ._dtypes import (
    DataType,
    DataTypeClass,
    bfloat16,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    get_default_precision,
    int8,
    int16,
    int32,
    int64,
    real,
    set_default_precision,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ._dtypes import bool as bool
from ._dtypes import float as float
from ._errors import (
    BuildError,
    DeviceError,
    GranumError,
    RaceWarning,
    ResultWarning,
    TranslationError,
)
from ._functions._guvectorize import guvectorize
from ._functions._jit import jit
from ._functions._vectorize import vectorize
from ._gradients._transforms import grad, jvp, stop_gradient, value_and_grad, vjp
from ._language._algorithms import inclusive_scan, lower_bound, upper_bound
from ._language._intrinsics import (
    atomic_add,
    atomic_compare_exchange,
    atomic_fetch_add,
    atomic_fetch_and,
    atomic_fetch_div,
    atomic_fetch_lshift,
    atomic_fetch_max,
    atomic_fetch_min,
    atomic_fetch_mod,
    atomic_fetch_mul,
    atomic_fetch_or,
    atomic_fetch_rshift,
    atomic_fetch_sub,
    atomic_fetch_xor,
    atomic_increment,
    cyl_bessel_j0,
    cyl_bessel_j1,
    prange,
    printf,
    single,
)
from ._launching import _launch  # noqa: F401
from ._launching._workload import execute
from ._native import __version__ as __version__
from ._native import fence, parallel_for, parallel_reduce, parallel_scan, stats
from ._policies import (
    AUTO,
    ExecutionPolicy,
    Iterate,
    MDRangePolicy,
    PerTeam,
    PerThread,
    RangePolicy,
    Rank,
    TeamPolicy,
    TeamThreadMDRange,
    TeamThreadRange,
    ThreadVectorRange,
)
from ._process import (
    Device,
    Timer,
    compile_into_module,
    devices,
    explain,
    finalize,
    flush,
    initialize,
    set_device_id,
    source,
)
from ._profile import KernelProfile, Profile, profile
from ._random import Random, Random_XorShift64_Pool, Random_XorShift1024_Pool, RandomPool, rand

# The extension calls this on threads that must not wait for the import lock.
from ._reflection import _inspect  # noqa: F401
from ._sort import BinOp, BinOp1D, BinOp3D, BinSort
from ._spaces import (
    ExecutionSpace,
    ExecutionSpaceInstance,
    Layout,
    MemorySpace,
    Trait,
    disable_uvm,
    enable_uvm,
    get_default_layout,
    get_default_memory_space,
    get_default_space,
    is_host_execution_space,
    is_uvm_enabled,
    set_default_space,
)
from ._view import Subview, View, ViewType
from ._view_functions import array, asarray, astype, deep_copy, resize

Cuda = ExecutionSpace.Cuda
HIP = ExecutionSpace.HIP
SYCL = ExecutionSpace.SYCL
OpenMP = ExecutionSpace.OpenMP
Threads = ExecutionSpace.Threads
Serial = ExecutionSpace.Serial
Debug = ExecutionSpace.Debug
Default = ExecutionSpace.Default

HostSpace = MemorySpace.HostSpace
CudaSpace = MemorySpace.CudaSpace
CudaUVMSpace = MemorySpace.CudaUVMSpace
HIPSpace = MemorySpace.HIPSpace
HIPManagedSpace = MemorySpace.HIPManagedSpace
OpenMPTargetSpace = MemorySpace.OpenMPTargetSpace
MemorySpaceDefault = MemorySpace.MemorySpaceDefault

LayoutRight = Layout.LayoutRight
LayoutLeft = Layout.LayoutLeft
LayoutDefault = Layout.LayoutDefault

TraitDefault = Trait.TraitDefault
Atomic = Trait.Atomic
RandomAccess = Trait.RandomAccess
Restrict = Trait.Restrict
Unmanaged = Trait.Unmanaged

__array_api_version__ = "2021.12"


def _array_names() -> dict[str, _typing.Any]:
    return _import_module(".lib._top_level", __name__).NAMES  # type: ignore[no-any-return]


if _typing.TYPE_CHECKING:
    from . import array_api as array_api
    from . import interface as interface
    from . import kokkos_manager as kokkos_manager
    from . import lib as lib
    from . import linalg as linalg
    from ._array_functions import *  # noqa: F403
else:

    def __getattr__(name: str) -> _typing.Any:
        """The array library, which is imported when it is first used."""
        if name in ("array_api", "interface", "kokkos_manager", "lib", "linalg"):
            return _import_module(f".{name}", __name__)
        # Tools probe modules for private names, and that should import nothing.
        is_private = name.startswith("_") and name != "__array_namespace_info__"
        if is_private or name not in _array_names():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, _array_names()[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *_array_names()})


# Names that would hide a built-in, such as `float`, are public but left out of a star import.
__all__ = [
    "AUTO",
    "HIP",
    "SYCL",
    "Acc",
    "Atomic",
    "BAnd",
    "BOr",
    "BinOp",
    "BinOp1D",
    "BinOp3D",
    "BinSort",
    "BuildError",
    "Cuda",
    "CudaSpace",
    "CudaUVMSpace",
    "DataType",
    "DataTypeClass",
    "Debug",
    "Decorator",
    "Default",
    "Device",
    "DeviceError",
    "ExecutionPolicy",
    "ExecutionSpace",
    "ExecutionSpaceInstance",
    "GranumError",
    "HIPManagedSpace",
    "HIPSpace",
    "HostSpace",
    "Iterate",
    "KernelProfile",
    "LAnd",
    "LOr",
    "Layout",
    "LayoutDefault",
    "LayoutLeft",
    "LayoutRight",
    "MDRangePolicy",
    "Max",
    "MaxLoc",
    "MemorySpace",
    "MemorySpaceDefault",
    "Min",
    "MinLoc",
    "MinMax",
    "MinMaxLoc",
    "OpenMP",
    "OpenMPTargetSpace",
    "PerTeam",
    "PerThread",
    "Prod",
    "Profile",
    "RaceWarning",
    "Random",
    "RandomAccess",
    "RandomPool",
    "Random_XorShift64_Pool",
    "Random_XorShift1024_Pool",
    "RangePolicy",
    "Rank",
    "Reducer",
    "Restrict",
    "ResultWarning",
    "ScratchView",
    "ScratchView1D",
    "ScratchView2D",
    "ScratchView3D",
    "ScratchView4D",
    "ScratchView5D",
    "ScratchView6D",
    "ScratchView7D",
    "ScratchView8D",
    "Serial",
    "Subview",
    "Sum",
    "TeamMember",
    "TeamPolicy",
    "TeamThreadMDRange",
    "TeamThreadRange",
    "ThreadVectorRange",
    "Threads",
    "Timer",
    "Trait",
    "TraitDefault",
    "TranslationError",
    "Unmanaged",
    "View",
    "View1D",
    "View2D",
    "View3D",
    "View4D",
    "View5D",
    "View6D",
    "View7D",
    "View8D",
    "ViewType",
    "ViewTypeInfo",
    "Workunit",
    "array",
    "asarray",
    "astype",
    "atomic_add",
    "atomic_compare_exchange",
    "atomic_fetch_add",
    "atomic_fetch_and",
    "atomic_fetch_div",
    "atomic_fetch_lshift",
    "atomic_fetch_max",
    "atomic_fetch_min",
    "atomic_fetch_mod",
    "atomic_fetch_mul",
    "atomic_fetch_or",
    "atomic_fetch_rshift",
    "atomic_fetch_sub",
    "atomic_fetch_xor",
    "atomic_increment",
    "bfloat16",
    "callback",
    "classtype",
    "compile_into_module",
    "complex64",
    "complex128",
    "cyl_bessel_j0",
    "cyl_bessel_j1",
    "deep_copy",
    "devices",
    "disable_uvm",
    "double",
    "enable_uvm",
    "execute",
    "explain",
    "fence",
    "finalize",
    "float16",
    "float32",
    "float64",
    "flush",
    "function",
    "functor",
    "get_default_layout",
    "get_default_memory_space",
    "get_default_precision",
    "get_default_space",
    "grad",
    "guvectorize",
    "inclusive_scan",
    "initialize",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_host_execution_space",
    "is_uvm_enabled",
    "jit",
    "jvp",
    "lower_bound",
    "main",
    "parallel_for",
    "parallel_reduce",
    "parallel_scan",
    "prange",
    "printf",
    "profile",
    "rand",
    "real",
    "resize",
    "set_default_precision",
    "set_default_space",
    "set_device_id",
    "single",
    "source",
    "stats",
    "stop_gradient",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "upper_bound",
    "value_and_grad",
    "vectorize",
    "vjp",
    "workload",
    "workunit",
]
