"""Fills the ghost cells of a block from its neighbours.

The axes go one after another, and a face includes the ghosts of the other axes, so edges and
corners need no messages of their own. Kernels copy the faces, so nothing else leaves a GPU.
"""

import math
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from .._decorators import workunit
from .._policies import MDRangePolicy
from .._spaces import ExecutionSpace, Layout, is_host_execution_space
from .._view import ViewType

#: On the host, NumPy copies a smaller face sooner than a kernel starts.
_SMALLEST_LAUNCH = 4096

#: Targets and their sources, all of one shape.
_Copies = tuple[tuple[Any, Any], ...]


@workunit
def copy_faces(*arguments: Any) -> None:
    """Copies both ends of an axis in one pass, since they may share cache lines."""
    index, copies = arguments[:-1], arguments[-1]
    for target, source in copies:
        target[index] = source[index]


def _copy(copies: _Copies, space: ExecutionSpace) -> None:
    shape = copies[0][0].shape
    if is_host_execution_space(space) and math.prod(shape) < _SMALLEST_LAUNCH:
        for target, source in copies:
            np.asarray(target)[...] = source
    else:
        copy_faces[MDRangePolicy(space, [0] * len(shape), shape)](copies)


class Halo:
    """The ghosts at both ends of one axis, and the buffers of their messages."""

    def __init__(self, grid: MPI.Cartcomm, held: ViewType, axis: int, width: int) -> None:
        def layer(start: int) -> Any:
            # An axis of one element would leave the kernel with rows too short for its lanes.
            key = start if width == 1 and held.ndim > 1 else slice(start, start + width)
            return held[*[slice(None)] * axis, key, ...]

        end = held.shape[axis] - width
        faces, ghosts = (layer(width), layer(end - width)), (layer(0), layer(end))
        self._grid = grid
        self._first_copies: _Copies = ()
        self._last_copies: _Copies = ()
        self._messages: list[tuple[int, int, NDArray[Any], NDArray[Any]]] = []
        order: Any = "F" if held.layout is Layout.LayoutLeft else "C"
        for side, neighbour in enumerate(grid.Shift(axis, 1)):
            if neighbour == grid.rank:
                self._first_copies += ((ghosts[side], faces[1 - side]),)
            elif neighbour != MPI.PROC_NULL:
                outgoing = np.empty(faces[side].shape, held._window.dtype, order)
                incoming = np.empty_like(outgoing)
                self._first_copies += ((outgoing, faces[side]),)
                self._messages.append((side, neighbour, outgoing, incoming))
                self._last_copies += ((ghosts[side], incoming),)

    def exchange(self, space: ExecutionSpace) -> None:
        """`space` is where the block is in use."""
        if self._first_copies:
            _copy(self._first_copies, space)
        if not self._messages:
            return
        requests = []
        for side, neighbour, outgoing, incoming in self._messages:
            # Both neighbours may be one rank, so a tag names the side that a message left.
            requests.append(self._grid.Irecv([incoming, MPI.BYTE], neighbour, 1 - side))
            requests.append(self._grid.Isend([outgoing, MPI.BYTE], neighbour, side))
        MPI.Request.Waitall(requests)
        _copy(self._last_copies, space)
