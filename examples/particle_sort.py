"""Sorts particles by the cell that holds them, as a workload in PyKokkos' style."""

import numpy as np

import granum as pk


@pk.workload
class ParticleSort:
    def __init__(self, positions: np.ndarray, side: int):
        self.count: int = len(positions)
        self.side: int = side
        self.x: pk.View2D[pk.double] = pk.View([self.count, 3], pk.double)
        self.tag: pk.View1D[pk.int32] = pk.View([self.count], pk.int32)
        self.population: pk.View1D[pk.int32] = pk.View([side**3], pk.int32)
        self.before: float = 0
        self.after: float = 0
        self.x[:] = positions

    @pk.main
    def run(self):
        pk.parallel_for(self.count, self.label)
        self.before = pk.parallel_reduce(self.count - 1, self.gap)

        cells = pk.BinOp3D(self.x, [self.side] * 3, [0, 0, 0], [1, 1, 1])
        sorter = pk.BinSort(self.x, cells)
        sorter.create_permute_vector()
        sorter.sort(self.x)
        sorter.sort(self.tag)
        self.population = sorter.get_bin_count()
        self.after = pk.parallel_reduce(self.count - 1, self.gap)

    @pk.workunit
    def label(self, i: int):
        self.tag[i] = i

    @pk.workunit
    def gap(self, i: int, mean: pk.Acc[float]):
        squared: float = 0
        for axis in range(3):
            squared += (self.x[i + 1][axis] - self.x[i][axis]) ** 2
        mean += squared**0.5 / (self.count - 1)

    @pk.callback
    def report(self):
        print(f"{self.count} particles in {self.side**3} cells")
        print(f"mean distance to the next in memory: {self.before:.3f}, then {self.after:.3f}")


def main(count=100_000, side=16):
    positions = np.random.default_rng(0).random((count, 3))
    workload = ParticleSort(positions, side)
    pk.execute(pk.ExecutionSpace.Default, workload)

    cell = np.ravel_multi_index((positions * side).astype(int).T, (side,) * 3)
    tag = np.asarray(workload.tag)
    assert np.array_equal(np.sort(tag), np.arange(count))
    assert np.array_equal(workload.x, positions[tag])
    assert np.array_equal(cell[tag], np.sort(cell))
    assert np.array_equal(workload.population, np.bincount(cell, minlength=side**3))
    assert np.isclose(
        workload.after, np.linalg.norm(np.diff(positions[tag], axis=0), axis=1).mean()
    )


if __name__ == "__main__":
    main()
