"""Programs as someone who knows NumPy and Numba would write them."""

import dataclasses
import enum
import functools
import itertools
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest

import granum as pk
from kernels.interpreter import agrees_with_the_interpreter as agrees

pytestmark = pytest.mark.usefixtures("compiled_and_debug")

GRAVITY = np.array([0, 0, -9.81])
BLUR = np.outer([1, 2, 1], [1, 2, 1])
WAVELENGTHS = np.linspace(0.2, 0.8, 20)
ABSORPTION = WAVELENGTHS**2


def random(*shape):
    return np.random.default_rng(shape).random(shape)


def test_n_bodies_in_a_periodic_box():
    def kick(i, p, mass, v, box, dt):
        force = np.zeros(p.shape[1])
        for j in range(len(p)):
            if j != i:
                d = p[j] - p[i]
                d -= box * np.round(d / box)
                force += mass[j] * d / np.linalg.norm(d) ** 3
        v[i] += (force + GRAVITY + np.cross(v[i], p[i])) * dt

    agrees(kick, 10, random(10, 3), random(10), random(10, 3) - 1, 1.0, 0.1)


def lorenz(t, y, sigma=10.0, rho=28.0):
    x, y, z = y
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z])


def pendulum(t, y):
    slope = np.empty_like(y)
    slope[0], slope[1] = y[1], math.cos(t) - math.sin(y[0])
    return slope


def test_a_solver_takes_its_right_hand_side():
    def solve(i, f, states, limiter=None, h=0.01):
        y = states[i].copy()
        for step in range(10):
            k = f(step * h, y)
            y = y + h * f((step + 0.5) * h, y + h / 2 * k)
            if limiter is not None:
                y = limiter(y)
        states[i] = y

    agrees(solve, 9, pendulum, random(9, 2), np.tanh)
    for rho in 14.0, 20.0:
        agrees(solve, 9, functools.partial(lorenz, rho=rho), random(9, 3))
    agrees(solve, 9, functools.partial(lorenz, sigma=2.0), random(9, 3))


@pytest.mark.once
def test_helpers_written_for_numba():
    numba = pytest.importorskip("numba")

    @numba.njit(parallel=True, fastmath=True)
    def total(row):
        result = 0.0
        for k in numba.prange(len(row)):
            result += numba.int64(10 * row[k])
        return numba.float32(result)

    a, out = random(4, 5), np.zeros(4)
    pk.parallel_for(4, lambda i: total(a[i]), out)
    assert out.tolist() == np.floor(10 * a).sum(axis=1).tolist()


def test_image_filters():
    def filters(i, j, image, colours, out):
        window = image[i : i + 3, j : j + 3]
        out[0, i, j] = np.sum(window * BLUR) // 16
        out[1, i, j] = np.median(window)
        values = [image[i + a, j + b] for a, b in np.ndindex(2, 3)]
        values.sort()
        out[2, i, j] = values[1]
        out[3, i, j] = image[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2].mean()
        red, green, blue = colours[i, j]
        out[4, i, j] = min(255, round(0.299 * red + 0.587 * green + 0.114 * blue))
        for di, dj in itertools.product((0, 2), repeat=2):
            out[5, i, j] += image[i + di, j + dj] > window.max(axis=0)[1] // 2
        out[6, i, j] = window.flatten().cumsum()[3] // 4

    image, colours = np.uint8(random(6, 7) * 255), np.uint8(random(4, 5, 3) * 255)
    agrees(filters, (4, 5), image, colours, np.zeros((7, 4, 5), np.uint8))


def test_nearest_centres_and_softmax():
    def assign(i, points, centres, labels, weights):
        distances = ((points[i] - centres) ** 2).sum(axis=1)
        labels[i] = np.argmin(distances)
        weights[i] = np.exp(distances.min() - distances)
        weights[i] /= weights[i].sum()

    agrees(assign, 9, random(9, 40), random(3, 40), np.zeros(9, int), np.zeros((9, 3)))


@dataclasses.dataclass(frozen=True, slots=True)
class Vec3:
    x: float
    y: float
    z: float = 0.0

    def __iter__(self):
        yield self.x
        yield self.y
        yield self.z

    def __add__(self, other):
        return Vec3(*(a + b for a, b in zip(tuple(self), tuple(other), strict=True)))

    def __rmul__(self, factor):
        return Vec3(*[factor * part for part in self])


class Fate(enum.IntEnum):
    ALIVE = 0
    ESCAPED = 1
    ABSORBED = 2


class Layer(NamedTuple):
    scattering: float
    albedo: float


def test_photon_transport():
    def transport(i, layers, starts, fates, depths):
        rng = pk.Random(3, i)
        position, direction, weight = Vec3(*starts[i]), Vec3(0, 0, 1), 1.0
        absorption = np.interp(rng.random(), WAVELENGTHS, ABSORPTION)
        fate = Fate.ALIVE
        while fate is Fate.ALIVE:
            layer = layers[int(position.z > 0.5)]
            step = -math.log(rng.random() + sys.float_info.epsilon) / (
                layer.scattering + absorption
            )
            position += step * direction
            weight *= layer.albedo
            direction = dataclasses.replace(direction, z=2 * rng.random() - 1)
            if position.z < 0:
                fate = Fate.ESCAPED
            elif weight < 0.05:
                fate = Fate.ABSORBED
        for each in Fate:
            fates[i, each] = each == fate
        _, _, depths[i] = position

    layers = [Layer(10, 0.9), Layer(5.0, 0.5)]
    agrees(transport, 20, layers, random(20, 3), np.zeros((20, len(Fate))), np.zeros(20))


