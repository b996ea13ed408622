"""Conjugate gradients on a matrix in compressed sparse rows."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from granum import prange

from ..data import uniform


def conjugate_gradients(indptr, indices, data, b, tolerance, steps):
    x = np.zeros_like(b)
    r = b.copy()
    p = r.copy()
    ap = np.empty_like(b)
    rr = np.dot(r, r)
    for _ in range(steps):
        for i in prange(len(b)):
            total = 0.0
            for k in range(indptr[i], indptr[i + 1]):
                total += data[k] * p[indices[k]]
            ap[i] = total
        alpha = rr / np.dot(p, ap)
        x += alpha * p
        r -= alpha * ap
        rr_new = np.dot(r, r)
        if np.sqrt(rr_new) < tolerance:
            break
        p = r + (rr_new / rr) * p
        rr = rr_new
    return x


def laplacian(size):
    """Poisson's equation on a square grid."""
    side, steps = size(small=(8, 4), cpu=(300, 50), gpu=(300, 50))
    n = side * side
    columns = np.arange(n)[:, None] + [-side, -1, 0, 1, side]
    inside = (columns >= 0) & (columns < n)
    inside[::side, 1] = inside[side - 1 :: side, 3] = False
    return {
        "indptr": np.append(0, inside.sum(axis=1).cumsum()).astype(np.int32),
        "indices": columns[inside].astype(np.int32),
        "data": np.tile([-1.0, -1.0, 4.0, -1.0, -1.0], (n, 1))[inside],
        "b": uniform(n, np.float64),
        "tolerance": 1e-8,
        "steps": steps,
    }
