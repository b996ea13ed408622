"""The kernel language as PyKokkos programs write it, compiled and in the Debug space."""

# ruff: noqa: F821, F823, UP006, UP035

import math
from typing import List

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk

pytestmark = pytest.mark.usefixtures("compiled_and_debug")


def test_declarations_convert_and_may_be_repeated():
    @pk.workunit
    def declare(i: int, out: pk.View1D[float], m: int) -> None:
        """A docstring."""
        n: int = math.sqrt(m) + 1
        s: float = 0
        d: double = 7
        narrow: pk.float = 0.1
        out[0] = n
        n = 5.9
        n += 0.5
        out[1] = n
        out[2] = (s + 1) / 2 + d / 2
        out[3] = narrow
        if m > 0:
            x: int = 2.5
            out[4] = x
        else:
            x: float = 2.5
        for _ in range(1):
            x: float = 3.5
            out[5] = x
        trips: int = 0
        for j in range(3):
            for j in range(4):
                trips += 1
        out[6] = trips
        a: int = 0
        a = out[7] = 9
        out[8] = a + 3000000000 * 2
        out[9] = int(2.9) + bool(7) + double(1) / 4 + abs(-2) + abs(-0.5)
        if i == 0:
            return
        out[0] = -1

    out = pk.View([10], float)
    pk.parallel_for(1, declare, out=out, m=10)
    assert list(out) == [4, 5, 4, np.float32(0.1), 2, 3.5, 12, 9, 6000000009, 5.75]


def test_subviews_and_lists_in_a_kernel():
    @pk.function
    def total(row: pk.View1D[int]) -> int:
        result: int = 0
        for k in range(row.extent(0)):
            result += row[k]
        return result

    @pk.workunit
    def parts(j: int, a: pk.View2D[int], out: pk.View1D[int], lo: int, hi: int):
        row = a[j, :]
        part = a[lo:hi, :]
        pair: List[int] = [j, 2.5]
        pair[0] += part.extent(0)
        row[0] = pair[0] * pair[1]
        out[j] = total(row) + part[0][2]

    values = np.arange(12, dtype=np.int32).reshape(4, 3)
    a, out = pk.View([4, 3], int, layout=pk.LayoutLeft), pk.View([4], int)
    a[:] = values
    pk.parallel_for(4, parts, a=a, out=out, lo=1, hi=3)
    values[:, 0] = (np.arange(4) + 2) * 2
    assert_array_equal(a, values)
    assert_array_equal(out, values.sum(axis=1) + values[1, 2])


def test_stores_convert_silently():
    @pk.workunit
    def store(i, whole, single, wide, small):
        whole[0] = -2.9
        whole[1] = 5
        whole[1] += 1.9
        whole[2] = 7 / 2
        single[0] = 0.1
        wide[0] = small[0] + wide[0]

    whole, single = pk.View([3], pk.int32), pk.View([1], pk.float)
    wide, small = pk.array(np.int64([2**40])), pk.array(np.int8([-100]))
    pk.parallel_for(1, store, whole=whole, single=single, wide=wide, small=small)
    assert (list(whole), single[0], wide[0]) == ([-2, 6, 3], np.float32(0.1), 2**40 - 100)


def test_bare_math_functions():
    @pk.workunit
    def functions(i: int, x: float, out: pk.View1D[float]):
        values = (
            *(acos(x), acosh(x + 1), asin(x), asinh(x), atan(x), atan2(x, 2), atanh(x), ceil(x)),
            *(copysign(x, -1), cos(x), cosh(x), erf(x), erfc(x), exp(x), expm1(x), fabs(-x)),
            *(floor(-x), fmax(x, 2), fmin(x, 2), fmod(-7, 2), hypot(x, 2), isfinite(x), isinf(x)),
            *(isnan(nan("")), lgamma(x), log(x), log10(x), log1p(x), log2(x), pow(x, 3)),
            *(remainder(7, 2), round(x + 2), sin(x), sinh(x), sqrt(x), tan(x), tanh(x)),
            *(tgamma(x), trunc(-x - 1), exp2(x), cbrt(x), rint(x), sign(-x), square(x)),
            *(reciprocal(x), positive(x), negative(x), conj(x), degrees(x), radians(x), rsqrt(x)),
            *(math.pi, math.e, math.tau, math.inf, math.nan, log(x - x), sqrt(-x), x / (x - x)),
        )
        for k, value in enumerate(values):
            out[k] = value

    x, m = 0.6, math
    expected = [
        *(m.acos(x), m.acosh(x + 1), m.asin(x), m.asinh(x), m.atan(x), m.atan2(x, 2), m.atanh(x)),
        *(1, -x, m.cos(x), m.cosh(x), m.erf(x), m.erfc(x), m.exp(x), m.expm1(x), x, -1, 2, x, -1),
        *(m.hypot(x, 2), 1, 0, 1, m.lgamma(x), m.log(x), m.log10(x), m.log1p(x), m.log2(x), x**3),
        *(-1, 3, m.sin(x), m.sinh(x), m.sqrt(x), m.tan(x), m.tanh(x), m.gamma(x), -1, 2**x),
        *(m.cbrt(x), 1, -1, x * x, 1 / x, x, -x, x, m.degrees(x), m.radians(x), x**-0.5),
        *(m.pi, m.e, m.tau, m.inf, m.nan, -m.inf, m.nan, m.inf),
    ]
    out = pk.View([len(expected)])
    pk.parallel_for(1, functions, x=x, out=out)
    assert_allclose(out, expected, rtol=1e-13)


