"""Inclusive prefix sums. Hand-written peers sum each part, then scan it from its offset."""

import numpy as np

import granum as pk

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import BLOCK, TAICHI_GRAIN, blocks, in_turn, prange, warp_sum

GRID = 1024


@benchmark("scan", dtypes=[np.float64])
def case(real, size):
    n = size(small=1000, cpu=2**24, gpu=2**25)
    x = uniform(n, real)
    return Problem({"x": x, "sums": Output((n,), real)}, np.cumsum(x), 2 * x.nbytes)


@case.version("granum")
def with_granum(workunit, x, sums):
    @workunit
    def scan(i, acc, final, x, sums):
        acc += x[i]
        if final:
            sums[i] = acc

    return in_turn(lambda: pk.parallel_scan(len(x), scan, x=x, sums=sums), lambda: sums)


@case.version("numba")
def with_numba(jit, x, sums):
    @jit
    def scan(x, sums, parts):
        length = (len(x) + parts - 1) // parts
        totals = np.empty(parts)
        for part in prange(parts):
            chunk, total = x[part * length : (part + 1) * length], 0.0
            for i in range(len(chunk)):
                total += chunk[i]
            totals[part] = total
        for part in prange(parts):
            chunk, out, running = x[part * length : (part + 1) * length], sums[part * length :], 0.0
            for earlier in range(part):
                running += totals[earlier]
            for i in range(len(chunk)):
                running += chunk[i]
                out[i] = running

    return lambda: scan(x, sums, jit.threads)


@case.version("taichi")
def with_taichi(ti, x, sums):
    array = ti.types.ndarray()

    @ti.kernel
    def scan(x: array, sums: array, totals: array, length: int):
        for part in range(totals.shape[0]):
            total = 0.0
            for i in range(part * length, ti.min((part + 1) * length, x.shape[0])):
                total += x[i]
            totals[part] = total
        ti.loop_config(serialize=True)
        for part in range(1, totals.shape[0]):
            totals[part] = totals[part] + totals[part - 1]
        for part in range(totals.shape[0]):
            running = 0.0
            if part > 0:
                running = totals[part - 1]
            for i in range(part * length, ti.min((part + 1) * length, x.shape[0])):
                running += x[i]
                sums[i] = running

    length = blocks(len(x), 16 * TAICHI_GRAIN)
    totals = np.empty(blocks(len(x), length))
    return lambda: scan(x, sums, totals, length)


@case.version("cupy")
def with_cupy(cp, x, sums):
    return lambda: cp.cumsum(x)


@case.version("cupy-raw")
def with_cuda_c(build, x, sums):
    add_up = """
    KERNEL add_up(IN(pack) x, OUT(real) totals, int n, int length) {
        int part = THREAD(x) / 32, stop = min(n, (part + 1) * length);
        real total = 0;
        #pragma unroll 4
        for (int i = part * length + threadIdx.x % 32; i < stop; i += 32) {
            pack next = x[i];
            EACH_LANE total += next.at[lane];
        }
        totals[part] = warp_sum(total);
    }"""
    scan = """
    KERNEL scan(IN(pack) x, IN(real) totals, OUT(pack) sums, int n, int length) {
        int part = THREAD(x) / 32, rank = threadIdx.x % 32;
        real offset = 0;
        for (int earlier = rank; earlier < part; earlier += 32) offset += totals[earlier];
        offset = warp_sum(offset);
        for (int done = 0; done < length; done += 32) {
            int i = part * length + done + rank;
            pack next = {};
            if (i < n) next = x[i];
            real own = 0;
            EACH_LANE next.at[lane] = own += next.at[lane];
            real running = own;
            for (int step = 1; step < 32; step *= 2) {
                real below = __shfl_up_sync(~0u, running, step);
                if (rank >= step) running += below;
            }
            EACH_LANE next.at[lane] += offset + (running - own);
            if (i < n) sums[i] = next;
            offset += __shfl_sync(~0u, running, 31);
        }
    }"""
    totals = build.empty(GRID * BLOCK // 32, x.dtype)
    packs = len(x) // build.lanes
    length = 32 * blocks(packs, GRID * BLOCK)
    return in_turn(
        build(add_up, GRID, BLOCK, x, totals, packs, length),
        build(scan, GRID, BLOCK, x, totals, sums, packs, length),
    )


@case.version("numba-cuda")
def with_numba_cuda(cuda, x, sums):
    across_warp = warp_sum(cuda)

    @cuda.jit
    def add_up(x, totals, length):
        part, total = cuda.grid(1) // 32, 0.0
        for i in range(part * length + cuda.threadIdx.x % 32, min(len(x), (part + 1) * length), 32):
            total += x[i]
        totals[part] = across_warp(total)

    @cuda.jit
    def scan(x, totals, sums, length):
        part, rank, offset = cuda.grid(1) // 32, cuda.threadIdx.x % 32, 0.0
        for earlier in range(rank, part, 32):
            offset += totals[earlier]
        offset = across_warp(offset)
        for done in range(0, length, 32):
            i = part * length + done + rank
            running = x[i] if i < len(x) else 0.0
            for shift in range(5):
                below = cuda.shfl_up_sync(0xFFFFFFFF, running, 1 << shift)
                if rank >= 1 << shift:
                    running += below
            if i < len(x):
                sums[i] = offset + running
            offset += cuda.shfl_sync(0xFFFFFFFF, running, 31)

    totals = cuda.device_array(GRID * BLOCK // 32, np.float64)
    length = 32 * blocks(len(x), GRID * BLOCK)
    return in_turn(
        lambda: add_up[GRID, BLOCK](x, totals, length),
        lambda: scan[GRID, BLOCK](x, totals, sums, length),
    )
