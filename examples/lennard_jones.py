"""The LAMMPS "melt" benchmark: a Lennard-Jones crystal of 32,000 atoms turns into a liquid.

    python examples/lennard_jones.py

Everything is in reduced units. Set GRANUM_DEVICE=gpu to run the same kernels on a GPU.
"""

import math

import numpy as np

import granum as pk

DENSITY = 0.8442
TEMPERATURE = 1.44
CUTOFF = 2.5
REACH = CUTOFF + 0.3  # The skin keeps a neighbour list good for many steps.
TIME_STEP = 0.005
STEPS_PER_LIST = 20
MOST_NEIGHBOURS = 128

# From LAMMPS' logs of the benchmark, per atom. Those of step 100 vary with the random velocities.
PUBLISHED = {
    0: {"temperature": 1.44, "pair energy": -6.7733681, "total energy": -4.6134356},
    100: {"temperature": 0.757, "total energy": -4.622},
}


def nearest_image(distance, box):
    if distance > 0.5 * box:
        return distance - box
    if distance < -0.5 * box:
        return distance + box
    return distance


def separation(x, i, j, box):
    """The vector from atom `j` to atom `i`, and its squared length."""
    dx = nearest_image(x[i, 0] - x[j, 0], box)
    dy = nearest_image(x[i, 1] - x[j, 1], box)
    dz = nearest_image(x[i, 2] - x[j, 2], box)
    return dx, dy, dz, dx * dx + dy * dy + dz * dz


@pk.workunit
def count_cells(i, x, box, side, cell_of, place_in_cell, population):
    cell = 0
    for axis in range(3):
        x[i, axis] %= box
        cell = cell * side + min(int(x[i, axis] / box * side), side - 1)
    cell_of[i] = cell
    place_in_cell[i] = pk.atomic_fetch_add(population, [cell], 1)


@pk.workunit
def find_cell_starts(cell, atoms_so_far: pk.Acc[int], final, population, start):
    atoms_so_far += population[cell]
    if final:
        start[cell + 1] = atoms_so_far
        population[cell] = 0


@pk.workunit
def sort_by_cell(i, cell_of, place_in_cell, start, x, v, sorted_x, sorted_v):
    slot = start[cell_of[i]] + place_in_cell[i]
    for axis in range(3):
        sorted_x[slot, axis] = x[i, axis]
        sorted_v[slot, axis] = v[i, axis]


