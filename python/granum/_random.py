"""Random numbers. Kernels compute them from a seed and a counter, so there is no state to share."""

from __future__ import annotations

from typing import Any

from ._policies import whole_number


class RandomPool:
    """As a member of a functor or workload, it seeds `pk.rand` in the workunits.

    Each launch draws new numbers, and a new pool with the same seed repeats them. The generator is
    Philox, which needs no table of states, so `num_states` has no effect.
    """

    def __init__(self, seed: int = 0, num_states: int = 1) -> None:
        self.seed = (whole_number(seed, "seed") + 2**63) % 2**64 - 2**63
        self.num_states = num_states
        #: How many launches have drawn from the pool.
        self.epoch = 0


class Random_XorShift64_Pool(RandomPool):
    """A `RandomPool`, by one of Kokkos' names."""


class Random_XorShift1024_Pool(RandomPool):
    """A `RandomPool`, by one of Kokkos' names."""


def rand(dtype: Any = float, /) -> Any:
    """In a workunit, a uniform random number: in [0, 1) for a float type, else not negative."""
    raise RuntimeError("pk.rand works only inside a launch; on the host, use numpy.random")
