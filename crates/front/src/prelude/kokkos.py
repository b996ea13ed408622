"""granum's own functions: atomic updates, random numbers and Bessel functions."""

import math

import numpy as np

import granum as pk


def update_atomically(element, combine, operand):
    # The first exchange reads the element, and changes nothing.
    old = pk.atomic_compare_exchange(element, (), 0, 0)
    while True:
        seen = pk.atomic_compare_exchange(element, (), old, combine(old, operand))
        if seen == old:
            return old
        old = seen


def draw(generator, bits, is_fraction):
    top = np.uint64(generator._word()) >> (64 - bits)
    return int(top) * 0.5**bits if is_fraction else top


def new_generator(kind, seed, epoch, place):
    stream = np.uint64(0)
    for index in place:
        stream = stream * 0x9E3779B97F4A7C15 + index
    return kind(int(np.uint64(seed) + np.uint64(epoch) * 0x9E3779B97F4A7C15), int(stream))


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
        value = (series * wave).real / math.sqrt(math.pi) / math.sqrt(size)
    return type(x * 1.0)(-value if order and x < 0 else value)


def granum_cyl_bessel_j0(x):
    return bessel(0, x)


def granum_cyl_bessel_j1(x):
    return bessel(1, x)
