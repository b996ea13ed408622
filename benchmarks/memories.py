"""Where a tool keeps its arrays. Tools that use the same kind of memory share the very arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import granum as pk

from .case import Output


class Memory:
    """NumPy arrays on the host."""

    def put(self, array: NDArray[Any]) -> Any:
        return array

    def allocate(self, output: Output) -> Any:
        return np.empty(output.shape, output.dtype)

    def get(self, value: Any) -> NDArray[Any]:
        return np.asarray(value)

    def wait(self) -> None:
        """Returns when all queued work is done."""


class Views(Memory):
    """granum's views, which stay on their device."""

    def put(self, array: NDArray[Any]) -> Any:
        layout = pk.LayoutRight if array.flags.c_contiguous else pk.LayoutLeft
        view = pk.View(array.shape, array.dtype, layout=layout)
        pk.deep_copy(view, array)
        return view

    def allocate(self, output: Output) -> Any:
        return pk.View(output.shape, output.dtype, layout=pk.LayoutRight)

    def wait(self) -> None:
        pk.fence()


class CudaArrays(Memory):
    """CuPy's arrays."""

    def put(self, array: NDArray[Any]) -> Any:
        import cupy

        return cupy.asarray(array)

    def allocate(self, output: Output) -> Any:
        import cupy

        return cupy.empty(output.shape, output.dtype)

    def get(self, value: Any) -> NDArray[Any]:
        import cupy

        return cupy.asnumpy(value)

    def wait(self) -> None:
        import cupy

        cupy.cuda.runtime.deviceSynchronize()


HOST, VIEWS, CUDA = Memory(), Views(), CudaArrays()
