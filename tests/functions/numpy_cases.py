"""An expression for each NumPy function that compiled code can call, for `test_numpy.py`.

| Name | Holds |
|---|---|
| `a`, `b` | Vectors of length `n` |
| `m`, `w` | Matrices with `n` columns |
| `t` | An array of shape `(2, len(m), n)` |
| `x` | A NumPy number |
| `ix` | Indices into `a`, some negative and some repeated |
| `k` | A small `int` |

Each table is keyed by the kinds of element that its cases take, in NumPy's letters. A case ends at
`;` or a line's end. It is an expression or a statement.
"""

from kernels.library_cases import each

CREATION = {
    "biufc": """
        np.zeros(n, a.dtype); np.zeros((k, n), dtype=x.dtype); np.empty((n, k), a.dtype).shape
        np.ones((n, 2), a.dtype); np.full(n, x); np.full((2, 3), x); np.full((k, n), a)
        np.zeros_like(m); np.ones_like(a); np.full_like(t, x); np.empty_like(m).shape
        np.zeros_like(a, dtype=np.int32); np.zeros_like(a, shape=(k, 2))
        np.array(m); np.asarray(m); np.asanyarray(a); np.copy(t); m.copy(); m.T.copy()
        np.array([x, x]); np.array([a, b]); np.array([[x, x], [x, x]]); np.array((a, b))
        np.array([v for v in a], a.dtype); np.array([a[i] for i in range(n) if i % 2] + [x])
        np.ascontiguousarray(m); np.ascontiguousarray(m.T).strides[-1] if m.size else 0
        np.asfortranarray(m); m.copy(order="F").flags.f_contiguous
        m.flags.c_contiguous, m.flags.f_contiguous
        np.array([(i, i + k) for i in range(n + 1)]); np.array([row for row in m] + [a])
        a.astype(np.complex128); m.astype(a.dtype); a.astype(bool); a.astype(a.dtype, copy=False)
        a.dtype.type(0); np.dtype("int16").type(k); a.dtype == b.dtype
        a.itemsize, m.nbytes, t.ndim, t.size, len(m)
        np.shape(m), np.size(t), np.size(m, 1), np.ndim(a); a.tolist(); m.tolist(); a[:1].item()
        np.eye(n, dtype=a.dtype); np.triu(m); np.tril(m, k); np.triu(t, -1)
        np.diag(a); np.diag(a, -k); np.diag(m); np.diag(m, 1); np.diagonal(m, -1); m.diagonal()
        np.triu(a); np.meshgrid(m[:2], ix, b[:2]); np.fill_diagonal(t[:, :2, :2], b[:1])
        np.diagflat(a); np.meshgrid(a, b[1:]); np.meshgrid(a, b[1:], indexing="ij")
        np.fill_diagonal(m, x); np.fill_diagonal(m, b[:2]); a.fill(x); m[1:].fill(x)
        np.copyto(m, a); np.copyto(a, b, where=a != 0)
        np.iscomplexobj(a), np.isrealobj(a), np.isscalar(x), np.isscalar(a)
        np.issubdtype(a.dtype, np.integer), np.issubdtype(a.dtype, np.floating)
        np.zeros(1, np.result_type(a, np.float32)); np.zeros(1, np.promote_types(a.dtype, np.int8))
    """,
    "iuf": "a.astype(np.float32); np.abs(a).astype(np.float64, copy=False); np.vander(a, 3)",
    "iu": "np.iinfo(a.dtype).max, np.iinfo(a.dtype).min, np.iinfo(a.dtype).bits; np.arange(x)",
    "f": """
        np.finfo(a.dtype).eps, np.finfo(a.dtype).max, np.finfo(a.dtype).tiny
        np.finfo(a.dtype).resolution, np.finfo(a.dtype).bits
        np.zeros(n); np.zeros((n, 2), np.bool_); np.zeros((k, n), order="F"); np.zeros(k - 2)
        np.ones(n); np.ones(3); np.full(n, 2); np.full(n, True); np.full(n, np.nan); np.full(n, 1j)
        np.full(k, 1.5, np.int32); np.zeros(n, "float32"); np.zeros(m.shape[::-1], int)
        np.arange(n); np.arange(k, n); np.arange(n, -k, -2); np.arange(0, n, k); np.arange(4)
        np.arange(0.5, n, 0.25); np.arange(n, dtype=a.dtype); np.arange(x, 9.0, 0.3)
        np.arange(1, 9, 2, np.int32); np.array(range(n + 1)); np.array([]); np.array([k, 2.5])
        np.linspace(0, 1, n); np.linspace(k, 9, n, endpoint=False); np.linspace(0, 1, k - 2)
        np.linspace(x, 2 * x, 5); np.linspace(0, 10, n, dtype=np.int64); np.logspace(0, 2, n)
        np.linspace(0, 1, n + 2, retstep=True); np.geomspace(1, 1000, n)
        np.eye(3); np.eye(n, k, 1); np.eye(n, k=-1); np.identity(n); np.tri(n, k)
        np.triu_indices(n, 1); np.tril_indices(n, 0, k); np.triu_indices_from(m)
        np.tril_indices_from(m, -1); np.diag_indices(n); np.indices((k, n))
        np.hanning(n); np.hamming(n); np.blackman(n); np.bartlett(n)
    """,
}

