"""Dynamic programming: one large table, and many small ones inside a parallel loop."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from granum import prange

from ..data import uniform


def align(a, b, match, mismatch, gap):
    """Needleman and Wunsch's best score, and the pairs of places that it lines up."""
    n, m = len(a), len(b)
    score = np.zeros((n + 1, m + 1), dtype=np.int64)
    score[:, 0] = gap * np.arange(n + 1)
    score[0, :] = gap * np.arange(m + 1)
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            diagonal = score[i - 1, j - 1] + (match if a[i - 1] == b[j - 1] else mismatch)
            score[i, j] = max(diagonal, score[i - 1, j] + gap, score[i, j - 1] + gap)

    partner = np.full(n, -1)
    i, j = n, m
    while i > 0 and j > 0:
        if score[i, j] == score[i - 1, j] + gap:
            i -= 1
        elif score[i, j] == score[i, j - 1] + gap:
            j -= 1
        else:
            i -= 1
            j -= 1
            partner[i] = j
    return score[n, m], partner


def sequences(size):
    n = size(small=30, cpu=3000, gpu=3000)
    a, b = (uniform(n, np.uint8, 0, 4, seed=seed) for seed in range(2))
    return {"a": a, "b": b, "match": 2, "mismatch": -1, "gap": -2}


def time_warping(queries, references):
    """The dynamic time warping distance from each query to each reference."""
    n, m = queries.shape[1], references.shape[1]
    distances = np.empty((len(queries), len(references)))
    for q in prange(len(queries)):
        for r in range(len(references)):
            x, y = queries[q], references[r]
            cost = np.full((n + 1, m + 1), np.inf)
            cost[0, 0] = 0.0
            for i in range(1, n + 1):
                for j in range(1, m + 1):
                    nearest = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
                    cost[i, j] = (x[i - 1] - y[j - 1]) ** 2 + nearest
            distances[q, r] = np.sqrt(cost[n, m])
    return distances


def random_walks(size):
    queries, references, length = size(small=(4, 2, 12), cpu=(32, 8, 300), gpu=(32, 8, 300))
    walks = uniform((queries + references, length), np.float64, -1, 1).cumsum(axis=1)
    return {"queries": walks[:queries], "references": walks[queries:]}
