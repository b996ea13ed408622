"""Heat spreads from a ring and a bar in a plate whose edges stay cold. Draws heat.png."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.fft import dstn, idstn

import granum as pk

#: Diffusivity times the time step, over the squared spacing. Above 0.25 the scheme is unstable.
RATE = 0.2


@pk.workunit
def diffuse(i, j, u, next_u):
    around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
    next_u[i, j] = u[i, j] + RATE * (around - 4 * u[i, j])


def evolve(start, steps):
    n, m = start.shape
    u, next_u = pk.View([n, m]), pk.View([n, m])
    pk.deep_copy(u, start)
    interior = pk.MDRangePolicy([1, 1], [n - 1, m - 1])
    for _ in range(steps):
        diffuse[interior](u, next_u)
        u, next_u = next_u, u
    return np.asarray(u)


def by_sine_waves(start, steps):
    """The same steps all at once: each only scales a sine wave by a factor of its own."""
    rows, columns = (np.cos(np.pi * np.arange(1, n - 1) / (n - 1)) for n in start.shape)
    factor = 1 + RATE * (2 * rows[:, None] + 2 * columns - 4)
    return np.pad(idstn(dstn(start[1:-1, 1:-1], type=1) * factor**steps, type=1), 1)


def main(n=256, steps=(0, 100, 2000)):
    y, x = np.mgrid[-1 : 1 : n * 1j, -1 : 1 : n * 1j]
    ring = abs(np.hypot(x + 0.25, y) - 0.45) < 0.08
    bar = (abs(x - 0.6) < 0.08) & (abs(y) < 0.7)
    start = 1.0 * (ring | bar)

    figure, panels = plt.subplots(1, len(steps), figsize=(10, 3.2), layout="constrained")
    for panel, count in zip(panels, steps, strict=True):
        field = evolve(start, count)
        error = np.abs(field - by_sine_waves(start, count)).max()
        print(f"step {count:>4}: hottest {field.max():.4f}, error against SciPy {error:.1e}")
        assert error < 1e-10
        image = panel.imshow(field, cmap="inferno", vmin=0, vmax=1)
        panel.set(title=f"step {count}", xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="temperature")
    figure.savefig("heat.png")


if __name__ == "__main__":
    main()