SHAPES = {
    "biufc": """
        m.T; t.T; a.T; np.transpose(m); t.transpose(1, 0, 2); t.transpose((2, 0, 1))
        np.transpose(t, (0, -1, 1)); m.transpose(); np.swapaxes(t, 0, 2); t.swapaxes(-1, 1)
        np.moveaxis(t, 0, -1); np.moveaxis(t, (0, 1), (2, 0))
        m.reshape(-1); m.reshape(n, -1); m.reshape((1, m.size)); t.reshape(2, -1); a.reshape(-1, 1)
        np.reshape(t, (-1, n)); m.T.reshape(m.shape); t[:, :, ::2].reshape(2 * len(m), -1)
        a.reshape(k, -1); (m != w).reshape(-1); np.arange(6).reshape(2, 3); a[::-1].reshape(1, n)
        m.ravel(); np.ravel(t); a.ravel(); m.T.ravel(); m.flatten(); t.T.flatten(); a.flatten()
        m.flatten("F"); m.ravel(order="F"); m.reshape(n, -1, order="F"); np.roll(m, (1, k), (0, 1))
        m.flat[k]; m.flat[-1]; m.flat[1::2]; m.flat[k] = x; [v for v in m.T.flat]; len(t.flat)
        [(i, v) for i, v in np.ndenumerate(m)]; [i for i in np.ndindex(m.shape)]
        sum((j * m[i] for j, i in enumerate(np.ndindex(m.shape), k)), 0j * x)
        sum(j for j, v in enumerate(m.flat) if v)
        np.expand_dims(m, 1); np.expand_dims(a, -1); a[:, None]; m[np.newaxis, ..., 1:]
        np.squeeze(m[:k], 0); t[:1].squeeze(axis=0)
        np.atleast_1d(x); np.atleast_1d(a); np.atleast_2d(a); np.atleast_3d(m); np.atleast_3d(a)
        np.flip(m); np.flip(t, 1); np.flip(t, (0, 2)); np.flipud(m); np.fliplr(m)
        np.rot90(m); np.rot90(m, 2); np.rot90(t, -1)
        np.roll(a, k); np.roll(a, -9); np.roll(m, k); np.roll(t, -k, axis=1)
        np.broadcast_to(a, (k, n)); np.broadcast_to(x, (2, n)); np.broadcast_to(a, (k,))
        np.broadcast_shapes(m.shape, (k, 1, 1)); np.broadcast_arrays(a, m)
        np.lib.stride_tricks.sliding_window_view(a, 2)
        np.lib.stride_tricks.as_strided(a, (n // 2,), (2 * a.strides[0],))
        np.resize(a, (k, 5)); np.split(m, [1], 1); np.array_split(a, 3); np.split(a, k + 1)
    """,
    "f": "np.unravel_index(k, m.shape); np.unravel_index(ix + n, t.shape)"
    + "; np.ravel_multi_index((k, 1), m.shape)",
}

