"""Products and norms. In serial code, large matrix products and the rest of `np.linalg` and
`np.fft` are NumPy's own."""

import math

import native
import numpy as np
from reductions import along, extreme, in_pieces, squared, total
from shapes import in_one_line, require_vector, with_rank

from python import holds_integers, inexact, narrowed


def numpy_matmul(x1, x2):
    if np.ndim(x1) == 0 or np.ndim(x2) == 0:
        native.refuse(x2 if np.ndim(x1) else x1, "an array")
    a, b = np.asarray(x1), np.asarray(x2)
    is_on_host = native.is_serial() and not native.is_on_gpu()
    if native.is_differentiated():
        # Only NumPy's product of two real matrices has a derivative.
        is_on_host = is_on_host and max(a.ndim, b.ndim) == 2
        is_on_host = is_on_host and not np.iscomplexobj(a) and not np.iscomplexobj(b)
    if (a.ndim > 2 or b.ndim > 2) and is_on_host:
        rank = max(a.ndim, b.ndim) - int(min(a.ndim, b.ndim) == 1)
        return native.numpy("matmul", (np.result_type(a, b), rank), a, b)
    if a.ndim == 1 and b.ndim == 1:
        length = native.common_length(a, b)
        return inner_product(a, b, length)
    if a.ndim == 1:
        return numpy_matmul(np.swapaxes(b, -1, -2), a)
    inner = b.shape[max(b.ndim - 2, 0)]
    if a.shape[-1] != inner:
        raise ValueError(f"a product's inner lengths {a.shape[-1]} and {inner} differ")
    if b.ndim == 1:
        return native.tabulate(row_times, a.shape[:-1], a, native.repeatable(b))
    if is_on_host and not holds_integers(a[:0, :0] * b[:0, :0]):
        return float_product(native.computed(a), native.computed(b))
    return matrix_product(native.repeatable(a), native.repeatable(b))


def inner_product(a, b, length):
    if native.is_whole():
        return np.asarray(total(native.tabulate(term, (length,), a, b)), np.result_type(a, b))
    # An array of the terms would have the kernel compiled again for each short length.
    found = 0
    for k in range(length):
        found += native.at(a, (k,)) * native.at(b, (k,))
    if holds_integers(found):
        return (a.dtype.type(0) * b.dtype.type(0)).dtype.type(found)
    return np.asarray(found)


def term(index, a, b):
    product = native.at(a, index) * native.at(b, index)
    return product + np.int64(0) if isinstance(product, np.int32) else product


def row_times(index, a, b):
    return inner_product(native.at(a, index), b, a.shape[-1])


def matrix_product(a, b):
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    b = np.swapaxes(b, -1, -2)
    return in_pieces(native.tabulate(row_by_column, shape, a, b), a.shape[-1], product_piece, a, b)


def row_by_column(index, rows, columns):
    row, column = line_of(rows, index[:-2], index[-2]), line_of(columns, index[:-2], index[-1])
    return inner_product(row, column, rows.shape[-1])


def product_piece(index, start, stop, rows, columns):
    row, column = line_of(rows, index[:-2], index[-2]), line_of(columns, index[:-2], index[-1])
    return inner_product(row[start:stop], column[start:stop], stop - start)


def line_of(stack, index, position):
    """A row of one matrix in a stack, which is broadcast."""
    own = index[len(index) - (stack.ndim - 2) :]
    return native.at(stack, (*[at if n != 1 else 0 for at, n in zip(own, stack.shape)], position))


def float_product(a, b):
    result = native.computed(np.empty((len(a), b.shape[1]), np.result_type(a, b)))
    # A call of NumPy takes as long as about this many multiplications.
    if a.size * b.shape[1] <= 30_000:
        result[:] = matrix_product(a, b)
    elif native.is_differentiated():
        native.numpy("matmul", None, own_copy(a, result), own_copy(b, result), result)
    else:
        native.numpy("matmul", None, a, b, result)
    return result


