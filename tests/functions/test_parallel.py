"""`prange`, and launches inside a whole function."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
from functions.plain import agrees, line_of, noise, reported_line

pytestmark = pytest.mark.filterwarnings("error::granum.RaceWarning")


def launches_of(function, *arguments):
    before = pk.stats()["launches"]
    agrees(function, *arguments)
    return pk.stats()["launches"] - before


@pytest.mark.oclgrind
def test_reductions(sizes):
    @pk.jit
    def summary(x):
        total, deficit, product, low, high, count = 1.5, 0.0, 2.0, math.inf, 0.5, 0
        for i in pk.prange(len(x)):
            value = x[i]
            total += value
            deficit -= value * value
            product *= 1 + value / len(x)
            low = min(low, value)
            high = max(value, high)
            if value > 0.5:
                count += 1
        return total, deficit, product, low, high, count

    for n in 0, *sizes:
        agrees(summary, noise(n))


def test_an_array_as_a_reduction(sizes):
    @pk.jit
    def column_sums(x):
        sums = np.ones(x.shape[1])
        for i in pk.prange(len(x)):
            sums += x[i]
        return sums

    for n in sizes:
        agrees(column_sums, noise(n, 5))


@pytest.mark.oclgrind
def test_bounds_and_steps(compiled_and_debug):
    @pk.jit
    def mark(a, start, stop, step):
        for i in pk.prange(start, stop, step):
            if i % 5 == 0:
                continue
            a[i] = i

    for bounds in (2, 30, 3), (29, -1, -4), (9, 3, 1), (-8, 0, 1):
        agrees(mark, np.zeros(30), *bounds)
    with pytest.raises(ValueError, match="zero"):
        mark(np.zeros(30), 0, 5, 0)


@pytest.mark.oclgrind
def test_nested_loops(compiled_and_debug):
    @pk.jit
    def table(n):
        out, total = np.zeros((n, n + 1)), 0
        for i in pk.prange(n):
            for j in pk.prange(n + 1):
                out[i, j] = i - j
                total += i * j
        for i in pk.prange(n):
            row = 0.0
            for j in pk.prange(i):
                row += out[i, j]
            out[i, n] = row
        return out, total

    agrees(table, 9)


def test_a_trip_has_arrays_of_its_own(compiled_and_debug):
    @pk.jit
    def trimmed_means(x):
        out = np.empty(len(x))
        for i in pk.prange(len(x)):
            ordered = np.sort(x[i, : i + 3])
            out[i] = ordered[1:-1].mean()
        return out

    agrees(trimmed_means, noise(40, 50))


def test_a_nest_is_one_launch():
    @pk.jit
    def fill(a):
        for i in pk.prange(a.shape[0]):
            for j in pk.prange(a.shape[1]):
                a[i, j] = i * j

    assert launches_of(fill, np.zeros((500, 600))) == 1


def carried(x):
    last = 0.0
    for i in pk.prange(len(x)):
        last = last / 2 + x[i]  # here
    return last


def observed(x):
    total = 0.0
    for i in pk.prange(len(x)):
        total += x[i]  # here
        x[i] = total


def mixed(x):
    total = 1.0
    for i in pk.prange(len(x)):
        total += x[i]
        total *= x[i]  # here
    return total


def read_afterwards(x):
    found = -1
    for i in pk.prange(len(x)):
        if x[i] > 0:
            found = i
    return found  # here


def index_afterwards(x):
    for i in pk.prange(len(x)):
        x[i] = 0
    return i  # here


@pytest.mark.once
@pytest.mark.parametrize("body", [carried, observed, mixed, read_afterwards, index_afterwards])
def test_any_other_assignment_is_refused(body):
    with pytest.raises(pk.TranslationError, match=r"(?s)prange.*help: ") as caught:
        pk.jit(body)(np.ones(9))
    assert "# here" in str(caught.value), reported_line(caught.value)


def appends(x):
    kept = []
    for i in pk.prange(len(x)):
        if x[i] > 0.5:
            kept.append(i)
    return kept


def breaks(x):
    for i in pk.prange(len(x)):
        if x[i] > 0.9:
            break
        x[i] = 0


def returns(x):
    for i in pk.prange(len(x)):
        if x[i] > 0.9:
            return i
    return -1


def picks_an_array(x):
    even, odd = np.zeros(len(x)), np.zeros(len(x))
    for i in pk.prange(len(x)):
        target = odd if i % 2 else even
        target[i] = x[i]
    return even, odd


@pytest.mark.parametrize("body", [appends, breaks, returns, picks_an_array])
def test_a_loop_that_cannot_be_a_kernel_runs_in_order(body):
    agrees(pk.jit(body), noise(50))
    assert "not launched" in pk.explain(pk.jit(body), noise(50))


@pytest.mark.once
def test_a_race_warns():
    @pk.jit
    def count(bins):
        counts = np.zeros(8, np.int64)
        for i in pk.prange(len(bins)):
            counts[bins[i]] += 1
        return counts

    @pk.jit
    def shift(target, source):
        for i in pk.prange(1, len(target)):
            target[i] = source[i - 1]

    with pytest.raises(pk.RaceWarning, match=r"(?s)unsynchronised-update.*counts\[bins\[i\]\]"):
        count(np.zeros(99, int))
    x = np.zeros(300_000)
    shift(x, np.ones_like(x))
    with pytest.raises(pk.RaceWarning, match="neighbour-race"):
        shift(x, x)


@pytest.mark.oclgrind
def test_atomics(sizes):
    @pk.jit
    def count(bins):
        counts = np.zeros(8, np.int64)
        for i in pk.prange(len(bins)):
            pk.atomic_add(counts, [bins[i]], 1)
        return counts

    for n in sizes:
        bins = (8 * noise(n)).astype(int)
        assert_array_equal(count(bins), np.bincount(bins, minlength=8))


@pk.workunit
def axpy(i, a, x, y):
    y[i] += a * x[i]


@pk.workunit
def peak(i, j, total: pk.Acc[float], top: pk.MaxLoc[float], a):
    total += a[i, j]
    top.join(a[i, j], j)


@pk.workunit
def running(i, acc: pk.Acc[float], final, x, out):
    acc += x[i]
    if final:
        out[i] = acc


@pytest.mark.oclgrind
def test_launches(sizes):
    @pk.jit
    def launches(x):
        n, y, sums = len(x), np.zeros_like(x), np.empty_like(x)
        for step in range(3):
            axpy[n](step, x, y)
        axpy[1 : n - 1](1.0, x, y)
        pk.parallel_for("label", pk.RangePolicy(2, n), axpy, a=-0.5, x=x, y=y)
        last = pk.parallel_scan(n, running, x=y, out=sums)
        a = y[: n - n % 6].reshape(-1, 6)
        total, (top, column) = peak[a.shape](a)
        return sums, last, total, top, column

    for n in sizes:
        x = noise(n)
        y = 3 * x
        y[1:-1] += x[1:-1]
        y[2:] -= x[2:] / 2
        a, (sums, *numbers) = y[: n - n % 6], launches(x)
        assert_allclose(sums, y.cumsum())
        assert_allclose(numbers, [y.sum(), a.sum(), a.max(), a.argmax() % 6])


def test_launches_of_nested_functions(compiled_and_debug):
    @pk.jit
    def extremes(x):
        shifted = x - 5

        def negate(i):
            x[i] = -x[i]

        pk.parallel_for(len(x), negate)
        highest = pk.parallel_reduce(len(x), lambda i, acc: max(acc, shifted[i]), -math.inf)
        return highest, pk.parallel_reduce(len(x), lambda i, acc: acc + x[i], 10)

    x = noise(50)
    assert_allclose(extremes(x.copy()), [x.max() - 5, 10 - x.sum()])


def team_launch(x):
    pk.parallel_for(pk.TeamPolicy(2, pk.AUTO), lambda team: None)


def launch_with_output(x):
    pk.parallel_for(len(x), lambda i: 2.0 * i, x)


@pytest.mark.once
@pytest.mark.parametrize("body", [team_launch, launch_with_output])
def test_launches_that_only_python_can_make(body):
    with pytest.raises(pk.TranslationError, match="help: ") as caught:
        pk.jit(body)(np.zeros(5))
    assert caught.value.lineno == line_of(body, "parallel_for")


def _rebinds_array(a):
    s = np.zeros(a.shape[1])
    for i in pk.prange(len(a)):
        s = s + a[i]
    return s


def _rebinds_list(a):
    s = [0.0, 0.0]
    for i in pk.prange(len(a)):
        s = [s[0] + a[i, 0], s[1] + a[i, 1]]
    return s


def _updates_list(a):
    s = [0.0, 0.0]
    for i in pk.prange(len(a)):
        s[1] += a[i, 0]
    return s


def _sets_flag(a):
    found = [False]
    for i in pk.prange(len(a)):
        if a[i, 0] == 6:
            found[0] = True
    return found


@pytest.mark.parametrize("function", [_rebinds_array, _rebinds_list, _updates_list, _sets_flag])
def test_a_short_list_or_array_from_outside_keeps_its_updates(function, sizes):
    for size in sizes:
        a = np.arange(3.0 * size).reshape(size, 3)
        np.testing.assert_array_equal(pk.jit(function)(a), function(a))


def test_an_iteration_reshapes_its_own_array_twice():
    @pk.jit
    def regrouped(x, rows, step):
        out = np.empty(len(x))
        for i in pk.prange(len(x)):
            line = np.arange(12) * x[i]
            again = line.reshape(rows, -1)[::step].reshape(2, -1, 3)
            again[1, 0] = 7
            out[i] = again.sum(axis=-1).max() + again[0].ravel()[2] + line[6] * line[9]
        return out

    agrees(regrouped, noise(50), 4, 1)
    with pytest.raises(ValueError, match="flatten"):
        regrouped(noise(50), 4, 2)


def test_an_iteration_broadcasts_a_length_that_turns_out_to_be_one():
    @pk.jit
    def spread(x, start):
        out = np.empty(len(x))
        for i in pk.prange(len(x)):
            short = np.arange(3) + x[i]
            short[:] = short[start:] + short[:1]
            out[i] = (short * x[start:3]).sum()
        return out

    for start in 0, 2:
        agrees(spread, noise(50), start)
    with pytest.raises(ValueError, match="broadcast"):
        spread(noise(50), 1)
