"""What a kernel sees of a distributed view: a global shape, and one box of its elements.

The compiler knows such a class by its member `_granum_held`, and treats it as an array. The methods
here give the same meaning to the host and the Debug space.
"""

import math
import operator
from typing import Any

import numpy as np

from .._view import ViewType


class Block:
    """The elements from the global index `first` on."""

    def __init__(self, held: ViewType, first: tuple[int, ...], shape: tuple[int, ...]) -> None:
        self._granum_held: ViewType = held
        self._first = first
        #: The global extents.
        self.shape = shape
        self.dtype = held.dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements on all ranks, without ghosts."""
        return math.prod(self.shape)

    def extent(self, dimension: int) -> int:
        """The global length of one dimension."""
        return self.shape[dimension]

    def __len__(self) -> int:
        return self.shape[0]

    # Iterating by index would stop silently at the first element of another rank.
    __iter__ = None

    def _locate(self, key: Any) -> tuple[int, ...]:
        indices = key if isinstance(key, tuple) else (key,)
        if len(indices) > self.ndim:
            raise IndexError(f"{len(indices)} indices for a view of rank {self.ndim}")
        if not all(hasattr(index, "__index__") for index in indices):
            raise TypeError("a distributed view takes integer indices; slice its `local` instead")
        positions = tuple(map(operator.sub, map(operator.index, indices), self._first))
        for axis, position in enumerate(positions):
            first, count = self._first[axis], self._granum_held.shape[axis]
            if not 0 <= position < count:
                raise IndexError(
                    f"index {indices[axis]} is out of bounds for axis {axis}, "
                    f"of which this rank holds range({first}, {first + count})"
                )
        return positions

    def __getitem__(self, key: Any) -> Any:
        at = self._locate(key)
        if len(at) == self.ndim:
            return self._granum_held[at]
        return Block(self._granum_held[*at, ...], self._first[len(at) :], self.shape[len(at) :])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._granum_held[self._locate(key)] = np.asarray(value).astype(self.dtype.np_equiv)