@pk.workunit
def find_neighbours(cell, x, box, side, start, neighbours, neighbour_count):
    a, b, c = cell // (side * side), cell // side % side, cell % side
    for i in range(start[cell], start[cell + 1]):
        count = 0
        for near in range(27):
            other = (a + near // 9 - 1) % side
            other = other * side + (b + near // 3 % 3 - 1) % side
            other = other * side + (c + near % 3 - 1) % side
            for j in range(start[other], start[other + 1]):
                if separation(x, i, j, box)[3] < REACH * REACH and j != i:
                    neighbours[i, count] = j
                    count += 1
        neighbour_count[i] = count


@pk.workunit
def compute_forces(i, x, box, neighbours, neighbour_count, force):
    fx = fy = fz = 0.0
    for k in range(neighbour_count[i]):
        dx, dy, dz, r2 = separation(x, i, neighbours[i, k], box)
        if r2 < CUTOFF * CUTOFF:
            inverse2 = 1 / r2
            inverse6 = inverse2 * inverse2 * inverse2
            strength = 48 * inverse6 * (inverse6 - 0.5) * inverse2
            fx += strength * dx
            fy += strength * dy
            fz += strength * dz
    force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


@pk.workunit
def kick(i, axis, v, force):
    v[i, axis] += 0.5 * TIME_STEP * force[i, axis]


@pk.workunit
def drift(i, axis, x, v):
    x[i, axis] += TIME_STEP * v[i, axis]


@pk.workunit
def energies(
    i, kinetic: pk.Acc[float], pair: pk.Acc[float], x, v, box, neighbours, neighbour_count
):
    kinetic += 0.5 * (v[i, 0] ** 2 + v[i, 1] ** 2 + v[i, 2] ** 2)
    for k in range(neighbour_count[i]):
        r2 = separation(x, i, neighbours[i, k], box)[3]
        if r2 < CUTOFF * CUTOFF:
            # Each pair is met twice, so this is half of its energy.
            pair += 2 * (r2**-6 - r2**-3)


class Melt:
    """Atoms on a face-centred cubic lattice of `cells` unit cells a side, in a periodic box."""

    def __init__(self, cells: int, seed: int = 0) -> None:
        spacing = (4 / DENSITY) ** (1 / 3)
        self.box = cells * spacing
        self.side = math.floor(self.box / REACH)
        if self.side < 3:
            raise ValueError(f"a box of {cells} unit cells a side is too small for the cutoff")
        corners = np.indices((cells,) * 3).reshape(3, -1, 1).transpose(1, 2, 0)
        basis = np.array([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
        x = (corners + basis).reshape(-1, 3) * spacing
        self.atoms = n = len(x)

        v = np.random.default_rng(seed).uniform(-0.5, 0.5, (n, 3))
        v -= v.mean(axis=0)
        v *= math.sqrt(TEMPERATURE * (3 * n - 3) / (v * v).sum())

        self.x, self.v, self.spare_x, self.spare_v, self.force = (pk.View([n, 3]) for _ in range(5))
        self.x[:], self.v[:] = x, v
        self.cell_of, self.place_in_cell, self.count = (pk.View([n], pk.int32) for _ in range(3))
        self.population, self.start = (pk.View([self.side**3 + 1], pk.int32) for _ in range(2))
        self.neighbours = pk.View([n, MOST_NEIGHBOURS], pk.int32)
        self.steps = 0
        self.list_neighbours()
        compute_forces[n](self.x, self.box, self.neighbours, self.count, self.force)

    def list_neighbours(self) -> None:
        """Sorts the atoms into cells no smaller than the reach, then searches adjacent cells."""
        n, cells, binning = self.atoms, self.side**3, (self.cell_of, self.place_in_cell)
        count_cells[n](self.x, self.box, self.side, *binning, self.population)
        pk.parallel_scan(cells, find_cell_starts, population=self.population, start=self.start)
        sort_by_cell[n](*binning, self.start, self.x, self.v, self.spare_x, self.spare_v)
        self.x, self.spare_x = self.spare_x, self.x
        self.v, self.spare_v = self.spare_v, self.v
        find_neighbours[cells](self.x, self.box, self.side, self.start, self.neighbours, self.count)

    def step(self) -> None:
        """One step of velocity Verlet."""
        n = self.atoms
        kick[n, 3](self.v, self.force)
        drift[n, 3](self.x, self.v)
        self.steps += 1
        if self.steps % STEPS_PER_LIST == 0:
            self.list_neighbours()
        compute_forces[n](self.x, self.box, self.neighbours, self.count, self.force)
        kick[n, 3](self.v, self.force)

    def measure(self) -> dict[str, float]:
        n = self.atoms
        kinetic, pair = energies[n](self.x, self.v, self.box, self.neighbours, self.count)
        return {
            "temperature": 2 * kinetic / (3 * n - 3),
            "pair energy": pair / n,
            "total energy": (kinetic + pair) / n,
        }


def report(melt: Melt) -> None:
    for quantity, value in melt.measure().items():
        published = PUBLISHED.get(melt.steps, {}).get(quantity, "")
        print(f"{melt.steps:>4}  {quantity:<13} {value:>11.7f} {published:>11}")


def main() -> None:
    melt = Melt(cells=20)
    print(f"{melt.atoms} atoms on {pk.devices()[0].name}\n")
    print(f"step  {'':<13} {'granum':>11} {'LAMMPS':>11}")
    report(melt)

    melt.step()  # The first step builds or loads the remaining kernels, so it is not timed.
    timer = pk.Timer()
    while melt.steps < 100:
        melt.step()
    seconds = timer.seconds()
    report(melt)

    stats = pk.stats()
    print(f"\n{(melt.steps - 1) / seconds:.1f} steps per second")
    print(f"{stats['compiles']} kernels compiled, {stats['disk_hits']} loaded from the cache")


if __name__ == "__main__":
    main()
