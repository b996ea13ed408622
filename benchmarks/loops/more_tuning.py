"""Ten more loops that the compiler is tuned on."""

import numpy as np

from ..case import Output, Problem
from ..data import uniform
from .loop import add_to, loop

REAL = np.float64


def deposit(i, points, mass, grid):
    row, column = int(points[i, 0]), int(points[i, 1])
    u, v = points[i, 0] - row, points[i, 1] - column
    add_to(grid, (row, column), mass[i] * (1 - u) * (1 - v))
    add_to(grid, (row, column + 1), mass[i] * (1 - u) * v)
    add_to(grid, (row + 1, column), mass[i] * u * (1 - v))
    add_to(grid, (row + 1, column + 1), mass[i] * u * v)


@loop("tuning-cloud-in-cell", deposit, totals=("grid",))
def particles(size):
    n, side = size(small=(100, 8), cpu=(2**21, 256), gpu=(2**23, 256))
    points, mass = uniform((n, 2), REAL, 0, side - 1), uniform(n, REAL, seed=1)
    (row, column), (u, v) = points.astype(int).T, (points % 1).T
    corners = [(0, (1 - u) * (1 - v)), (1, (1 - u) * v), (side, u * (1 - v)), (side + 1, u * v)]
    grid = sum(np.bincount(row * side + column + at, mass * it, side**2) for at, it in corners)
    arguments = {"points": points, "mass": mass, "grid": Output((side, side), REAL)}
    return Problem(arguments, grid.reshape(side, side))


def biquad(i, x, b, a, y):
    y[i, 0] = b[0] * x[i, 0]
    y[i, 1] = b[0] * x[i, 1] + b[1] * x[i, 0] - a[1] * y[i, 0]
    for t in range(2, x.shape[1]):
        forward = b[0] * x[i, t] + b[1] * x[i, t - 1] + b[2] * x[i, t - 2]
        y[i, t] = forward - a[1] * y[i, t - 1] - a[2] * y[i, t - 2]


@loop("tuning-biquad", biquad)
def channels(size):
    shape = size(small=(20, 30), cpu=(256, 4000), gpu=(20_000, 2000))
    taps = {"b": np.array([0.067, 0.135, 0.067]), "a": np.array([1.0, -1.143, 0.413])}
    return {"x": uniform(shape, REAL, -1, 1), **taps, "y": Output(shape, REAL)}


def edit_distance(i, words, target, table):
    for t in range(len(target) + 1):
        table[i, 0, t] = t
    for s in range(1, words.shape[1] + 1):
        table[i, s, 0] = s
        for t in range(1, len(target) + 1):
            cost = 0 if words[i, s - 1] == target[t - 1] else 1
            gap = min(table[i, s - 1, t], table[i, s, t - 1]) + 1
            table[i, s, t] = min(gap, table[i, s - 1, t - 1] + cost)


@loop("tuning-edit-distance", edit_distance)
def reads(size):
    n, length = size(small=(20, 6), cpu=(1000, 50), gpu=(40_000, 50))
    words = uniform((n + 1, length), np.uint8, 0, 4)
    table = Output((n, length + 1, length + 1), np.int32)
    return {"words": words[1:], "target": words[0], "table": table}


def forest(i, x, feature, threshold, left, right, value, out):
    total = 0.0
    for tree in range(feature.shape[0]):
        node = 0
        while left[tree, node] >= 0:
            if x[i, feature[tree, node]] <= threshold[tree, node]:
                node = left[tree, node]
            else:
                node = right[tree, node]
        total += value[tree, node]
    out[i] = total / feature.shape[0]


@loop("tuning-decision-forest", forest)
def trees(size):
    n, count, depth = size(small=(30, 3, 3), cpu=(10_000, 20, 9), gpu=(2**20, 20, 9))
    shape = count, 2**depth - 1
    children = np.tile(2 * np.arange(shape[1]) + 1, (count, 1))
    is_leaf = (children >= shape[1]) | (uniform(shape, REAL, seed=1) < 0.05)
    return {
        "x": uniform((n, 16), REAL),
        "feature": uniform(shape, np.int64, 0, 16, seed=2),
        "threshold": uniform(shape, REAL, 0.2, 0.8, seed=3),
        "left": np.where(is_leaf, -1, children),
        "right": np.where(is_leaf, -1, children + 1),
        "value": uniform(shape, REAL, seed=4),
        "out": Output((n,), REAL),
    }


def most_common(i, labels, counts, modes):
    for label in range(counts.shape[1]):
        counts[i, label] = 0
    for k in range(labels.shape[1]):
        counts[i, labels[i, k]] += 1
    mode = 0
    for label in range(1, counts.shape[1]):
        if counts[i, label] > counts[i, mode]:
            mode = label
    modes[i] = mode