def own_copy(a, like):
    """The derivative of a product needs factors that nothing else uses."""
    copy = native.computed(np.empty(a.shape, like.dtype))
    copy[:] = a
    return copy


def numpy_dot(a, b):
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.multiply(a, b)
    if np.ndim(a) > 1 and np.ndim(b) > 2:
        return native.numpy("dot", (np.result_type(a, b), a.ndim + b.ndim - 2), a, b)
    return numpy_matmul(a, b)


def numpy_vdot(a, b):
    return numpy_matmul(np.conjugate(in_one_line(a)), in_one_line(b))


def numpy_inner(a, b):
    return numpy_dot(a, np.swapaxes(b, -1, -2) if np.ndim(b) > 1 else b)


def numpy_outer(a, b):
    return np.atleast_1d(a).flatten()[:, None] * np.atleast_1d(b).flatten()


def numpy_tensordot(a, b, axes=2):
    count = native.constant(axes, "the number of axes")
    rows, inner, columns = a.shape[: a.ndim - count], b.shape[:count], b.shape[count:]
    if a.shape[a.ndim - count :] != inner:
        raise ValueError("the axes to be summed over differ in length")
    size = math.prod(inner)
    a, b = in_one_line(a), in_one_line(b)
    found = a.reshape(math.prod(rows), size) @ b.reshape(size, math.prod(columns))
    return in_one_line(found).reshape(rows + columns) if len(rows + columns) else found[0, 0]


def numpy_kron(a, b):
    rank = max(np.ndim(a), np.ndim(b))
    if rank == 0:
        return np.multiply(a, b)
    a, b = native.repeatable(with_rank(a, rank)), native.repeatable(with_rank(b, rank))
    shape = tuple([outer * inner for outer, inner in zip(a.shape, b.shape)])
    return narrowed(native.tabulate(in_block, shape, a, b), a, b)


def in_block(index, a, b):
    places = tuple([divmod(at, max(length, 1)) for at, length in zip(index, b.shape)])
    block, within = tuple([it[0] for it in places]), tuple([it[1] for it in places])
    return native.at(a, block) * native.at(b, within)


def numpy_trace(a, offset=0):
    return np.sum(np.diagonal(np.asarray(a), offset))


def numpy_cross(a, b):
    if np.ndim(a) > 1 or np.ndim(b) > 1:
        a, b = native.repeatable(np.asarray(a)), native.repeatable(np.asarray(b))
        if a.shape[-1] != 3 or b.shape[-1] != 3:
            raise ValueError("a cross product needs vectors of 3 elements")
        parts = crossed((a[..., 0], a[..., 1], a[..., 2]), (b[..., 0], b[..., 1], b[..., 2]))
        return np.stack(parts, -1)
    return narrowed(np.array(crossed(a, b)), np.asarray(a), np.asarray(b))


def crossed(a, b):
    (ax, ay, az), (bx, by, bz) = a, b
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


def numpy_linalg_norm(x, ord=None, axis=None, keepdims=False):
    if ord is not None and ord != "fro" and np.ndim(x) == 2 and axis is None:
        found = native.numpy("linalg.norm", (real_type(x), 0), x, ord)
        return np.full((1, 1), found) if native.constant(keepdims, "`keepdims`") else found
    if ord == "fro" and (np.ndim(x) if axis is None else np.size(axis)) != 2:
        raise ValueError("only a matrix has a Frobenius norm")
    return along(norm, x, axis, keepdims, None if ord == "fro" else ord)


def norm(x, ord):
    if ord is None:
        return np.sqrt(total(squared(x)))
    require_vector(x)
    sizes = np.fabs(abs(x))
    if ord == math.inf:
        return np.max(sizes, initial=0)
    if ord == -math.inf:
        return extreme(sizes, "min")
    if ord == 0:
        return total(sizes**0 * (x != 0))
    if ord == 1 or ord == 2:
        return total(sizes) if ord == 1 else np.sqrt(total(sizes * sizes))
    return total(sizes**ord) ** (1 / ord)


