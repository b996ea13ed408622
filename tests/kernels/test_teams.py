"""Teams: nested patterns, barriers, `single` and scratch, with automatic and given sizes."""

import numpy as np
import pytest

import granum as pk

RANDOM = np.random.default_rng(4)


def whole_numbers(*shape):
    """Floats whose sums are exact in any order."""
    return RANDOM.integers(-9, 10, shape).astype(np.float64)


@pk.workunit
def quadratic_form(team, acc, y, a, x):
    row = team.league_rank()

    def term(j, total):
        total += a[row][j] * x[j]

    product = pk.parallel_reduce(pk.TeamThreadRange(team, len(x)), term)
    if team.team_rank() == 0:
        acc += y[row] * product


@pytest.mark.oclgrind
@pytest.mark.parametrize("threads", [pk.AUTO, 1, 5, 64])
def test_a_team_reduces_each_row(threads):
    for rows, columns in [(7, 3), (9, 150), (2, 1100), (3, 0)]:
        y, a, x = whole_numbers(rows), whole_numbers(rows, columns), whole_numbers(columns)
        policy = pk.TeamPolicy(rows, threads)
        assert pk.parallel_reduce(policy, quadratic_form, y=y, a=a, x=x) == y @ a @ x


@pytest.mark.parametrize("columns", [9, 70, 5000])
def test_neighbouring_teams_meet_a_different_number_of_times(columns):
    @pk.workunit
    def uneven(team, a, totals, sums):
        row = team.league_rank()

        def term(j, total):
            total += a[row, j]

        def running(j, total, final):
            total += a[row, j]
            if final:
                sums[row, j] = total

        for _ in range(row % 4):
            totals[row] += pk.parallel_reduce(pk.TeamThreadRange(team, columns), term)
        pk.parallel_scan(pk.TeamThreadRange(team, columns >> row % 3), running)

    a, totals, sums = whole_numbers(37, columns), np.zeros(37), np.zeros((37, columns))
    pk.parallel_for(pk.TeamPolicy(37, pk.AUTO), uneven, a=a, totals=totals, sums=sums)
    rows = np.arange(37)
    assert np.array_equal(totals, rows % 4 * a.sum(1))
    assert np.array_equal(sums, a.cumsum(1) * (np.arange(columns) < columns >> rows[:, None] % 3))


@pytest.mark.oclgrind
@pytest.mark.parametrize(("threads", "lanes"), [(pk.AUTO, pk.AUTO), (3, 8), (2, 32)])
def test_code_outside_a_vector_range_takes_effect_once_per_thread(threads, lanes):
    @pk.workunit
    def nest(team, acc, a, sums, visits, tickets):
        e = team.league_rank()

        def row(i, total):
            def term(j, part):
                part += a[e, i, j]

            sums[e, i] += 1
            offset = sums[e, i]
            ticket = pk.atomic_fetch_add(visits, [e], 1)
            inner = pk.parallel_reduce(pk.ThreadVectorRange(team, i, a.shape[2]), term)
            sums[e, i] += inner + offset

            def mark(j):
                tickets[e, ticket, j] += 1

            pk.parallel_for(pk.ThreadVectorRange(team, 3), mark)
            total += inner

        whole = pk.parallel_reduce(pk.TeamThreadRange(team, a.shape[1]), row)

        def count():
            nonlocal acc
            acc += whole

        pk.single(pk.PerTeam(team), count)

    a = whole_numbers(3, 11, 45)
    sums, visits, tickets = np.zeros((3, 11)), np.zeros(3, np.int32), np.zeros((3, 11, 3))
    policy = pk.TeamPolicy(3, threads, lanes)
    total = pk.parallel_reduce(policy, nest, a=a, sums=sums, visits=visits, tickets=tickets)
    assert total == np.triu(a).sum()
    np.testing.assert_array_equal(sums, np.triu(a).sum(axis=2) + 2)
    assert visits.tolist() == [11] * 3
    assert (tickets == 1).all()


def test_each_accumulator_of_a_team_keeps_its_own_sum():
    @pk.workunit
    def count(team, ones: pk.Acc[int], hundreds: pk.Acc[int]):
        ones += 1
        hundreds += 100

    assert pk.parallel_reduce(pk.TeamPolicy(2, 4), count) == (8, 800)


