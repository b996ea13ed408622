"""The contestants. Each is imported only when it starts, so a missing one can be skipped."""

import contextlib
import functools
import importlib
import io
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import granum as pk
from granum import _native

from .case import Run
from .machine import threads
from .memories import CUDA, HOST, VIEWS, Memory, Views
from .peers import CudaC, NumbaJit


@dataclass(frozen=True)
class Tool:
    name: str
    #: Which of a benchmark's versions it runs.
    version: str
    package: str
    memory: Memory
    #: Makes the first argument of a version, for a problem of this element type.
    kit: Callable[[Any], Any]
    #: Adapts an argument from the shared memory.
    adopt: Callable[[Any], Any] = lambda value: value
    #: Adapts the call that is timed.
    wrap: Callable[[Run], Run] = lambda run: run

    @property
    def is_peer(self) -> bool:
        return self.package != "granum"

    def start(self) -> str:
        """Imports the tool, and returns its release."""
        self.wrap(lambda: self.kit(np.float64))()
        self.memory.wait()
        release = importlib.import_module(self.package).__version__
        return release if isinstance(release, str) else ".".join(map(str, release))


def _module(name: str) -> Callable[[Any], Any]:
    return lambda dtype: importlib.import_module(name)


def _taichi(package: str) -> Callable[[Any], Any]:
    """Taichi or its fork, started afresh whenever its literals must change precision."""

    @functools.lru_cache(maxsize=1)
    def start(dtype: Any) -> Any:
        os.environ[f"ENABLE_{package.upper()}_HEADER_PRINT"] = "False"
        ti = importlib.import_module(package)
        real = ti.f64 if dtype is np.float64 else ti.f32
        with contextlib.redirect_stdout(io.StringIO()):
            ti.init(ti.cpu, default_fp=real, cpu_max_num_threads=threads(), log_level=ti.ERROR)
        return ti

    return start


def _numba_cuda(dtype: Any) -> Any:
    # numba-cuda 0.30 still looks for a name that NumPy has dropped.
    vars(np).setdefault("row_stack", np.vstack)
    from numba import cuda

    warnings.filterwarnings("ignore", message=".*Grid size.*")
    cuda.current_context()
    return cuda


def _as_numba_array(value: Any) -> Any:
    """Numba's own array type launches faster than CuPy's, and can share its memory."""
    from numba import cuda

    is_array = hasattr(value, "__cuda_array_interface__")
    return cuda.as_cuda_array(value, sync=False) if is_array else value


def _through_opencl(on_gpu: bool, run: Run) -> Run:
    def switched() -> Any:
        _native.use_opencl(True, on_gpu)
        try:
            return run()
        finally:
            _native.use_opencl(False, on_gpu)

    return switched


def _without_lanes(run: Run) -> Run:
    def switched() -> Any:
        _native.use_lanes(False)
        try:
            return run()
        finally:
            _native.use_lanes(True)

    return switched


def tools(on_gpu: bool) -> list[Tool]:
    """All tools for one kind of device, granum first."""
    memory = VIEWS if on_gpu else HOST
    unchecked = pk.workunit(check_bounds=False)
    ours = [
        Tool("granum", "granum", "granum", memory, lambda dtype: pk.workunit),
        Tool("unchecked", "granum", "granum", memory, lambda dtype: unchecked),
        Tool("scalars", "scalars", "granum", memory, lambda dtype: pk.workunit),
        # Views of its own, so that they need not move between the back ends.
        Tool(
            "opencl",
            "granum",
            "granum",
            Views() if on_gpu else HOST,
            lambda dtype: pk.workunit,
            wrap=functools.partial(_through_opencl, on_gpu),
        ),
    ]
    if on_gpu:
        return [
            *ours,
            Tool("on-cupy", "granum", "granum", CUDA, lambda dtype: pk.workunit),
            Tool("cupy", "cupy", "cupy", CUDA, _module("cupy")),
            Tool("cupy-raw", "cupy-raw", "cupy", CUDA, CudaC),
            Tool("numba-cuda", "numba-cuda", "numba", CUDA, _numba_cuda, _as_numba_array),
        ]
    return [
        *ours,
        Tool("no-lanes", "granum", "granum", HOST, lambda dtype: pk.workunit, wrap=_without_lanes),
        Tool("numba", "numba", "numba", HOST, lambda dtype: NumbaJit(fastmath=False)),
        Tool("numba-fastmath", "numba", "numba", HOST, lambda dtype: NumbaJit(fastmath=True)),
        Tool("taichi", "taichi", "taichi", HOST, _taichi("taichi")),
        Tool("quadrants", "taichi", "quadrants", HOST, _taichi("quadrants")),
        Tool("numpy", "numpy", "numpy", HOST, _module("numpy")),
        Tool("numexpr", "numexpr", "numexpr", HOST, _module("numexpr")),
    ]
