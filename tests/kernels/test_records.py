"""Records, enums, tables, small arrays, and functions as arguments."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk

Q = 3
MOVES = ((0, 1), (1, 0), (-1, -1))
SHARES = [0.5, 0.25, 0.125]


class Vec(NamedTuple):
    x: float
    y: float = 2.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vec(factor * self.x, factor * self.y)

    def __neg__(self):
        return -1 * self

    @property
    def norm2(self):
        return self.x**2 + self.y**2


@dataclass
class Grid:
    spacing: float
    origin: Vec
    heights: np.ndarray


class Cell(enum.IntEnum):
    FLUID = 0
    WALL = 2


@pk.classtype
class Tally:
    def __init__(self, count):
        self.count: int = count
        self.total: float = 0

    def add(self, value):
        self.count += 1.5
        self.total += value


def check_against_python(kernel, width, **arguments):
    out, expected = np.zeros((2, 21, width))
    pk.parallel_for(21, kernel, out=out, **arguments)
    for i in range(21):
        kernel(i, expected, **arguments)
    assert_allclose(out, expected, rtol=1e-14)


@pytest.mark.once
def test_records_with_operators_as_arguments_and_locals():
    @pk.workunit
    def locate(i, out, grid):
        point = grid.origin + i * Vec(grid.spacing)
        if i % 3 == 0:
            point = -point
        for _ in range(i % 4):
            point += Vec(y=grid.heights[i], x=1)
        out[i, 0], out[i, 1] = point
        out[i, 2] = point.norm2

    check_against_python(locate, 3, grid=Grid(0.5, Vec(1.0, -3.0), np.arange(21.0)))


@pytest.mark.once
def test_a_classtype_is_passed_by_reference_and_its_fields_convert():
    def add_twice(tally, value):
        tally.add(value)
        tally.add(value)

    @pk.workunit
    def count(i, out):
        tally = Tally(i + 0.9)
        add_twice(tally, 0.25)
        out[i, 0], out[i, 1] = tally.count, tally.total

    out = np.zeros((9, 2))
    pk.parallel_for(9, count, out=out)
    assert out.tolist() == [[i + 2, 0.5] for i in range(9)]


@pytest.mark.once
def test_constructors_go_through_setters():
    @dataclass
    class Doubled:
        x: float

        def __setattr__(self, name, value):
            object.__setattr__(self, name, 2 * value)

    class Tripled:
        def __init__(self, x):
            self.x: float = x

        @property
        def x(self):
            return self._x

        @x.setter
        def x(self, value):
            self._x = 3 * value

    assert pk.parallel_reduce(3, lambda i, acc: acc + Doubled(i).x + Tripled(i).x) == 15


def test_structured_arrays():
    @pk.workunit
    def advance(i, particles):
        particle = particles[i]
        particle["age"] += 200
        for axis in range(2):
            particle["position"][axis] += particles["speed"][i]

    particles = np.zeros(19, [("age", "u1"), ("position", "f8", 2), ("speed", "f4")])
    particles["age"], particles["speed"] = 100, np.arange(19)
    pk.parallel_for(19, advance, particles=particles)
    assert_array_equal(particles["age"], 44)
    assert_array_equal(particles["position"].T, [np.arange(19)] * 2)


def test_tables_and_enums():
    @pk.workunit
    def look_up(i, out, kinds, offsets):
        for k, ((dx, dy), share) in enumerate(zip(MOVES, SHARES)):  # noqa: B905
            out[i, 0] += share * (dx * i + dy * k)
        for offset in reversed(offsets):
            out[i, 1] = out[i, 1] * 2 + offset
        out[i, 2] = MOVES[i % Q][1] * SHARES[-1 - i % Q]
        out[i, 3] = i in (1, 2, 17) or kinds[i] == Cell.WALL
        for kind in kinds:
            out[i, 4] += kind * Cell.WALL.value

    check_against_python(look_up, 5, kinds=np.arange(21) % 3, offsets=(3, 1, 4))


def test_small_arrays():
    def unit(vector):
        return vector / np.linalg.norm(vector)

    @pk.workunit
    def geometry(i, out, points):
        a, b = np.zeros(Q), np.array([1.0, i, 2.0])
        a[i % Q] = 4
        a += 2 * b - points[i, 0:3]
        turn = np.array([[0.0, 1.0, 0.0], [2.0, 0.0, 0.0], [0.0, 0.0, 3.0]])
        out[i, 0:3] = unit(np.cross(a, b))
        out[i, 3] = a @ b + np.dot(a, a) + sum(b) + (turn @ a).sum()

    check_against_python(geometry, 4, points=np.arange(84.0).reshape(21, 4))


@pytest.mark.once
def test_functions_and_none_as_arguments():
    @pk.workunit
    def euler(i, out, slope, source):
        y = 1.0
        for _ in range(i):
            y += 0.125 * slope(y)
        out[i, 0] = y if source is None else y + source[i]

    def growth(y):
        return y / 2

    check_against_python(euler, 1, slope=growth, source=None)
    check_against_python(euler, 1, slope=lambda y: -y, source=np.arange(21.0))
