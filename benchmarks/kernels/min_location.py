"""The least element and its index, the lowest on a tie, returned to the host."""

import numpy as np

import granum as pk

from ..case import Problem, benchmark
from ..data import uniform
from ..peers import BLOCK, TAICHI_GRAIN, blocks, in_turn, prange

GRID = 1024


@benchmark("min-location")
def case(real, size):
    n = size(small=1000, cpu=2**24, gpu=2**26)
    x = uniform(n, real, 1, 2)
    return Problem({"x": x}, (x.min(), x.argmin()), x.nbytes)


def least(values, places):
    """Joins partial results on the host."""
    value = values.min()
    return value, places[values == value].min()


@case.version("granum")
def with_granum(workunit, x):
    @workunit
    def min_location(i, lowest: pk.MinLoc[float], x):
        lowest.join(x[i], i)

    return lambda: min_location[len(x)](x)


@case.version("numba")
def with_numba(jit, x):
    @jit
    def min_location(x, values, places):
        for part in prange(len(values)):
            start, stop = len(x) * part // len(values), len(x) * (part + 1) // len(values)
            chunk = x[start:stop]
            value, place = chunk[0], 0
            for i in range(len(chunk)):
                if chunk[i] < value:
                    value, place = chunk[i], i
            values[part], places[part] = value, start + place

    values, places = np.empty(jit.threads, x.dtype), np.empty(jit.threads, int)
    return in_turn(lambda: min_location(x, values, places), lambda: least(values, places))


@case.version("taichi")
def with_taichi(ti, x):
    array = ti.types.ndarray()

    @ti.kernel
    def min_location(x: array, values: array, places: array, length: int):
        for part in range(values.shape[0]):
            place = part * length
            value = x[place]
            for i in range(part * length, ti.min((part + 1) * length, x.shape[0])):
                if x[i] < value:
                    value, place = x[i], i
            values[part], places[part] = value, place

    length = blocks(len(x), 16 * TAICHI_GRAIN)
    values, places = (np.empty(blocks(len(x), length), dtype) for dtype in (x.dtype, np.int32))
    return in_turn(lambda: min_location(x, values, places, length), lambda: least(values, places))


@case.version("cupy")
def with_cupy(cp, x):
    def run():
        place = x.argmin().item()
        return x[place].item(), place

    return run


@case.version("cupy-raw")
def with_cuda_c(build, x):
    source = """
    __device__ void join(real& value, int& place, int width) {
        for (int step = width / 2; step; step /= 2) {
            real other = __shfl_xor_sync(~0u, value, step);
            int at = __shfl_xor_sync(~0u, place, step);
            if (other < value || (other == value && at < place)) value = other, place = at;
        }
    }
    KERNEL min_location(IN(pack) x, OUT(double) found, int n) {
        __shared__ real values[BLOCK / 32];
        __shared__ int places[BLOCK / 32];
        real value = x[0].at[0];
        int place = 0;
        #pragma unroll 4
        for (int i = THREAD(x); i < n; i += THREADS) {
            pack next = x[i];
            EACH_LANE if (next.at[lane] < value) value = next.at[lane], place = i * LANES + lane;
        }
        join(value, place, 32);
        values[threadIdx.x / 32] = value, places[threadIdx.x / 32] = place;
        __syncthreads();
        value = values[threadIdx.x % (BLOCK / 32)], place = places[threadIdx.x % (BLOCK / 32)];
        join(value, place, BLOCK / 32);
        if (threadIdx.x == 0) found[blockIdx.x] = value, found[gridDim.x + blockIdx.x] = place;
    }"""
    found = build.empty((2, GRID), float)
    launch = build(source, GRID, BLOCK, x, found, len(x) // build.lanes)
    return in_turn(launch, lambda: least(*found.get()))


@case.version("numba-cuda")
def with_numba_cuda(cuda, x):
    @cuda.jit
    def min_location(x, found):
        value, place = x[0], 0
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            if x[i] < value:
                value, place = x[i], i
        for shift in range(5):
            other = cuda.shfl_xor_sync(0xFFFFFFFF, value, 1 << shift)
            at = cuda.shfl_xor_sync(0xFFFFFFFF, place, 1 << shift)
            if other < value or (other == value and at < place):
                value, place = other, at
        if cuda.threadIdx.x % 32 == 0:
            found[0, cuda.grid(1) // 32] = value
            found[1, cuda.grid(1) // 32] = place

    found = cuda.device_array((2, GRID * BLOCK // 32), np.float64)
    return in_turn(
        lambda: min_location[GRID, BLOCK](x, found), lambda: least(*found.copy_to_host())
    )
