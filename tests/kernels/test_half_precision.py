"""float16 and bfloat16: stored in 16 bits, computed in float32, and rounded as NumPy rounds."""

import math
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import granum as pk
import granum.array_api as xp

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")
each_type = pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
in_both_spaces = pytest.mark.usefixtures("compiled_and_debug")


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def near_ties(dtype, wide):
    """Every value, each midpoint of two neighbours, and the floats on both sides of those."""
    values = every_value(dtype).astype(np.float64)
    sizes = np.unique(np.abs(values[np.isfinite(values)]))
    sizes = np.append(sizes, 2 * sizes[-1] - sizes[-2])
    ties = ((sizes[1:] + sizes[:-1]) / 2).astype(wide)
    around = np.concatenate([ties, np.nextafter(ties, wide(0)), np.nextafter(ties, wide(np.inf))])
    unsigned = np.dtype(f"u{around.itemsize}")
    noise = np.random.default_rng(0).integers(0, np.iinfo(unsigned).max, 20_000, unsigned)
    least_nan = (np.array([np.inf], wide).view(unsigned) + 1).view(wide)
    return np.concatenate([values.astype(wide), around, -around, noise.view(wide), least_nan])


def sampled(values):
    """The interpreter gets fewer values."""
    return values[::-97] if pk.get_default_space() is pk.Debug else values


def assert_same(actual, expected):
    """Equal bits, except that any NaN will do for a NaN."""
    actual = np.asarray(actual)
    assert actual.dtype == expected.dtype
    is_nan = np.isnan(expected.astype(np.float32))
    assert_array_equal(np.isnan(actual.astype(np.float32)), is_nan)
    bits = f"u{expected.itemsize}"
    assert_array_equal(actual[~is_nan].view(bits), expected[~is_nan].view(bits))


def normals(dtype, *shape):
    return np.random.default_rng(1).normal(size=shape).astype(dtype)


@pk.workunit
def copy(i, x, y):
    y[i] = x[i]


def copied(x, dtype):
    y = np.zeros(len(x), dtype)
    copy[len(x)](x, y)
    return y


@each_type
@in_both_spaces
def test_a_load_gives_the_float32_of_every_value(dtype):
    x = sampled(every_value(dtype))
    assert_same(copied(x, np.float32), x.astype(np.float32))


@each_type
def test_a_copy_keeps_every_bit(dtype):
    x = every_value(dtype)
    assert_array_equal(copied(x, dtype).view(np.uint16), x.view(np.uint16))


@each_type
@in_both_spaces
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_a_store_rounds_to_nearest_even(dtype, wide):
    if wide is np.float64:
        pytest.importorskip("ml_dtypes", "0.7", reason="older releases round twice")
    x = sampled(near_ties(dtype, wide))
    assert_same(copied(x, dtype), x.astype(dtype))


@each_type
def test_fastmath_changes_no_conversion(dtype):
    @pk.workunit(fastmath=True)
    def there_and_back(i, x, narrow, wide):
        narrow[i] = x[i]
        wide[i] = narrow[i]

    x = near_ties(dtype, np.float32)
    narrow, wide = np.zeros(len(x), dtype), np.zeros_like(x)
    there_and_back[len(x)](x, narrow, wide)
    assert_same(narrow, x.astype(dtype))
    assert_same(wide, x.astype(dtype).astype(np.float32))


@each_type
@in_both_spaces
@pytest.mark.oclgrind
def test_arithmetic_is_in_float32(dtype):
    @pk.workunit
    def update(i, scale, x, y, wide, whole):
        wide[i] = x[i] * y[i] * scale
        y[i] += x[i]
        whole[i] = 37 * i - 3000

    x, y = normals(dtype, 402)[::-2], 300 * normals(np.float32, 201)
    y, wide, whole = y.astype(dtype), np.zeros(201, np.float32), np.zeros(201, dtype)
    a, b = x.astype(np.float32), y.astype(np.float32)
    update[201](dtype(3), x, y, wide, whole)
    assert_same(wide, a * b * 3)
    assert_same(y, (a + b).astype(dtype))
    assert_same(whole, (37 * np.arange(201) - 3000).astype(dtype))


