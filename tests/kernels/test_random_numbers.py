"""A kernel's random numbers depend on seeds and indices alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import granum as pk
from granum import _debug


def test_a_generator_gives_the_hosts_numbers():
    @pk.workunit
    def draw(i, seed, exact, normal):
        random = pk.Random(seed, i - 3)
        for _ in range(i % 4):
            random.random()
        exact[i, 0] = random.random()
        exact[i, 1] = random.integers(-5, 2**40)
        normal[i] = random.normal()

    (exact, wanted), (normal, wanted_normal) = np.zeros((2, 45, 2)), np.zeros((2, 45))
    pk.parallel_for(45, draw, seed=2**40 + 7, exact=exact, normal=normal)
    for i in range(45):
        draw(i, 2**40 + 7, wanted, wanted_normal)
    assert_array_equal(exact, wanted)
    assert_allclose(normal, wanted_normal, atol=1e-14)


def test_a_pool_gives_the_debug_spaces_numbers_and_new_ones_at_each_launch():
    @pk.functor
    class Dice:
        def __init__(self, epoch=0):
            self.pool: pk.Random_XorShift64_Pool = pk.Random_XorShift64_Pool(5, 8)
            self.pool._epoch = epoch
            self.out: pk.View3D[pk.double] = pk.View([6, 7, 3])

        @pk.workunit
        def roll(self, i, j):
            self.out[i, j, 0] = pk.rand(pk.double)
            self.out[i, j, 1] = pk.rand(pk.float)
            self.out[i, j, 2] = pk.rand(pk.int32)

    dice, policy, seen = Dice(), pk.MDRangePolicy([0, 0], [6, 7]), set()
    for epoch in range(2):
        interpreted = Dice(epoch)
        pk.parallel_for(policy, dice.roll)
        _debug.launch("for", policy, interpreted.roll, (), {})
        assert_array_equal(dice.out, interpreted.out)
        seen.update(np.asarray(dice.out).flat)
    assert len(seen) == 2 * dice.out.size


def distributions(random, mean):
    return (
        random.uniform(), random.uniform(0.1, high=0.7), random.uniform(-mean, mean),
        random.normal(mean, 0.3), random.normal(loc=0.1, scale=mean), random.exponential(),
        random.exponential(scale=mean), random.poisson(), random.poisson(lam=mean),
        random.integers(7), random.integers(1, 6, endpoint=True),
    )  # fmt: skip


def test_distributions_give_the_hosts_bits(compiled_and_debug):
    @pk.workunit
    def draw(i, means, out):
        for k, value in enumerate(distributions(pk.Random(3, i), means[i])):
            out[i, k] = value

    means = np.tile([0, 0.4, 9.9, 10, 77.7, 1e6, 1e15], 30)
    out = np.zeros((len(means), 11))
    draw[len(means)](means, out)
    assert_array_equal(out, [distributions(pk.Random(3, i), it) for i, it in enumerate(means)])


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("uniform", (-2, 5)),
        ("normal", (3, 0.5)),
        ("exponential", (2.5,)),
        ("integers", (7,)),
        *(("poisson", (mean,)) for mean in (0.3, 8, 10, 300, 5000, 1e10)),
    ],
)
def test_distributions_are_numpys(name, arguments):
    draw, count = getattr(pk.Random(1), name), 5000
    own = np.sort([draw(*arguments) for _ in range(count)])
    numpys = np.sort(getattr(np.random.default_rng(1), name)(*arguments, size=100 * count))
    shares = [np.searchsorted(it, own, "right") / len(it) for it in (own, numpys)]
    # The Kolmogorov-Smirnov test, at the level 0.001.
    assert abs(shares[0] - shares[1]).max() < 1.95 / np.sqrt(count)


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("uniform", (2, 1)),
        ("normal", (0, -1)),
        ("exponential", (-1,)),
        ("integers", (0,)),
        ("poisson", (np.nan,)),
    ],
)
def test_a_distribution_refuses_bad_parameters(name, arguments):
    with pytest.raises(ValueError, match=name):
        getattr(pk.Random(1), name)(*arguments)
