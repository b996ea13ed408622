"""How a box of indices is cut into one block per rank. Every rank computes the same cuts."""

from collections.abc import Sequence
from typing import Any

from mpi4py import MPI

#: For each axis, where its blocks start, and then its extent.
Cuts = tuple[tuple[int, ...], ...]

#: A cut across the last axis shortens the rows, and its face has one element per cache line.
_COST_OF_CUTTING_ROWS = 4


def choose_ranks(shape: Sequence[int], size: int) -> tuple[int, ...]:
    """The ranks along each axis. Each prime factor of `size` cuts the blocks' longest side."""
    factors, factor = [], 2
    while size > 1:
        if size % factor:
            factor += 1
        else:
            factors.append(factor)
            size //= factor
    ranks, sides = [1] * len(shape), [*shape[:-1], shape[-1] / _COST_OF_CUTTING_ROWS]
    for factor in reversed(factors):
        ranks[max(range(len(shape)), key=lambda axis: sides[axis] / ranks[axis])] *= factor
    return tuple(ranks)


def cut(shape: Sequence[int], ranks: Sequence[int]) -> Cuts:
    """Blocks whose sides differ by at most one."""
    return tuple(
        tuple(extent * block // count for block in range(count + 1))
        for extent, count in zip(shape, ranks, strict=True)
    )


def block_at(cuts: Cuts, coordinates: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(*starts[at : at + 2]) for starts, at in zip(cuts, coordinates, strict=True))


def _free_grids(comm: Any, key: int, grids: dict[object, MPI.Cartcomm]) -> None:
    for grid in grids.values():
        grid.Free()


_GRIDS = MPI.Comm.Create_keyval(delete_fn=_free_grids)


def grid_over(
    comm: MPI.Intracomm, ranks: tuple[int, ...], periodic: tuple[bool, ...]
) -> MPI.Cartcomm:
    """A Cartesian communicator with the ranks of `comm`. Views share it, as MPI allows only few."""
    grids: Any = comm.Get_attr(_GRIDS)
    if grids is None:
        comm.Set_attr(_GRIDS, grids := {})
    if (ranks, periodic) not in grids:
        grids[ranks, periodic] = comm.Create_cart(ranks, periodic, reorder=False)
    grid: MPI.Cartcomm = grids[ranks, periodic]
    return grid
