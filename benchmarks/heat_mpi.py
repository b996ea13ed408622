"""The 3-D heat equation in granum.mpi, and in Numba with mpi4py, with one thread per rank.

    mpiexec -n 4 python -m benchmarks.heat_mpi [--side 256] [--steps 20] [--gpu]

Both use the same blocks, and must give the same field. Their rounds alternate, and each figure is
the median round's time per step on the slowest rank.
"""

import argparse
import os
import statistics
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from mpi4py import MPI

import granum as pk
from granum import mpi

RATE = 0.125
ROUNDS = 7


@pk.workunit
def diffuse(i: int, j: int, k: int, u: Any, next_u: Any) -> None:
    around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
    around += u[i, j, k - 1] + u[i, j, k + 1]
    next_u[i, j, k] = u[i, j, k] + RATE * (around - 6 * u[i, j, k])


@numba.njit(fastmath=True)
def diffuse_block(u: Any, next_u: Any) -> None:
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            for k in range(1, u.shape[2] - 1):
                around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                around += u[i, j, k - 1] + u[i, j, k + 1]
                next_u[i, j, k] = u[i, j, k] + RATE * (around - 6 * u[i, j, k])


class WithGranum:
    def __init__(self, side: int) -> None:
        self.u, self.next_u = (mpi.View([side] * 3, ghosts=1, periodic=True) for _ in range(2))

    def step(self) -> None:
        self.u.exchange()
        mpi.parallel_for(self.u.shape, diffuse, u=self.u, next_u=self.next_u)
        self.u, self.next_u = self.next_u, self.u


class WithNumba:
    def __init__(self, block: np.ndarray, grid: MPI.Cartcomm) -> None:
        self.u, self.grid = np.pad(block, 1), grid
        self.next_u = np.zeros_like(self.u)
        self.buffers = [np.empty((2, *self.u.take(0, axis).shape)) for axis in range(3)]

    def step(self) -> None:
        for axis, (outgoing, incoming) in enumerate(self.buffers):
            below, above = self.grid.Shift(axis, 1)
            before = (slice(None),) * axis
            for face, ghosts, to, source in (1, -1, below, above), (-2, 0, above, below):
                if to == self.grid.rank:
                    self.u[*before, ghosts] = self.u[*before, face]
                    continue
                outgoing[...] = self.u[*before, face]
                self.grid.Sendrecv(outgoing, to, recvbuf=incoming, source=source)
                self.u[*before, ghosts] = incoming
        diffuse_block(self.u, self.next_u)
        self.u, self.next_u = self.next_u, self.u


def milliseconds(step: Callable[[], None], steps: int) -> float:
    MPI.COMM_WORLD.Barrier()
    timer = pk.Timer()
    for _ in range(steps):
        step()
    return MPI.COMM_WORLD.allreduce(1e3 * timer.seconds() / steps, MPI.MAX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--gpu", action="store_true", help="run granum's side on the GPU")
    options = parser.parse_args()
    os.environ["GRANUM_THREADS"] = "1"
    # Unlike a space, this never falls back to the other kind of device.
    os.environ.setdefault("GRANUM_DEVICE", "gpu" if options.gpu else "cpu")
    pk.set_default_space(pk.Cuda if options.gpu else pk.OpenMP)

    ours = WithGranum(options.side)
    grid = ours.u.comm
    block = np.random.default_rng(grid.rank).random(ours.u.local.shape)
    ours.u.local[...] = block
    theirs = WithNumba(block, grid)
    rounds = [
        [milliseconds(each.step, options.steps) for each in (ours, theirs)]
        for _ in range(1 + ROUNDS)
    ]
    exchange = milliseconds(ours.u.exchange, options.steps)
    np.testing.assert_allclose(ours.u.local, theirs.u[1:-1, 1:-1, 1:-1], rtol=1e-12)
    if grid.rank == 0:
        own, other = map(statistics.median, zip(*rounds[1:], strict=True))
        print(
            f"side {options.side}, blocks {grid.dims}, ms per step: granum {own:.3f} "
            f"(exchange alone {exchange:.3f}), Numba {other:.3f}, speed-up {other / own:.2f}"
        )


if __name__ == "__main__":
    main()