JOINS = {
    "biufc": """
        np.concatenate((a, b)); np.concatenate([a, b[1:], a]); np.concatenate((m, w), axis=1)
        np.concatenate((m, w[:, k:])); np.concatenate((m, a), axis=None); np.concatenate((a, ix))
        np.concatenate(([x], a)); np.concatenate([row[1:] for row in m])
        np.stack((a, b)); np.stack((m, w), axis=-1); np.stack((a, b[k:])); np.stack([r for r in m])
        np.vstack((m, a)); np.hstack((a, b)); np.hstack((m, w)); np.hstack((x, a))
        np.dstack((m, w)); np.dstack((a, b)); np.column_stack((a, b)); np.column_stack((m.T, a))
        np.append(a, x); np.append(m, b); np.append(m, w, axis=0); np.append(a, [1, 2])
        np.repeat(a, k); np.repeat(x, n); m.repeat(2); np.repeat(m, k, axis=1); np.repeat(x, k - 2)
        np.repeat(a, np.arange(n) % 3); np.repeat(t, [1, 2], axis=0); np.repeat(a, [1, 2])
        np.tile(a, k); np.tile(a, (2, k)); np.tile(m, 2)
        np.delete(a, k); np.delete(a, ix); np.delete(m, 0, axis=1); np.delete(a, slice(1, None, 2))
        np.insert(a, k, x); np.insert(a, -1, b); np.insert(m, k, a, axis=0)
        np.pad(a, k); np.pad(m, ((1, 0), (k, 2)), constant_values=x); np.pad(m, (1, 2), "edge")
        np.pad(a, 9, mode="wrap"); np.pad(a, 9, mode="reflect"); np.pad(a, 9, mode="symmetric")
        np.diff(a); np.diff(m, axis=0); np.diff(t, 2); np.trim_zeros(a)
    """,
    "iufc": "np.ediff1d(m); np.diff(a, prepend=x); np.diff(m, append=x); np.diff(a, prepend=0)",
}

INDEXING = {
    "biufc": """
        a[ix]; m[:, ix]; m.T[ix]; m[ix % 2, ix]; t[0, :, ix]; t[..., ix]; m[[0, -1]]; a[ix + k]
        a[ix[:, None] * np.arange(2)]; m[np.ix_(ix % 2, ix)]; a[[0, 0]]; t[[0, 1], :, [0, 0]]
        a[a != 0]; m[m != w]; m[:, a != 0]; t[:, m != 0]; a[(b != 0)[k // 2 :]]; m.T[a != 0, 1:]
        a[ix] = x; a[ix] = b[ix]; a[ix] = a[::-1][ix]; m[:, ix] = w[:, ix]; m[ix % 2, ix] = x
        a[b != 0] = x; a[b != 0] = b[b != 0]; m[m == 0] = 1; m[:, a != 0] = x; a[b != 0] = b[:2]
        a[1:] = a[:-1]; a[:] = a[::-1]; m[:] = a; m[:, :1] = w[:, -1:]; t[1] = t[0]; a[k:] = b
        m[1:, ::-1] = m[:-1]; m[...] = x; a[:2] = x, x
        np.nonzero(a); np.nonzero(m); t.nonzero(); np.flatnonzero(m); np.where(a); np.argwhere(m)
        np.argwhere(a); np.where(m != 0, w, a); np.where(a != 0, b, 0); np.where(a != 0, 1, 0.5)
        np.extract(m != 0, w); np.compress(a != 0, m, axis=1); np.take(a, ix); m.take(ix, axis=1)
        np.take(a, b != 0); np.take(m, k)
        np.take(m, k, axis=0); np.take_along_axis(m, ix[None, :], 1)
        np.put(m, ix, x); np.put(a, ix, b[:2]); np.putmask(m, w != 0, w)
        np.select([a != 0, b != 0], [a, b], x); np.choose(ix % 2, (a[ix], b[ix]))
    """,
    "iufc": """a[ix] += x; a[b != 0] *= 2; m += a; m[1:] -= m[:-1]; a *= a[::-1]
        np.add.at(a, ix, x); np.add.at(a, ix, b[ix])""",
    "biuf": "np.maximum.at(a, ix, b[ix])",
    "iuf": """
        np.histogram(a); np.histogram(m, k + 1, (0, 4)); np.histogram(a, [0, 1, 2.5, 7])
        np.histogram(a, 4, weights=b); np.histogram(m, bins=3, density=True)
        np.bincount(ix + n); np.bincount(ix + n, a[ix], 9) + 0.0; np.bincount(ix)
    """,
}