def test_particles_in_a_structured_array():
    def drift(i, particles, kinds):
        p = particles[i]
        if not p["alive"]:
            return
        p["position"] += p["velocity"] * 0.5
        particles["rank"][i] = kinds.index(i % 3) + kinds.count(2)
        particles[i]["velocity"][2] *= -1

    fields = [("position", "f8", 3), ("velocity", "f4", 3), ("rank", "i2"), ("alive", "?")]
    particles = np.zeros(6, fields)
    particles["velocity"], particles["alive"][1:] = random(6, 3), True
    agrees(drift, 6, particles, (2, 0, 2, 1))


def test_a_constant_index_out_of_range_raises_only_if_it_is_reached():
    @pk.workunit
    def pick(i, acc: pk.Acc[int], limit):
        pair = (1, 2)
        acc += pair[2] if i > limit else pair[1]

    assert pick[3](5) == 6
    with pytest.raises(IndexError, match="index 2"):
        pick[3](1)


class Material(enum.Enum):
    GLASS = (1.5, 0.1)
    WATER = (1.3, 0.2)

    def __init__(self, index, loss):
        self.index, self.loss = index, loss


class Boundary(enum.StrEnum):
    PERIODIC = "periodic"
    WALL = "wall"


class Spin(enum.Enum):
    UP = 1
    DOWN = 2


@pytest.mark.once
def test_enums_of_each_kind():
    def choose(i, codes, boundary, out):
        material = Material.GLASS if i % 2 else Material["WATER"]
        fate = Fate(codes[i]) if i < 3 else Fate.ESCAPED
        spin = Spin(1 + i % 2)
        out[i, :2] = material.index + material.value[1], fate + (fate is Fate.ESCAPED)
        out[i, 2:5] = boundary == "wall", boundary is Boundary.WALL, spin.name == "UP"
        out[i, 5:] = spin == 1, spin != Fate.ESCAPED, spin in (Spin.DOWN,)

    agrees(choose, 5, np.int8([0, 1, 2, 9, 9]), Boundary.WALL, np.zeros((5, 8)))
    with pytest.raises(ValueError, match="not a valid Fate"):
        pk.parallel_reduce(5, lambda i, acc: acc + Fate(i))


@dataclasses.dataclass(order=True)
class Hit:
    distance: float
    body: int


@pytest.mark.once
def test_records_compare_unpack_and_count_as_rows():
    def records(i, table, out):
        _, x, y = table[i]
        nearest = min(Hit(x, 1), Hit(2.0, 2))
        out[i, :2] = Layer(nearest.body, y)
        out[i, 2] = np.dot(Layer(x, y), max(Layer(x, 1.0), Layer(3.0, 0.0)))

    table = np.array([(k, k, -k) for k in range(5)], [("id", "u1"), ("x", "f8"), ("y", "f4")])
    agrees(records, 5, table, np.zeros((5, 3)))
    named = np.array([("one", 2.0)], [("name", "U4"), ("mass", "f8")])
    assert pk.parallel_reduce(1, lambda i, acc: acc + named[i]["mass"]) == 2


def test_a_table_whose_rows_differ_in_length():
    def visit(i, neighbours, out):
        out[i] = len(neighbours[i])
        for k, j in enumerate(neighbours[i]):
            out[i] += 10**k * j

    agrees(visit, 5, [[1], [0, 2], [1, 3, 4], [], [2]], np.zeros(5))


@dataclasses.dataclass(frozen=True)
class Disc:
    label: int = dataclasses.field(default=7, kw_only=True, compare=False)
    radius: float = 1.0
    area: float = dataclasses.field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "area", math.pi * self.radius**2)


class Gauge:
    def __init__(self):
        self.radius = 1

    def __setattr__(self, name, value):
        object.__setattr__(self, name, abs(value))

    @property
    def diameter(self):
        return 2 * self.radius

    @diameter.setter
    def diameter(self, value):
        self.radius = value / 2


class Doubled(Layer):
    def __new__(cls, scattering, albedo):
        return super().__new__(cls, 2 * scattering, albedo)


@pytest.mark.once
def test_classes_decide_how_they_are_made_compared_and_changed():
    def use(i, weights, steps, out):
        disc, gauge, own = Disc(i), Gauge(), weights.copy()
        gauge.diameter -= 3 * i
        own[i] = np.zeros([2, 2], "f4").size
        out[i, :3] = disc.area + disc.label, disc == Disc(1, label=0), gauge.radius
        out[i, 3:] = dataclasses.replace(disc, radius=2).area, sum(own + weights) + sum(steps)

    agrees(use, 3, [1.0, 2.0, 3.0], range(2, 9, 3), np.zeros((3, 5)))
    with pytest.raises(pk.TranslationError, match="defines `__new__`"):
        pk.source(lambda i, out: Doubled(i, 1), pk.RangePolicy(pk.OpenMP, 0, 1), out=np.zeros(1))