@pk.workunit
def sin(i: int, view: pk.View1D[pk.double]):
    view[i] = sin(view[i]) + cos(view[i])


@pk.workunit
def cos(i: int, view: pk.View1D[pk.double]):
    view[i] = cos(view[i])


def test_a_math_name_beats_a_workunit_of_that_name():
    view = pk.array([0.5])
    pk.parallel_for(1, sin, view=view)
    assert view[0] == pytest.approx(math.sin(0.5) + math.cos(0.5))


@pytest.mark.parametrize(
    ("element", "kind"),
    [(float, float), (pk.double, float), (int, int), (pk.int32, int), (pk.int64, int)],
)
def test_an_accumulator_gives_a_python_number(element, kind):
    @pk.workunit
    def squares(i: pk.int64, acc: pk.Acc[element]):
        acc = acc + i * i
        acc -= 1

    total = pk.parallel_reduce("squares", pk.RangePolicy(pk.Default, 2, 6), squares)
    assert (total, type(total)) == (50, kind)


def test_annotations_convert_the_index_and_the_arguments():
    @pk.workunit
    def add(i: float, acc, x: float, n: int, m: int, flag: bool, small: pk.float):
        i -= 0.5
        acc += i + x / 2 + n + m + flag + small

    arguments = {"x": 1, "n": True, "m": np.uint8(200), "flag": 5, "small": 0.5}
    assert pk.parallel_reduce(3, add, **arguments) == 1.5 + 3 * 203


def test_types_are_inferred_at_each_launch():
    @pk.workunit
    def fill(i, view, value):
        view[i][0] = value

    @pk.workunit
    def count(i, acc):
        acc += 1

    for value in np.uint64(2**64 - 1), np.int64(-(2**63)), np.float32(0.1), 2**40, True:
        view = pk.View([2, 2], np.asarray(value).dtype, layout=pk.LayoutLeft)
        pk.parallel_for(2, fill, view=view, value=value)
        assert view[1][0] == value
    assert type(pk.parallel_reduce(3, count)) is float
    for unsupported in np.str_("a"), np.datetime64("2000"), {1, 2}:
        with pytest.raises((TypeError, ValueError)):
            pk.parallel_for(2, fill, view=pk.View([2, 2]), value=unsupported)


def test_real_is_the_type_of_the_views():
    @pk.functor
    class Tenth:
        def __init__(self):
            self.view: pk.View1D[pk.real] = pk.View([1])
            self.step: pk.real = 0.1

        @pk.workunit
        def add(self, i: int, acc: pk.Acc[float]):
            tenth: pk.real = 0.1
            acc += tenth + self.view[i]
            acc += self.step

    functor = Tenth()
    assert pk.parallel_reduce(1, functor.add) == 0.2
    functor.view.set_precision(pk.float)
    assert pk.parallel_reduce(1, functor.add) == 2 * float(np.float32(0.1))


def test_views_of_high_rank_no_elements_or_another_declared_layout():
    right = pk.ViewTypeInfo(layout=pk.LayoutRight, space=pk.HostSpace, trait=pk.RandomAccess)

    @pk.workunit(deep=right)
    def probe(i, deep: pk.View8D[int], none: pk.View2D[float], empty: pk.View1D[float], point):
        deep[1][0][1][0][0][0][0][i] = none.extent(0) + none.extent(1) + empty.extent(0)
        deep[0][0][0][0][0][0][0][i] = point[()]

    deep = pk.View([2, 1, 2, 1, 1, 1, 1, 2], int, pk.CudaSpace)
    empty, point = pk.View([4])[2:2], pk.array(3.0)
    pk.parallel_for(2, probe, deep=deep, none=pk.View([6, 0]), empty=empty, point=point)
    assert_array_equal(deep.data.reshape(4, 2), [[3, 3], [0, 0], [0, 0], [6, 6]])


