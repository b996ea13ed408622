"""The plain triple loop, in each tool's best order and with no BLAS. Only the CUDA C is tiled."""

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import BLOCK, blocks, prange


@benchmark("matmul")
def case(real, size):
    n, inner, m = size(small=(11, 13, 19), cpu=(1200, 400, 400), gpu=(2000, 2000, 2000))
    a, b = uniform((n, inner), real), uniform((inner, m), real, seed=1)
    return Problem({"a": a, "b": b, "c": Output((n, m), real)}, a @ b)


@case.version("granum")
def with_granum(workunit, a, b, c):
    @workunit
    def matmul(i, j, a, b, c):
        total = 0.0
        for k in range(len(b)):
            total += a[i, k] * b[k, j]
        c[i, j] = total

    return lambda: matmul[c.shape](a, b, c)


@case.version("numba")
def with_numba(jit, a, b, c):
    @jit
    def matmul(a, b, c):
        for i in prange(len(a)):
            row = c[i]
            row[:] = 0
            for k in range(len(b)):
                weight = a[i, k]
                for j in range(len(row)):
                    row[j] += weight * b[k, j]

    return lambda: matmul(a, b, c)


@case.version("taichi")
def with_taichi(ti, a, b, c):
    array = ti.types.ndarray()

    @ti.kernel
    def matmul(a: array, b: array, c: array):
        for i in range(a.shape[0]):
            for j in range(c.shape[1]):
                c[i, j] = 0
            for k in range(b.shape[0]):
                weight = a[i, k]
                for j in range(c.shape[1]):
                    c[i, j] = c[i, j] + weight * b[k, j]

    return lambda: matmul(a, b, c)


@case.version("cupy-raw")
def with_cuda_c(build, a, b, c):
    """A block computes a tile of `c` from shared memory, and a thread 8 x 8 of it in registers."""
    source = """
    #define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < count; ++index)

    KERNEL matmul(IN(real) a, IN(real) b, OUT(real) c, int n, int m, int inner) {
        const int SIDE = 16, OWN = TILE / SIDE, LOADS = TILE * DEPTH / BLOCK;
        static_assert(SIDE * SIDE == BLOCK, "the threads form a square");
        // The tile of `a` is transposed, and its padding spreads those stores over the banks.
        __shared__ pack a_tile[DEPTH][TILE / LANES + 1], b_tile[DEPTH][TILE / LANES];
        int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
        int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
        real total[OWN][OWN] = {};

        // Each round loads the next tiles while it multiplies the last ones.
        for (int start = 0; start < inner + DEPTH; start += DEPTH) {
            real a_next[LOADS], b_next[LOADS];
            UNROLLED(load, LOADS) {
                int at = load * BLOCK + threadIdx.x;
                int i = top + at / DEPTH, a_k = start + at % DEPTH;
                int j = left + at % TILE, b_k = start + at / TILE;
                a_next[load] = i < n && a_k < inner ? a[i * inner + a_k] : 0;
                b_next[load] = j < m && b_k < inner ? b[b_k * m + j] : 0;
            }
            if (start > 0) UNROLLED(k, DEPTH) {
                pack rows[OWN / LANES], columns[OWN / LANES];
                UNROLLED(p, OWN / LANES) {
                    rows[p] = a_tile[k][p * SIDE + y];
                    columns[p] = b_tile[k][p * SIDE + x];
                }
                UNROLLED(r, OWN) UNROLLED(s, OWN)
                    total[r][s] += rows[r / LANES].at[r % LANES] * columns[s / LANES].at[s % LANES];
            }
            __syncthreads();
            UNROLLED(load, LOADS) {
                int at = load * BLOCK + threadIdx.x, i = at / DEPTH, j = at % TILE;
                a_tile[at % DEPTH][i / LANES].at[i % LANES] = a_next[load];
                b_tile[at / TILE][j / LANES].at[j % LANES] = b_next[load];
            }
            __syncthreads();
        }

        UNROLLED(r, OWN) UNROLLED(s, OWN) {
            int i = top + (r / LANES * SIDE + y) * LANES + r % LANES;
            int j = left + (s / LANES * SIDE + x) * LANES + s % LANES;
            if (i < n && j < m) c[i * m + j] = total[r][s];
        }
    }"""
    (n, m), tile = c.shape, 128
    grid = blocks(m, tile), blocks(n, tile)
    return build(source, grid, BLOCK, a, b, c, n, m, len(b), TILE=tile, DEPTH=8)


@case.version("numba-cuda")
def with_numba_cuda(cuda, a, b, c):
    real = a.dtype.type

    @cuda.jit
    def matmul(a, b, c):
        j, i = cuda.grid(2)
        if i < c.shape[0] and j < c.shape[1]:
            total = real(0)
            for k in range(b.shape[0]):
                total += a[i, k] * b[k, j]
            c[i, j] = total

    n, m = c.shape
    return lambda: matmul[(blocks(m, 32), blocks(n, 16)), (32, 16)](a, b, c)
