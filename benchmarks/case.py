"""What a benchmark is: a problem with NumPy's answer, and one version of the solver per tool.

A version is a function `(kit, **arguments) -> run`. `kit` is what its tool offers for writing
kernels, and the arguments are the problem's, already in that tool's memory. Only `run()` is timed.
It returns the answer, or `None` if it has left the answer in the problem's outputs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

Run = Callable[[], Any]
Version = Callable[..., Run]
_T = TypeVar("_T")

FLOATS = (np.float64, np.float32)
#: As the rival in a `Goal`: the time to copy as many bytes as the problem moves.
BANDWIDTH = "bandwidth"


class Size(NamedTuple):
    """Picks a problem's size: `size(small=100, cpu=10**6, gpu=10**8)`."""

    on_gpu: bool
    is_small: bool

    def __call__(self, *, small: _T, cpu: _T, gpu: _T) -> _T:
        return small if self.is_small else gpu if self.on_gpu else cpu


class Output(NamedTuple):
    """An argument that the solver fills."""

    shape: tuple[int, ...]
    dtype: Any


@dataclass
class Problem:
    arguments: dict[str, Any]
    #: NumPy's answer; a tuple if there are several outputs.
    expected: Any
    #: The least traffic to memory, for a kernel that memory should limit.
    bytes_moved: int | None = None
    #: The part of each output that `expected` covers, where the whole would take NumPy too long.
    checked: Any = ...
    #: Relative to the largest expected value. The default depends on the precision.
    tolerance: float | None = None
    #: The share of values that may differ, where rounding decides a branch.
    outliers: float = 0.0


class Goal(NamedTuple):
    """On this kind of device, granum should be `ratio` times as fast as `rival`."""

    kind: str
    rival: str
    ratio: float


@dataclass
class Benchmark:
    name: str
    problem: Callable[[Any, Size], Problem]
    dtypes: Sequence[Any] = FLOATS
    #: Whether it counts in the geometric means.
    in_suite: bool = True
    goals: Sequence[Goal] = ()
    versions: dict[str, Version] = field(default_factory=dict)

    def version(self, name: str) -> Callable[[Version], Version]:
        """Registers the version that the tools with this `Tool.version` run."""
        return lambda version: self.versions.setdefault(name, version)


def benchmark(name: str, **options: Any) -> Callable[[Callable[[Any, Size], Problem]], Benchmark]:
    """Turns a function `(dtype, size) -> Problem` into a `Benchmark`."""
    return lambda problem: Benchmark(name, problem, **options)