@each_type
@in_both_spaces
def test_rows_and_slices(dtype):
    @pk.workunit
    def rows(i, m, other, out, totals):
        row = m[i] if i % 2 else other[i]
        out[i, :] = row / 3
        out[i, 1:3] += m[i, :2]
        out[i, 4:].fill(0.1)
        totals[i, 0] = row.sum()
        totals[i, 1] = np.sum(row)
        totals[i, 2] = row @ row
        totals[i, 3] = sum(value * value for value in row)

    m, other = np.random.default_rng(2).integers(-250, 250, (2, 9, 40)).astype(dtype)
    out, totals = np.zeros_like(m), np.zeros((9, 4))
    rows[9](m, other, out, totals)
    chosen = np.where(np.arange(9)[:, None] % 2, m, other).astype(np.float32)
    expected = (chosen / 3).astype(dtype)
    expected[:, 1:3] = expected[:, 1:3].astype(np.float32) + m[:, :2].astype(np.float32)
    expected[:, 4:] = 0.1
    assert_same(out, expected)
    assert_array_equal(totals.T, [chosen.sum(1)] * 2 + [(chosen**2).sum(1)] * 2)


@in_both_spaces
def test_fields():
    @pk.workunit
    def swap(i, records):
        record = records[i]
        record["brain"], record["half"] = record["half"] / 3, record["brain"] / 3

    records = np.zeros(20, [("half", np.float16), ("id", np.int16), ("brain", ml_dtypes.bfloat16)])
    records["half"], records["id"], records["brain"] = np.arange(60.0).reshape(3, 20)
    half, brain = (records[name].astype(np.float32) for name in ("half", "brain"))
    swap[20](records)
    assert_same(records["half"], (brain / 3).astype(np.float16))
    assert_same(records["brain"], (half / 3).astype(ml_dtypes.bfloat16))
    assert_array_equal(records["id"], np.arange(20, 40))


@each_type
@in_both_spaces
def test_casts_and_annotations_round(dtype):
    element = pk.View([1], dtype).dtype

    @pk.workunit
    def casts(i, x, step: element, model: pk.View1D[element], loose: pk.View1D[float], out):
        declared: element = 0
        declared += x[i]
        out[i, 0] = dtype(x[i])
        out[i, 1] = element(x[i])
        out[i, 2] = model.dtype.type(x[i])
        out[i, 3] = x[i : i + 1].astype(loose.dtype)[0]
        out[i, 4] = declared
        out[i, 5] = step
        out[i, 6] = model.dtype == dtype and model.dtype != np.float32
        out[i, 7] = np.finfo(np.float16).max + np.finfo(np.float16).eps * 1024

    x, model, out = normals(np.float32, 50), np.zeros(1, dtype), np.zeros((50, 8))
    casts[50](x, 0.1, model, model, out)
    assert_array_equal(out[:, :5].T, [x.astype(dtype).astype(float)] * 5)
    assert_array_equal(out[:, 5:], [[float(dtype(0.1)), 1, 65505]] * 50)


@in_both_spaces
@pytest.mark.once
@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        (pk.float16, ml_dtypes.bfloat16),
        (pk.float16, np.float32),
        (pk.bfloat16, np.uint16),
        (pk.float32, np.float16),
        (pk.uint16, np.float16),
        (int, ml_dtypes.bfloat16),
    ],
)
def test_an_annotation_refuses_another_type(wanted, given):
    @pk.workunit
    def clear(i, x: pk.View1D[wanted]):
        x[i] = 0

    with pytest.raises(TypeError, match=np.dtype(given).name):
        clear[1](np.zeros(1, given))


def test_arrays_of_equal_width_are_told_apart():
    @pk.workunit
    def either(i, a, b, out):
        out[i] = (a if i else b)[0]

    types = [np.float16, ml_dtypes.bfloat16, np.uint16]
    for dtype in types:
        assert copied(pk.array(np.full(1, 3, dtype)), np.float32) == 3
    for other in types[1:]:
        with pytest.raises(pk.TranslationError):
            either[2](np.ones(1, np.float16), np.ones(1, other), np.zeros(2))


