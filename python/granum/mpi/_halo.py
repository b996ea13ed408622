"""Fills the ghost cells of a block from its neighbours.

The axes go one after another, and a face includes the ghosts of the other axes, so edges and
corners need no messages of their own. On the host, MPI takes a face of long rows from where it
lies. Kernels pack all other faces, so nothing else leaves a GPU. Both ways give the same message.
"""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI

from .._cuda_view import CudaView
from .._decorators import workunit
from .._native import Window
from .._policies import MDRangePolicy
from .._spaces import ExecutionSpace, Layout, is_host_execution_space
from .._view import ViewType
from ._agreement import Group

#: On the host, NumPy copies a smaller face sooner than a kernel starts.
_SMALLEST_LAUNCH = 1024
#: In bytes. MPI gathers shorter rows more slowly than a kernel does.
_SHORTEST_DIRECT_ROW = 128


@workunit
def copy_faces(*arguments: Any) -> None:
    """Copies both ends of an axis in one pass, since they may share cache lines."""
    index, copies = arguments[:-1], arguments[-1]
    for target, source in copies:
        target[index] = source[index]


class _Copies:
    """Targets and their sources, all of one shape."""

    def __init__(self, pairs: list[tuple[Any, Any]]) -> None:
        self._pairs = tuple(pairs)
        shape = pairs[0][0].shape if pairs else (0,)
        self._is_small = math.prod(shape) < _SMALLEST_LAUNCH
        self._policy = MDRangePolicy([0] * len(shape), shape)

    def run(self, space: ExecutionSpace, is_on_host: bool) -> None:
        if is_on_host and (self._is_small or space is ExecutionSpace.Debug):
            for target, source in self._pairs:
                np.asarray(target)[...] = source
        elif self._pairs:
            self._policy.space = space
            copy_faces[self._policy](self._pairs)


class _Route(NamedTuple):
    """One way to do an axis's exchange."""

    before: _Copies
    #: Each end's side and neighbour, and mpi4py's descriptions of what leaves and arrives there.
    messages: list[tuple[int, int, Any, Any]]
    after: _Copies


class Halo:
    """The ghosts at both ends of one axis."""

    def __init__(
        self, grid: MPI.Cartcomm, held: ViewType | CudaView, axis: int, width: int
    ) -> None:
        def layer(start: int) -> Any:
            # An axis of one element would leave the kernel with rows too short for its lanes.
            key = start if width == 1 and held.ndim > 1 else slice(start, start + width)
            return held[*[slice(None)] * axis, key, ...]

        end = held.shape[axis] - width
        faces, ghosts = (layer(width), layer(end - width)), (layer(0), layer(end))
        self._grid = grid
        #: `None` for another library's GPU array.
        self._window = None if isinstance(held, CudaView) else held._window
        self._is_cut = grid.dims[axis] > 1
        order: Any = "F" if held.layout is Layout.LayoutLeft else "C"
        datatype = _datatype_of(faces[0]._window, order) if self._window else None
        own, packs, unpacks, packed, direct = [], [], [], [], []
        for side, neighbour in enumerate(grid.Shift(axis, 1)):
            if neighbour == grid.rank:
                own.append((ghosts[side], faces[1 - side]))
            elif neighbour != MPI.PROC_NULL:
                outgoing = np.empty(faces[side].shape, held.dtype.np_equiv, order)
                incoming = np.empty_like(outgoing)
                packs.append((outgoing, faces[side]))
                unpacks.append((ghosts[side], incoming))
                packed.append((side, neighbour, [outgoing, MPI.BYTE], [incoming, MPI.BYTE]))
                if datatype:
                    ends = (_in_place(each[side]._window, datatype) for each in (faces, ghosts))
                    direct.append((side, neighbour, next(ends), next(ends)))
        self._on_device = self._on_host = _Route(_Copies(own + packs), packed, _Copies(unpacks))
        if datatype:
            self._on_host = _Route(_Copies(own), direct, _Copies([]))
            weakref.finalize(self, datatype.free)

    def exchange(self, space: ExecutionSpace, group: Group) -> None:
        """`space` is where the block is in use."""
        window = self._window
        is_on_host = bool(window and is_host_execution_space(space) and not window.is_on_device)
        space = space if window else ExecutionSpace.Cuda
        before, messages, after = self._on_host if is_on_host else self._on_device
        before.run(space, is_on_host)
        if not self._is_cut:
            return
        if window and is_on_host:
            # MPI may write by address, which the view must take for a write on the host.
            window.alias()
        requests = []
        for side, neighbour, outgoing, incoming in messages:
            # Both neighbours may be one rank, so a tag names the side that a message left.
            requests.append(self._grid.Irecv(incoming, neighbour, 1 - side))
            requests.append(self._grid.Isend(outgoing, neighbour, side))
        group.wait(requests)
        after.run(space, is_on_host)


def _datatype_of(face: Window, order: str) -> MPI.Datatype | None:
    """The bytes of a face in this order, unless its rows are short or it is empty."""
    axes = list(zip(face.shape, face.strides, strict=True))[:: 1 if order == "F" else -1]
    row = face.dtype.itemsize
    while axes and axes[0][1] == row:
        row *= axes.pop(0)[0]
    if not math.prod(face.shape) or (axes and row < _SHORTEST_DIRECT_ROW):
        return None
    datatype = MPI.BYTE.Create_contiguous(row)
    for extent, stride in axes:
        inner, datatype = datatype, datatype.Create_hvector(extent, 1, stride)
        inner.Free()
    return datatype.Commit()


def _in_place(face: Window, datatype: MPI.Datatype) -> list[Any]:
    """An array over the face would count as an alias, and keep the block from staying on a GPU."""
    return [MPI.buffer.fromaddress(face.address, datatype.true_extent), 1, datatype]