ELEMENTWISE = {
    "biufc": """
        m + a; m * w; a[:, None] * b; t == m; a[k:] + b; m / 2; a * 2.5; a + 1j; a + 1; np.abs(m)
        np.add(a, b, b); np.multiply(m, a, out=w); m.real; m.imag; np.real(a)
        np.logical_and(a, m); np.logical_or(a, b); np.logical_xor(a, x); np.logical_not(m)
        np.isnan(m); np.isfinite(a); np.isinf(a); np.isreal(a); np.iscomplex(a); np.nan_to_num(m)
        np.isclose(m, a); np.isclose(a, b, atol=1, equal_nan=True); np.imag(a); x * a; a + ix[:1]
        np.multiply.outer(a, b); np.add.outer(m, a)
    """,
    "iufc": """m - a; -m; a**2; np.square(m); np.sign(a); np.round(m, 1); a.round(); np.conj(m)
        np.polyval(a[:3], b)""",
    "biuf": "m < a; np.maximum(m, a); np.minimum(a, x); np.fmax(a, b); np.floor(a)",
    "iuf": """np.clip(m, 1, 3); a.clip(b, 4); np.clip(a, None, x); np.clip(a, 1, 2, b); m // 2
        m % 3; np.divmod(a, 2); np.around(a, -1); np.float_power(a, 2); np.isposinf(a)
        np.isneginf(a)""",
    "biu": "m & a; a | b; a ^ b; ~m",
    "iu": "a << 1; a >> 1; np.gcd(a, b); np.lcm(a, b)",
    "fc": "np.sqrt(m); np.exp(a); np.sin(a, b); np.angle(a); np.reciprocal(a + 20); a /= b + 20",
    "f": """np.arctan2(m, a); np.hypot(a, 2); np.sinc(a); np.ldexp(a, k); np.modf(a); np.frexp(a)
        np.nan_to_num(a, False, 1.0); np.unwrap(a); np.sqrt(ix + n); np.angle(a, deg=True)""",
}

