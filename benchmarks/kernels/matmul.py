"""The plain triple loop, in each tool's best order, with no blocking and no BLAS."""

from ..case import Output, Problem, benchmark
from ..data import uniform
from ..peers import blocks, prange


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
    source = """
    KERNEL matmul(IN(real) a, IN(real) b, OUT(real) c, int n, int m, int inner) {
        int j = THREAD(x), i = THREAD(y);
        if (i >= n || j >= m) return;
        real total = 0;
        #pragma unroll 8
        for (int k = 0; k < inner; ++k) total += a[i * inner + k] * b[k * m + j];
        c[i * m + j] = total;
    }"""
    n, m = c.shape
    return build(source, (blocks(m, 32), blocks(n, 16)), (32, 16), a, b, c, n, m, len(b))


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
