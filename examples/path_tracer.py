"""A path tracer written with a vector class: balls under a lamp. Draws path_tracer.png."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

import granum as pk

BOUNCES = 6


@dataclass(frozen=True)
class Vec3:
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, other):
        return Vec3(self.x * other.x, self.y * other.y, self.z * other.z)

    def __rmul__(self, factor):
        return Vec3(factor * self.x, factor * self.y, factor * self.z)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self):
        return 1 / math.sqrt(self @ self) * self


class Surface(Enum):
    MATTE = 0
    MIRROR = 1
    LAMP = 2


class Ball(NamedTuple):
    centre: Vec3
    radius: float
    colour: Vec3
    surface: Surface

    def distance(self, origin, direction):
        """How far a ray goes before it enters the ball; infinity if it misses."""
        offset = self.centre - origin
        along = offset @ direction
        depth = along * along - offset @ offset + self.radius * self.radius
        return along - math.sqrt(depth) if depth > 0 and along > 0 else math.inf


EYE, SKY = Vec3(0.0, 0.9, 4.5), Vec3(0.35, 0.45, 0.65)
SCENE = (
    Ball(Vec3(0.0, -100.0, 0.0), 100.0, Vec3(0.7, 0.7, 0.65), Surface.MATTE),
    Ball(Vec3(0.0, 0.8, -0.5), 0.8, Vec3(0.9, 0.9, 0.9), Surface.MIRROR),
    Ball(Vec3(-1.5, 0.55, 0.3), 0.55, Vec3(0.85, 0.2, 0.15), Surface.MATTE),
    Ball(Vec3(1.45, 0.5, 0.5), 0.5, Vec3(0.95, 0.7, 0.3), Surface.MIRROR),
    Ball(Vec3(0.4, 0.25, 1.4), 0.25, Vec3(0.15, 0.5, 0.3), Surface.MATTE),
    Ball(Vec3(-5.0, 7.0, 4.0), 4.0, Vec3(4.0, 3.4, 2.6), Surface.LAMP),
)


def random_direction(random):
    z, angle = 2 * random.random() - 1, math.tau * random.random()
    across = math.sqrt(1 - z * z)
    return Vec3(across * math.cos(angle), across * math.sin(angle), z)


def trace(origin, direction, random):
    """The light that comes back along one random path."""
    tint = Vec3(1.0, 1.0, 1.0)
    for _ in range(BOUNCES):
        nearest, hit = math.inf, SCENE[0]
        for ball in SCENE:
            distance = ball.distance(origin, direction)
            if distance < nearest:
                nearest, hit = distance, ball
        if nearest == math.inf:
            return (1 - 0.6 * direction.y) * tint * SKY
        tint = tint * hit.colour
        if hit.surface is Surface.LAMP:
            return tint
        origin = origin + nearest * direction
        normal = 1 / hit.radius * (origin - hit.centre)
        if hit.surface is Surface.MIRROR:
            direction = direction - 2 * (direction @ normal) * normal
        else:
            direction = (normal + random_direction(random)).unit()
    return Vec3(0.0, 0.0, 0.0)


@pk.workunit
def shade(row, column, image, samples, seed):
    height, width, _ = image.shape
    random = pk.Random(seed, row * width + column)
    light = Vec3(0.0, 0.0, 0.0)
    for _ in range(samples):
        right = (column + random.random() - width / 2) / height
        up = (0.42 * height - row - random.random()) / height
        light += trace(EYE, Vec3(right, up, -1.5).unit(), random)
    mean = 1 / samples * light
    image[row, column, 0], image[row, column, 1], image[row, column, 2] = mean.x, mean.y, mean.z


def render(height, width, samples, space=pk.Default):
    image = np.zeros((height, width, 3))
    shade[pk.MDRangePolicy([0, 0], [height, width], space=space)](image, samples, seed=1)
    return image


def main(height=270, samples=128):
    import matplotlib.pyplot as plt

    error = np.abs(render(9, 16, 2) - render(9, 16, 2, pk.Debug)).max()
    print(f"A thumbnail differs from the interpreter's by {error:.1e}.")
    assert error < 1e-6

    timer = pk.Timer()
    image = render(height, height * 16 // 9, samples)
    print(f"{image[..., 0].size * samples / timer.seconds() / 1e6:.1f} million paths per second")
    plt.imsave("path_tracer.png", image.clip(0, 1) ** (1 / 2.2))


if __name__ == "__main__":
    main()
