# teams a=float64[:,:] counts=int32[:]
def kernel(team: pk.TeamMember, acc: pk.Acc[float], a, counts):
    row = a[team.league_rank(), :]
    kept: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0), len(row))

    def add(j: int, part: pk.Acc[float]):
        kept[j] = row[j]
        part += exp(kept[j])

    total: float = pk.parallel_reduce(pk.TeamThreadRange(team, len(row)), add)
    team.team_barrier()

    def once():
        nonlocal acc
        acc += total * pk.atomic_fetch_add(counts, [0], 1)

    pk.single(pk.PerTeam(team), once)
