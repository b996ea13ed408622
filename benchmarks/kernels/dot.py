"""A dot product, returned to the host."""

import numpy as np

import granum as pk

from ..case import BANDWIDTH, Goal, Problem, benchmark
from ..data import in_pieces, uniform
from ..peers import BLOCK, in_turn, prange, warp_sum

GOALS = [Goal("cpu", "numba", 0.9), Goal("gpu", BANDWIDTH, 0.95), Goal("gpu", "cupy", 1)]
GRID = 1024


@benchmark("dot", goals=GOALS)
def case(real, size):
    n = size(small=1000, cpu=2**24, gpu=2**27)
    # A small mean keeps the sum away from zero, and partial sums within float32's reach.
    x, y = uniform(n, real, -0.9, 1.1), uniform(n, real, -0.9, 1.1, seed=1)
    expected = sum(in_pieces(lambda part: (x[part] * y[part]).sum(dtype=float), n))
    tolerance = 1e-3 if real is np.float32 else None  # Peers sum millions of terms in float32.
    return Problem({"x": x, "y": y}, expected, 2 * x.nbytes, tolerance=tolerance)


@case.version("granum")
def with_granum(workunit, x, y):
    @workunit
    def dot(i, acc, x, y):
        acc += x[i] * y[i]

    return lambda: pk.parallel_reduce(len(x), dot, x=x, y=y)


@case.version("numba")
def with_numba(jit, x, y):
    real = x.dtype.type

    @jit
    def dot(x, y):
        total = real(0)
        for i in prange(len(x)):
            total += x[i] * y[i]
        return total

    return lambda: dot(x, y)


@case.version("taichi")
def with_taichi(ti, x, y):
    array = ti.types.ndarray()

    @ti.kernel
    def dot(x: array, y: array) -> float:
        total = 0.0
        for i in range(x.shape[0]):
            total += x[i] * y[i]
        return total

    return lambda: dot(x, y)


@case.version("cupy")
def with_cupy(cp, x, y):
    return lambda: cp.dot(x, y).item()


@case.version("cupy-raw")
def with_cuda_c(build, x, y):
    source = """
    KERNEL dot(IN(pack) x, IN(pack) y, OUT(real) sums, int n) {
        __shared__ real warps[BLOCK / 32];
        real sum = 0;
        for (int i = THREAD(x); i < n; i += THREADS) {
            pack left = x[i], right = y[i];
            EACH_LANE sum += left.at[lane] * right.at[lane];
        }
        warps[threadIdx.x / 32] = warp_sum(sum);
        __syncthreads();
        sum = warp_sum(warps[threadIdx.x % (BLOCK / 32)], BLOCK / 32);
        if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    }"""
    sums = build.empty(GRID, x.dtype)
    launch = build(source, GRID, BLOCK, x, y, sums, len(x) // build.lanes)
    return in_turn(launch, lambda: sums.get().sum())


@case.version("numba-cuda")
def with_numba_cuda(cuda, x, y):
    real, across_warp = x.dtype.type, warp_sum(cuda)

    @cuda.jit
    def dot(x, y, sums):
        total = real(0)
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            total += x[i] * y[i]
        total = across_warp(total)
        if cuda.threadIdx.x % 32 == 0:
            sums[cuda.grid(1) // 32] = total

    sums = cuda.device_array(GRID * BLOCK // 32, x.dtype)
    return in_turn(lambda: dot[GRID, BLOCK](x, y, sums), lambda: sums.copy_to_host().sum())
