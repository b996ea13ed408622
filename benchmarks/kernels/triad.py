"""STREAM's triad, `a = b + s * c`."""

from ..case import BANDWIDTH, Goal, Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange


@benchmark("triad", goals=[Goal("cpu", "numba", 0.9), Goal("gpu", BANDWIDTH, 0.95)])
def case(real, size):
    n = size(small=1000, cpu=2**24, gpu=2**26)
    b, c, s = uniform(n, real), uniform(n, real, seed=1), 1.5
    expected = by_rows(lambda part: b[part] + s * c[part], n)
    return Problem({"a": Output((n,), real), "b": b, "c": c, "s": s}, expected, 3 * b.nbytes)


@case.version("granum")
def with_granum(workunit, a, b, c, s):
    @workunit
    def triad(i, a, b, c, s):
        a[i] = b[i] + s * c[i]

    return lambda: triad[len(a)](a, b, c, s)


@case.version("numba")
def with_numba(jit, a, b, c, s):
    @jit
    def triad(a, b, c, s):
        for i in prange(len(a)):
            a[i] = b[i] + s * c[i]

    return lambda: triad(a, b, c, a.dtype.type(s))


@case.version("taichi")
def with_taichi(ti, a, b, c, s):
    array = ti.types.ndarray()

    @ti.kernel
    def triad(a: array, b: array, c: array, s: float):
        for i in range(a.shape[0]):
            a[i] = b[i] + s * c[i]

    return lambda: triad(a, b, c, s)


@case.version("cupy-raw")
def with_cuda_c(build, a, b, c, s):
    source = """
    KERNEL triad(OUT(pack) a, IN(pack) b, IN(pack) c, real s, int n) {
        int i = THREAD(x);
        if (i >= n) return;
        pack sum = b[i], scaled = c[i];
        EACH_LANE sum.at[lane] += s * scaled.at[lane];
        a[i] = sum;
    }"""
    packs = len(a) // build.lanes
    return build(source, blocks(packs), BLOCK, a, b, c, s, packs)


@case.version("numba-cuda")
def with_numba_cuda(cuda, a, b, c, s):
    @cuda.jit
    def triad(a, b, c, s):
        i = cuda.grid(1)
        if i < len(a):
            a[i] = b[i] + s * c[i]

    return lambda: triad[blocks(len(a)), BLOCK](a, b, c, a.dtype.type(s))