def test_complex_numbers_as_members_arguments_and_locals():
    @pk.workunit
    def mix(i: int, view: pk.View1D[pk.complex128], z: pk.complex128):
        w: pk.complex128 = pk.complex128(re=1, im=2)
        view[i] = (view[i] + z) * w / z - pk.complex128(i)

    view, z = pk.View([2], pk.complex128), pk.complex128(re=3.0, im=-1.0)
    view[1] = pk.complex128(1.0, 1.0)
    pk.parallel_for(2, mix, view=view, z=z)
    assert (z.real, z.imag, pk.complex64(2.0).imag) == (3, -1, 0)
    assert_allclose(view, (np.array([0, 1 + 1j]) + z) * (1 + 2j) / z - [0, 1])


def test_printf_formats(capsys):
    @pk.workunit
    def speak(i: int, big: pk.View1D[pk.uint64]):
        pk.printf("%d %i %f %lf %.2f %2.f|", big[0], i, 0.5, 1, 2.345, 2.6)
        printf("%d %ld %lu %e %g %s\n", i > 0, -1, 2, 10.0, 0.1, "end")

    pk.parallel_for(1, speak, big=pk.array(np.uint64([2**63])))
    pk.fence()
    first = f"{2**63} 0 0.500000 1.000000 2.35  3|"
    assert capsys.readouterr().out == first + "0 -1 2 1.000000e+01 0.1 end\n"


def test_code_that_is_never_launched_may_be_invalid():
    @pk.functor
    class Partly:
        def __init__(self):
            self.n: pk.int = 3
            self.unused: pk.View1d[float] = None
            self.table: dict = {}

        @pk.workunit
        def broken(self, i: int):
            with open(missing) as file:
                yield file

        @pk.function
        def also_broken(self) -> int:
            return self.also_broken()

        @pk.workunit
        def fine(self, i: int, acc: pk.Acc[int]):
            acc += self.n

    assert pk.parallel_reduce(2, Partly().fine) == 6


@pk.classtype
class Pair:
    def __init__(self, low: int, high: float):
        self.low: int = low
        self.high: float = high

    def total(self) -> float:
        return self.low + self.high


@pk.classtype
class Holder:
    def __init__(self, inner: Pair):
        self.inner: Pair = inner
        self.uses: int = 0

    def use(self) -> float:
        self.uses += 1
        return self.inner.total()


def test_classtypes_nest_and_are_passed_by_reference():
    @pk.functor
    class User:
        def __init__(self):
            self.start: Pair = Pair(1, 0.25)

        @pk.function
        def make(self, i: int) -> Pair:
            return Pair(i + 0.5, self.start.high)

        @pk.function
        def raise_low(self, pair: Pair) -> None:
            pair.low += 10

        @pk.workunit
        def work(self, i: int, acc: pk.Acc[float]):
            pair: Pair = self.make(i)
            self.raise_low(pair)
            holder: Holder = Holder(pair)
            holder.inner.high *= 2
            acc += holder.use() + holder.use() + holder.uses

    assert pk.parallel_reduce(3, User().work) == sum(2 * (i + 10.5) + 2 for i in range(3))
    assert Holder(Pair(1, 2.0)).use() == 3


def test_members_are_read_at_each_launch_and_may_have_any_name():
    @pk.functor
    class Names:
        class Nested:
            pass

        def __init__(self):
            self.type: pk.View1D[int] = pk.array(np.int32([1, 2]))
            self.id: int = 1
            self.sum: float = 3
            self.size: int = 0
            self.size: pk.View1D[float] = pk.View([2], float)
            self.parallel_for: bool = True
            self.resize: float = 0
            self.others = [Names.Nested()]

        @pk.workunit
        def sort(self, i: int, acc: pk.Acc[float], data: int):
            if parallel_for:
                acc += type[i] * id + sum / 2 + size.extent(0) + self.resize + data

    names = Names()
    assert pk.parallel_reduce(2, names.sort, data=1) == 12
    names.id, names.type = 2, pk.array(np.int32([10, 20]))
    names.size.resize(0, 5)
    assert pk.parallel_reduce(2, names.sort, data=0) == 73
    assert type(names.sum) is int


