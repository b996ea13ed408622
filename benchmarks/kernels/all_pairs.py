"""Softened gravity between all pairs of bodies."""

import math

import numpy as np

from ..case import Goal, Output, Problem, benchmark
from ..data import uniform
from ..peers import blocks, prange

SOFTENING = 0.01


@benchmark("all-pairs", goals=[Goal("cpu", "numba", 3)])
def case(real, size):
    n, every = size(small=(40, 1), cpu=(4096, 17), gpu=(2**16, 1021))
    x, y, z, mass = (uniform(n, real, seed=seed) for seed in range(4))
    apart = np.stack([axis - axis[::every, None].astype(float) for axis in (x, y, z)])
    expected = (apart * (mass * ((apart**2).sum(axis=0) + SOFTENING) ** -1.5)).sum(axis=2).T
    arguments = {"x": x, "y": y, "z": z, "mass": mass, "force": Output((n, 3), real)}
    tolerance = 2e-4 if real is np.float32 else None
    return Problem(arguments, expected, checked=np.s_[::every], tolerance=tolerance)


@case.version("granum")
def with_granum(workunit, x, y, z, mass, force):
    @workunit
    def gravity(i, x, y, z, mass, force):
        fx = fy = fz = 0.0
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + SOFTENING
            pull = mass[j] / (r2 * math.sqrt(r2))
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz

    return lambda: gravity[len(x)](x, y, z, mass, force)


def typed_force_on(real):
    def force_on(i, x, y, z, mass, force):
        fx = fy = fz = real(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + real(SOFTENING)
            pull = mass[j] / (r2 * math.sqrt(r2))
            fx += pull * dx
            fy += pull * dy
            fz += pull * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz

    return force_on


@case.version("numba")
def with_numba(jit, x, y, z, mass, force):
    force_on = jit.helper(typed_force_on(x.dtype.type))

    @jit
    def gravity(x, y, z, mass, force):
        for i in prange(len(x)):
            force_on(i, x, y, z, mass, force)

    return lambda: gravity(x, y, z, mass, force)


@case.version("taichi")
def with_taichi(ti, x, y, z, mass, force):
    array = ti.types.ndarray()

    @ti.kernel
    def gravity(x: array, y: array, z: array, mass: array, force: array):
        for i in range(x.shape[0]):
            fx, fy, fz = 0.0, 0.0, 0.0
            for j in range(x.shape[0]):
                dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
                r2 = dx * dx + dy * dy + dz * dz + SOFTENING
                pull = mass[j] / (r2 * ti.sqrt(r2))
                fx += pull * dx
                fy += pull * dy
                fz += pull * dz
            force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz

    return lambda: gravity(x, y, z, mass, force)


@case.version("cupy-raw")
def with_cuda_c(build, x, y, z, mass, force):
    source = """
    KERNEL gravity(IN(real) x, IN(real) y, IN(real) z, IN(real) mass, OUT(real) force, int n) {
        int i = THREAD(x);
        if (i >= n) return;
        real fx = 0, fy = 0, fz = 0;
        #pragma unroll 8
        for (int j = 0; j < n; ++j) {
            real dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            real inverse = rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING);
            real pull = mass[j] * inverse * inverse * inverse;
            fx += pull * dx, fy += pull * dy, fz += pull * dz;
        }
        force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
    }"""
    n = len(x)
    return build(source, blocks(n, 128), 128, x, y, z, mass, force, n, SOFTENING=SOFTENING)


@case.version("numba-cuda")
def with_numba_cuda(cuda, x, y, z, mass, force):
    force_on = cuda.jit(device=True)(typed_force_on(x.dtype.type))

    @cuda.jit
    def gravity(x, y, z, mass, force):
        if cuda.grid(1) < len(x):
            force_on(cuda.grid(1), x, y, z, mass, force)

    return lambda: gravity[blocks(len(x), 128), 128](x, y, z, mass, force)
