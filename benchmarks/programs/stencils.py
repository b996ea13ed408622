"""Time loops over sliced stencils."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from ..data import uniform


def heat(start, rate, steps):
    """The heat equation on a plate whose edges keep their temperature."""
    u = start.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = u[1:-1, 1:-1] + rate * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        )
    return u


def plate(size):
    n, steps = size(small=(24, 3), cpu=(512, 100), gpu=(4096, 50))
    return {"start": uniform((n, n), np.float64), "rate": 0.2, "steps": steps}


def fdtd(start, courant, steps):
    """Maxwell's equations on a staggered grid, driven along one edge."""
    hz = start.copy()
    ex = np.zeros_like(hz)
    ey = np.zeros_like(hz)
    for t in range(steps):
        ey[0, :] = t / steps
        ey[1:, :] -= courant * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= courant * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= courant * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


def fields(size):
    shape, steps = size(small=((20, 24), 3), cpu=((400, 500), 60), gpu=((4000, 5000), 30))
    return {"start": uniform(shape, np.float64), "courant": 0.5, "steps": steps}
