"""Five functions with a float result, with their arguments and the positions to differentiate."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import granum as pk


def wave(speed, u, steps):
    old, new, u = u.copy(), u.copy(), u.copy()
    for _ in range(steps):
        for i in pk.prange(1, u.shape[0] - 1):
            for j in pk.prange(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                new[i, j] = 2 * u[i, j] - old[i, j] + speed[i, j] * (around - 4 * u[i, j])
        old, u, new = u, new, old
    return (u * u).sum()


def energy(x, y, z):
    total = 0.0
    for i in pk.prange(len(x)):
        for j in range(len(x)):
            squared = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2
            total += 1 / math.sqrt(squared + 0.01)
    return total


def pendulums(start, damping, steps):
    total = 0.0
    for i in pk.prange(len(start)):
        angle, speed = start[i], 0.0
        for _ in range(steps):
            speed -= 0.01 * (math.sin(angle) + damping[i] * speed)
            angle += 0.01 * speed
        total += angle * angle
    return total


def sparse(values, x, columns, starts):
    total = 0.0
    for i in pk.prange(len(starts) - 1):
        row = 0.0
        for k in range(starts[i], starts[i + 1]):
            row += values[k] * x[columns[k]]
        total += row * row
    return total


def options(spot, volatility, strike, years, rate):
    total = 0.0
    for i in pk.prange(len(spot)):
        spread = volatility[i] * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + rate * years[i]) / spread + spread / 2
        held, paid = math.erfc(-d / math.sqrt(2)), math.erfc((spread - d) / math.sqrt(2))
        total += (spot[i] * held - strike[i] * math.exp(-rate * years[i]) * paid) / 2
    return total


def _uniform(low: float, high: float, *shape: int) -> Any:
    return np.random.default_rng([*shape, int(100 * high)]).uniform(low, high, shape)


def _matrix(n: int) -> tuple[Any, ...]:
    """Sixteen entries in each row, within a band."""
    columns = (np.arange(n)[:, None] + _uniform(-500, 500, n, 16).astype(int)) % n
    return _uniform(0, 1, 16 * n), _uniform(0, 2, n), columns.ravel(), 16 * np.arange(n + 1)


class Program(NamedTuple):
    function: Callable[..., Any]
    #: Takes a number by which to divide the size.
    arguments: Callable[[int], tuple[Any, ...]]
    argnums: tuple[int, ...]


PROGRAMS = {
    "stencil": Program(
        wave,
        lambda k: (_uniform(0.1, 0.2, 512 // k, 512), _uniform(0, 1, 512 // k, 512), 200 // k),
        (0, 1),
    ),
    "all-pairs": Program(
        energy, lambda k: tuple(_uniform(0, side, 4096 // k) for side in (1, 2, 3)), (0, 1, 2)
    ),
    "ode-ensemble": Program(
        pendulums, lambda k: (_uniform(0, 2, 20_000 // k), _uniform(0, 1, 20_000 // k), 500), (0, 1)
    ),
    "sparse": Program(sparse, lambda k: _matrix(500_000 // k), (0, 1)),
    "black-scholes": Program(
        options,
        lambda k: (*(_uniform(top / 2, top, 2_000_000 // k) for top in (100, 0.4, 90, 2)), 0.03),
        (0, 1, 4),
    ),
}
