"""What goes into a whole function and what comes out."""

import collections
import dataclasses
import gc
import math
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
from functions.plain import agrees, assert_same, noise

pytestmark = pytest.mark.usefixtures("compiled_and_debug")

Extremes = collections.namedtuple("Extremes", "low high")
GAIN, TABLE = 2.0, np.arange(4.0)


@dataclasses.dataclass
class Fit:
    slope: float
    residuals: np.ndarray


def test_numbers_keep_their_types():
    @pk.jit
    def numbers(n, x, single):
        return n + 1, x / 2, n > 2, complex(n, x), single[0] * 2, math.floor(x), None

    found = agrees(numbers, 3, 2.5, np.float32([1.5]))
    assert list(map(type, found)) == [int, float, bool, complex, np.float32, int, type(None)]


def test_each_set_of_argument_types_has_its_own_translation():
    double = pk.jit(lambda x: x + x)
    for value in 2, 0.25, np.arange(5), np.ones((2, 5), np.float32), 2:
        agrees(double, value)


def test_a_result_that_may_be_none():
    @pk.jit
    def find(x, wanted):
        for i in range(len(x)):
            if x[i] == wanted:
                return i
        return None

    assert [find(np.arange(5, 10), wanted) for wanted in (7, 4)] == [2, None]


def test_records_and_nested_tuples():
    @pk.jit
    def summary(x, y):
        slope = (x @ y) / (x @ x)
        return Fit(slope, y - slope * x), (Extremes(y.min(), y.max()), len(x))

    agrees(summary, noise(9), noise(10)[1:])


def test_records_and_tuples_as_arguments():
    @pk.jit
    def update(fit, pair):
        fit.residuals[:] = pair[0] * fit.slope + pair[1]

    agrees(update, Fit(2.0, np.zeros(6)), (noise(6), 3))


def test_lists_grow():
    @pk.jit
    def collatz(n):
        path, halves = [n], []
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            path.append(n)
            if n % 2 == 0:
                halves.append(n / 2)
        return path, halves, np.array(path)

    assert len(agrees(collatz, 27)[0]) == 112
    agrees(collatz, 1)


def test_a_new_array_is_an_ordinary_one_that_outlives_later_calls():
    ramp = pk.jit(lambda n, step: np.arange(n) * step)
    first, others = ramp(1000, 1.0), [ramp(1000, 2.0)[::2] for _ in range(3)]
    assert type(first) is np.ndarray and first.flags.writeable and first.flags.c_contiguous
    first += 1
    gc.collect()
    assert_array_equal(first, np.arange(1, 1001))
    assert_array_equal(others, [np.arange(0, 2000, 4)] * 3)
    assert_same(ramp(0, 1.0), np.zeros(0))


def test_a_returned_argument_is_the_argument():
    @pk.jit
    def longer(a, b):
        return a if len(a) > len(b) else b

    a, b = np.zeros(7), np.zeros(5)
    assert longer(a, b) is a and longer(b, a) is a


def test_returned_slices_alias_an_argument_and_keep_it_alive():
    @pk.jit
    def parts(a):
        return a[1], a[::-1, 2:], a.T, a.reshape(-1)

    a = noise(5, 6)
    for found, expected in zip(parts(a), parts.py_func(a), strict=True):
        assert found.__array_interface__["data"] == expected.__array_interface__["data"]
        assert (found.shape, found.strides) == (expected.shape, expected.strides)
    row, alive = parts(a)[0], weakref.ref(a)
    del a, found, expected
    gc.collect()
    assert alive() is not None
    del row
    gc.collect()
    assert alive() is None


def test_results_that_share_new_memory_still_share_it():
    @pk.jit
    def whole_and_part(n):
        a = np.zeros((n, n))
        same = a
        return a, a[1], same

    a, row, same = whole_and_part(5)
    row[2] = 7
    assert a[1, 2] == same[1, 2] == a.sum() == 7


def test_a_read_only_argument_is_never_written():
    @pk.jit
    def tail(a, clears):
        if clears:
            a[0] = 0
        return a[1:]

    a = np.ones(6)
    a.flags.writeable = False
    assert not tail(a, False).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        tail(a, True)
    assert a[0] == 1


def test_arguments_that_overlap(sizes):
    @pk.jit
    def add(target, source):
        target += source

    for n in sizes:
        for cut in (np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]), (np.s_[:], np.s_[::-1]):
            found, expected = noise(n), noise(n)
            add(found[cut[0]], found[cut[1]])
            add.py_func(expected[cut[0]], expected[cut[1]])
            assert_allclose(found, expected)


