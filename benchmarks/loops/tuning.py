"""Ten loops that the compiler is tuned on."""

import numpy as np

from ..case import Output, Problem
from ..data import uniform
from .loop import add_to, loop

REAL = np.float64


def group_sums(i, keys, x, sums, counts):
    add_to(sums, keys[i], x[i])
    add_to(counts, keys[i], 1)


@loop("tuning-group-by", group_sums, totals=("sums", "counts"))
def groups(size):
    n, count = size(small=(500, 20), cpu=(2**22, 20_000), gpu=(2**25, 20_000))
    keys, x = uniform(n, np.int64, 0, count), uniform(n, REAL, seed=1)
    outputs = {"sums": Output((count,), REAL), "counts": Output((count,), np.int64)}
    expected = np.bincount(keys, x, count), np.bincount(keys, minlength=count)
    return Problem({"keys": keys, "x": x} | outputs, expected)


def moving_average(i, x, alpha, out):
    out[i, 0] = x[i, 0]
    for t in range(1, x.shape[1]):
        out[i, t] = alpha * x[i, t] + (1 - alpha) * out[i, t - 1]


@loop("tuning-moving-average", moving_average)
def series(size):
    shape = size(small=(20, 30), cpu=(1000, 1000), gpu=(50_000, 1000))
    return {"x": uniform(shape, REAL), "alpha": 0.1, "out": Output(shape, REAL)}


def warping_distance(i, x, query, out):
    m = len(query)
    previous, current = np.empty(m + 1), np.empty(m + 1)
    previous[:] = np.inf
    previous[0] = 0.0
    for s in range(x.shape[1]):
        current[0] = np.inf
        for t in range(m):
            best = min(previous[t], previous[t + 1], current[t])
            current[t + 1] = (x[i, s] - query[t]) ** 2 + best
        previous, current = current, previous
    out[i] = np.sqrt(previous[m])


@loop("tuning-time-warping", warping_distance)
def walks(size):
    n, length = size(small=(20, 10), cpu=(128, 200), gpu=(20_000, 200))
    x = uniform((n + 1, length), REAL, -1, 1).cumsum(axis=1)
    return {"x": x[1:], "query": x[0], "out": Output((n,), REAL)}


def interpolate(i, x, knots, values, out):
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle] <= x[i]:
            low = middle
        else:
            high = middle
    share = (x[i] - knots[low]) / (knots[high] - knots[low])
    out[i] = values[low] + share * (values[high] - values[low])


@loop("tuning-binary-search", interpolate)
def table(size):
    n, count = size(small=(50, 20), cpu=(2**18, 10_000), gpu=(2**24, 10_000))
    knots = uniform(count, REAL, 0.1, 1).cumsum()
    x, values = uniform(n, REAL, knots[0], knots[-1], seed=1), uniform(count, REAL, seed=2)
    return {"x": x, "knots": knots, "values": values, "out": Output((n,), REAL)}


def neighbour_density(i, points, starts, side, out):
    cx, cy, cz = int(points[i, 0]), int(points[i, 1]), int(points[i, 2])
    density = 0.0
    for x in range(max(cx - 1, 0), min(cx + 2, side)):
        for y in range(max(cy - 1, 0), min(cy + 2, side)):
            for z in range(max(cz - 1, 0), min(cz + 2, side)):
                cell = (x * side + y) * side + z
                for j in range(starts[cell], starts[cell + 1]):
                    squared = 0.0
                    for axis in range(3):
                        squared += (points[i, axis] - points[j, axis]) ** 2
                    if squared < 1.0:
                        density += (1.0 - squared) ** 3
    out[i] = density


@loop("tuning-cell-list", neighbour_density)
def cells(size):
    side = size(small=3, cpu=20, gpu=64)
    points = uniform((4 * side**3, 3), REAL, 0, side)
    cell = points.astype(int) @ [side * side, side, 1]
    order = np.argsort(cell, kind="stable")
    starts = np.searchsorted(cell[order], np.arange(side**3 + 1))
    out = Output((len(points),), REAL)
    return {"points": points[order], "starts": starts, "side": side, "out": out}


