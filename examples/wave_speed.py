"""Recovers the wave speed along a string from the signal at a few points, and draws it.

A pulse crosses a stretch where waves are slower. Each step of the search takes the gradient of the
misfit with respect to the speed in every cell, through the whole simulation.
"""

import numpy as np
from matplotlib import pyplot as plt
from scipy.optimize import minimize

import granum as pk

#: The time step, in units of the time that a wave of speed 1 takes to cross a cell.
STEP = 0.5


@pk.jit
def record(speed, pulse, sensors, steps):
    old, now, new = pulse.copy(), pulse.copy(), np.zeros(len(pulse))
    signal = np.empty((steps, len(sensors)))
    for t in range(steps):
        for i in pk.prange(1, len(now) - 1):
            bend = now[i - 1] - 2 * now[i] + now[i + 1]
            new[i] = 2 * now[i] - old[i] + (STEP * speed[i]) ** 2 * bend
        old, now, new = now, new, old
        signal[t] = now[sensors]
    return signal


@pk.jit
def misfit(speed, pulse, sensors, seen):
    error = record(speed, pulse, sensors, len(seen)) - seen
    roughness = ((speed[1:] - speed[:-1]) ** 2).sum()
    return (error**2).sum() + roughness


def main(cells=200):
    x = np.linspace(0, 1, cells)
    true = 1 - 0.2 * np.exp(-(((x - 0.6) / 0.08) ** 2))
    pulse = np.pad(np.exp(-(((x[1:-1] - 0.2) / 0.05) ** 2)), 1)
    sensors, steps = np.array([1, 4, 9]) * cells // 10, 4 * cells
    seen = record(true, pulse, sensors, steps)

    guess, bounds = np.ones(cells), [(0.5, 1.5)] * cells
    given = (pulse, sensors, seen)
    fit = minimize(pk.value_and_grad(misfit), guess, given, jac=True, bounds=bounds)
    error = np.abs(fit.x - true).max()
    print(f"after {fit.nfev} simulations, the speed is off by at most {error:.4f}")
    assert error < 0.02

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
    for speed, label, style in (true, "true", "-"), (guess, "guess", ":"), (fit.x, "found", "--"):
        left.plot(x, speed, style, label=label)
        right.plot(record(speed, pulse, sensors, steps)[:, -1], style)
    left.set(xlabel="position", ylabel="wave speed")
    right.set(xlabel="time step", ylabel="signal at the last sensor")
    left.legend()
    figure.savefig("wave_speed.png")


if __name__ == "__main__":
    main()
