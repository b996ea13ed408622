"""Float32 programs on a device with no float64 and no 64-bit atomics, such as Apple's GPUs.

Mesa's rusticl is one, and CONTRIBUTING.md says how to run these tests on it.
"""

import math
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import granum as pk
import granum.array_api as xp

INFO = xp.__array_namespace_info__()
RANDOM = np.random.default_rng(6)

pytestmark = [
    pytest.mark.skipif(
        os.environ.get("GRANUM_DEVICE") != "rusticl" and "float64" in INFO.dtypes(),
        reason="the device has float64",
    ),
    pytest.mark.filterwarnings("ignore:the device has no float64"),
]


def test_only_the_first_kernel_that_loses_precision_warns(tmp_path):
    program = """\
        import numpy as np
        import granum as pk

        @pk.workunit
        def scale(i, a, x):
            x[i] = a * x[i] + 0.5

        @pk.workunit
        def dot(i, acc, x, y):
            acc += x[i] * y[i]

        x = np.full(10**7, 0.25, np.float32)
        pk.parallel_for(len(x), scale, a=2.0, x=x)
        print(pk.parallel_reduce(len(x), dot, x=x, y=x))
        print(pk.parallel_reduce(4, lambda i, acc: acc + i / 2))
        """
    (tmp_path / "dot.py").write_text(textwrap.dedent(program))
    command = [sys.executable, "-W", "always", "dot.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["10000000.0", "3.0"]
    assert result.stderr.count("RuntimeWarning") == 1
    assert "dot.py:10: RuntimeWarning: the device has no float64, so `dot`" in result.stderr


def test_python_floats_compute_in_float32():
    weights = [0.25, 0.5, 2.0]

    @pk.workunit
    def mixed(i, step: float, counts, x, out):
        total: float = 0
        local = np.zeros(3)
        for k in range(3):
            local[(i + k) % 3] = weights[(i + k) % 3] * step
            total += local[(i + k) % 3]
        out[i] = total + math.sqrt(i) + i / 7 + counts[i] * x[i] + np.interp(x[i], (0, 1), (2, 4))

    counts, x = np.arange(50, dtype=np.int32), RANDOM.random(50, np.float32)
    out = np.zeros_like(x)
    mixed[50](0.1, counts, x, out)
    expected = 0.275 + np.sqrt(counts) + counts / 7 + counts * x + 2 + 2 * x
    np.testing.assert_allclose(out, expected, rtol=1e-6)


def test_integer_results_stay_exact():
    @pk.workunit
    def roots(i, n, out):
        out[i] = math.isqrt(n[i])

    n = RANDOM.integers(0, 3 * 10**9, 200) ** 2 + RANDOM.integers(0, 2, 200) * -1
    n[:4], out = (0, 1, 3, 2**63 - 1), np.zeros_like(n)
    roots[200](n, out)
    assert out.tolist() == list(map(math.isqrt, n.tolist()))


def test_a_random_fraction_stays_below_one():
    @pk.workunit
    def fractions(i, bits, out):
        out[i, 0] = int(bits[i]) * 2.0**-53
        out[i, 1] = int(bits[i] >> 21) / 2**32

    bits, out = np.array([2**52, 2**53 - 1, 2**53, 2**54]), np.zeros((4, 2), np.float32)
    fractions[4](bits, out)
    assert out.T.tolist() == [[0.5, np.nextafter(np.float32(1), 0), 1, 2]] * 2


@pytest.mark.parametrize("space", [pk.OpenMP, pk.Serial])
def test_reductions_and_scans(space):
    @pk.workunit
    def summary(i, total, count: pk.Acc[int], lowest: pk.MinLoc[float], x):
        total += x[i]
        count += 2**33
        lowest.join(x[i], i)

    @pk.workunit
    def running(i, acc, final, x, out):
        acc += x[i]
        if final:
            out[i] = acc

    x = RANDOM.integers(-99, 100, 20_001).astype(np.float32)
    out, policy = np.zeros_like(x), pk.RangePolicy(space, 0, len(x))
    expected = x.sum(), len(x) * 2**33, (x.min(), x.argmin())
    assert pk.parallel_reduce(policy, summary, x=x) == expected
    assert pk.parallel_scan(policy, running, x=x, out=out) == x.sum()
    np.testing.assert_array_equal(out, x.cumsum())


def test_reducers_that_the_body_implies():
    @pk.workunit
    def search(i, found, x, wanted):
        if x[i] == wanted:
            found = 1

    x = np.arange(5000, dtype=np.float32)
    assert [pk.parallel_reduce(5000, search, x=x, wanted=it) for it in (4321, -1)] == [1, 0]
    assert pk.parallel_reduce(5000, lambda i, acc: max(acc, x[i])) == 4999


@pytest.mark.parametrize("threads", [pk.AUTO, 4])
def test_teams_with_scratch(threads):
    @pk.workunit
    def row_sums(team, a, out):
        row = team.league_rank()
        halves: pk.ScratchView1D[float] = pk.ScratchView1D(team.team_scratch(0), 9)

        def fill(j):
            halves[j] = a[row, j] / 2

        pk.parallel_for(pk.TeamThreadRange(team, 9), fill)
        team.team_barrier()
        total = pk.parallel_reduce(pk.TeamThreadRange(team, 9), lambda j, acc: acc + halves[8 - j])
        if team.team_rank() == 0:
            out[row] = total

    a, out = RANDOM.integers(0, 99, (5, 9)).astype(np.float32), np.zeros(5, np.float32)
    row_sums[pk.TeamPolicy(5, threads).set_scratch_size(0, pk.PerTeam(72))](a, out)
    np.testing.assert_array_equal(out, a.sum(axis=1) / 2)


def test_print(capfd):
    @pk.workunit
    def speak(i):
        print(i << 40, i / 4)

    speak[3]()
    pk.fence()
    assert capfd.readouterr().out.splitlines() == [f"{i << 40} {i / 4}" for i in range(3)]


def test_the_lowest_failing_iteration_is_raised():
    @pk.workunit
    def gather(i, first, x):
        if i >= first:
            x[0] = x[(i << 20) + 5]

    for first, count in [(0, 5000), (4321, 100_000), (2**24 + 7, 2**24 + 8)]:
        with pytest.raises(IndexError, match=f"index {(first << 20) + 5} "):
            gather[count](first, np.zeros(1, np.float32))


def test_atomics():
    @pk.workunit
    def histogram(i, keys, sums, wide):
        pk.atomic_add(sums, [keys[i]], 0.5)
        pk.atomic_fetch_sub(wide, [keys[i]], i << 20)

    @pk.workunit
    def tickets(i, counter, out):
        out[i] = pk.atomic_fetch_add(counter, [0], 1)

    for bins in (7, 9000):
        keys, sums, wide = RANDOM.integers(0, bins, 9000), np.zeros(bins, "f4"), np.zeros(bins, int)
        histogram[9000](keys, sums, wide)
        np.testing.assert_array_equal(sums, np.bincount(keys, minlength=bins) / 2)
        np.testing.assert_array_equal(wide, -np.bincount(keys, np.arange(9000) << 20, bins))
    with pytest.raises(pk.DeviceError, match=r"(?s)64-bit atomics.*int32.*atomic_fetch_add"):
        tickets[4](np.zeros(1, int), np.zeros(4, int))


def test_float64_that_is_asked_for_is_refused_with_a_remedy():
    @pk.workunit
    def scale(i, a, x):
        x[i] *= a

    @pk.workunit
    def cast(i, x):
        x[i] = np.float64(x[i]) / 3

    @pk.workunit
    def annotated(i, acc: pk.Acc[pk.double], x):
        acc += x[i]

    x = np.ones(4, np.float32)
    with pytest.raises(pk.DeviceError, match=r"(?s)`x` holds float64.*astype\(np.float32\)"):
        scale[4](2.0, np.ones(4))
    with pytest.raises(pk.DeviceError, match=r"(?s)use float32.*np.float64\(x\[i\]\)"):
        cast[4](x)
    with pytest.raises(pk.DeviceError, match="use float32"):
        annotated[4](x)
    with pytest.raises(pk.DeviceError, match="use float32"):
        scale[4](np.float64(2), x)
    assert x.tolist() == [1] * 4


def test_the_array_library_reports_the_types_of_the_device():
    assert set(INFO.dtypes(kind=("real floating", "complex floating"))) == {"float32", "complex64"}
    assert "float64" in INFO.dtypes(device=pk.Debug)
    defaults = INFO.default_dtypes()
    assert (defaults["real floating"], defaults["complex floating"]) == (xp.float32, xp.complex64)
    made = [xp.zeros(2), xp.ones(2), xp.full(2, 0.5), xp.asarray([[1, 0.5]]), xp.eye(2)]
    made += [xp.arange(2.0), xp.linspace(0, 1, 3), xp.arange(2) / 2]
    assert [it.dtype for it in made] == [xp.float32] * len(made)
    assert xp.asarray(1j).dtype == xp.complex64
    with pytest.raises(pk.DeviceError, match="float32"):
        float(xp.sum(xp.asarray(np.ones(3)) + 1))


@pytest.mark.parametrize(
    "compute",
    [
        lambda xp, a, n: xp.sum(a * a + 0.5),
        lambda xp, a, n: xp.mean(a, axis=0),
        lambda xp, a, n: xp.std(a, axis=1),
        lambda xp, a, n: xp.var(n),
        lambda xp, a, n: xp.cumulative_sum(xp.reshape(a, (-1,))),
        lambda xp, a, n: a.T @ a,
        lambda xp, a, n: xp.sqrt(xp.abs(n)) + xp.linspace(1, 2, 60),
        lambda xp, a, n: xp.abs(xp.exp(a * 1j) + 2),
        lambda xp, a, n: n % 7 + n // 3 % 1000,
    ],
)
def test_the_array_library_computes_without_float64(compute):
    a = RANDOM.integers(0, 9, (300, 60)).astype(np.float32)
    n = RANDOM.integers(-(2**31) + 1, 2**31, 60, np.int32)
    found = compute(xp, xp.asarray(a), xp.asarray(n))
    np.testing.assert_allclose(np.asarray(found), compute(np, a, n), rtol=1e-5)


def test_functions_of_views():
    values = RANDOM.random(500, np.float32)
    view = pk.array(values)
    assert pk.sum(pk.exp(view)) == pytest.approx(np.exp(values).sum(), rel=1e-5)
    assert pk.mean(view) == pytest.approx(values.mean(), rel=1e-5)
