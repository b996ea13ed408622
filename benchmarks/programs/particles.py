"""Gravity between all pairs of bodies, by broadcasting."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from ..data import uniform


def n_body(positions, velocities, mass, dt, softening, steps):
    pos = positions.copy()
    vel = velocities.copy()
    for _ in range(steps):
        x, y, z = pos[:, 0:1], pos[:, 1:2], pos[:, 2:3]
        dx = x.T - x
        dy = y.T - y
        dz = z.T - z
        r2 = dx**2 + dy**2 + dz**2 + softening**2
        pull = mass / (r2 * np.sqrt(r2))
        vel[:, 0] += dt * np.sum(dx * pull, axis=1)
        vel[:, 1] += dt * np.sum(dy * pull, axis=1)
        vel[:, 2] += dt * np.sum(dz * pull, axis=1)
        pos += dt * vel
    return pos, vel


def bodies(size):
    n, steps = size(small=(16, 2), cpu=(400, 20), gpu=(4096, 10))
    return {
        "positions": uniform((n, 3), np.float64, -1, 1),
        "velocities": uniform((n, 3), np.float64, -0.1, 0.1, seed=1),
        "mass": uniform(n, np.float64, 0.5, 1.5, seed=2) / n,
        "dt": 0.01,
        "softening": 0.1,
        "steps": steps,
    }
