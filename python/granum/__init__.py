"""Write a loop body in plain Python, and run it in parallel on any CPU or GPU."""

from ._annotations import (
    Acc,
    Max,
    MaxLoc,
    Min,
    MinLoc,
    Prod,
    ScratchView,
    ScratchView1D,
    ScratchView2D,
    ScratchView3D,
    ScratchView4D,
    ScratchView5D,
    ScratchView6D,
    ScratchView7D,
    ScratchView8D,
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
from ._decorators import Decorator, callback, classtype, function, functor, main, workload, workunit
from ._errors import BuildError, DeviceError, GranumError, RaceWarning, TranslationError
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
