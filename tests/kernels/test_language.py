"""Python that needs the translator's rarer paths gives what the interpreter gives."""

import cmath
import itertools
import math
import operator
from collections import namedtuple
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import pytest
from numpy.testing import assert_allclose

import granum as pk

COUNT = 13
Pair = namedtuple("Pair", "low high", defaults=[10])


class Material(Enum):
    GLASS = 1
    METAL = 2


class Heading(Enum):
    UP = "up"
    DOWN = "down"


class Counter:
    def __init__(self, start):
        super().__init__()
        self.count = start

    def step(self):
        self.count += 1


class Doubler(Counter):
    def step(self):
        super().step()
        self.count *= 2


class Grandchild(Doubler):
    pass


@dataclass
class Vec:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vec(factor * self.x, factor * self.y)

    @property
    def length(self):
        return math.hypot(self.x, self.y)

    @classmethod
    def diagonal(cls, size):
        return cls(size, size)


@dataclass
class Ball:
    centre: Vec
    material: Material
    hits: list = field(default_factory=lambda: [0, 1])

    @staticmethod
    def area(radius):
        return 4 * radius**2


BALLS = [Ball(Vec(1.0, 2.0), Material.GLASS), Ball(Vec(7.0), Material.METAL)]
ORIGIN = Vec(0.5, 0.25)
CORNERS = tuple((k % 7, k * 0.5) for k in range(40))


def agrees(function, **arrays):
    """Compares the numbers that `function(i, ...)` returns in a kernel and in the interpreter."""
    expected = [function(i, *(a.copy() for a in arrays.values())) for i in range(COUNT)]
    out = np.zeros_like(np.array(expected) * 1.0)

    @pk.workunit
    def store(i, out, function, arrays):
        out[i] = function(i, *arrays)

    pk.parallel_for(COUNT, store, out=out, function=function, arrays=tuple(arrays.values()))
    assert_allclose(out, expected, rtol=1e-12, atol=1e-14)


def test_values_that_change_shape_of_storage_where_paths_join():
    def joins(i, a, b):
        source, other = (a, b) if i % 2 else (b, a)
        for _ in range(i % 3):
            source, other = other, source
        pair = (0, 1)
        for _ in range(i):
            pair = (pair[1], pair[0] + pair[1] / 2)
        now, then = [1, 2, 3], [0, 0, 0]
        for _ in range(i % 4):
            for k in range(3):
                then[k] = now[k - 1] * 0.5 + now[k]
            now, then = then, now
        v = np.ones(2)
        while v[0] < i:
            v = v * 1.5 + a[1:3]
        for k in range(i + 1):
            if k > 0:
                total = total + previous  # noqa: F821
            else:
                total = 0
            previous = a[k]
        window = a[i:] if i > 4 else a[: i + 1]
        return source[i], other[0], *pair, *now, *v, total, len(window), window[-1]

    agrees(joins, a=np.arange(20.0), b=np.arange(30.0) ** 2)


@pytest.mark.once
def test_records_that_are_rebound_shared_or_absent():
    def nearest(x):
        best = None
        for ball in BALLS:
            if abs(ball.centre.x - x) < 4 and (best is None or ball.centre.x > best.centre.x):
                best = ball
        return best

    def push(vec, by):
        vec.x += by
        return vec.x

    def records(i):
        p = ORIGIN
        for k in range(i):
            p = p + 0.5 * Vec.diagonal(k)
        hit = nearest(i)
        kind = -1 if hit is None else hit.material.value + 10 * (hit.material is Material.METAL)
        q = Vec(1.0)
        alias = q
        ordered = q.x + push(alias, i) + q.x
        low, high = Pair(i)._replace(high=2 * i) if i % 2 else Pair(-i)
        for k in range(i + 1):
            last = Vec(k, 2.0)
        same = Vec(i) == Vec(3)
        return p.length, kind, ordered, low, high, last.x, same, BALLS[i % 2].centre.y

    agrees(records)