REDUCTIONS = {
    "biufc": each("np.{}(m)", "sum mean any all count_nonzero cumsum var std")
    + each("np.{}(t, axis=1)", "sum prod mean any all count_nonzero cumsum cumprod var")
    + each("m.{}(axis=-1, keepdims=True)", "sum mean any std")
    + """a.sum(); a[:5].prod(); m.sum(0); t.sum((0, 2)); t.sum(keepdims=True); a.sum(0); np.sum(x)
        (m != w).sum(); np.sum(a, dtype=np.complex128); a.cumsum(); a[:5].cumprod()
        np.var(m, 0, ddof=1); np.array_equal(a, b); np.array_equal(m, m[k:]); np.allclose(m, w)
        np.allclose(a, a, equal_nan=True); np.trace(m); m.trace(1); np.average(a)
        np.add.reduce(m); np.logical_or.reduce(m, axis=1); np.add.accumulate(m)
        np.sum([x, x]); np.mean([v for v in a] + [x]); x in m""",
    "biuf": each("np.{}(m)", "min max argmin argmax nansum nanmean nanmax nanargmin nanstd")
    + each("np.{}(t, axis=-2)", "amin amax argmin argmax nanprod nanmin nanargmax nanvar")
    + """m.max(1, keepdims=True); t.min(axis=(0, 1)); a.argmax(); np.nancumsum(m, 1); max(a); min(a)
        np.nancumprod(a[:5]); np.max(a, initial=1); np.min(m, axis=1, initial=1)
        np.maximum.accumulate(a); np.minimum.reduce(m, 1); np.max([x, x])""",
    "iufc": """((m[:, None] - w) ** 2).sum(axis=2); m - m.mean(0); np.average(a, weights=ix[:1] + b)
        np.average(m, 1, np.arange(n)); np.trapezoid(a); np.trapezoid(m, b); np.trapezoid(a, dx=0.5)
        np.trapezoid(m, axis=0); np.average(m, 0, w * w + 1); np.mean(ix, dtype=np.float32)
        np.gradient(a); np.gradient(m, 0.5, axis=1); np.gradient(m); sum(a, x) + np.int64(0)""",
    "iuf": "np.ptp(m); np.ptp(t, axis=0)",
}

SORTING = {
    "biuf": """
        np.sort(a); np.sort(m); np.sort(t, axis=1); np.sort(m, axis=None); a.sort(); m.sort(axis=0)
        a[::2].sort(); np.sort(a)[::-1]; a[np.argsort(a)]; np.argsort(a, kind="stable")
        m.argsort(0, kind="mergesort"); np.argsort(m, axis=None, stable=True); np.lexsort((a, b))
        np.partition(a, k)[k]; a[np.argpartition(a, k)[k]]
        np.unique(m); np.unique(a, return_counts=True); np.unique(a, return_index=True)
        np.unique(m, return_inverse=True); np.isin(m, a); np.isin(a, (1, 2), invert=True)
        np.intersect1d(a, b); np.union1d(a, m); np.setdiff1d(a, b); np.setxor1d(a, b)
        np.searchsorted(np.sort(a), x); np.searchsorted(np.sort(a), m, side="right")
        np.sort(a).searchsorted(b); np.median(a); np.median(m); np.median(t, axis=1)
        np.median(m, 1, keepdims=True); np.nanmedian(m); np.nanmedian(m, axis=0)
    """,
    "iuf": """
        np.percentile(a, 30); np.quantile(m, 0.75, axis=1); np.percentile(m, [0, 25, 100])
        np.quantile(t, (0.1, 0.5), axis=0); np.nanpercentile(m, 40); np.nanquantile(m, 0.3, 0)
        np.quantile(t, [0.5], (0, 1, 2)); np.digitize(x, ix[:3])
        np.percentile(a, 40 * k); np.digitize(m, np.arange(4)); np.digitize(a, [4, 2, 1], True)
        np.interp(m, np.arange(n), a); np.interp(x, np.arange(n), a, -1, 9); sorted(ix)
    """,
}

PRODUCTS = {
    "biufc": """
        a @ b; m @ a; a @ m.T; m @ w.T; t @ a; t @ m.T; m @ w; a[k:] @ b; np.dot(m, a); a.dot(b)
        a @ t.transpose(0, 2, 1); m.T @ t; t[:, None] @ t.transpose(0, 2, 1)
        np.dot(x, a); np.dot(t, a); np.matmul(m.T, w); np.vdot(m, w); np.inner(a, b); np.inner(m, w)
        np.outer(a, b); np.kron(a, b); np.kron(m[:3], w[:2]); np.tensordot(t, m)
        np.linalg.norm(a); np.linalg.norm(m); np.linalg.norm(m, axis=1); np.linalg.norm(a, 1)
        np.linalg.norm(a, np.inf); np.linalg.norm(m, "fro"); np.linalg.norm(m, 1)
        np.linalg.norm(t, 3, 0, True); np.kron(a[:2], t); np.vdot([1, 2], [x, x])
    """,
    "iufc": """
        np.cross(a[:3], b[:3]); np.cross(m[:, :3], a[:3]); np.convolve(a, b[:3])
        np.convolve(a[:4], b, "same"); np.convolve(a, b[:2], mode="valid"); np.correlate(a, b[:3])
        np.correlate(a[:4], b, "same"); np.correlate(a, b[:2], "same"); np.correlate(a, b, "full")
        np.cov(a, b); np.cov(a, ddof=0); np.cov(np.vstack((m, a, b))); np.cov(t[:, 0], a)
        np.cov(np.stack((a, b), 1), rowvar=False, bias=True) + 0 * x
    """,
    "f": "np.corrcoef(a, b); np.atleast_2d(np.corrcoef(m))",
}

