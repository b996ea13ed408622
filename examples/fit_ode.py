"""Fits the four rates of a predator-prey model to noisy counts, with `scipy.optimize`.

The solver takes shorter steps where the populations change fast, so their number depends on the
rates. The gradient passes through that loop as it is.
"""

import numpy as np
from scipy.optimize import minimize

import granum as pk


def slope(state, rates):
    prey, predators = state
    births, hunting, deaths, feeding = rates
    return np.array([prey * (births - hunting * predators), predators * (feeding * prey - deaths)])


@pk.jit
def solve(rates, times):
    """The populations at each time, by the classical Runge-Kutta method."""
    state, now, counts = np.array([2.0, 1.0]), 0.0, np.empty((len(times), 2))
    for k in range(len(times)):
        while now < times[k]:
            a = slope(state, rates)
            step = min(0.05 / (1 + np.abs(a / state).sum()), times[k] - now)
            b = slope(state + step / 2 * a, rates)
            c = slope(state + step / 2 * b, rates)
            d = slope(state + step * c, rates)
            state = state + step / 6 * (a + 2 * b + 2 * c + d)
            now += step
        counts[k] = state
    return counts


@pk.jit
def misfit(rates, times, seen):
    return (np.log(solve(rates, times) / seen) ** 2).sum()


def main():
    true, times = np.array([1.1, 0.4, 0.7, 0.3]), np.linspace(0.25, 8, 32)
    seen = solve(true, times) * np.random.default_rng(0).lognormal(0, 0.01, (len(times), 2))
    guess, bounds = np.array([1.0, 0.5, 0.5, 0.5]), [(0.05, 3)] * 4
    fit = minimize(pk.value_and_grad(misfit), guess, (times, seen), jac=True, bounds=bounds)
    print(f"true rates {true}, fitted {fit.x.round(3)} in {fit.nfev} evaluations")
    assert np.allclose(fit.x, true, rtol=0.02)


if __name__ == "__main__":
    main()
