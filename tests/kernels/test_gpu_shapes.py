"""Kernels that the GPU schedule reshapes: batches, patches, packs, shared rows, bins and scans."""

import numpy as np
import pytest

import granum as pk

RANDOM = np.random.default_rng(5)


@pytest.mark.oclgrind
def test_softmax_of_short_and_long_rows():
    @pk.workunit
    def softmax(i, acc, a, out):
        n = a.shape[1]
        most = -np.inf
        for j in range(n):
            if a[i, j] > most:
                most = a[i, j]
        total = 0.0
        for j in range(n):
            out[i, j] = np.exp(a[i, j] - most)
            total += out[i, j]
        for j in range(n):
            out[i, j] /= total
            acc += out[i, j]

    for shape in [(70, 3), (19, 45), (9, 200), (2, 1100), (11, 900)]:
        a, out = RANDOM.normal(size=shape), np.zeros(shape)
        assert pk.parallel_reduce(len(a), softmax, a=a, out=out) == pytest.approx(len(a))
        np.testing.assert_allclose(out, np.exp(a) / np.exp(a).sum(axis=1, keepdims=True))


@pytest.mark.oclgrind
def test_sparse_rows_and_their_first_bad_column():
    @pk.workunit
    def product(i, starts, columns, x, y):
        if starts[i] < starts[i + 1]:
            total = y[i]
            for k in range(starts[i], starts[i + 1]):
                total += x[columns[k]]
            y[i] = total
        else:
            y[i] = -1

    lengths = RANDOM.integers(0, 70, 50) * (np.arange(50) % 7 != 0)
    starts = np.concatenate([[0], lengths.cumsum()])
    columns, x, y = RANDOM.integers(-9, 9, starts[-1]), np.arange(9.0), np.ones(50)
    pk.parallel_for(50, product, starts=starts, columns=columns, x=x, y=y)
    rows = np.split(x[columns], starts[1:-1])
    assert y.tolist() == [1 + row.sum() if len(row) else -1 for row in rows]

    columns[507:] = 1000 + np.arange(len(columns) - 507)
    with pytest.raises(IndexError, match="1000"):
        pk.parallel_for(50, product, starts=starts, columns=columns, x=x, y=y)


@pytest.mark.parametrize("count", [pytest.param(3000, marks=pytest.mark.oclgrind), 1_000_003])
def test_histograms_small_and_large(count):
    @pk.workunit
    def histograms(i, keys, counts, table, wide, halves):
        key = keys[i]
        pk.atomic_add(counts, [key % 7], 1)
        pk.atomic_fetch_sub(table, [key % 3, key % 5], key << 28)
        pk.atomic_add(wide, [key], 1)
        pk.atomic_add(halves, [key % 100], 0.5)

    keys = RANDOM.integers(0, 50_000, count)
    counts, wide, halves = np.ones(7, np.int32), np.zeros(50_000, np.uint32), np.zeros(100)
    table, expected = np.zeros((5, 6), np.int64).T[::2], np.zeros((3, 5), np.int64)
    arrays = {"counts": counts, "table": table, "wide": wide, "halves": halves}
    pk.parallel_for(count, histograms, keys=keys, **arrays)
    np.subtract.at(expected, (keys % 3, keys % 5), keys << 28)
    np.testing.assert_array_equal(table, expected)
    np.testing.assert_array_equal(counts, 1 + np.bincount(keys % 7))
    np.testing.assert_array_equal(wide, np.bincount(keys, minlength=50_000))
    np.testing.assert_array_equal(halves, np.bincount(keys % 100) / 2)


def test_tiles_cover_ranges_of_every_shape_once():
    @pk.workunit
    def transpose(i, j, k, a, out):
        out[k, j, i] += a[i, j, k]

    for shape in [(1, 1, 1), (5000, 1, 2), (2, 3, 1500), (33, 65, 9), (1, 2049, 1), (300, 2, 70)]:
        a, out = RANDOM.random(shape), np.zeros(shape[::-1])
        pk.parallel_for(pk.MDRangePolicy([0, 0, 0], list(shape)), transpose, a=a, out=out)
        np.testing.assert_array_equal(out, a.T)


@pytest.mark.parametrize("count", [pytest.param(4500, marks=pytest.mark.oclgrind), 3_000_001])
def test_a_scan_in_place_over_many_groups(count):
    @pk.workunit
    def running(i, acc: pk.Acc[pk.int64], final, a):
        acc += a[i]
        if final:
            a[i] = acc

    a = RANDOM.integers(-1000, 1000, count)
    expected = a.cumsum()
    assert pk.parallel_scan(count, running, a=a) == expected[-1]
    np.testing.assert_array_equal(a, expected)


