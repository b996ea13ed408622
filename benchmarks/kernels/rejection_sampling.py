"""Mean radii of points in the unit ball, found by rejection. All tools use one simple generator."""

import math

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import BLOCK, blocks, prange

MULTIPLIER, INCREMENT = 1664525, 1013904223
#: Takes the top 24 bits of a state to [0, 2).
SCALE = 2.0**-23


@benchmark("rejection-sampling", dtypes=[np.float64])
def case(real, size):
    n, every = size(small=(40, 1), cpu=(2**16, 7), gpu=(2**22, 401))
    seeds, samples = uniform(n, np.uint32, 0, 2**32), 32
    state = seeds[::every]
    total, accepted = np.zeros(len(state)), np.zeros(len(state), int)
    while (accepted < samples).any():
        r2 = 0
        for _ in range(3):
            state = MULTIPLIER * state + INCREMENT
            r2 = r2 + ((state >> 8) * SCALE - 1) ** 2
        keep = (r2 < 1) & (accepted < samples)
        total += keep * np.sqrt(r2)
        accepted += keep
    arguments = {"seeds": seeds, "samples": samples, "means": Output((n,), real)}
    return Problem(arguments, total / samples, checked=np.s_[::every])


@case.version("granum")
def with_granum(workunit, seeds, samples, means):
    def draw(state):
        state = (MULTIPLIER * state + INCREMENT) & 0xFFFFFFFF
        return state, (state >> 8) * SCALE - 1

    @workunit
    def sample(i, seeds, samples, means):
        state, total, accepted = seeds[i], 0.0, 0
        while accepted < samples:
            state, x = draw(state)
            state, y = draw(state)
            state, z = draw(state)
            r2 = x * x + y * y + z * z
            if r2 < 1:
                total += math.sqrt(r2)
                accepted += 1
        means[i] = total / samples

    return lambda: sample[len(seeds)](seeds, samples, means)


def mean_radius(state, samples):
    total, accepted = 0.0, 0
    while accepted < samples:
        r2 = 0.0
        for _ in range(3):
            state = np.uint32(MULTIPLIER * state + INCREMENT)
            coordinate = np.int32(state >> 8) * SCALE - 1
            r2 += coordinate * coordinate
        if r2 < 1:
            total += math.sqrt(r2)
            accepted += 1
    return total / samples


@case.version("numba")
def with_numba(jit, seeds, samples, means):
    mean = jit.helper(mean_radius)

    @jit
    def sample(seeds, samples, means):
        for i in prange(len(seeds)):
            means[i] = mean(seeds[i], samples)

    return lambda: sample(seeds, samples, means)


@case.version("taichi")
def with_taichi(ti, seeds, samples, means):
    array = ti.types.ndarray()

    @ti.kernel
    def sample(seeds: array, samples: int, means: array):
        for i in range(seeds.shape[0]):
            state, total, accepted = seeds[i], 0.0, 0
            while accepted < samples:
                r2 = 0.0
                for _ in ti.static(range(3)):
                    state = ti.u32(MULTIPLIER) * state + ti.u32(INCREMENT)
                    r2 += (int(state >> 8) * SCALE - 1) ** 2
                if r2 < 1:
                    total += ti.sqrt(r2)
                    accepted += 1
            means[i] = total / samples

    return lambda: sample(seeds, samples, means)


@case.version("cupy-raw")
def with_cuda_c(build, seeds, samples, means):
    source = """
    KERNEL sample(IN(unsigned) seeds, int samples, OUT(real) means, int n) {
        int i = THREAD(x);
        if (i >= n) return;
        unsigned state = seeds[i];
        real total = 0;
        for (int accepted = 0; accepted < samples;) {
            real r2 = 0;
            for (int axis = 0; axis < 3; ++axis) {
                state = MULTIPLIER * state + INCREMENT;
                real coordinate = (state >> 8) * SCALE - 1;
                r2 += coordinate * coordinate;
            }
            if (r2 < 1) total += sqrt(r2), ++accepted;
        }
        means[i] = total / samples;
    }"""
    constants = {"MULTIPLIER": MULTIPLIER, "INCREMENT": INCREMENT, "SCALE": SCALE}
    return build(source, blocks(len(seeds)), BLOCK, seeds, samples, means, len(seeds), **constants)


@case.version("numba-cuda")
def with_numba_cuda(cuda, seeds, samples, means):
    mean = cuda.jit(device=True)(mean_radius)

    @cuda.jit
    def sample(seeds, samples, means):
        i = cuda.grid(1)
        if i < len(seeds):
            means[i] = mean(seeds[i], samples)

    return lambda: sample[blocks(len(seeds)), BLOCK](seeds, samples, means)
