"""granum's own functions: random numbers and Bessel functions."""

import math

import native
import numpy as np

import granum as pk


def philox(block, stream, key):
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), as two 64-bit words."""
    a, b = np.uint32(block), np.uint32(block >> 32)
    c, d = np.uint32(stream), np.uint32(stream >> 32)
    low, high = np.uint32(key), np.uint32(key >> 32)
    for _ in (0,) * 10:
        p, q = np.uint64(a) * 0xD2511F53, np.uint64(c) * 0xCD9E8D57
        a, b = np.uint32(q >> 32) ^ b ^ low, np.uint32(q)
        c, d = np.uint32(p >> 32) ^ d ^ high, np.uint32(p)
        low, high = low + 0x9E3779B9, high + 0xBB67AE85
    return np.uint64(a) << 32 | b, np.uint64(c) << 32 | d


def word(state):
    if state._count & 1:
        result = state._spare
    else:
        result, state._spare = philox(state._count >> 1, state._stream, state._seed)
    state._count += 1
    return result


def draw(state, bits, is_fraction):
    top = word(state) >> (64 - bits)
    return int(top) * 0.5**bits if is_fraction else top


class Random:
    def __init__(self, seed, stream=0):
        self._seed, self._stream = np.uint64(seed | 0), np.uint64(stream | 0)
        self._count, self._spare = np.uint64(0), np.uint64(0)

    def random(self):
        return draw(self, 53, True)

    def normal(self):
        radius = math.sqrt(-2 * math.log(1 - self.random()))
        return radius * math.cos(2 * math.pi * self.random())

    def integers(self, low, high):
        if low >= high:
            raise ValueError("low >= high")
        span = np.uint64(high | 0) - np.uint64(low | 0)
        return int(low) + int(native.mul_hi(word(self), span))


def generator(seed, epoch, place):
    stream = np.uint64(0)
    for index in place:
        stream = stream * 0x9E3779B97F4A7C15 + index
    return pk.Random(np.uint64(seed) + np.uint64(epoch) * 0x9E3779B97F4A7C15, stream)


def bessel(order, x):
    """J0 or J1: Bessel's integral by the midpoint rule, or far from zero Hankel's series."""
    size = abs(float(x))
    if size < 25:
        total = 0.0
        for k in range(16):
            sine = math.sin((k + 0.5) * (math.pi / 32))
            total += sine * math.sin(size * sine) if order else math.cos(size * sine)
        value = total / 16
    elif size == math.inf:
        value = 0.0
    else:
        term, series = 1.0 + 0j, 1.0 + 0j
        for k in range(1, 21):
            term *= 1j * ((4 * order - (2 * k - 1) ** 2) / (8 * k * size))
            series += term
        wave = complex(math.cos(size), math.sin(size)) * (-1 - 1j if order else 1 - 1j)
        value = (series * wave).real / math.sqrt(math.pi * size)
    return type(x * 1.0)(-value if order and x < 0 else value)


def granum_cyl_bessel_j0(x):
    return bessel(0, x)


def granum_cyl_bessel_j1(x):
    return bessel(1, x)