@pytest.mark.oclgrind
def test_sums_down_few_columns_and_many():
    @pk.workunit
    def column_sums(j, acc, a, out):
        total = 1.0
        for i in range(len(a)):
            total += a[i, j]
        out[j] = total
        acc += total

    for shape in [(300, 5), (40, 70), (3, 1500)]:
        a, out = RANDOM.integers(0, 9, shape), np.zeros(shape[1])
        assert pk.parallel_reduce(len(out), column_sums, a=a, out=out) == a.sum() + len(out)
        np.testing.assert_array_equal(out, 1 + a.sum(axis=0))


@pytest.mark.parametrize(
    "shape", [pytest.param((2, 35, 3, 70), marks=pytest.mark.oclgrind), (3, 701, 5, 333)]
)
def test_batched_products_with_ragged_edges(shape):
    @pk.workunit
    def product(e, i, j, a, b, c):
        total = c[e, i, j]
        for k in range(b.shape[1]):
            if a[e, i, k] > 0:
                total += a[e, i, k] * b[e, k, j]
        c[e, i, j] = total

    count, n, inner, m = shape
    a, b = RANDOM.integers(-9, 9, (count, n, inner)), RANDOM.integers(-9, 9, (count, inner, m))
    c = np.ones((count, n, m))
    pk.parallel_for(pk.MDRangePolicy([0, 0, 0], list(c.shape)), product, a=a, b=b, c=c)
    np.testing.assert_array_equal(c, 1 + np.maximum(a, 0) @ b)


@pytest.mark.parametrize("count", [pytest.param(1100, marks=pytest.mark.oclgrind), 200_003])
def test_the_nearest_centre_of_many_points(count):
    @pk.workunit
    def nearest(i, points, centres, labels):
        least, label = np.inf, 0
        for c in range(len(centres)):
            if abs(points[i] - centres[c]) < least:
                least, label = abs(points[i] - centres[c]), c
        labels[i] = label

    points, centres, labels = RANDOM.random(count), RANDOM.random(5), np.zeros(count, np.int8)
    pk.parallel_for(count, nearest, points=points, centres=centres, labels=labels)
    np.testing.assert_array_equal(labels, np.abs(points[:, None] - centres).argmin(axis=1))


@pytest.mark.oclgrind
def test_a_periodic_stencil_away_from_the_origin():
    @pk.workunit
    def sweep(i, j, k, u, v, n):
        v[i, j, k] = u[i - 1, j, k] + u[i, (j + 1) % n, k] + u[i, j - 1, k - 1] - u[i, j, k + 1]

    u, v = RANDOM.integers(0, 99, (4, 20, 11)), np.zeros((4, 20, 11), np.int64)
    pk.parallel_for(pk.MDRangePolicy([1, 1, 1], [4, 20, 10]), sweep, u=u, v=v, n=20)
    expected = np.roll(u, 1, 0) + np.roll(u, -1, 1) + np.roll(u, 1, (1, 2)) - np.roll(u, -1, 2)
    np.testing.assert_array_equal(v[1:, 1:, 1:-1], expected[1:, 1:, 1:-1])
    assert not v[0].any() and not v[:, 0].any() and not v[..., ::10].any()


@pytest.mark.parametrize(
    "shape", [pytest.param((41, 263), marks=pytest.mark.oclgrind), (1003, 777)]
)
@pytest.mark.parametrize(("source", "target"), [(np.uint8, np.uint8), (np.int16, np.float32)])
def test_a_filter_over_small_elements_at_odd_addresses(shape, source, target):
    @pk.workunit
    def edges(i, j, image, table, out, marks):
        slope = image[i - 1, j + 2] - image[i + 1, j - 1] + 2 * image[i, j]
        out[i, j] = table[slope & 15] + image[0, j]
        if slope < 0:
            marks[i, j] = True

    image, table = RANDOM.integers(-500, 500, shape).astype(source), np.arange(16) * 3
    out, marks = np.zeros(shape, target), np.zeros(shape, bool)
    edges[pk.MDRangePolicy([1, 1], [shape[0] - 1, shape[1] - 2])](image, table, out, marks)
    wide = image.astype(int)
    slope = wide[:-2, 3:] - wide[2:, :-3] + 2 * wide[1:-1, 1:-2]
    expected = (table[slope & 15] + wide[0, 1:-2]).astype(target)
    np.testing.assert_array_equal(out, np.pad(expected, [(1, 1), (1, 2)]))
    np.testing.assert_array_equal(marks, np.pad(slope < 0, [(1, 1), (1, 2)]))


@pytest.mark.parametrize("count", [pytest.param(9001, marks=pytest.mark.oclgrind), 2_000_003])
def test_a_long_row_of_booleans(count):
    @pk.workunit
    def rises(i, a, out):
        out[i] = a[i + 1] and not a[i]

    a, out = (RANDOM.random(count + 4) < 0.5)[3:], np.zeros(count + 1, bool)
    rises[count](a, out)
    np.testing.assert_array_equal(out, np.append(a[1:] & ~a[:-1], False))


