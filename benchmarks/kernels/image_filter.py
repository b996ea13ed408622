"""A 3 x 3 binomial blur of an 8-bit image, rounded to the nearest level."""

import numpy as np

from ..case import Output, Problem, benchmark
from ..data import by_rows, uniform
from ..peers import BLOCK, blocks, prange


@benchmark("image-filter", dtypes=[np.uint8])
def case(dtype, size):
    n, m = size(small=(21, 75), cpu=(6000, 6000), gpu=(12000, 12000))
    image = uniform((n + 2, m + 2), dtype, 0, 256)

    def rows(part):
        wide = image[part.start : part.stop + 2].astype(np.uint16)
        across = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
        return ((across[:-2] + 2 * across[1:-1] + across[2:] + 8) // 16).astype(dtype)

    return Problem({"image": image, "out": Output((n, m), dtype)}, by_rows(rows, n, m), 2 * n * m)


@case.version("granum")
def with_granum(workunit, image, out):
    @workunit
    def blur(i, j, image, out):
        top = image[i, j] + 2 * image[i, j + 1] + image[i, j + 2]
        middle = image[i + 1, j] + 2 * image[i + 1, j + 1] + image[i + 1, j + 2]
        bottom = image[i + 2, j] + 2 * image[i + 2, j + 1] + image[i + 2, j + 2]
        out[i, j] = (top + 2 * middle + bottom + 8) // 16

    return lambda: blur[out.shape](image, out)


@case.version("numba")
def with_numba(jit, image, out):
    @jit
    def blur(image, out):
        for i in prange(out.shape[0]):
            a, b, c, row = image[i], image[i + 1], image[i + 2], out[i]
            for j in range(len(row)):
                top = np.uint16(a[j] + 2 * a[j + 1] + a[j + 2])
                middle = np.uint16(b[j] + 2 * b[j + 1] + b[j + 2])
                bottom = np.uint16(c[j] + 2 * c[j + 1] + c[j + 2])
                row[j] = np.uint16(top + 2 * middle + bottom + 8) >> 4

    return lambda: blur(image, out)


@case.version("taichi")
def with_taichi(ti, image, out):
    array = ti.types.ndarray()

    @ti.kernel
    def blur(image: array, out: array):
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                total = 8
                for di, dj in ti.static(ti.ndrange(3, 3)):
                    total += (1 + di % 2) * (1 + dj % 2) * int(image[i + di, j + dj])
                out[i, j] = ti.cast(total >> 4, ti.u8)

    return lambda: blur(image, out)


@case.version("cupy-raw")
def with_cuda_c(build, image, out):
    source = """
    KERNEL blur(IN(unsigned char) image, OUT(unsigned char) out, int n, int m) {
        int j = THREAD(x), top = 0, middle = 0;
        if (j >= m) return;
        #pragma unroll
        for (int row = 0; row < 8 + 2; ++row) {
            int i = 8 * blockIdx.y + row, at = min(i, n + 1) * (m + 2) + j;
            int bottom = image[at] + 2 * image[at + 1] + image[at + 2];
            if (row >= 2 && i - 2 < n) out[(i - 2) * m + j] = (top + 2 * middle + bottom + 8) >> 4;
            top = middle, middle = bottom;
        }
    }"""
    n, m = out.shape
    return build(source, (blocks(m), blocks(n, 8)), BLOCK, image, out, n, m)


@case.version("numba-cuda")
def with_numba_cuda(cuda, image, out):
    @cuda.jit
    def blur(image, out):
        j, i = cuda.grid(2)
        if i < out.shape[0] and j < out.shape[1]:
            total = 8
            for di in range(3):
                across = image[i + di, j] + 2 * image[i + di, j + 1] + image[i + di, j + 2]
                total += (1 + di % 2) * np.int32(across)
            out[i, j] = total >> 4

    n, m = out.shape
    return lambda: blur[(blocks(m, 64), blocks(n, 4)), (64, 4)](image, out)
