"""`y = A x` in CSR form, with 8 to 56 entries a row at random places near the diagonal."""

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange, warp_sum

BAND = 2000
#: On a GPU, this many threads share a row.
SHARES = 8


@benchmark("sparse-matvec")
def case(real, size):
    n = size(small=50, cpu=2**18, gpu=2**20)
    lengths = uniform(n, np.int32, 8, 57)
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    entries = int(starts[-1])
    rows = np.repeat(np.arange(n, dtype=np.int32), lengths)
    offsets = uniform(entries, np.int32, -BAND, BAND, seed=1)
    columns = by_rows(lambda part: (rows[part] + offsets[part]) % n, entries)
    values, x = uniform(entries, real, seed=2), uniform(n, real, seed=3)
    products = by_rows(lambda part: values[part] * x[columns[part]], entries)
    inputs = {"starts": starts, "columns": columns, "values": values, "x": x}
    moved = sum(array.nbytes for array in inputs.values()) + x.nbytes
    return Problem(
        inputs | {"y": Output((n,), real)}, np.add.reduceat(products, starts[:-1]), moved
    )


@case.version("granum")
def with_granum(workunit, starts, columns, values, x, y):
    @workunit
    def spmv(i, starts, columns, values, x, y):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        y[i] = total

    return lambda: spmv[len(y)](starts, columns, values, x, y)


@case.version("numba")
def with_numba(jit, starts, columns, values, x, y):
    real = x.dtype.type

    @jit
    def spmv(starts, columns, values, x, y):
        for i in prange(len(y)):
            total = real(0)
            for k in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
                total += values[k] * x[columns[k]]
            y[i] = total

    return lambda: spmv(starts.view(np.uint32), columns.view(np.uint32), values, x, y)


@case.version("taichi")
def with_taichi(ti, starts, columns, values, x, y):
    array = ti.types.ndarray()

    @ti.kernel
    def spmv(starts: array, columns: array, values: array, x: array, y: array):
        for i in range(y.shape[0]):
            total = 0.0
            for k in range(starts[i], starts[i + 1]):
                total += values[k] * x[columns[k]]
            y[i] = total

    return lambda: spmv(starts, columns, values, x, y)


@case.version("cupy")
def with_cupy(cp, starts, columns, values, x, y):
    from cupyx import cusparse
    from cupyx.scipy.sparse import csr_matrix

    matrix = csr_matrix((values, columns, starts), shape=(len(y), len(x)))
    # cuSPARSE's product takes any order; without this, CuPy would sort the shared arrays first.
    matrix.has_canonical_format = True
    return lambda: cusparse.spmv(matrix, x, y)


@case.version("cupy-raw")
def with_cuda_c(build, starts, columns, values, x, y):
    source = """
    KERNEL spmv(IN(int) starts, IN(int) columns, IN(real) values, IN(real) x, OUT(real) y, int n) {
        int i = THREAD(x) / SHARES, share = threadIdx.x % SHARES;
        real total = 0;
        if (i < n)
            for (int k = starts[i] + share, stop = starts[i + 1]; k < stop; k += SHARES)
                total += values[k] * x[columns[k]];
        total = warp_sum(total, SHARES);
        if (i < n && share == 0) y[i] = total;
    }"""
    arguments = starts, columns, values, x, y, len(y)
    return build(source, blocks(SHARES * len(y)), BLOCK, *arguments, SHARES=SHARES)


@case.version("numba-cuda")
def with_numba_cuda(cuda, starts, columns, values, x, y):
    real, across_shares = x.dtype.type, warp_sum(cuda, SHARES)

    @cuda.jit
    def spmv(starts, columns, values, x, y):
        i, share, total = cuda.grid(1) // SHARES, cuda.threadIdx.x % SHARES, real(0)
        if i < len(y):
            for k in range(starts[i] + share, starts[i + 1], SHARES):
                total += values[np.uint32(k)] * x[np.uint32(columns[np.uint32(k)])]
        total = across_shares(total)
        if i < len(y) and share == 0:
            y[i] = total

    return lambda: spmv[blocks(SHARES * len(y)), BLOCK](starts, columns, values, x, y)