@pytest.mark.once
def test_inheritance_lists_of_records_strings_and_wide_literals():
    def mixed(i):
        counters = [Grandchild(i), Counter(0), Doubler(-i)]
        for k in range(3):
            for _ in range(i % 4):
                counters[k].step()
        heading, word = Heading.UP, "none"
        for k in range(i):
            heading = Heading.DOWN if heading is Heading.UP else Heading.UP
            word = "odd" if k % 2 else word
        state = (i * 6364136223846793005 + 1442695040888963407) % 2**64
        masked = (state ^ 5) * 1099511628211 & (1 << 64) - 1
        ball = Ball(Vec(i), Material.GLASS)
        ball.hits[i % 2] += ball.area(i)
        counts = [counter.count for counter in counters] + ball.hits
        return *counts, heading == Heading.UP, word in ("odd", "even"), masked / 2**64, 10**40 / 3

    agrees(mixed)


@pytest.mark.once
def test_iteration_and_comprehensions():
    def loops(i, a):
        found = 0
        for k, (x, y) in enumerate(CORNERS, 1):
            if x == i:
                found = k + y
                break
        else:
            found = -1
        n = i
        while (n := n - 3) > 0:
            if n == 4:
                break
        else:
            n -= 100
        first, *middle, last = [i * k for k in range(6) if k != 2]
        grid = [[0] * 2 for _ in range(2)]
        grid[i % 2][1] = 2.5
        twins = [[0] * 2] * 2
        twins[0][i % 2] = 7
        return (
            *(found, n, first, sum(middle), last, grid[0][1], twins[1][0]),
            sum(a[j] * k for j in range(i) for k in range(j) if k % 2),
            max(a[j] % 5 for j in range(i + 1)),
            min(3, i, 7.5, key=lambda x: abs(x - 5)),
            any(x > 15 for x in a[i : 2 * i]),
            sum(x * y for x, y in zip(reversed(a[::-3]), range(i, 0, -2))),  # noqa: B905
            (i, 2) < (5, 3),
            i in range(2, 11, 3),
            0 < i % 5 < a[3] < 4,
            (i % 3 and 2.5) or i,
        )

    agrees(loops, a=np.arange(24.0))


@pytest.mark.once
def test_functions_as_values():
    def twice(f, x):
        return f(f(x))

    def adder(n):
        return lambda x, by=1: x + n * by

    def functions(i):
        count = 0

        def tick(*steps):
            nonlocal count
            count += sum(steps)
            return count

        early = count + tick(i, 1) + count
        nested = twice(lambda x: twice(adder(i), x), 1)
        return early, nested, adder(2)(i, by=3), operator.mul(i, 3), twice(math.sqrt, i)

    agrees(functions)


def test_functions_written_in_the_prelude():
    def library(i, a):
        x, m = a[i], a[:4]
        square = np.array([[1.0, i], [x, 4.0]])
        return (
            *(math.isqrt(i * 7), math.comb(12, i), math.perm(12, i), math.factorial(i)),
            *(math.lcm(i, 6), math.gcd(i, 12, 18), pow(7, i, 11), (i - 6).bit_length()),
            *(*math.modf(x), *math.frexp(x), math.ldexp(x, i - 5), *divmod(i - 5, 3)),
            *(round(x, 2), round(2.675 + i, 2), round(i * 25, -1), math.log(i + 1, 3)),
            *(math.hypot(x, 1, i), math.dist((x, 1), (2, i)), math.isclose(x, a[3])),
            *(np.clip(x, -1, 2), np.sinc(x), np.round(x, 1), np.logical_xor(x, i % 2)),
            *(a.sum(), a[i:].max(), a[: i + 1].argmin(), a.mean(), np.dot(a, a[::-1])),
            *(np.linalg.norm(a[i:]), np.linalg.norm(m, np.inf), np.searchsorted(m * m, 2.0)),
            *((square @ square.T)[1], square.T @ m[2:4])[i % 2],
            *(np.trace(np.outer(m, m) + np.eye(4)), np.where(m > x, m, -1).sum()),
            *(np.arange(3) * i + np.zeros_like(m)[0:3]),
            np.finfo(np.float32).eps * 2**23,
        )

    a = np.random.default_rng(1).normal(size=20) * 3
    a[:4] = 0.5, 1, 1.5, 2
    agrees(library, a=a)