@pytest.mark.parametrize(
    "shape", [pytest.param((131, 19, 140), marks=pytest.mark.oclgrind), (901, 37, 803)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_distances_between_rows_and_columns(shape, dtype):
    @pk.workunit
    def distances(i, j, a, b, out):
        for k in range(1, len(b)):
            out[i, j] += (a[i, k] - b[k - 1, j]) ** 2

    n, inner, m = shape
    a, b = (RANDOM.integers(-9, 9, size).astype(dtype) for size in [(n, inner), (inner, m)])
    out = np.ones((n, m), dtype)
    distances[pk.MDRangePolicy([2, 3], [n, m])](a, b, out)
    expected = sum((a[2:, k, None] - b[k - 1, 3:]) ** 2 for k in range(1, inner))
    np.testing.assert_array_equal(out, 1 + np.pad(expected, [(2, 0), (3, 0)]))


@pytest.mark.parametrize("count", [pytest.param(71, marks=pytest.mark.oclgrind), 1501])
@pytest.mark.parametrize("fastmath", [False, True])
def test_all_pairs(count, fastmath):
    @pk.workunit(fastmath=fastmath)
    def field(i, x, out):
        total = 0.0
        for j in range(len(x)):
            if i != j:
                apart = x[j] - x[i]
                square = apart * apart + 0.01
                total += apart / (square * np.sqrt(square)) + 1
        out[i] += total

    x, out = RANDOM.random(count), np.ones(count)
    field[pk.RangePolicy(2, count)](x, out)
    apart = x - x[2:, None]
    expected = (apart * (apart**2 + 0.01) ** -1.5).sum(axis=1) + count - 1
    np.testing.assert_allclose(out, np.pad(expected, (2, 0)) + 1, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_quotients_and_roots_in_batches_are_correctly_rounded(dtype):
    @pk.workunit
    def divide(i, a, b, out):
        out[i] = a[i] / b[i]

    @pk.workunit
    def root(i, a, out):
        out[i] = np.sqrt(a[i])

    info, count = np.finfo(dtype), 1 << 20
    extremes = [
        0,
        -0.0,
        np.inf,
        np.nan,
        info.max,
        info.tiny,
        info.smallest_subnormal,
        1 - info.epsneg,
    ]
    with np.errstate(all="ignore"):
        # Neighbours have like exponents, so that most batches have no extreme operand.
        powers = np.arange(info.minexp - info.nmant, info.maxexp)
        exponents = RANDOM.choice(powers, (2, count >> 11)).repeat(1 << 11, axis=1)
        a, b = np.ldexp(RANDOM.uniform(1, 2, (2, count)), exponents).astype(dtype)
        a[::4099], b[::4111] = (RANDOM.choice(extremes, len(a[::step])) for step in (4099, 4111))
        b[::3] *= -1
        quotients, roots = np.empty_like(a), np.empty_like(a)
        divide[count](a, b, quotients)
        root[count](a, roots)
        for found, expected in [(quotients, a / b), (roots, np.sqrt(a))]:
            np.testing.assert_array_equal(found, expected)
            assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


@pytest.mark.oclgrind
def test_neighbour_lists_with_a_negative_entry_and_a_bad_one():
    @pk.workunit
    def mix(i, counts, lists, x, out):
        value = 0
        for k in range(counts[i]):
            value = value * 3 % 1001 + x[lists[k, i]]
            out[k + 1, i] = out[k, i] + value

    counts, lists = RANDOM.integers(0, 24, 70), RANDOM.integers(-1, 30, (23, 70)).astype(np.int32)
    x, out = RANDOM.integers(0, 99, 30), np.zeros((24, 70), int)
    expected, value = out.copy(), 0
    for k in range(23):
        value = value * 3 % 1001 + x[lists[k]]
        expected[k + 1] = (expected[k] + value) * (k < counts)
    mix[70](counts, lists, x, out)
    np.testing.assert_array_equal(out, expected)

    counts[5], lists[9:11, 5] = 20, (31, 32)
    with pytest.raises(IndexError, match="31"):
        mix[70](counts, lists, x, out)


@pytest.mark.oclgrind
def test_a_while_loop_stops_at_its_limit_or_before():
    @pk.workunit
    def halvings(i, limits, out):
        count, value = 1, 1 << i % 40
        while count < limits[i] and value > 1:
            value //= 2
            count += 1
        out[i] = count

    limits, out = RANDOM.integers(-3, 45, 300), np.zeros(300, int)
    limits[:2] = -(2**63), 2**63 - 1
    halvings[300](limits, out)
    np.testing.assert_array_equal(out, limits.clip(1, 1 + np.arange(300) % 40))


@pytest.mark.oclgrind
def test_a_guarded_stencil_and_remainders_of_any_size():
    @pk.workunit
    def sweep(i, j, u, v, n, period):
        if 0 < i < n - 1:
            v[i, j] = u[i - 1, j] - u[i + 1, j - 1]
        else:
            v[i, j] = u[(i - 1 + n) % n, j]
        v[i, j] += u[(i + 2) % period, j] + u[(i - 1 + period) % period, (j - 9) % period]

    u, v = RANDOM.integers(0, 99, (37, 40)), np.zeros((37, 40), int)
    i, j = np.indices(u.shape)
    inner = np.roll(u, 1, 0) - np.roll(u, (-1, 1), (0, 1)) * ((0 < i) & (i < 36))
    for period in [37, 3, -20]:
        sweep[u.shape](u, v, 37, period)
        far = u[(i + 2) % period, j] + u[(i - 1) % period, (j - 9) % period]
        np.testing.assert_array_equal(v, inner + far)


@pytest.mark.parametrize("width", [pytest.param(2048, marks=pytest.mark.oclgrind), 1 << 18])
def test_a_wide_image_of_few_rows(width):
    @pk.workunit
    def brighten(i, j, image, out):
        out[i, j] = image[i, j] + 1

    image = RANDOM.integers(0, 99, (9, width), np.uint8)
    for rows in [7, 8]:
        out = np.zeros_like(image)
        brighten[rows, width](image, out)
        np.testing.assert_array_equal(out, np.pad(image[:rows] + 1, [(0, 9 - rows), (0, 0)]))


@pytest.mark.oclgrind
def test_a_remainder_whose_divisor_changes_from_row_to_row():
    @pk.workunit
    def wrap(i, j, periods, out):
        loaded = (i + 1) % ((periods[i] & 7) + 1)
        computed = (i + 1) % (((i & 3) == 1) * -60 + 61)
        out[i, j] = loaded + computed

    periods, out, i = RANDOM.integers(0, 8, 16), np.zeros((16, 3), int), np.arange(16)
    wrap[out.shape](periods, out)
    assert (out.T == (i + 1) % (periods + 1) + (i + 1) % np.where(i % 4 == 1, 1, 61)).all()


@pytest.mark.oclgrind
def test_a_team_returns_from_a_counting_loop():
    @pk.workunit
    def fill(team, out, limit):
        i, count = team.league_rank(), 0
        if i > 0:
            while True:
                if not count < limit:
                    return
                count += 1

        def one(j):
            out[i, j] = 1

        pk.parallel_for(pk.TeamThreadRange(team, 4), one)

    out = np.zeros((3, 4))
    pk.parallel_for(pk.TeamPolicy(3, pk.AUTO), fill, out=out, limit=20)
    assert out.sum(axis=1).tolist() == [4, 0, 0]


@pytest.mark.oclgrind
def test_a_load_is_not_made_if_guards_skip_every_trip():
    @pk.workunit
    def in_order(i, a, x, far, out):
        value = 1
        for j in range(a.shape[1]):
            if j != 0:
                if j != 1:
                    value = value * 3 + x[far] + a[i, j]
        out[i] = value

    @pk.workunit
    def shared(i, a, x, far, out):
        total = 1
        for j in range(a.shape[1]):
            if j != 0:
                if j != 1:
                    total += a[i, j] * x[far]
        out[i] = total

    @pk.workunit
    def in_teams(team, a, x, far, out):
        def term(j, total: pk.Acc[int]):
            if j != 0:
                if j != 1:
                    total += a[0, j] * x[far]

        out[team.league_rank()] = pk.parallel_reduce(pk.TeamThreadRange(team, a.shape[1]), term)

    # The index is far enough for a stray load to fault.
    x, far, a, out = np.ones(1, int), 2**29, np.ones((5, 2), int), np.zeros(5, int)
    for kernel in (in_order, shared):
        out[:] = 0
        kernel[5](a, x, far, out)
        assert out.tolist() == [1] * 5
    in_teams[pk.TeamPolicy(5, pk.AUTO)](a, x, far, out)
    assert out.tolist() == [0] * 5


@pytest.mark.oclgrind
def test_a_remainder_of_a_sum_that_wraps():
    @pk.workunit
    def rotate(i, j, period, out):
        place = (i + period) % period
        out[i, j] = place + place // 2

    out, i = np.zeros((40, 3), int), np.arange(40)
    for period in [2**63 - 1, 2**63 - 21, 2**62, 2**62 - 1, 100]:
        rotate[out.shape](period, out)
        place = (i + period) % period
        assert (out.T == place + place // 2).all()
