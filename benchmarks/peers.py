"""What the peers' versions are written with."""

import contextlib
import ctypes
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import Run
from .machine import threads

try:
    from numba import prange
except ImportError:
    prange = range

#: Threads in a CUDA block, unless a kernel has a reason for another number.
BLOCK = 256
#: Taichi gives a thread no fewer iterations than this.
TAICHI_GRAIN = 512

_CUDA_PRELUDE = """
#define KERNEL extern "C" __global__ void
#define IN(type) const type* __restrict__
#define OUT(type) type* __restrict__
#define THREAD(axis) ((int)(blockIdx.axis * blockDim.axis + threadIdx.axis))
#define THREADS ((int)(gridDim.x * blockDim.x))
#define EACH_LANE for (int lane = 0; lane < LANES; ++lane)

// Moves as one 16-byte access.
struct alignas(16) pack { real at[LANES]; };

__device__ inline real warp_sum(real value, int width = 32) {
    for (int step = width / 2; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}
"""


def offer_tbb() -> None:
    """Lets Numba find the thread pool that it prefers, which pip puts off the library path."""
    with contextlib.suppress(OSError):
        ctypes.CDLL(f"{sys.prefix}/lib/libtbb.so.12")


class NumbaJit:
    """`numba.njit(parallel=True)` as a decorator, with no tests for division by zero."""

    def __init__(self, fastmath: bool) -> None:
        from numba.core import config

        config.reload_config()  # Numba was imported before the thread count was set.
        offer_tbb()
        self.fastmath = fastmath
        self.threads = threads()

    def __call__(self, function: Any) -> Any:
        import numba

        # Numba's disk cache goes by the name, and would not tell the two settings apart.
        function.__qualname__ += "_fastmath" * self.fastmath
        options = {"fastmath": self.fastmath, "error_model": "numpy"}
        return numba.njit(parallel=True, cache=True, **options)(function)

    def helper(self, function: Any) -> Any:
        """Lets kernels call `function`. It takes on its caller's settings."""
        from numba.extending import register_jitable

        return register_jitable(forceinline=True)(function)


class CudaC:
    """Builds a `cupy.RawKernel` in which `real` is the problem's element type."""

    def __init__(self, dtype: Any) -> None:
        import cupy

        self.empty = cupy.empty
        self.real = np.float64 if dtype is np.float64 else np.float32
        #: The elements in a `pack`.
        self.lanes = 16 // np.dtype(self.real).itemsize

    def __call__(self, source: str, grid: Any, block: Any, *arguments: Any, **macros: Any) -> Run:
        """What launches the one kernel in `source`. Python's numbers become `int` and `real`."""
        import cupy

        macros = {
            name: f"real({value!r})" if isinstance(value, float) else value
            for name, value in macros.items()
        }
        macros |= {"real": "double" if self.real is np.float64 else "float"}
        macros |= {"LANES": self.lanes, "BLOCK": BLOCK}
        defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        (name,) = re.findall(r"KERNEL (\w+)", source)
        kernel = cupy.RawKernel(defines + _CUDA_PRELUDE + source, name)
        casts = {int: np.int32, float: self.real}
        typed = tuple(
            casts[type(each)](each) if type(each) in casts else each for each in arguments
        )
        grid, block = (each if isinstance(each, tuple) else (each,) for each in (grid, block))
        return lambda: kernel(grid, block, typed)


def blocks(count: int, per_block: int = BLOCK) -> int:
    """The blocks that cover `count` items."""
    return -(-count // per_block)


def in_turn(*steps: Run) -> Run:
    """Runs the steps one after another, and returns what the last one does."""

    def run() -> Any:
        for step in steps[:-1]:
            step()
        return steps[-1]()

    return run


def warp_sum(cuda: Any, width: int = 32) -> Callable[[Any], Any]:
    """A Numba-CUDA function that gives each of `width` neighbouring threads their sum."""

    @cuda.jit(device=True)
    def total(value: Any) -> Any:
        step = width // 2
        while step > 0:
            value += cuda.shfl_xor_sync(0xFFFFFFFF, value, step)
            step //= 2
        return value

    return total
