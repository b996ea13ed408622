"""One step of the lattice-Boltzmann example, and the same step written out with scalars."""

import numpy as np

from examples.lattice_boltzmann import (
    OPPOSITE,
    VELOCITIES,
    WEIGHTS,
    Fluid,
    Q,
    channel,
    equilibrium,
    step,
)

from ..case import Goal, Output, Problem, benchmark
from ..data import uniform
from ..peers import prange

GOALS = [Goal("cpu", "numba", 1.5), Goal("cpu", "scalars", 0.95), Goal("gpu", "scalars", 0.95)]


@benchmark("lattice-boltzmann", dtypes=[np.float64], in_suite=False, goals=GOALS)
def case(real, size):
    height, width = size(small=(10, 30), cpu=(500, 2000), gpu=(1000, 2000))
    solid, fluid = channel(height, width), Fluid(viscosity=0.02, push=1e-5)
    y, x = np.indices(solid.shape) / height
    solid |= np.hypot(x - 0.6, y - 0.47) < 0.1
    f = uniform((Q, height, width), real, 0.9, 1.1) * np.reshape(WEIGHTS, (Q, 1, 1))

    def pulled(k, shift):
        return np.where(np.roll(solid, shift, (1, 0)), f[OPPOSITE[k]], np.roll(f[k], shift, (1, 0)))

    checked = ~solid & (uniform(solid.shape, real, seed=1) < size(small=1, cpu=0.1, gpu=0.05))
    arrived = np.stack([pulled(k, shift)[checked] for k, shift in enumerate(VELOCITIES)])
    weight, (cx, cy) = np.array(WEIGHTS)[:, None], np.transpose(VELOCITIES)[..., None]
    density = arrived.sum(axis=0)
    ux, uy = (cx * arrived).sum(axis=0) / density, (cy * arrived).sum(axis=0) / density
    change = (equilibrium(weight, cx, cy, density, ux, uy) - arrived) / (3 * fluid.viscosity + 0.5)
    expected = arrived + change + 3 * weight * cx * density * fluid.push
    arguments = {"f": f, "next_f": Output(f.shape, real), "solid": solid, "fluid": fluid}
    return Problem(arguments, expected, 2 * f.nbytes, checked=np.s_[:, checked])


@case.version("granum")
def with_granum(workunit, f, next_f, solid, fluid):
    kernel = workunit(step.__wrapped__)
    return lambda: kernel[solid.shape](f, next_f, solid, fluid)


def scalar_site(helper):
    """Updates one site, given its neighbours' rows and columns."""

    @helper
    def collide(arrived, weight, along, density, squared, rate, push):
        settled = weight * density * (1 + 3 * along + 4.5 * along * along - 1.5 * squared)
        return arrived + rate * (settled - arrived) + 3 * weight * density * push

    @helper
    def site(y, x, south, north, west, east, f, next_f, solid, viscosity, push):
        if solid[y, x]:
            return
        f0 = f[0, y, x]
        f1 = f[3, y, x] if solid[y, west] else f[1, y, west]
        f2 = f[4, y, x] if solid[south, x] else f[2, south, x]
        f3 = f[1, y, x] if solid[y, east] else f[3, y, east]
        f4 = f[2, y, x] if solid[north, x] else f[4, north, x]
        f5 = f[7, y, x] if solid[south, west] else f[5, south, west]
        f6 = f[8, y, x] if solid[south, east] else f[6, south, east]
        f7 = f[5, y, x] if solid[north, east] else f[7, north, east]
        f8 = f[6, y, x] if solid[north, west] else f[8, north, west]
        density = f0 + f1 + f2 + f3 + f4 + f5 + f6 + f7 + f8
        ux = (f1 - f3 + f5 - f6 - f7 + f8) / density
        uy = (f2 - f4 + f5 + f6 - f7 - f8) / density
        squared, rate = ux * ux + uy * uy, 1 / (3 * viscosity + 0.5)
        next_f[0, y, x] = collide(f0, 4 / 9, 0.0, density, squared, rate, 0.0)
        next_f[1, y, x] = collide(f1, 1 / 9, ux, density, squared, rate, push)
        next_f[2, y, x] = collide(f2, 1 / 9, uy, density, squared, rate, 0.0)
        next_f[3, y, x] = collide(f3, 1 / 9, -ux, density, squared, rate, -push)
        next_f[4, y, x] = collide(f4, 1 / 9, -uy, density, squared, rate, 0.0)
        next_f[5, y, x] = collide(f5, 1 / 36, ux + uy, density, squared, rate, push)
        next_f[6, y, x] = collide(f6, 1 / 36, uy - ux, density, squared, rate, -push)
        next_f[7, y, x] = collide(f7, 1 / 36, -ux - uy, density, squared, rate, -push)
        next_f[8, y, x] = collide(f8, 1 / 36, ux - uy, density, squared, rate, push)

    return site


@case.version("scalars")
def with_scalars(workunit, f, next_f, solid, fluid):
    site = scalar_site(lambda function: function)

    @workunit
    def sweep(y, x, f, next_f, solid, viscosity, push):
        height, width = solid.shape
        south, north = (y - 1) % height, (y + 1) % height
        west, east = (x - 1) % width, (x + 1) % width
        site(y, x, south, north, west, east, f, next_f, solid, viscosity, push)

    return lambda: sweep[solid.shape](f, next_f, solid, *fluid)


@case.version("numba")
def with_numba(jit, f, next_f, solid, fluid):
    site = scalar_site(jit.helper)

    @jit
    def sweep(f, next_f, solid, viscosity, push):
        height, width = solid.shape
        for y in prange(height):
            south = np.uintp((np.int64(y) - 1) % height)
            north = np.uintp((np.int64(y) + 1) % height)
            for x in range(width):
                west = np.uintp(x - 1 if x > 0 else width - 1)
                east = np.uintp(x + 1 if x + 1 < width else 0)
                site(y, x, south, north, west, east, f, next_f, solid, viscosity, push)

    return lambda: sweep(f, next_f, solid, *fluid)