def thomas(i, rhs, diagonal, off, factors, x):
    n = rhs.shape[1]
    factors[i, 0] = off / diagonal[i, 0]
    x[i, 0] = rhs[i, 0] / diagonal[i, 0]
    for k in range(1, n):
        pivot = diagonal[i, k] - off * factors[i, k - 1]
        factors[i, k] = off / pivot
        x[i, k] = (rhs[i, k] - off * x[i, k - 1]) / pivot
    for k in range(n - 2, -1, -1):
        x[i, k] -= factors[i, k] * x[i, k + 1]


@loop("tuning-tridiagonal", thomas)
def systems(size):
    shape = size(small=(20, 12), cpu=(2000, 250), gpu=(100_000, 250))
    inputs = {"rhs": uniform(shape, REAL), "diagonal": uniform(shape, REAL, 3, 4, seed=1)}
    return inputs | {"off": -1.0, "factors": Output(shape, REAL), "x": Output(shape, REAL)}


def knapsack(i, weights, values, best):
    capacity = best.shape[1] - 1
    for room in range(capacity + 1):
        best[i, room] = 0.0
    for item in range(weights.shape[1]):
        weight = weights[i, item]
        for room in range(capacity, weight - 1, -1):
            taken = best[i, room - weight] + values[i, item]
            if taken > best[i, room]:
                best[i, room] = taken


@loop("tuning-knapsack", knapsack)
def items(size):
    n, count, capacity = size(small=(20, 5, 30), cpu=(200, 50, 1000), gpu=(10_000, 50, 1000))
    weights, values = uniform((n, count), np.int64, 1, 100), uniform((n, count), REAL, seed=1)
    return {"weights": weights, "values": values, "best": Output((n, capacity + 1), REAL)}


def segment_statistics(i, means, starts, x, highest):
    total, top = 0.0, -np.inf
    for k in range(starts[i], starts[i + 1]):
        total += x[k]
        if x[k] > top:
            top = x[k]
    means[i] = total / (starts[i + 1] - starts[i])
    highest[i] = top


@loop("tuning-ragged-segments", segment_statistics)
def segments(size):
    n = size(small=50, cpu=2**19, gpu=2**23)
    starts = np.append(0, uniform(n, np.int64, 1, 9).cumsum())
    x, out = uniform(int(starts[-1]), REAL, seed=1), Output((n,), REAL)
    return {"means": out, "starts": starts, "x": x, "highest": out}


def bilinear(i, points, grid, out):
    x, y = points[i, 0], points[i, 1]
    row, column = int(x), int(y)
    u, v = x - row, y - column
    top = (1 - v) * grid[row, column] + v * grid[row, column + 1]
    bottom = (1 - v) * grid[row + 1, column] + v * grid[row + 1, column + 1]
    out[i] = (1 - u) * top + u * bottom


@loop("tuning-bilinear", bilinear)
def samples(size):
    n, side = size(small=(50, 8), cpu=(2**20, 300), gpu=(2**24, 300))
    points, grid = uniform((n, 2), REAL, 0, side - 1), uniform((side, side), REAL, seed=1)
    return {"points": points, "grid": grid, "out": Output((n,), REAL)}


def first_crossing(i, x, level, out):
    out[i] = -1
    for t in range(x.shape[1]):
        if abs(x[i, t]) > level:
            out[i] = t
            break


@loop("tuning-first-crossing", first_crossing)
def paths(size):
    shape = size(small=(20, 600), cpu=(2000, 1000), gpu=(50_000, 1000))
    x = uniform(shape, REAL, -1, 1).cumsum(axis=1)
    return {"x": x, "level": 12.0, "out": Output(shape[:1], np.int64)}