def numpy_cov(m, y=None, rowvar=True, bias=False, ddof=None):
    rows = np.asarray(m, np.result_type(m, np.float64))
    if rows.ndim == 1 and y is None:
        return np.var(rows, ddof=int(not bias) if ddof is None else ddof).astype(rows.dtype)
    is_turned = not native.constant(rowvar, "`rowvar`")
    rows = np.atleast_2d(rows.T if is_turned else rows)
    if y is not None:
        rows = np.concatenate((rows, np.atleast_2d(y.T if is_turned else y)))
    centred = native.computed(rows - rows.mean(1, keepdims=True))
    freedom = max(centred.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return centred @ np.conjugate(centred.T) * (1.0 / freedom)


def numpy_corrcoef(x, y=None, rowvar=True):
    covariances = native.computed(numpy_cov(x, y, rowvar))
    spreads = native.computed(np.sqrt(np.diagonal(covariances).real))
    return np.clip(covariances / spreads[:, None] / spreads, -1, 1)


def numpy_convolve(a, v, mode="full"):
    return convolved(np.asarray(a), np.asarray(v), mode, False)


def numpy_correlate(a, v, mode="valid"):
    return convolved(np.asarray(a), np.conjugate(np.asarray(v))[::-1], mode, len(a) < len(v))


def convolved(a, v, mode, leans_right):
    require_vector(a)
    require_vector(v)
    if len(a) == 0 or len(v) == 0:
        raise ValueError("neither array may be empty")
    if mode != "full" and mode != "same" and mode != "valid":
        raise ValueError("mode must be 'full', 'same' or 'valid'")
    shorter = min(len(a), len(v))
    left_out = 0 if mode == "full" else shorter - 1 if mode == "same" else 2 * shorter - 2
    shape, first = (len(a) + len(v) - 1 - left_out,), (left_out + int(leans_right)) // 2
    return native.tabulate(convolved_at, shape, native.computed(a), native.computed(v), first)


def convolved_at(index, a, v, first):
    n, found = index[0] + first, np.result_type(a, v).type(0)
    for k in range(max(n - len(v) + 1, 0), min(n + 1, len(a))):
        found += native.at(a, (k,)) * native.at(v, (n - k,))
    return np.asarray(found, np.result_type(a, v))


def float_type(*arrays):
    return np.result_type(*[inexact(a.dtype.type(0)) for a in arrays])


def real_type(a):
    return float_type(a).type(0).real.dtype


def complex_type(a):
    return np.result_type(float_type(a), np.complex64)


def numpy_linalg_solve(a, b):
    rank = max(a.ndim - 1, 1) if b.ndim == 1 else max(a.ndim, b.ndim)
    return native.numpy("linalg.solve", (float_type(a, b), rank), a, b)


def numpy_linalg_inv(a):
    return native.numpy("linalg.inv", (float_type(a), a.ndim), a)


def numpy_linalg_pinv(a, rcond=None):
    return native.numpy("linalg.pinv", (float_type(a), a.ndim), a, rcond)


def numpy_linalg_cholesky(a):
    return native.numpy("linalg.cholesky", (float_type(a), a.ndim), a)


def numpy_linalg_matrix_power(a, n):
    return native.numpy("linalg.matrix_power", (a.dtype, a.ndim), a, n)


def numpy_linalg_matrix_rank(A, tol=None):
    return native.numpy("linalg.matrix_rank", (np.int64, max(A.ndim - 2, 0)), A, tol)


def numpy_linalg_det(a):
    return native.numpy("linalg.det", (float_type(a), a.ndim - 2), a)


def numpy_linalg_slogdet(a):
    results = (float_type(a), a.ndim - 2), (real_type(a), a.ndim - 2)
    return native.numpy("linalg.slogdet", results, a)


def numpy_linalg_cond(x, p=None):
    return native.numpy("linalg.cond", (real_type(x), x.ndim - 2), x, p)


def numpy_linalg_qr(a):
    return native.numpy("linalg.qr", ((float_type(a), a.ndim),) * 2, a)


def numpy_linalg_svd(a, full_matrices=True, compute_uv=True):
    values, vectors = (real_type(a), a.ndim - 1), (float_type(a), a.ndim)
    if not native.constant(compute_uv, "`compute_uv`"):
        return native.numpy("linalg.svd", values, a, full_matrices, False)
    return native.numpy("linalg.svd", (vectors, values, vectors), a, full_matrices)


def numpy_linalg_eigh(a, UPLO="L"):
    return native.numpy(
        "linalg.eigh", ((real_type(a), a.ndim - 1), (float_type(a), a.ndim)), a, UPLO
    )


def numpy_linalg_eigvalsh(a, UPLO="L"):
    return native.numpy("linalg.eigvalsh", (real_type(a), a.ndim - 1), a, UPLO)


def numpy_linalg_eig(a):
    return native.numpy("linalg.eig", ((float_type(a), a.ndim - 1), (float_type(a), a.ndim)), a)


def numpy_linalg_eigvals(a):
    return native.numpy("linalg.eigvals", (float_type(a), a.ndim - 1), a)


def numpy_linalg_lstsq(a, b, rcond=None):
    real = real_type(a[:0, :0] + b.dtype.type(0))
    results = (float_type(a, b), b.ndim), (real, 1), (np.int32, 0), (real, 1)
    return native.numpy("linalg.lstsq", results, a, b, rcond)


def numpy_polyfit(x, y, deg):
    return native.numpy("polyfit", (float_type(x, y), y.ndim), x, y, deg)


def transform(name, a, size, axes, norm):
    is_real = name == "fft.irfft" or name == "fft.irfft2" or name == "fft.irfftn"
    result = real_type(a) if is_real else complex_type(a), a.ndim
    return native.numpy(name, result, a, size, axes, norm)


def numpy_fft_fft(a, n=None, axis=-1, norm=None):
    return transform("fft.fft", a, n, axis, norm)


def numpy_fft_ifft(a, n=None, axis=-1, norm=None):
    return transform("fft.ifft", a, n, axis, norm)


def numpy_fft_rfft(a, n=None, axis=-1, norm=None):
    return transform("fft.rfft", a, n, axis, norm)


def numpy_fft_irfft(a, n=None, axis=-1, norm=None):
    return transform("fft.irfft", a, n, axis, norm)


def numpy_fft_fft2(a, s=None, axes=(-2, -1), norm=None):
    return transform("fft.fft2", a, s, axes, norm)


def numpy_fft_ifft2(a, s=None, axes=(-2, -1), norm=None):
    return transform("fft.ifft2", a, s, axes, norm)


def numpy_fft_rfft2(a, s=None, axes=(-2, -1), norm=None):
    return transform("fft.rfft2", a, s, axes, norm)


def numpy_fft_irfft2(a, s=None, axes=(-2, -1), norm=None):
    return transform("fft.irfft2", a, s, axes, norm)


def numpy_fft_fftn(a, s=None, axes=None, norm=None):
    return transform("fft.fftn", a, s, axes, norm)


def numpy_fft_ifftn(a, s=None, axes=None, norm=None):
    return transform("fft.ifftn", a, s, axes, norm)


def numpy_fft_rfftn(a, s=None, axes=None, norm=None):
    return transform("fft.rfftn", a, s, axes, norm)


def numpy_fft_irfftn(a, s=None, axes=None, norm=None):
    return transform("fft.irfftn", a, s, axes, norm)


def numpy_fft_fftfreq(n, d=1.0):
    steps = np.arange(n)
    return np.where(steps < (n + 1) // 2, steps, steps - n) * (1.0 / (n * d))


def numpy_fft_rfftfreq(n, d=1.0):
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def numpy_fft_fftshift(x, axes=None):
    return native.numpy("fft.fftshift", (x.dtype, x.ndim), x, axes)


def numpy_fft_ifftshift(x, axes=None):
    return native.numpy("fft.ifftshift", (x.dtype, x.ndim), x, axes)
