"""The ten loops that only report. No pass or constant may be chosen by looking at them."""

import numpy as np

from ..case import Output, Problem
from ..data import uniform
from .loop import add_to, loop

REAL = np.float64


def spring_forces(i, edges, x, rest, forces):
    a, b = edges[i, 0], edges[i, 1]
    stretch = x[b] - x[a] - rest[i]
    add_to(forces, a, stretch)
    add_to(forces, b, -stretch)


@loop("held-out-spring-forces", spring_forces, totals=("forces",))
def springs(size):
    n, count = size(small=(20, 90), cpu=(100_000, 1_000_000), gpu=(2**20, 2**24))
    first = np.sort(uniform(count, np.int64, 0, n))
    second = (first + uniform(count, np.int64, 1, 500, seed=1)) % n
    x, rest = uniform(n, REAL, seed=2), uniform(count, REAL, seed=3)
    stretch = x[second] - x[first] - rest
    arguments = {"edges": np.stack([first, second], axis=1), "x": x, "rest": rest}
    expected = np.bincount(first, stretch, n) - np.bincount(second, stretch, n)
    return Problem(arguments | {"forces": Output((n,), REAL)}, expected)


def reservoir(i, rain, evaporation, capacity, flow):
    store = 0.0
    for day in range(rain.shape[1]):
        store = max(store + rain[i, day] - evaporation[day], 0.0)
        spill = 0.0
        if store > capacity[i]:
            spill = store - capacity[i]
            store = capacity[i]
        flow[i, day] = spill + 0.02 * store
        store *= 0.98


@loop("held-out-reservoirs", reservoir)
def catchments(size):
    n, days = size(small=(20, 30), cpu=(1500, 730), gpu=(50_000, 730))
    return {
        "rain": uniform((n, days), REAL, 0, 2) ** 3,
        "evaporation": uniform(days, REAL, 0, 2, seed=1),
        "capacity": uniform(n, REAL, 10, 60, seed=2),
        "flow": Output((n, days), REAL),
    }


def coin_change(i, coins, ways):
    ways[i, 0] = 1
    for amount in range(1, ways.shape[1]):
        ways[i, amount] = 0
    for k in range(coins.shape[1]):
        for amount in range(coins[i, k], ways.shape[1]):
            ways[i, amount] += ways[i, amount - coins[i, k]]


@loop("held-out-coin-change", coin_change)
def purses(size):
    n, amounts = size(small=(20, 40), cpu=(500, 1000), gpu=(20_000, 1000))
    return {"coins": uniform((n, 8), np.int64, 1, 50), "ways": Output((n, amounts), np.int64)}


def probe(i, keys, slots, found):
    slot = keys[i] * 40503 % len(slots)
    while slots[slot] != keys[i] and slots[slot] != -1:
        slot = (slot + 1) % len(slots)
    found[i] = slot if slots[slot] == keys[i] else -1


@loop("held-out-hash-probes", probe)
def hash_table(size):
    n, room = size(small=(50, 31), cpu=(2**19, 100_003), gpu=(2**24, 100_003))
    slots = np.full(room, -1)
    members = np.unique(uniform(room * 2 // 3, np.int64, 0, 20 * room))
    for key in members.tolist():
        slot = key * 40503 % room
        while slots[slot] != -1:
            slot = (slot + 1) % room
        slots[slot] = key
    keys = members[uniform(n, np.int64, 0, len(members), seed=1)] + (np.arange(n) % 3 == 0)
    return {"keys": keys, "slots": slots, "found": Output((n,), np.int64)}


def is_inside(i, points, corners, inside):
    crossings, last = 0, len(corners) - 1
    for k in range(len(corners)):
        if (corners[k, 1] > points[i, 1]) != (corners[last, 1] > points[i, 1]):
            share = (points[i, 1] - corners[k, 1]) / (corners[last, 1] - corners[k, 1])
            if points[i, 0] < corners[k, 0] + share * (corners[last, 0] - corners[k, 0]):
                crossings += 1
        last = k
    inside[i] = crossings % 2


@loop("held-out-point-in-polygon", is_inside)
def polygon(size):
    n = size(small=50, cpu=100_000, gpu=2**22)
    outline = uniform(40, REAL, 0.4, 1) * np.exp(2j * np.pi * np.arange(40) / 40)
    corners, points = outline.view(REAL).reshape(40, 2), uniform((n, 2), REAL, -1, 1, seed=1)
    return {"points": points, "corners": corners, "inside": Output((n,), np.int32)}


def longest_run(i, x, level, out):
    run, longest = 0, 0
    for t in range(x.shape[1]):
        if x[i, t] > level:
            run += 1
            longest = max(longest, run)
        else:
            run = 0
    out[i] = longest


@loop("held-out-longest-run", longest_run)
def temperatures(size):
    shape = size(small=(20, 30), cpu=(8000, 365), gpu=(200_000, 365))
    return {"x": uniform(shape, REAL), "level": 0.6, "out": Output(shape[:1], np.int64)}


def page_rank_step(i, new, starts, sources, ranks, degrees):
    total = 0.0
    for edge in range(starts[i], starts[i + 1]):
        total += ranks[sources[edge]] / degrees[sources[edge]]
    new[i] = 0.15 / len(new) + 0.85 * total


@loop("held-out-page-rank", page_rank_step)
def links(size):
    n = size(small=50, cpu=200_000, gpu=2**22)
    starts = np.append(0, (1 / uniform(n, REAL, 0.005, 1)).astype(int).cumsum())
    sources = uniform(int(starts[-1]), np.int32, 0, n, seed=1)
    known = {"ranks": uniform(n, REAL, seed=2), "degrees": np.bincount(sources, minlength=n)}
    return {"new": Output((n,), REAL), "starts": starts, "sources": sources} | known


def spline_value(i, x, coefficients, out):
    piece = min(int(x[i]), len(coefficients) - 1)
    value = 0.0
    for power in range(coefficients.shape[1] - 1, -1, -1):
        value = value * (x[i] - piece) + coefficients[piece, power]
    out[i] = value


@loop("held-out-piecewise-polynomial", spline_value)
def pieces(size):
    n = size(small=50, cpu=2**20, gpu=2**24)
    x, coefficients = uniform(n, REAL, 0, 200), uniform((200, 6), REAL, -1, 1, seed=1)
    return {"x": x, "coefficients": coefficients, "out": Output((n,), REAL)}


def substitute(i, b, lower, x):
    for row in range(b.shape[1]):
        rest = b[i, row]
        for column in range(row):
            rest -= lower[i, row, column] * x[i, column]
        x[i, row] = rest / lower[i, row, row]


@loop("held-out-triangular-solves", substitute)
def triangles(size):
    n, order = size(small=(20, 5), cpu=(20_000, 10), gpu=(500_000, 10))
    lower = uniform((n, order, order), REAL, seed=1) + 3 * np.eye(order)
    return {"b": uniform((n, order), REAL), "lower": lower, "x": Output((n, order), REAL)}


def best_match(i, patterns, text, out):
    best, where = -1, 0
    for start in range(len(text) - patterns.shape[1] + 1):
        length = 0
        while length < patterns.shape[1] and text[start + length] == patterns[i, length]:
            length += 1
        if length > best:
            best, where = length, start
    out[i] = where


@loop("held-out-longest-prefix", best_match)
def genome(size):
    n, length = size(small=(20, 60), cpu=(400, 3000), gpu=(100_000, 3000))
    patterns, text = uniform((n, 12), np.uint8, 0, 4), uniform(length, np.uint8, 0, 4, seed=1)
    return {"patterns": patterns, "text": text, "out": Output((n,), np.int64)}
