"""`y = A x` for a row-major matrix: each sum runs along a row."""

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import BLOCK, blocks, prange, warp_sum


@benchmark("matvec-rows")
def case(real, size):
    n, m = size(small=(21, 36), cpu=(4000, 4000), gpu=(8000, 8000))
    a, x = uniform((n, m), real), uniform(m, real, seed=1)
    return Problem({"a": a, "x": x, "y": Output((n,), real)}, a @ x, a.nbytes)


@case.version("granum")
def with_granum(workunit, a, x, y):
    @workunit
    def matvec(i, a, x, y):
        total = 0.0
        for j in range(len(x)):
            total += a[i, j] * x[j]
        y[i] = total

    return lambda: matvec[len(y)](a, x, y)


@case.version("numba")
def with_numba(jit, a, x, y):
    real = a.dtype.type

    @jit
    def matvec(a, x, y):
        for i in prange(len(y)):
            total = real(0)
            for j in range(len(x)):
                total += a[i, j] * x[j]
            y[i] = total

    return lambda: matvec(a, x, y)


@case.version("taichi")
def with_taichi(ti, a, x, y):
    array = ti.types.ndarray()

    @ti.kernel
    def matvec(a: array, x: array, y: array):
        for i in range(y.shape[0]):
            total = 0.0
            for j in range(x.shape[0]):
                total += a[i, j] * x[j]
            y[i] = total

    return lambda: matvec(a, x, y)


@case.version("cupy")
def with_cupy(cp, a, x, y):
    return lambda: cp.dot(a, x, out=y)


@case.version("cupy-raw")
def with_cuda_c(build, a, x, y):
    source = """
    KERNEL matvec(IN(pack) a, IN(pack) x, OUT(real) y, int n, int m) {
        int i = THREAD(x) / 32;
        if (i >= n) return;
        real total = 0;
        #pragma unroll 4
        for (int j = threadIdx.x % 32; j < m; j += 32) {
            pack left = a[i * m + j], right = x[j];
            EACH_LANE total += left.at[lane] * right.at[lane];
        }
        y[i] = warp_sum(total);
    }"""
    return build(source, blocks(32 * len(y)), BLOCK, a, x, y, len(y), len(x) // build.lanes)


@case.version("numba-cuda")
def with_numba_cuda(cuda, a, x, y):
    real, across_warp = a.dtype.type, warp_sum(cuda)

    @cuda.jit
    def matvec(a, x, y):
        i, total = cuda.grid(1) // 32, real(0)
        if i < len(y):
            for j in range(cuda.threadIdx.x % 32, len(x), 32):
                total += a[i, j] * x[j]
            y[i] = across_warp(total)

    return lambda: matvec[blocks(32 * len(y)), BLOCK](a, x, y)