def test_arguments_with_any_strides():
    @pk.jit
    def accumulate(a):
        for i in pk.prange(a.shape[0]):
            for j in range(1, a.shape[1]):
                a[i, j] += a[i, j - 1]

    found, expected = noise(12, 18), noise(12, 18)
    for cut in lambda a: a.T, lambda a: a[::-2, 1::3], lambda a: a[:0]:
        accumulate(cut(found))
        accumulate.py_func(cut(expected))
        assert_allclose(found, expected)


def test_views_give_views(sizes):
    @pk.jit
    def step(u):
        u[0] = -1
        for i in pk.prange(1, len(u)):
            u[i] += i
        return u, u[2:], u * 2

    for n in sizes:
        view, expected = pk.View([n]), np.r_[-1.0, 1:n]
        same, part, new = step(view)
        assert same is view and isinstance(part, pk.ViewType) and isinstance(new, pk.ViewType)
        assert_array_equal(new, 2 * expected)
        part[0] = expected[2] = 9
        assert_array_equal(view, expected)
        assert_array_equal(step(new)[0][1:], 3 * np.arange(1, n))


def test_keywords_and_defaults():
    @pk.jit
    def scaled(x, factor=2, *, shift=0.5, weights=None, mode="plain"):
        y = x * factor + shift
        if weights is not None:
            y *= weights
        return -y if mode == "negated" else y

    x = noise(6)
    agrees(scaled, x)
    agrees(scaled, x, 3, weights=x)
    agrees(scaled, mode="negated", shift=1.0, x=x)


@pytest.mark.parametrize(
    ("arguments", "keywords", "text"),
    [((), {}, "x"), ((1, 2), {}, "argument"), ((1,), {"scale": 2}, "scale")],
)
def test_a_call_that_does_not_fit_is_a_type_error(arguments, keywords, text):
    with pytest.raises(TypeError, match=text):
        pk.jit(lambda x: x)(*arguments, **keywords)


def test_outer_names_are_read_at_each_call(monkeypatch):
    @pk.jit
    def lookup(i):
        return GAIN * TABLE[i] + offset(i)

    offset = math.sqrt
    assert lookup(1) == 3
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    assert lookup(1) == 6
    monkeypatch.setitem(globals(), "TABLE", np.arange(10.0, 20))
    assert lookup(9) == 98
    TABLE[9] = 0
    offset = pk.jit(lambda i: -1.0 * i)
    assert lookup(9) == -9


def test_closures_of_one_definition_are_separate():
    def adder(amount):
        return pk.jit(lambda x: x + amount)

    assert [adder(amount)(1) for amount in (1, 2, 0.5)] == [2, 3, 1.5]


def test_functions_call_each_other_and_take_functions():
    @pk.jit
    def normalised(x):
        return x / np.sqrt((x * x).sum())

    @pk.jit
    def iterate(function, x, times):
        for _ in range(times):
            x = function(x + 1)
        return x

    x = expected = noise(7)
    for _ in range(3):
        expected = normalised.py_func(expected + 1)
    assert_same(iterate(normalised, x, 3), expected)


@pytest.mark.oclgrind
def test_a_kernel_calls_a_function():
    @pk.jit
    def spread(row):
        centred, total = row - row.mean(), 0.0
        for k in pk.prange(len(row)):
            total += centred[k] ** 2
        return total

    @pk.workunit
    def spreads(i, x, out):
        out[i] = spread(x[i])

    x, out = noise(5, 20), np.zeros(5)
    spreads[5](x, out)
    assert_allclose(out, 20 * x.var(axis=1))


def test_a_method():
    class Line:
        def __init__(self, slope):
            self.slope = slope

        @pk.jit
        def at(self, x):
            return self.slope * x

    assert [Line(slope).at(2.0) for slope in (1.5, 4.0)] == [3, 8]


def test_options_and_metadata():
    def dot(x, y):
        """The inner product."""
        total = 0.0
        for i in range(len(x)):
            total += x[i] * y[i]
        return total

    fast = pk.jit(check_bounds=False, fastmath=True)(dot)
    assert (fast.py_func, fast.__name__, fast.__doc__) == (dot, "dot", dot.__doc__)
    agrees(fast, noise(99), noise(100))
    with pytest.raises(TypeError, match="function"):
        pk.jit(3)
