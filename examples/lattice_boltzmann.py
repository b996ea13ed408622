"""D2Q9 lattice-Boltzmann flow, pushed along a periodic channel. Draws lattice_boltzmann.png.

An empty channel must settle into Poiseuille's parabola. A cylinder in it sheds vortices.
"""

from typing import NamedTuple

import numpy as np

import granum as pk

Q = 9
VELOCITIES = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
WEIGHTS = (4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36)
OPPOSITE = (0, 3, 4, 1, 2, 7, 8, 5, 6)


class Fluid(NamedTuple):
    viscosity: float
    #: The acceleration along the channel.
    push: float


def equilibrium(weight, cx, cy, density, ux, uy):
    along = 3 * (cx * ux + cy * uy)
    return weight * density * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy))


@pk.workunit
def step(y, x, f, next_f, solid, fluid):
    """Pulls the populations in from the neighbours, or back from a wall, and lets them collide."""
    if solid[y, x]:
        return
    height, width = solid.shape
    arrived = np.empty(Q)
    momentum = np.zeros(2)
    for k, (cx, cy) in enumerate(VELOCITIES):
        from_y, from_x = (y - cy) % height, (x - cx) % width
        arrived[k] = f[OPPOSITE[k], y, x] if solid[from_y, from_x] else f[k, from_y, from_x]
        momentum += arrived[k] * np.array([cx, cy])

    density = sum(arrived)
    ux, uy = momentum / density
    rate = 1 / (3 * fluid.viscosity + 0.5)
    for k, (weight, (cx, cy)) in enumerate(zip(WEIGHTS, VELOCITIES, strict=True)):
        settled = equilibrium(weight, cx, cy, density, ux, uy)
        pushed = 3 * weight * cx * density * fluid.push
        next_f[k, y, x] = arrived[k] + rate * (settled - arrived[k]) + pushed


def channel(height, width):
    """Which sites are solid: the first row and the last."""
    solid = np.zeros((height, width), bool)
    solid[[0, -1]] = True
    return solid


def flow(solid, fluid, steps, speed=0.0):
    """The two components of the velocity after some steps, from a uniform start."""
    f, next_f = (pk.View([Q, *solid.shape], layout=pk.LayoutRight) for _ in range(2))
    walls = pk.View(solid.shape, pk.uint8, layout=pk.LayoutRight)
    walls[:, :] = solid
    for k, (cx, cy) in enumerate(VELOCITIES):
        f[k] = next_f[k] = equilibrium(WEIGHTS[k], cx, cy, 1.0, speed, 0.0)
    for _ in range(steps):
        step[solid.shape](f, next_f, walls, fluid)
        f, next_f = next_f, f
    ux, uy = np.tensordot(np.transpose(VELOCITIES), f, 1) / np.asarray(f).sum(axis=0)
    # The velocity of a step is the one halfway through its push.
    return np.where(solid, np.nan, [ux - fluid.push / 2, uy])


def poiseuille(rows):
    """The simulated and the analytic profile. The walls lie halfway between two rows of sites."""
    fluid, y = Fluid(viscosity=0.1, push=1e-5), np.arange(rows) + 0.5
    ux, _ = flow(channel(rows + 2, 8), fluid, steps=12 * rows**2)
    return ux[1:-1, 0], fluid.push / (2 * fluid.viscosity) * y * (rows - y)


def main(height=100, steps=8000):
    import matplotlib.pyplot as plt

    simulated, analytic = poiseuille(rows=24)
    error = np.abs(simulated - analytic).max() / analytic.max()
    print(f"The profile in an empty channel is Poiseuille's within {error:.2%} of its peak.")
    assert error < 0.002

    solid = channel(height, 4 * height)
    y, x = np.indices(solid.shape) / height
    solid |= np.hypot(x - 0.6, y - 0.47) < 0.1
    ux, uy = flow(solid, Fluid(viscosity=0.012, push=3e-6), steps, speed=0.1)
    vorticity = np.gradient(uy, axis=1) - np.gradient(ux, axis=0)

    figure, (left, right) = plt.subplots(
        1, 2, figsize=(12, 2.8), width_ratios=(1, 3.4), layout="constrained"
    )
    rows = np.arange(1, len(analytic) + 1)
    left.plot(1e3 * analytic, rows, label="Poiseuille")
    left.plot(1e3 * simulated, rows, ".", label="simulated")
    left.set(title="empty channel", xlabel="velocity x 1000", ylabel="row")
    left.legend(frameon=False)
    right.imshow(vorticity, cmap="RdBu", vmin=-0.015, vmax=0.015, origin="lower")
    right.set(title="vorticity behind a cylinder", xticks=[], yticks=[], facecolor="0.2")
    figure.savefig("lattice_boltzmann.png")


if __name__ == "__main__":
    main()
