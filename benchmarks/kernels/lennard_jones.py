"""Lennard-Jones forces over neighbour lists, in a shaken cubic lattice with free faces."""

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import blocks, prange

SPACING, CUTOFF, REACH = 1.06, 2.5, 2.8


def lattice_neighbours(side, order):
    """For each site, the sites in reach: a padded table, and how much of each row is filled."""
    steps = np.indices((5, 5, 5), np.int32).reshape(3, -1).T - 2
    steps = steps[(np.linalg.norm(steps, axis=1) * SPACING < REACH) & steps.any(axis=1)]
    sites = np.pad(np.arange(side**3, dtype=np.int32).reshape((side,) * 3), 2, constant_values=-1)
    table = np.stack([sites[a:, b:, c:][:side, :side, :side].ravel() for a, b, c in steps + 2]).T
    filled_first = by_rows(
        lambda rows: np.sort(table[rows].view(np.uint32)), len(table), len(steps)
    )
    counts = (table >= 0).sum(axis=1, dtype=np.int32)
    return np.asarray(filled_first.view(np.int32), order=order), counts


@benchmark("lennard-jones")
def case(real, size):
    side, every = size(small=(4, 1), cpu=(48, 7), gpu=(72, 31))
    n = side**3
    sites = np.indices((side,) * 3).reshape(3, n).T
    x = np.ascontiguousarray(SPACING * sites + uniform((n, 3), real, -0.1, 0.1), real)
    # All tools get the table in the layout that suits the device, as in Kokkos.
    neighbours, counts = lattice_neighbours(side, "F" if size.on_gpu else "C")

    apart = x[::every, None].astype(float) - x[neighbours[::every]]
    r2 = np.where(neighbours[::every] < 0, np.inf, (apart**2).sum(axis=2))
    strength = np.where(r2 < CUTOFF**2, 48 * r2**-7 - 24 * r2**-4, 0)
    expected = (strength[..., None] * apart).sum(axis=1)
    arguments = {"x": x, "neighbours": neighbours, "counts": counts, "force": Output((n, 3), real)}
    return Problem(
        arguments, expected, checked=np.s_[::every], outliers=1e-3 * (real is np.float32)
    )


@case.version("granum")
def with_granum(workunit, x, neighbours, counts, force):
    @workunit
    def forces(i, x, neighbours, counts, force):
        fx = fy = fz = 0.0
        for k in range(counts[i]):
            j = neighbours[i, k]
            dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
            r2 = dx * dx + dy * dy + dz * dz
            if r2 < CUTOFF * CUTOFF:
                inverse2 = 1 / r2
                inverse6 = inverse2 * inverse2 * inverse2
                strength = 48 * inverse6 * (inverse6 - 0.5) * inverse2
                fx += strength * dx
                fy += strength * dy
                fz += strength * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz

    return lambda: forces[len(x)](x, neighbours, counts, force)


def typed_force_on(real):
    def force_on(i, x, neighbours, counts, force):
        fx = fy = fz = real(0)
        xi, yi, zi = x[i, 0], x[i, 1], x[i, 2]
        for k in range(counts[i]):
            j = np.uint32(neighbours[i, k])
            dx, dy, dz = xi - x[j, 0], yi - x[j, 1], zi - x[j, 2]
            r2 = dx * dx + dy * dy + dz * dz
            inverse2 = real(1) / r2 if r2 < real(CUTOFF * CUTOFF) else real(0)
            inverse6 = inverse2 * inverse2 * inverse2
            strength = real(48) * inverse6 * (inverse6 - real(0.5)) * inverse2
            fx += strength * dx
            fy += strength * dy
            fz += strength * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz

    return force_on


@case.version("numba")
def with_numba(jit, x, neighbours, counts, force):
    force_on = jit.helper(typed_force_on(x.dtype.type))

    @jit
    def forces(x, neighbours, counts, force):
        for i in prange(len(x)):
            force_on(i, x, neighbours, counts, force)

    return lambda: forces(x, neighbours, counts, force)


@case.version("taichi")
def with_taichi(ti, x, neighbours, counts, force):
    array, vectors = ti.types.ndarray(), ti.types.ndarray(ti.types.vector(3, float), ndim=1)

    @ti.kernel
    def forces(x: vectors, neighbours: array, counts: array, force: vectors):
        for i in range(counts.shape[0]):
            own, total = x[i], ti.Vector([0.0, 0.0, 0.0])
            for k in range(counts[i]):
                apart = own - x[neighbours[i, k]]
                r2 = apart.norm_sqr()
                inverse2 = ti.select(r2 < CUTOFF * CUTOFF, 1 / r2, 0.0)
                inverse6 = inverse2 * inverse2 * inverse2
                total += 48 * inverse6 * (inverse6 - 0.5) * inverse2 * apart
            force[i] = total

    return lambda: forces(x, neighbours, counts, force)


@case.version("cupy-raw")
def with_cuda_c(build, x, neighbours, counts, force):
    source = """
    KERNEL forces(IN(real) x, IN(int) neighbours, IN(int) counts, OUT(real) force, int n) {
        int i = THREAD(x);
        if (i >= n) return;
        real xi = x[3 * i], yi = x[3 * i + 1], zi = x[3 * i + 2], fx = 0, fy = 0, fz = 0;
        #pragma unroll 4
        for (int k = 0, count = counts[i]; k < count; ++k) {
            int j = neighbours[k * n + i];
            real dx = xi - x[3 * j], dy = yi - x[3 * j + 1], dz = zi - x[3 * j + 2];
            real r2 = dx * dx + dy * dy + dz * dz;
            if (r2 < CUTOFF * CUTOFF) {
                real inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
                real strength = 48 * inverse6 * (inverse6 - real(0.5)) * inverse2;
                fx += strength * dx, fy += strength * dy, fz += strength * dz;
            }
        }
        force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
    }"""
    n = len(x)
    return build(source, blocks(n, 128), 128, x, neighbours, counts, force, n, CUTOFF=CUTOFF)


@case.version("numba-cuda")
def with_numba_cuda(cuda, x, neighbours, counts, force):
    force_on = cuda.jit(device=True)(typed_force_on(x.dtype.type))

    @cuda.jit
    def forces(x, neighbours, counts, force):
        if cuda.grid(1) < len(counts):
            force_on(cuda.grid(1), x, neighbours, counts, force)

    return lambda: forces[blocks(len(counts), 128), 128](x, neighbours, counts, force)