@pytest.mark.oclgrind
def test_a_program_for_teams_of_one_is_right_under_auto():
    @pk.workunit
    def alone(team, acc, a, b, out):
        e, n = team.league_rank(), a.shape[1]

        def double(j):
            b[e, j] = 2 * a[e, j]

        def mirrored(j, total):
            total += b[e, n - 1 - j] * j

        found = -1

        def search(j):
            nonlocal found
            if a[e, j] > 0:
                found = j

        def add(j):
            nonlocal acc
            acc += a[e, j]

        pk.parallel_for(pk.TeamThreadRange(team, n), double)
        if team.team_rank() == 0:
            out[e, 0] += pk.parallel_reduce(pk.TeamThreadRange(team, n), mirrored)
        pk.parallel_for(pk.TeamThreadRange(team, n), search)
        out[e, 1] = found
        pk.atomic_add(out, [e, 2], team.team_size() + team.league_size())
        acc += 1
        if e % 2 == 1:
            return
        pk.parallel_for(pk.ThreadVectorRange(team, n), add)

    a = whole_numbers(5, 70)
    out = np.zeros((5, 3))
    total = pk.parallel_reduce(pk.TeamPolicy(5, pk.AUTO), alone, a=a, b=np.zeros_like(a), out=out)
    assert total == 5 + a[::2].sum()
    np.testing.assert_array_equal(out[:, 0], 2 * a[:, ::-1] @ np.arange(70))
    np.testing.assert_array_equal(out[:, 1], [np.flatnonzero(row > 0)[-1] for row in a])
    assert (out[:, 2] == 6).all()


def test_memory_indexed_by_rank_is_not_shared_under_auto():
    @pk.workunit
    def staged(team, a, stage, out):
        e = team.league_rank()
        mine = e * team.team_size() + team.team_rank()

        def square(j):
            stage[mine] = a[e, j]
            pk.atomic_add(out, [e], stage[mine] * stage[mine])

        pk.parallel_for(pk.TeamThreadRange(team, a.shape[1]), square)

    a, out = whole_numbers(6, 300), np.zeros(6)
    pk.parallel_for(pk.TeamPolicy(6, "auto"), staged, a=a, stage=np.zeros(6), out=out)
    np.testing.assert_array_equal(out, (a * a).sum(axis=1))


@pytest.mark.oclgrind
def test_every_thread_of_a_given_team_runs_the_body():
    @pk.workunit
    def ranks(team, acc, seen, singles):
        e, rank = team.league_rank(), team.team_rank()
        seen[e, rank] = 100 * team.league_size() + team.team_size()
        chosen = 0

        def per_team():
            nonlocal chosen
            singles[e, 0] += 1
            chosen = e + 7

        def per_thread():
            pk.atomic_add(singles, [e, 1], 1)

        def per_lane(j):
            pk.atomic_add(singles, [e, 2], 1)

        pk.single(pk.PerTeam(team), per_team)
        pk.single(pk.PerThread(team), per_thread)
        pk.parallel_for(pk.ThreadVectorRange(team, 10), per_lane)
        acc += chosen

    seen, singles = np.zeros((3, 6), np.int64), np.zeros((3, 3), np.int32)
    assert pk.parallel_reduce(pk.TeamPolicy(3, 6, 4), ranks, seen=seen, singles=singles) == 6 * (
        7 + 8 + 9
    )
    assert (seen == 306).all()
    assert singles.tolist() == [[1, 6, 60]] * 3


@pytest.mark.oclgrind
@pytest.mark.parametrize(("threads", "lanes"), [(pk.AUTO, pk.AUTO), (6, 4), (64, 1)])
def test_nested_scans_at_both_levels(threads, lanes):
    @pk.workunit
    def scans(team, a, down, along, totals):
        e = team.league_rank()

        def first_column(i, acc: pk.Acc[pk.int64], final):
            if final:
                down[e, i] = acc
            acc += a[e, i, 0]

        totals[e, team.team_rank()] = pk.parallel_scan(
            pk.TeamThreadRange(team, a.shape[1]), first_column
        )

        def row(i):
            def element(j, acc: pk.Acc[pk.int64], final):
                acc += a[e, i, j]
                if final:
                    along[e, i, j] = acc

            pk.parallel_scan(pk.ThreadVectorRange(team, i % 20), element)

        pk.parallel_for(pk.TeamThreadRange(team, a.shape[1]), row)

    a = RANDOM.integers(1, 100, (2, 75, 19))
    down, along, totals = np.zeros((2, 75), np.int64), np.zeros_like(a), np.zeros((2, 64), np.int64)
    policy = pk.TeamPolicy(2, threads, lanes)
    pk.parallel_for(policy, scans, a=a, down=down, along=along, totals=totals)
    np.testing.assert_array_equal(down, a[:, :, 0].cumsum(axis=1) - a[:, :, 0])
    is_scanned = np.arange(19) < (np.arange(75) % 20)[:, None]
    np.testing.assert_array_equal(along, a.cumsum(axis=2) * is_scanned)
    for row, total in zip(totals, a[:, :, 0].sum(axis=1), strict=True):
        assert set(row[row != 0]) == {total}