@loop("tuning-row-modes", most_common)
def votes(size):
    n, count, kinds = size(small=(20, 15, 4), cpu=(20_000, 100, 20), gpu=(500_000, 100, 20))
    outputs = {"counts": Output((n, kinds), np.int64), "modes": Output((n,), np.int64)}
    return {"labels": uniform((n, count), np.int64, 0, kinds)} | outputs


def insertion_sort(i, x, out):
    for k in range(x.shape[1]):
        item = x[i, k]
        place = k
        while place > 0 and out[i, place - 1] > item:
            out[i, place] = out[i, place - 1]
            place -= 1
        out[i, place] = item


@loop("tuning-insertion-sort", insertion_sort)
def short_rows(size):
    shape = size(small=(20, 9), cpu=(30_000, 20), gpu=(2**20, 20))
    return {"x": uniform(shape, REAL), "out": Output(shape, REAL)}


def triangle_area(i, triangles, vertices, areas):
    a, b, c = triangles[i, 0], triangles[i, 1], triangles[i, 2]
    ux, vx = vertices[b, 0] - vertices[a, 0], vertices[c, 0] - vertices[a, 0]
    uy, vy = vertices[b, 1] - vertices[a, 1], vertices[c, 1] - vertices[a, 1]
    uz, vz = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
    squared = (uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2
    areas[i] = 0.5 * squared**0.5


@loop("tuning-mesh-areas", triangle_area)
def mesh(size):
    side = size(small=6, cpu=700, gpu=2500)
    corner = np.arange(side * (side - 1) - 1, dtype=np.int32)[:, None, None]
    triangles = (corner + np.int32([[0, 1, side], [1, side + 1, side]])).reshape(-1, 3)
    vertices = uniform((side * side, 3), REAL)
    return {"triangles": triangles, "vertices": vertices, "areas": Output((len(triangles),), REAL)}


def drawdown(i, returns, out):
    wealth, peak, worst = 1.0, 1.0, 0.0
    for t in range(returns.shape[1]):
        wealth *= 1.0 + returns[i, t]
        if wealth > peak:
            peak = wealth
        worst = max(worst, 1.0 - wealth / peak)
    out[i] = worst


@loop("tuning-drawdown", drawdown)
def portfolios(size):
    shape = size(small=(20, 30), cpu=(4000, 750), gpu=(100_000, 750))
    return {"returns": uniform(shape, REAL, -0.02, 0.02), "out": Output(shape[:1], REAL)}


def count_triangles(i, counts, starts, neighbours):
    count = 0
    for edge in range(starts[i], starts[i + 1]):
        j = neighbours[edge]
        p, q = starts[i], starts[j]
        while p < starts[i + 1] and q < starts[j + 1]:
            if neighbours[p] < neighbours[q]:
                p += 1
            elif neighbours[p] > neighbours[q]:
                q += 1
            else:
                count += 1
                p += 1
                q += 1
    counts[i] = count


@loop("tuning-graph-triangles", count_triangles)
def graph(size):
    n = size(small=70, cpu=20_000, gpu=2**19)
    rows = np.repeat(np.arange(n), uniform(n, np.int64, 2, 16))
    columns = (rows + uniform(len(rows), np.int64, 1, 60, seed=1)) % n
    edges = np.unique(np.concatenate([rows * n + columns, columns * n + rows]))
    starts, neighbours = np.searchsorted(edges, np.arange(n + 1) * n), edges % n
    return {"counts": Output((n,), np.int64), "starts": starts, "neighbours": neighbours}


def viterbi(i, observed, transition, emission, score):
    states = len(transition)
    for state in range(states):
        score[i, 0, state] = emission[state, observed[i, 0]]
    for t in range(1, observed.shape[1]):
        for state in range(states):
            best = -np.inf
            for before in range(states):
                best = max(best, score[i, t - 1, before] + transition[before, state])
            score[i, t, state] = best + emission[state, observed[i, t]]


@loop("tuning-viterbi", viterbi)
def sequences(size):
    n, length, states = size(small=(20, 6, 3), cpu=(1000, 200, 5), gpu=(50_000, 200, 5))
    return {
        "observed": uniform((n, length), np.int64, 0, 4),
        "transition": np.log(uniform((states, states), REAL, 0.1, 1, seed=1)),
        "emission": np.log(uniform((states, 4), REAL, 0.1, 1, seed=2)),
        "score": Output((n, length, states), REAL),
    }
