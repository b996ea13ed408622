"""`pk.Random` is Philox, and gives a kernel the numbers that it gives the interpreter."""

import numpy as np
import pytest
import scipy.stats

import granum as pk
from granum._random import _philox

# The known answers of Random123's `kat_vectors`: a counter and a key, then the output.
VECTORS = [
    ("0 0 0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff " * 6, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]


def test_philox_matches_its_published_vectors():
    @pk.workunit
    def block(i, x, out):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = _philox(
            x[i, 0], x[i, 1], x[i, 2], x[i, 3], x[i, 4], x[i, 5]
        )

    given, expected = (
        [[int(word, 16) for word in text.split()] for text in column]
        for column in zip(*VECTORS, strict=True)
    )
    out = np.zeros((3, 4), np.int64)
    block[3](np.array(given), out)
    assert out.tolist() == expected == [list(_philox(*row)) for row in given]


@pk.workunit
def draw(i, seed, out, high):
    generator = pk.Random(seed, i - 5)
    out[i, 0] = generator.random()
    out[i, 1] = generator.normal()
    out[i, 2] = generator.integers(-3, high)
    out[i, 3] = generator.random()


def test_streams_are_the_interpreter_s_and_have_their_distributions():
    n = 4000
    out, expected = np.zeros((n, 4)), np.zeros((n, 4))
    draw[n](-7, out, 7)
    for i in range(n):
        draw(i, -7, expected, 7)
    np.testing.assert_array_equal(out, expected)
    assert scipy.stats.kstest(out[:, [0, 3]].ravel(), "uniform").pvalue > 0.001
    assert scipy.stats.kstest(out[:, 1], "norm").pvalue > 0.001
    values, counts = np.unique(out[:, 2], return_counts=True)
    assert list(values) == list(range(-3, 7)) and scipy.stats.chisquare(counts).pvalue > 0.001
    with pytest.raises(ValueError, match="low < high"):
        draw[n](0, out, -3)
