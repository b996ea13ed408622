"""Time series: a recurrence, and a rolling statistic."""

# ruff: noqa: ANN001, ANN201

import numpy as np

from granum import prange

from ..data import uniform


def garch(returns, omega, alpha, beta):
    """The variances of a GARCH(1, 1) model, and its log-likelihood."""
    variance = np.empty_like(returns)
    variance[0] = returns.var()
    for t in range(1, len(returns)):
        variance[t] = omega + alpha * returns[t - 1] ** 2 + beta * variance[t - 1]
    likelihood = -0.5 * np.sum(np.log(2 * np.pi * variance) + returns**2 / variance)
    return variance, likelihood


def daily_returns(size):
    n = size(small=100, cpu=2_000_000, gpu=2_000_000)
    returns = uniform(n, np.float64, -0.02, 0.02)
    return {"returns": returns, "omega": 1e-5, "alpha": 0.1, "beta": 0.85}


def rolling_z_score(x, window):
    """How many standard deviations each value lies from the mean of the window before it."""
    z = np.zeros(len(x))
    for i in prange(window, len(x)):
        recent = x[i - window : i]
        z[i] = (x[i] - recent.mean()) / recent.std()
    return z


def prices(size):
    n, window = size(small=(100, 10), cpu=(400_000, 100), gpu=(400_000, 100))
    return {"x": 1000 + uniform(n, np.float64, -1, 1).cumsum(), "window": window}
