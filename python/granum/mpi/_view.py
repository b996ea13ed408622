"""Distributed views: one block on each rank, with a rim of ghost cells."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, SupportsIndex, cast

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5
from numpy.typing import NDArray

from .. import _dtypes, _view
from .._interop import _foreign
from .._policies import whole_number
from .._spaces import ExecutionSpace, Layout, MemorySpace
from . import _agreement, _memory, _partition
from ._block import Block
from ._halo import Halo

_BLOCK_TAG = 2


def _per_axis(value: Any, axes: int, name: str) -> tuple[int, ...]:
    values = list(value) if np.iterable(value) else [value] * axes
    if len(values) != axes:
        raise ValueError(f"{name} has {len(values)} entries, but the shape has {axes}")
    return tuple(whole_number(each, name) for each in values)


class View(Block):
    """An array of zeros, cut into a block for each rank of `comm`. All of them must create it.

    A block has `ghosts` more cells at each end of an axis, which `exchange` fills. `ghosts` and
    `periodic` take one value, or one per axis. `ranks` gives the number of blocks along each axis.

    Indices are global and never count from the end: -1 is a ghost cell. One that lies outside this
    rank's block and ghosts is an `IndexError`.

    `array` gives the block's memory, ghosts included, in place of new zeros: an array of NumPy,
    CuPy or Torch, or a function that makes one from its shape, such as `cupy.zeros`.
    """

    def __init__(
        self,
        shape: SupportsIndex | Iterable[SupportsIndex],
        dtype: object = _dtypes.real,
        *,
        ghosts: int | Sequence[int] = 0,
        periodic: bool | Sequence[bool] = False,
        ranks: Sequence[int] | None = None,
        comm: MPI.Intracomm = MPI.COMM_WORLD,
        space: MemorySpace = MemorySpace.MemorySpaceDefault,
        layout: Layout = Layout.LayoutRight,
        array: Any = None,
    ) -> None:
        extents = _view._extents(shape)
        if not extents:
            raise ValueError("a distributed view needs at least one dimension")
        widths = _per_axis(ghosts, len(extents), "ghosts")
        wraps = tuple(map(bool, _per_axis(periodic, len(extents), "periodic")))
        ranks = _partition.choose_ranks(extents, comm.size) if ranks is None else ranks
        ranks = _per_axis(ranks, len(extents), "ranks")
        if min(ranks) < 1 or math.prod(ranks) != comm.size:
            raise ValueError(f"ranks={ranks} must be positive and multiply to {comm.size}")
        self._cuts = _partition.cut(extents, ranks)
        self._inner_cuts = {
            axis: starts[1:-1] for axis, starts in enumerate(self._cuts) if len(starts) > 2
        }
        for axis, (starts, width) in enumerate(zip(self._cuts, widths, strict=True)):
            thinnest = min(end - start for start, end in pairwise(starts))
            if not 0 <= width <= thinnest:
                raise ValueError(
                    f"ghosts must be from 0 to {thinnest}, the thinnest block on axis {axis}, "
                    f"not {width}"
                )

        self._group = _agreement.group_of(comm)
        self._group.run("View", lambda: None)
        #: The Cartesian communicator, whose ranks are those of `comm`.
        self.comm = _partition.grid_over(comm, ranks, wraps)
        #: The global indices that this rank owns, as a slice per axis.
        self.block = _partition.block_at(self._cuts, self.comm.coords)
        rims = list(zip(self.block, widths, strict=True))
        sides = [part.stop - part.start + 2 * width for part, width in rims]
        if array is None:
            held = _memory.allocate(sides, widths, dtype, space, layout)
        else:
            held = self._group.run("View", lambda: _memory.adopt(array, sides))
        super().__init__(held, tuple(part.start - width for part, width in rims), extents)
        inner = (slice(width, side - width) for side, width in zip(sides, widths, strict=True))
        self._local = cast(_view.Subview, held[tuple(inner)])
        self._halos = [Halo(self.comm, held, *rim) for rim in enumerate(widths) if rim[1]]
        is_on_host = held.space is MemorySpace.HostSpace
        #: Where the block was last used, and so where `exchange` works on it.
        self._space = ExecutionSpace.OpenMP if is_on_host else ExecutionSpace.Cuda

    @property
    def local(self) -> _view.Subview:
        """This rank's block, without ghosts, as an ordinary view indexed from zero."""
        return self._local

    def exchange(self) -> None:
        """Copies each ghost cell from the rank that owns its element. Collective.

        The ghosts beyond an edge that is not periodic have no owner, and may hold boundary values.
        """
        for halo in self._halos:
            halo.exchange(self._space, self._group)

    def scatter(self, array: Any, root: int = 0) -> None:
        """Sets all elements, and their ghosts, from the `array` of rank `root`. Collective."""
        self._check_root(root)
        is_root = self.comm.rank == root
        whole = self._group.run("scatter", lambda: self._fitted(array) if is_root else None)
        if whole is None:
            self._local[...] = self._receive(root)
        else:
            for rank, block in self._other_blocks():
                self._send(whole[block], rank)
            self._local[...] = whole[self.block]
        self.exchange()

    def gather(self, root: int = 0) -> NDArray[Any] | None:
        """All elements, as a NumPy array on rank `root` and `None` on the others. Collective."""
        self._check_root(root)
        local, is_root = self._local, self.comm.rank == root
        shape = self.shape if is_root else 0
        own, whole = self._group.run(
            "gather", lambda: (_memory.on_host(local), np.empty(shape, self.dtype.np_equiv))
        )
        if not is_root:
            self._send(own, root)
            return None
        whole[self.block] = own
        for rank, block in self._other_blocks():
            whole[block] = self._receive(rank)
        return whole

    def _fitted(self, array: Any) -> NDArray[Any]:
        whole = _foreign.to_numpy(array, self.dtype.np_equiv)
        if whole.shape != self.shape:
            raise ValueError(f"cannot scatter shape {whole.shape} into {self.shape}")
        return whole

    def _check_root(self, root: int) -> None:
        if not 0 <= whole_number(root, "root") < self.comm.size:
            raise ValueError(f"root must be a rank from 0 to {self.comm.size - 1}, not {root}")

    def _other_blocks(self) -> Iterable[tuple[int, tuple[slice, ...]]]:
        for rank in range(self.comm.size):
            if rank != self.comm.rank:
                yield rank, _partition.block_at(self._cuts, self.comm.Get_coords(rank))

    def _send(self, elements: NDArray[Any], rank: int) -> None:
        # Unlike `Send`, this has no limit of 2 GiB. It does not copy a contiguous array.
        pkl5.Comm(self.comm).send(np.ascontiguousarray(elements), rank, _BLOCK_TAG)

    def _receive(self, rank: int) -> Any:
        return pkl5.Comm(self.comm).recv(source=rank, tag=_BLOCK_TAG)

    def __repr__(self) -> str:
        block = ", ".join(f"{part.start}:{part.stop}" for part in self.block)
        return f"<mpi.View of {self.dtype.__name__}, shape {self.shape}, with [{block}] here>"
