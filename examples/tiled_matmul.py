"""Matrix multiplication by teams: each computes one tile of the product, through scratch memory."""

import numpy as np

import granum as pk

TILE = 16


@pk.workunit
def multiply(team: pk.TeamMember, a, b, c):
    (n, inner), m = a.shape, b.shape[1]
    tile_row, tile_column = divmod(team.league_rank(), (m + TILE - 1) // TILE)
    top, left = tile_row * TILE, tile_column * TILE
    from_a: pk.ScratchView2D[float] = pk.ScratchView2D(team.team_scratch(0), TILE, TILE)
    from_b: pk.ScratchView2D[float] = pk.ScratchView2D(team.team_scratch(0), TILE, TILE)
    start = 0

    def load(i, j):
        from_a[i, j] = a[top + i, start + j] if top + i < n and start + j < inner else 0
        from_b[i, j] = b[start + i, left + j] if start + i < inner and left + j < m else 0

    def accumulate(i, j):
        total = 0.0
        for k in range(TILE):
            total += from_a[i, k] * from_b[k, j]
        if top + i < n and left + j < m:
            c[top + i, left + j] += total

    while start < inner:
        pk.parallel_for(pk.TeamThreadMDRange(team, TILE, TILE), load)
        team.team_barrier()
        pk.parallel_for(pk.TeamThreadMDRange(team, TILE, TILE), accumulate)
        team.team_barrier()
        start += TILE


def matmul(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    tiles = -(-c.shape[0] // TILE) * -(-c.shape[1] // TILE)
    scratch = pk.PerTeam(2 * pk.ScratchView2D[float].shmem_size(TILE, TILE))
    multiply[pk.TeamPolicy(tiles, pk.AUTO).set_scratch_size(0, scratch)](a, b, c)
    return c


def main():
    random = np.random.default_rng(0)
    a, b = random.random((300, 250)), random.random((250, 200))
    error = np.abs(matmul(a, b) - a @ b).max()
    print(f"A {a.shape} matrix times a {b.shape} one differs from NumPy's by {error:.1e}.")
    assert error < 1e-10


if __name__ == "__main__":
    main()
