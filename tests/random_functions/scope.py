"""The variables of a function that is being written. Every shape is known while it is written."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

F64, F32, I64, I32, BOOL = map(np.dtype, ("float64", "float32", "int64", "int32", "bool"))
DTYPES = (F64, F64, F64, I64, I64, F32, I32)
#: Roughly the most statements, and the most elements, that the interpreter runs for one line.
MOST_TRIPS, MOST_ELEMENTS = 160_000, 2_000_000


@dataclass(frozen=True)
class Array:
    """A variable or an expression. It is a NumPy number if its shape is empty."""

    text: str
    shape: tuple
    dtype: np.dtype
    is_writable: bool = False
    #: Whether nothing writes its memory, under any name.
    is_constant: bool = False
    #: Whether its strides are NumPy's, which decide if `reshape` copies. It is never rebound.
    has_known_strides: bool = False

    @property
    def size(self):
        return math.prod(self.shape)


@dataclass
class Scope:
    arrays: list = field(default_factory=list)
    #: Python numbers, by name, with their types.
    numbers: dict = field(default_factory=dict)
    #: The names that the code may assign.
    assignable: set = field(default_factory=set)
    #: The lengths that are known only at run time, by the code for each.
    lengths: dict = field(default_factory=dict)
    #: The counters of the open loops, each with a number that it stays below.
    counters: dict = field(default_factory=dict)
    #: How many times the code runs.
    trips: int = 1
    depth: int = 0
    is_parallel: bool = False

    def inner(self, trips=1, **counters):
        return replace(
            self,
            arrays=[*self.arrays],
            numbers={**self.numbers},
            assignable={*self.assignable},
            counters=self.counters | counters,
            trips=self.trips * max(trips, 1),
            depth=self.depth + 1,
        )

    def parallel(self, trips, reads_only_constants, **counters):
        """The body of a `prange`, which changes nothing that is outside it."""
        body = self.inner(trips, **counters)
        readable = [it for it in self.arrays if it.is_constant or not reads_only_constants]
        body.arrays = [replace(it, is_writable=False, is_constant=True) for it in readable]
        body.assignable, body.is_parallel = set(), True
        return body

    def affords(self, shape):
        return self.trips * math.prod(shape) <= MOST_ELEMENTS

    def affords_loop(self, trips):
        return self.trips * trips <= MOST_TRIPS
