"""The path tracer example, and the same paths written out with scalars.

Every version draws the same Philox numbers. The answer is the interpreter's, for some pixels.
"""

import math
from dataclasses import astuple

import numpy as np

import granum as pk
from examples.path_tracer import BOUNCES, EYE, SCENE, SKY, Surface, shade

from ..case import Goal, Output, Problem, benchmark
from ..peers import prange

GOALS = [Goal("cpu", "numba", 1.5), Goal("cpu", "scalars", 0.95), Goal("gpu", "scalars", 0.95)]
#: A row for each ball: centre, radius, colour and surface.
BALLS = tuple(
    (*astuple(ball.centre), ball.radius, *astuple(ball.colour), float(ball.surface.value))
    for ball in SCENE
)
MIRROR, LAMP = Surface.MIRROR.value, Surface.LAMP.value
#: Stands for a miss, since `fastmath` assumes that nothing is infinite.
FAR = 1e30
EYE_X, EYE_Y, EYE_Z = astuple(EYE)
SKY_RED, SKY_GREEN, SKY_BLUE = astuple(SKY)


@benchmark("path-tracer", dtypes=[np.float64], in_suite=False, goals=GOALS)
def case(real, size):
    height, width, every = size(small=(9, 16, 1), cpu=(144, 256, 11), gpu=(1080, 1920, 83))
    image, samples, seed = np.empty((height, width, 3)), 8, 1
    for row in range(0, height, every):
        for column in range(0, width, every):
            shade(row, column, image, samples, seed)
    checked = np.s_[::every, ::every]
    arguments = {"image": Output(image.shape, real), "samples": samples, "seed": seed}
    return Problem(arguments, image[checked], checked=checked, tolerance=1e-7)


@case.version("granum")
def with_granum(workunit, image, samples, seed):
    kernel = workunit(shade.__wrapped__)
    return lambda: kernel[image.shape[:2]](image, samples, seed)


def scalar_pixel(helper, draw_pair):
    """Shades one pixel. `draw_pair(random, k)` gives a stream's k-th pair of numbers."""

    @helper
    def trace(dx, dy, dz, random, drawn):
        x, y, z, red, green, blue = EYE_X, EYE_Y, EYE_Z, 1.0, 1.0, 1.0
        for _ in range(BOUNCES):
            nearest, hit = FAR, BALLS[0]
            for ball in BALLS:
                ox, oy, oz = ball[0] - x, ball[1] - y, ball[2] - z
                along = ox * dx + oy * dy + oz * dz
                depth = along * along - (ox * ox + oy * oy + oz * oz) + ball[3] * ball[3]
                if depth > 0 and along > 0:
                    distance = along - math.sqrt(depth)
                    if distance < nearest:
                        nearest, hit = distance, ball
            if nearest == FAR:
                sky = 1 - 0.6 * dy
                return sky * red * SKY_RED, sky * green * SKY_GREEN, sky * blue * SKY_BLUE, drawn
            cx, cy, cz, radius, r, g, b, surface = hit
            red, green, blue = red * r, green * g, blue * b
            if surface == LAMP:
                return red, green, blue, drawn
            x, y, z, scale = x + nearest * dx, y + nearest * dy, z + nearest * dz, 1 / radius
            nx, ny, nz = scale * (x - cx), scale * (y - cy), scale * (z - cz)
            if surface == MIRROR:
                twice = 2 * (dx * nx + dy * ny + dz * nz)
                dx, dy, dz = dx - twice * nx, dy - twice * ny, dz - twice * nz
            else:
                u, v = draw_pair(random, drawn)
                drawn += 1
                rise, angle = 2 * u - 1, 2 * math.pi * v
                across = math.sqrt(1 - rise * rise)
                dx, dy, dz = nx + across * math.cos(angle), ny + across * math.sin(angle), nz + rise
                scale = 1 / math.sqrt(dx * dx + dy * dy + dz * dz)
                dx, dy, dz = scale * dx, scale * dy, scale * dz
        return 0.0, 0.0, 0.0, drawn

    @helper
    def pixel(row, column, image, samples, random):
        height, width, _ = image.shape
        red, green, blue, drawn = 0.0, 0.0, 0.0, 0
        for _ in range(samples):
            u, v = draw_pair(random, drawn)
            right, up = (column + u - width / 2) / height, (0.42 * height - row - v) / height
            scale = 1 / math.sqrt(right * right + up * up + 2.25)
            r, g, b, drawn = trace(scale * right, scale * up, -1.5 * scale, random, drawn + 1)
            red, green, blue = red + r, green + g, blue + b
        image[row, column, 0] = red / samples
        image[row, column, 1] = green / samples
        image[row, column, 2] = blue / samples

    return pixel


@case.version("scalars")
def with_scalars(workunit, image, samples, seed):
    def draw_pair(random, drawn):
        return random.random(), random.random()

    pixel = scalar_pixel(lambda function: function, draw_pair)

    @workunit
    def render(row, column, image, samples, seed):
        pixel(row, column, image, samples, pk.Random(seed, row * image.shape[1] + column))

    return lambda: render[image.shape[:2]](image, samples, seed)


def philox_pair(random, drawn):
    """Philox4x32-10, for a seed, a stream and a count that each fit in 32 bits."""
    u32, u64 = np.uint32, np.uint64
    c0, c1, c2, c3, k0, k1 = u32(drawn), u32(0), u32(random[1]), u32(0), u32(random[0]), u32(0)
    for _ in range(10):
        p0, p1 = u64(c0) * u64(0xD2511F53), u64(c2) * u64(0xCD9E8D57)
        c0, c1 = u32(u32(p1 >> u64(32)) ^ c1 ^ k0), u32(p1)
        c2, c3 = u32(u32(p0 >> u64(32)) ^ c3 ^ k1), u32(p0)
        k0, k1 = u32(k0 + u32(0x9E3779B9)), u32(k1 + u32(0xBB67AE85))
    first, second = np.int64(c1) << 21 | np.int64(c0) >> 11, np.int64(c3) << 21 | np.int64(c2) >> 11
    return first * 2.0**-53, second * 2.0**-53


@case.version("numba")
def with_numba(jit, image, samples, seed):
    pixel = scalar_pixel(jit.helper, jit.helper(philox_pair))

    @jit
    def render(image, samples, seed):
        height, width, _ = image.shape
        # The sky is cheap, so each thread takes whole columns.
        for turn in prange(width):
            column = np.int64(turn)
            for row in range(height):
                pixel(row, column, image, samples, (seed, row * width + column))

    return lambda: render(image, samples, seed)
