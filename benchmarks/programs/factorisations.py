"""Factorisations from the textbook, with row slices and `@`."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from ..data import uniform


def cholesky(a):
    n = a.shape[0]
    lower = np.zeros_like(a)
    for i in range(n):
        for j in range(i):
            lower[i, j] = (a[i, j] - lower[i, :j] @ lower[j, :j]) / lower[j, j]
        lower[i, i] = np.sqrt(a[i, i] - lower[i, :i] @ lower[i, :i])
    return lower


def positive_definite(size):
    n = size(small=20, cpu=800, gpu=800)
    a = uniform((n, n), np.float64)
    return {"a": a + a.T + 2 * n * np.eye(n)}


def gram_schmidt(a):
    """Orthonormal rows `q` and a triangle `r`, with `a == r.T @ q`."""
    q = a.copy()
    n = q.shape[0]
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.linalg.norm(q[k])
        q[k] /= r[k, k]
        for j in range(k + 1, n):
            r[k, j] = q[k] @ q[j]
            q[j] -= r[k, j] * q[k]
    return q, r


def vectors(size):
    shape = size(small=(10, 30), cpu=(250, 1000), gpu=(250, 1000))
    return {"a": uniform(shape, np.float64, -1, 1)}
