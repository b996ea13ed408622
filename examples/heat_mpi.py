"""Heat spreads in a periodic box that is cut among ranks: `mpiexec -n 4 python heat_mpi.py`.

Add `gpu` to the command to run on GPUs.
"""

import math
import sys

import numpy as np

import granum as pk
from granum import mpi

#: Diffusivity times the time step, over the squared spacing. Above 1/6 the scheme is unstable.
RATE = 0.125


@pk.workunit
def warm_spot(i, j, k, u):
    x, y, z = i / u.shape[0] - 0.25, j / u.shape[1] - 0.5, k / u.shape[2] - 0.125
    u[i, j, k] = math.exp(-60 * (x * x + y * y + z * z))


@pk.workunit
def diffuse(i, j, k, u, next_u):
    around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
    around += u[i, j, k - 1] + u[i, j, k + 1]
    next_u[i, j, k] = u[i, j, k] + RATE * (around - 6 * u[i, j, k])


@pk.workunit
def summary(i, j, k, heat: pk.Acc[float], hottest: pk.Max[float], u):
    heat += u[i, j, k]
    hottest.join(u[i, j, k])


def by_waves(start, steps):
    """The same steps all at once: each only scales a wave by a factor of its own."""
    cosines = np.ix_(*(np.cos(2 * np.pi * np.fft.fftfreq(n)) for n in start.shape))
    return np.fft.ifftn(np.fft.fftn(start) * (1 + RATE * (2 * sum(cosines) - 6)) ** steps).real


def main(shape=(67, 61, 59), steps=100):
    u, next_u = (mpi.View(shape, ghosts=1, periodic=True) for _ in range(2))
    mpi.parallel_for(shape, warm_spot, u=u)
    start = u.gather()
    for _ in range(steps):
        u.exchange()
        mpi.parallel_for(shape, diffuse, u=u, next_u=next_u)
        u, next_u = next_u, u

    heat, hottest = mpi.parallel_reduce(shape, summary, u=u)
    field = u.gather()
    if u.comm.rank == 0:
        error = np.abs(field - by_waves(start, steps)).max()
        print(f"blocks {u.comm.dims}: heat {heat:.6f}, hottest {hottest:.6f}, error {error:.1e}")
        assert error < 1e-12
    return field


if __name__ == "__main__":
    if "gpu" in sys.argv[1:]:
        pk.set_default_space(pk.Cuda)
    main()