@pytest.mark.parametrize("threads", [pk.AUTO, 4])
def test_nested_ranges_of_several_axes_and_other_reducers(threads):
    @pk.workunit
    def extremes(team, a, doubled, out):
        e = team.league_rank()

        def double(i, j, k):
            doubled[e, i, j, k] = 2 * a[e, i, j, k]

        def greatest(i, j, best: pk.Max[float]):
            best.join(a[e, i, j, 0])

        pk.parallel_for(pk.TeamThreadMDRange(team, 3, a.shape[2], e + 1), double)
        most = pk.parallel_reduce(pk.TeamThreadMDRange(team, 3, a.shape[2]), greatest)
        if team.team_rank() == team.team_size() - 1:
            out[e] = most

    a = RANDOM.random((4, 3, 29, 4))
    doubled, out = np.zeros_like(a), np.zeros(4)
    pk.parallel_for(pk.TeamPolicy(4, threads), extremes, a=a, doubled=doubled, out=out)
    is_reached = np.arange(4) <= np.arange(4)[:, None, None, None]
    np.testing.assert_array_equal(doubled, 2 * a * is_reached)
    np.testing.assert_array_equal(out, a[..., 0].max(axis=(1, 2)))


@pytest.mark.oclgrind
def test_tiled_matrix_multiply_in_scratch():
    @pk.workunit
    def multiply(team, a, b, c):
        n = len(a)
        row = team.league_rank() // (n // 4) * 4 + team.team_rank() // 4
        column = team.league_rank() % (n // 4) * 4 + team.team_rank() % 4
        left: pk.ScratchView2D[float] = pk.ScratchView2D(team.team_scratch(0), 4, 4)
        right: pk.ScratchView2D[float] = pk.ScratchView2D(team.team_scratch(0), 4, 4)
        total = 0.0
        for start in range(0, n, 4):
            left[row % 4, column % 4] = a[row, start + column % 4]
            right[row % 4, column % 4] = b[start + row % 4, column]
            team.team_barrier()
            for k in range(4):
                total += left[row % 4, k] * right[k, column % 4]
            team.team_barrier()
        c[row, column] = total

    a, b, c = whole_numbers(12, 12), whole_numbers(12, 12), np.zeros((12, 12))
    size = 2 * pk.ScratchView2D[float].shmem_size(4, 4)
    pk.parallel_for(
        pk.TeamPolicy(9, 16).set_scratch_size(0, pk.PerTeam(size)), multiply, a=a, b=b, c=c
    )
    np.testing.assert_array_equal(c, a @ b)


@pk.workunit
def reverse_through_scratch(team, a, out):
    e, n = team.league_rank(), a.shape[1]
    flags: pk.ScratchView1D[pk.int8] = pk.ScratchView1D(team.team_scratch(0), 3)
    near: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0), n)
    far: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(1), n)

    def fill(j):
        near[j] = a[e, j]
        far[j] = 10 * a[e, j]
        if j < 3:
            flags[j] = j

    def drain(j):
        out[e, j] = near[n - 1 - j] + far[n - 1 - j] + flags[2]

    pk.parallel_for(pk.TeamThreadRange(team, n), fill)
    team.team_barrier()
    pk.parallel_for(pk.TeamThreadRange(team, n), drain)


@pytest.mark.parametrize(
    ("threads", "league", "length"),
    [
        pytest.param(pk.AUTO, 3, 50, marks=pytest.mark.oclgrind),
        pytest.param(4, 40, 50, marks=pytest.mark.oclgrind),
        (4, 3, 600_000),
    ],
)
def test_scratch_at_both_levels_and_beyond_local_memory(threads, league, length):
    a = whole_numbers(league, length)
    out, size = np.zeros_like(a), pk.ScratchView1D[float].shmem_size(length)
    policy = pk.TeamPolicy(league, threads).set_scratch_size(1, pk.PerTeam(size))
    policy.set_scratch_size(0, pk.PerTeam(size + pk.ScratchView1D[pk.int8].shmem_size(3)))
    pk.parallel_for(policy, reverse_through_scratch, a=a, out=out)
    np.testing.assert_array_equal(out, 11 * a[:, ::-1] + 2)


def test_taking_more_scratch_than_the_policy_gave_is_an_error():
    a = whole_numbers(2, 5000)
    policy = pk.TeamPolicy(2, 4).set_scratch_size(0, pk.PerTeam(64))
    with pytest.raises(ValueError, match="40000 bytes of scratch"):
        pk.parallel_for(policy, reverse_through_scratch, a=a, out=np.zeros_like(a))