@each_type
@in_both_spaces
@pytest.mark.oclgrind
def test_contended_atomics_all_land(dtype):
    @pk.workunit
    def gather(i, out, counts, tickets):
        tickets[i] = pk.atomic_fetch_add(out, [0, i % 4], 0.5)
        pk.atomic_fetch_max(out, [1, i % 4], i % 200 - 300)
        pk.atomic_add(out, [2, i % 4], 1)
        counts[i % 4] -= 1
        if i < 4:
            pk.atomic_compare_exchange(out, [3, i], 0, 7)

    out = np.array([[0] * 4, [-math.inf] * 4, [math.nan, math.inf] * 2, [-0.0, 1, 0, 2]], dtype)
    counts, tickets = pk.View([4], dtype, trait=pk.Atomic), np.zeros(800)
    gather[800](out, counts, tickets)
    expected = [[100] * 4, range(-104, -100), [math.nan, math.inf] * 2, [7, 1, 7, 2]]
    assert_same(out, np.array(expected, float).astype(dtype))
    assert_same(counts, np.full(4, -200, dtype))
    assert_array_equal(np.sort(tickets.reshape(200, 4), 0).T, [np.arange(200) / 2] * 4)


@each_type
@in_both_spaces
def test_sums_and_scratch(dtype):
    element = pk.View([1], dtype).dtype

    @pk.workunit
    def thirds(team, total: pk.Acc[element], x):
        tile: pk.ScratchView1D[element] = pk.ScratchView1D(team.team_scratch(0), 4)
        tile[team.team_rank()] = x[team.league_rank()] / 3
        team.team_barrier()
        total += tile[3 - team.team_rank()]

    size = pk.PerTeam(pk.ScratchView1D[element].shmem_size(4))
    total = pk.parallel_reduce(
        pk.TeamPolicy(50, 4).set_scratch_size(0, size), thirds, x=np.full(50, 100, dtype)
    )
    assert total == 200 * float(dtype(100 / 3))


@each_type
def test_views(dtype):
    x = normals(dtype, 12)
    view = pk.View([3, 12], getattr(pk, np.dtype(dtype).name))
    view.fill(0.1)
    copy[12](pk.array(x), view[1, :])
    expected = np.full((3, 12), 0.1, dtype)
    expected[1] = x
    assert_same(view, expected)
    assert_same(pickle.loads(pickle.dumps(view)), expected)
    assert type(view[0, 0]) is dtype and view.dtype.__name__ in repr(view)
    wide = pk.astype(view, pk.float32)
    assert_same(wide, expected.astype(np.float32))
    assert_same(pk.astype(wide, dtype), expected)


@each_type
@pytest.mark.once
def test_the_array_library_refuses_them(dtype):
    view, wide = pk.View([3], dtype), xp.ones(3)
    for attempt in (
        lambda: view + view,
        lambda: pk.sum(view),
        lambda: pk.zeros(3, dtype=dtype),
        lambda: xp.asarray(np.zeros(3, dtype)),
        lambda: xp.astype(wide, dtype),
    ):
        with pytest.raises(TypeError, match=f"do not take {np.dtype(dtype).name}"):
            attempt()


@in_both_spaces
@pytest.mark.once
@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_torch_tensors_are_read_and_written_in_place(name):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(sampled(near_ties(getattr(pk, name).np_equiv, np.float32)).copy())
    narrow, wide = torch.zeros(len(x), 2, dtype=getattr(torch, name))[:, 1], torch.zeros_like(x)
    copy[len(x)](x, narrow)
    copy[len(x)](narrow, wide)
    expected = x.to(narrow.dtype).float().numpy()
    assert_same(narrow.float().numpy(), expected)
    assert_same(wide.numpy(), expected)
    view = pk.array(narrow)
    view[0] = 2.5
    assert view.dtype is getattr(pk, name) and narrow[0] == 2.5
