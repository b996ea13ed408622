"""What a whole program is: a plain function, and what makes its arguments.

The function leaves its arguments unchanged, so that it can be called again and again.
"""

import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import granum as pk

from ..case import Size


class Program(NamedTuple):
    function: Any
    #: Makes the arguments, by name and in order. A time loop's count is named `steps`.
    arguments: Callable[[Size], dict[str, Any]]
    #: Whether it works on whole arrays only, so that CuPy can run the same source.
    is_array_code: bool = False

    def for_tool(self, tool: str, *, numba_cache: bool = False) -> Any:
        """The function as `tool` runs it. Nothing is compiled before its first call."""
        if tool in ("granum", "unchecked"):
            return pk.jit(check_bounds=tool == "granum")(self.function)
        if tool == "cupy":
            import cupy

            return self._with_globals(np=cupy)

        import numba

        # A program with nothing to run in parallel is no mistake here.
        warnings.filterwarnings("ignore", category=numba.NumbaPerformanceWarning)
        is_parallel = {"numba": True, "numba-serial": False}[tool]
        function = self._with_globals(prange=numba.prange)
        # Numba's disk cache goes by the name, and would not tell the two settings apart.
        function.__qualname__ += "_parallel" * is_parallel
        return numba.njit(parallel=is_parallel, cache=numba_cache, error_model="numpy")(function)

    def _with_globals(self, **names: Any) -> Any:
        return FunctionType(self.function.__code__, self.function.__globals__ | names)