@pytest.mark.oclgrind
@pytest.mark.parametrize(("threads", "lanes"), [(pk.AUTO, 8), (3, 4)])
def test_each_thread_has_its_own_thread_scratch(threads, lanes):
    @pk.workunit
    def mirror(team, a, out):
        e, n = team.league_rank(), a.shape[2]
        own: pk.ScratchView1D[float] = pk.ScratchView1D(team.thread_scratch(0), n)

        def row(i):
            def fill(j):
                own[j] = a[e, i, j]

            def drain(j):
                out[e, i, j] = own[n - 1 - j]

            pk.parallel_for(pk.ThreadVectorRange(team, n), fill)
            pk.parallel_for(pk.ThreadVectorRange(team, n), drain)

        pk.parallel_for(pk.TeamThreadRange(team, a.shape[1]), row)

    a = whole_numbers(2, 8, 13)
    out, size = np.zeros_like(a), pk.ScratchView1D[float].shmem_size(13)
    policy = pk.TeamPolicy(2, threads, lanes).set_scratch_size(0, pk.PerThread(size))
    pk.parallel_for(policy, mirror, a=a, out=out)
    np.testing.assert_array_equal(out, a[:, :, ::-1])


def test_scratch_with_no_extent_needs_no_size():
    @pk.workunit
    def unused(team, acc):
        nothing: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0))
        acc += team.league_rank()

    assert pk.parallel_reduce(pk.TeamPolicy(5, pk.AUTO), unused) == 10


@pytest.mark.oclgrind
def test_threads_that_return_or_break_do_not_hold_up_a_barrier():
    @pk.workunit
    def tree_sum(team, a, lengths):
        e, rank = team.league_rank(), team.team_rank()
        left = lengths[e]
        if rank >= left:
            return
        while left > 1:
            half = (left + 1) // 2
            if rank >= half:
                break
            if rank + half < left:
                a[e, rank] += a[e, rank + half]
            team.team_barrier()
            left = half

    a, lengths = whole_numbers(4, 16), np.array([16, 1, 11, 0])
    expected = [row[: max(length, 1)].sum() for row, length in zip(a, lengths, strict=True)]
    pk.parallel_for(pk.TeamPolicy(4, 16), tree_sum, a=a, lengths=lengths)
    np.testing.assert_array_equal(a[:, 0], expected)


@pytest.mark.oclgrind
@pytest.mark.parametrize(("threads", "lanes"), [(pk.AUTO, pk.AUTO), (4, 8)])
def test_the_first_failure_in_a_team_is_raised(threads, lanes):
    @pk.workunit
    def gather(team, where, x, out):
        e = team.league_rank()

        def row(i, total):
            def term(j, part):
                part += x[where[e, i, j]]

            total += pk.parallel_reduce(pk.ThreadVectorRange(team, where.shape[2]), term)

        done = 0.0
        while done < 100:
            done += pk.parallel_reduce(pk.TeamThreadRange(team, where.shape[1]), row)
            team.team_barrier()
        if team.team_rank() == 0:
            out[e] = done

    where, out = np.zeros((3, 6, 20), np.int64), np.zeros(3)
    policy, arguments = pk.TeamPolicy(3, threads, lanes), {"x": np.full(5, 0.25), "out": out}
    pk.parallel_for(policy, gather, where=where, **arguments)
    assert out.tolist() == [120] * 3
    where[1, 3, 7], where[1, 3, 8], where[1, 4, 0], where[2, 0, 0] = 71, 72, 73, 74
    with pytest.raises(IndexError, match="71"):
        pk.parallel_for(policy, gather, where=where, **arguments)


def test_a_team_prints_once_and_in_order(capfd):
    @pk.workunit
    def speak(team, a):
        e = team.league_rank()

        def term(j, total):
            total += a[j]

        def say(j):
            print(e, j)

        print(e, "sum", pk.parallel_reduce(pk.TeamThreadRange(team, len(a)), term))
        pk.parallel_for(pk.ThreadVectorRange(team, 2), say)

    pk.parallel_for(pk.TeamPolicy(2, pk.AUTO, 8), speak, a=np.ones(40))
    pk.fence()
    lines = [f"{e} {text}" for e in range(2) for text in ("sum 40.0", 0, 1)]
    assert capfd.readouterr().out.splitlines() == lines


def test_a_team_too_large_for_the_device_states_the_limit():
    y, a, x = np.ones(2), np.ones((2, 2)), np.ones(2)
    with pytest.raises((ValueError, pk.GranumError), match=r"1000000.* at most \d+"):
        pk.parallel_reduce(pk.TeamPolicy(2, 10**6, 1), quadratic_form, y=y, a=a, x=x)


def test_a_large_league_and_an_empty_one():
    y, a, x = whole_numbers(70_001), whole_numbers(70_001, 3), whole_numbers(3)
    for league in (70_001, 0):
        total = pk.parallel_reduce(pk.TeamPolicy(league, pk.AUTO), quadratic_form, y=y, a=a, x=x)
        assert total == y[:league] @ a[:league] @ x
