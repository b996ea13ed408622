"""Counts numbers from [0, 1) into equal bins. The peers count privately, then add up."""

import numpy as np

import granum as pk

from ..case import Output, Problem, benchmark
from ..data import in_pieces, uniform
from ..peers import BLOCK, TAICHI_GRAIN, blocks, in_turn, prange

BINS = 256
GRID = 1024


@benchmark("histogram")
def case(real, size):
    n = size(small=1000, cpu=2**23, gpu=2**26)
    x = uniform(n, real)
    parts = in_pieces(lambda part: np.bincount((x[part] * BINS).astype(int), minlength=BINS), n)
    return Problem({"x": x, "counts": Output((BINS,), np.int32)}, sum(parts), x.nbytes)


@case.version("granum")
def with_granum(workunit, x, counts):
    @workunit
    def histogram(i, x, counts):
        pk.atomic_add(counts, [int(x[i] * BINS)], 1)

    return in_turn(lambda: counts.fill(0), lambda: histogram[len(x)](x, counts))


@case.version("numba")
def with_numba(jit, x, counts):
    real = x.dtype.type

    @jit
    def histogram(x, private):
        parts = len(private)
        for part in prange(parts):
            chunk, own = x[len(x) * part // parts : len(x) * (part + 1) // parts], private[part]
            own[:] = 0
            for i in range(len(chunk)):
                own[np.uint32(np.int32(chunk[i] * real(BINS)))] += 1

    private = np.empty((jit.threads, BINS), np.int32)
    return in_turn(lambda: histogram(x, private), lambda: private.sum(axis=0, out=counts))


@case.version("taichi")
def with_taichi(ti, x, counts):
    array = ti.types.ndarray()

    @ti.kernel
    def histogram(x: array, private: array, length: int):
        for part in range(private.shape[0] * TAICHI_GRAIN):
            own = part // TAICHI_GRAIN  # One thread runs all the parts that share a row.
            for i in range(part * length, ti.min((part + 1) * length, x.shape[0])):
                slot = int(x[i] * BINS)
                private[own, slot] = private[own, slot] + 1

    private = np.empty((ti.cfg.cpu_max_num_threads, BINS), np.int32)
    length = blocks(len(x), len(private) * TAICHI_GRAIN)
    return in_turn(
        lambda: private.fill(0),
        lambda: histogram(x, private, length),
        lambda: private.sum(axis=0, out=counts),
    )


@case.version("cupy-raw")
def with_cuda_c(build, x, counts):
    source = """
    KERNEL histogram(IN(pack) x, int* counts, int n) {
        __shared__ int own[BINS];
        for (int bin = threadIdx.x; bin < BINS; bin += BLOCK) own[bin] = 0;
        __syncthreads();
        for (int i = THREAD(x); i < n; i += THREADS) {
            pack next = x[i];
            EACH_LANE atomicAdd(&own[(int)(next.at[lane] * BINS)], 1);
        }
        __syncthreads();
        for (int bin = threadIdx.x; bin < BINS; bin += BLOCK) atomicAdd(&counts[bin], own[bin]);
    }"""
    launch = build(source, GRID, BLOCK, x, counts, len(x) // build.lanes, BINS=BINS)
    return in_turn(lambda: counts.fill(0), launch)


@case.version("numba-cuda")
def with_numba_cuda(cuda, x, counts):
    real = x.dtype.type

    @cuda.jit
    def clear(counts):
        counts[cuda.threadIdx.x] = 0

    @cuda.jit
    def histogram(x, counts):
        own = cuda.shared.array(BINS, np.int32)
        own[cuda.threadIdx.x] = 0
        cuda.syncthreads()
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            cuda.atomic.add(own, np.int32(x[i] * real(BINS)), 1)
        cuda.syncthreads()
        cuda.atomic.add(counts, cuda.threadIdx.x, own[cuda.threadIdx.x])

    return in_turn(lambda: clear[1, BINS](counts), lambda: histogram[GRID, BINS](x, counts))