def test_complex_numbers():
    def complexes(i, a):
        z, w = a[i], 0
        for k in range(i):
            w = w * 0.5j + a[k]
        return (
            *(w, z * z - 1 / z, (2 - z) / (z + i), z**3, z**-2, z**0.3, 2**z, -z.conjugate()),
            *(abs(z), z == a[2], cmath.phase(z), cmath.rect(i, z.real), np.exp(z), np.sqrt(z)),
            *(cmath.log(z), cmath.sin(z), cmath.cos(z), cmath.tan(z), cmath.tanh(z)),
            *(cmath.asin(z), cmath.acos(z), cmath.atan(z), cmath.asinh(z), cmath.acosh(z)),
            *(cmath.atanh(z), cmath.sqrt(-i), a.imag[i], (a[0:3] * z).sum()),
        )

    parts = np.random.default_rng(2).normal(size=(2, COUNT))
    agrees(complexes, a=parts[0] + 1j * parts[1])


def test_bessel_functions():
    special = pytest.importorskip("scipy.special")

    @pk.workunit
    def bessel(i, x, out):
        out[:, i] = pk.cyl_bessel_j0(x[i]), pk.cyl_bessel_j1(x[i])

    x = np.concatenate([np.linspace(-60, 60, 241), [1e-9, 24.999, 1e4]])
    out = np.zeros((2, len(x)))
    pk.parallel_for(len(x), bessel, x=x, out=out)
    assert_allclose(out, [special.jv(0, x), special.jv(1, x)], rtol=1e-12, atol=3e-15)


@pytest.mark.once
def test_a_global_that_shapes_an_array_stays_a_constant():
    size = 2

    @pk.workunit
    def count(i, acc):
        acc += np.ones(size + 1).sum()

    for size in (2, 3, 4):
        assert pk.parallel_reduce(1, count) == size + 1


@pytest.mark.once
def test_slices_select_what_numpy_selects():
    @pk.workunit
    def take(i, out, a, bounds):
        start, stop, step = bounds[i]
        parts = a[start:stop:step], a[start::step], a[:stop:step], a[start : start + 3]
        for k, part in enumerate(parts):
            out[i, k] = len(part), part.sum()

    a, ends = 2.0 ** np.arange(5), (-(2**62), -7, -5, -3, -1, 0, 2, 4, 5, 9, 2**62)
    bounds = np.array(list(itertools.product(ends, ends, (-3, -1, 1, 2))))
    out, expected = np.zeros((2, len(bounds), 4, 2))
    pk.parallel_for(len(bounds), take, out=out, a=a, bounds=bounds)
    for i in range(len(bounds)):
        take(i, expected, a, bounds)
    assert_allclose(out, expected)


def test_sorting_a_few_numbers():
    def ordered(i, a, pixels):
        window = [pixels[i + k] for k in range(3)]
        return (
            *sorted(window),
            *window,
            *sorted((3, -3, i - 6, 2), key=abs, reverse=i % 2 == 0),
            *np.sort(a[i : i + 4]),
        )

    rng = np.random.default_rng(2)
    a = rng.normal(size=20)
    a[5] = np.nan
    agrees(ordered, a=a, pixels=rng.integers(0, 256, 20, np.uint8))


@pytest.mark.once
def test_a_number_updates_a_part_of_any_shape():
    @pk.workunit
    def update(i, a):
        a[i] *= 0.5
        a[i, 0, 1:] -= a[i, 0, 1]
        row = a[i, 1]
        row **= 2

    a = np.arange(30.0).reshape(3, 2, 5)
    expected = a.copy()
    pk.parallel_for(len(a), update, a=a)
    for i in range(len(a)):
        update(i, expected)
    assert_allclose(a, expected)