def test_a_name_is_a_member_outside_the_block_that_declares_it():
    @pk.functor
    class Shadowed:
        def __init__(self):
            self.n: int = 100
            self.x: pk.View1D[float] = pk.array([1.0, 2.0])

        @pk.workunit
        def add(self, i: int, acc: pk.Acc[float]):
            acc += n
            if i == 0:
                n: int = 1
                x: float = 0.5
                acc += n + x
            else:
                acc += n + x[i]
            for k in range(2):
                acc += x[k]
                n: int = k
                acc += n

    assert pk.parallel_reduce(2, Shadowed().add) == 200 + 1.5 + 102 + 2 * 4


@pytest.mark.once
def test_policies_take_keywords_and_refuse_bad_forms():
    policy = pk.RangePolicy(space=pk.Serial, begin=1, end=4)
    assert (policy.space, policy.begin, policy.end) == (pk.Serial, 1, 4)
    assert pk.parallel_reduce(pk.RangePolicy(1, end=4), lambda i, acc: acc + i) == 6
    team = pk.TeamPolicy(league_size=2, team_size=pk.AUTO, vector_length=8)
    assert (team.league_size, team.team_size, team.vector_length) == (2, -1, 8)
    for make, error in [
        (lambda: pk.RangePolicy(1), ValueError),
        (lambda: pk.RangePolicy("OpenMP", 0, 1), TypeError),
        (lambda: pk.RangePolicy(0, 1.0), TypeError),
        (lambda: pk.RangePolicy(0, 1, begin=0), TypeError),
        (lambda: pk.TeamPolicy(1), ValueError),
        (lambda: pk.TeamPolicy(1.5, 1), TypeError),
        (lambda: pk.MDRangePolicy([0], [1, 1]), ValueError),
        (lambda: pk.MDRangePolicy([0, 0], [1, 1], rank=pk.Rank(3)), ValueError),
        (lambda: pk.ExecutionSpaceInstance(pk.Cuda, "stream"), TypeError),
        (lambda: pk.set_default_space("OpenMP"), TypeError),
        (lambda: pk.set_device_id("0"), TypeError),
        (lambda: pk.set_device_id(99), RuntimeError),
        (lambda: pk.parallel_for(1), ValueError),
        (lambda: pk.parallel_for(1, [cos, cos], args_0={}), RuntimeError),
        (lambda: pk.parallel_scan(1, [cos], args_0={}), RuntimeError),
        (lambda: pk.compile_into_module(".", [], "name"), NotImplementedError),
    ]:
        with pytest.raises(error):
            make()


def test_the_atomic_trait_makes_a_counter_one_step():
    @pk.workunit
    def count(i: int, c: pk.View1D[int], slots: pk.View1D[int]):
        k: int = 0
        k = c[0] = c[0] + 1
        slots[k - 1] += 1

    c, slots = pk.View([1], int, trait=pk.Atomic), pk.View([2000], int)
    pk.parallel_for(2000, count, c=c, slots=slots)
    assert (c[0], set(slots)) == (2000, {1})


def test_a_math_name_beats_data_of_that_name():
    log, exp = [], 2.0

    @pk.workunit
    def add(i: int, acc: pk.Acc[float]):
        acc += log(exp(exp))

    assert pk.parallel_reduce(1, add) == pytest.approx(2)


def test_boolean_and_uint8_views_stand_in_for_each_other():
    @pk.workunit
    def flip(i: int, first: pk.View1D[pk.uint8], second: pk.View1D[pk.bool]):
        first[i] = second[i] == 0
        second[i] = True

    first, second = pk.View([1], pk.bool), pk.View([1], pk.uint8)
    pk.parallel_for(1, flip, first=first, second=second)
    assert first[0] == second[0] == 1


def test_real_may_be_an_integer_type():
    @pk.workunit
    def scale(i: int, view: pk.View1D[pk.real], factor: pk.real):
        x: pk.real = 2.5
        view[i] = x * factor

    view = pk.View([1], pk.int32)
    pk.parallel_for(1, scale, view=view, factor=3.5)
    assert view[0] == 6


def test_a_nested_body_updates_an_enclosing_variable():
    @pk.workunit
    def total(team: pk.TeamMember, acc: pk.Acc[float]):
        first: float = 1
        second: float = 10

        def once():
            first = first + 1
            second *= 2

        pk.single(pk.PerThread(team), once)
        acc += first + second

    assert pk.parallel_reduce(pk.TeamPolicy(2, pk.AUTO), total) == 44
