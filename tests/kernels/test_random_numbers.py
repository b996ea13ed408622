"""A kernel's random numbers depend on seeds and indices alone."""

import numpy as np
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