#: NumPy computes these, and only outside parallel loops. `s` is a positive definite matrix.
LIBRARY = {
    "ifc": each("np.linalg.{}(s)", "inv pinv cholesky det slogdet cond qr svd eigh eigvalsh")
    + each("np.fft.{}(m)", "fft ifft irfft fft2 ifft2 irfft2 fftn ifftn irfftn fftshift ifftshift")
    + """np.linalg.solve(s, a); np.linalg.solve(s, m.T); np.linalg.inv(0 * s)
        np.linalg.eig(s)[1].real; np.linalg.eig(s)[0].real; np.linalg.eigvals(s).real
        np.linalg.matrix_power(s, 2 * k); np.linalg.matrix_rank(s)
        np.linalg.svd(s, compute_uv=False); np.linalg.lstsq(s, np.arange(n).astype(s.dtype))
        np.fft.fft(a, 8, norm="ortho")""",
    "if": each("np.fft.{}(m)", "rfft rfft2 rfftn")
    + """np.fft.fftfreq(n + 1, 0.5); np.fft.rfftfreq(n + 1)
        np.polyfit(np.arange(1, 4), s[0, :3], 1)""",
}

TABLES = {
    "creation": CREATION,
    "shapes": SHAPES,
    "joins": JOINS,
    "indexing": INDEXING,
    "elementwise": ELEMENTWISE,
    "reductions": REDUCTIONS,
    "sorting": SORTING,
    "products": PRODUCTS,
    "library": LIBRARY,
}

#: Calls that do not compile, and what the error asks for.
REFUSED = {
    "np.squeeze(m)": "`axis=`",
    "np.sum(m, axis=2)": "an axis that the array has",
    "np.transpose(t, (0, 0, 1))": "each axis of the array once",
    "np.average(m, weights=a)": "1-D weights and one axis",
    "np.searchsorted(m, x)": "a 1-D array",
    "np.take_along_axis(m, ix, 1)": "as many axes as the array",
    "np.pad(a, 1.5)": "an integer",
    "np.max(a + 1j)": "real numbers",
    "m.flatten('K')": 'the order "C" or "F"',
    "np.einsum('i,i', a, b)": "cannot call `np.einsum`",
}

#: These only show an error.
ALWAYS_WRONG = {"np.linalg.inv(0 * s)", "np.repeat(a, [1, 2])"}

#: Matches the cases that `docs/numpy.md` keeps out of kernels.
SERIAL_ONLY = (
    r"\[.* for |flags|\bsorted|fft|polyfit|\bs\b|tolist|split|strides|np\.array\(.(a, b|\])"
    r"|norm\(m, 1|\b[mt](\.T|\[.*\])?\.(reshape|ravel)\(|(reshape|ravel)\(t"
)

#: Work arrays, for rows that are too long for a local array.
LONG_ROWS = """
    np.zeros(n); np.ones((2, n), np.int32); a[a > b]; np.flatnonzero(m > 1); np.sort(a * b)
    np.argsort(a, kind="stable"); np.median(a); np.nanmedian(m, axis=1); np.percentile(a, 90)
    np.unique(a); np.cumsum(a); np.concatenate((a, b)); a[b > 0] = x; a.sort(); np.diff(a)[ix // 2]
"""
