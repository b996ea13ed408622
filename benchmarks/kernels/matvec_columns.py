"""`y = x A` for a row-major matrix: each sum runs down a column."""

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import TAICHI_GRAIN, blocks, prange

#: On a GPU, this many threads share a column.
SHARES = 32


@benchmark("matvec-columns")
def case(real, size):
    n, m = size(small=(21, 37), cpu=(4000, 4000), gpu=(8000, 8000))
    a, x = uniform((n, m), real), uniform(n, real, seed=1)
    return Problem({"a": a, "x": x, "y": Output((m,), real)}, x @ a, a.nbytes)


@case.version("granum")
def with_granum(workunit, a, x, y):
    @workunit
    def vecmat(j, a, x, y):
        total = 0.0
        for i in range(len(x)):
            total += a[i, j] * x[i]
        y[j] = total

    return lambda: vecmat[len(y)](a, x, y)


@case.version("numba")
def with_numba(jit, a, x, y):
    @jit
    def vecmat(a, x, y, parts):
        for part in prange(parts):
            start, stop = len(y) * part // parts, len(y) * (part + 1) // parts
            totals = y[start:stop]
            totals[:] = 0
            for i in range(len(x)):
                row, weight = a[i][start:stop], x[i]
                for j in range(len(totals)):
                    totals[j] += row[j] * weight

    return lambda: vecmat(a, x, y, jit.threads)


@case.version("taichi")
def with_taichi(ti, a, x, y):
    array = ti.types.ndarray()

    @ti.kernel
    def vecmat(a: array, x: array, y: array, parts: int):
        for task in range(parts * TAICHI_GRAIN):
            if task % TAICHI_GRAIN == 0:
                part = task // TAICHI_GRAIN
                start, stop = y.shape[0] * part // parts, y.shape[0] * (part + 1) // parts
                for j in range(start, stop):
                    y[j] = 0
                for i in range(x.shape[0]):
                    weight = x[i]
                    for j in range(start, stop):
                        y[j] = y[j] + a[i, j] * weight

    return lambda: vecmat(a, x, y, ti.cfg.cpu_max_num_threads)


@case.version("cupy")
def with_cupy(cp, a, x, y):
    return lambda: cp.dot(x, a, out=y)


@case.version("cupy-raw")
def with_cuda_c(build, a, x, y):
    source = """
    KERNEL vecmat(IN(real) a, IN(real) x, OUT(real) y, int n, int m) {
        __shared__ real totals[SHARES][32];
        int j = THREAD(x);
        real total = 0;
        if (j < m) {
            #pragma unroll 8
            for (int i = threadIdx.y; i < n; i += SHARES) total += a[i * m + j] * x[i];
        }
        totals[threadIdx.y][threadIdx.x] = total;
        __syncthreads();
        if (threadIdx.y > 0 || j >= m) return;
        for (int share = 1; share < SHARES; ++share) total += totals[share][threadIdx.x];
        y[j] = total;
    }"""
    return build(source, blocks(len(y), 32), (32, SHARES), a, x, y, *a.shape, SHARES=SHARES)


@case.version("numba-cuda")
def with_numba_cuda(cuda, a, x, y):
    real = a.dtype.type

    @cuda.jit(max_registers=32)
    def vecmat(a, x, y):
        totals = cuda.shared.array((SHARES, 32), real)
        j, total = cuda.grid(1), real(0)
        if j < len(y):
            for i in range(cuda.threadIdx.y, len(x), SHARES):
                total += a[i, j] * x[i]
        totals[cuda.threadIdx.y, cuda.threadIdx.x] = total
        cuda.syncthreads()
        if cuda.threadIdx.y == 0 and j < len(y):
            for share in range(1, SHARES):
                total += totals[share, cuda.threadIdx.x]
            y[j] = total

    return lambda: vecmat[blocks(len(y), 32), (32, SHARES)](a, x, y)
