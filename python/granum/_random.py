"""Random numbers. Kernels compute them from a seed and a counter, so there is no state to share."""

from __future__ import annotations

import math
from typing import Any

from ._policies import whole_number

_LOW = 0xFFFFFFFF
_LARGEST = 2**63 - 1


def _philox(c0: int, c1: int, c2: int, c3: int, k0: int, k1: int) -> tuple[int, int, int, int]:
    """Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011), from a counter and a key."""
    for _ in range(10):
        p0, p1 = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1 = ((p1 >> 32) ^ c1 ^ k0) & _LOW, p1 & _LOW
        c2, c3 = ((p0 >> 32) ^ c3 ^ k1) & _LOW, p0 & _LOW
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return c0, c1, c2, c3


def _moved(start: float, scale: float, x: float) -> float:
    """`start + scale * x`, for a scale that is not negative."""
    # `copysign` changes nothing, but keeps a device from fusing the two steps into one rounding.
    return start + math.copysign(scale * x, x)


def _log_poisson(k: int, mean: float) -> float:
    """The logarithm of the probability of the count `k`."""
    if k < 1000:
        return k * math.log(mean) - mean - math.lgamma(k + 1)
    # By Stirling's series, since the large terms above would cancel.
    excess = k - mean
    return excess - k * math.log1p(excess / mean) - math.log(math.tau * k) / 2 - 1 / (12.0 * k)


class Random:
    """A stream of random numbers, in a kernel or on the host. Give each iteration its own `stream`.

    The numbers depend on `seed` and `stream` alone, and not on the device.
    """

    # Kernels inline this very code. Each shift is masked, so that it gives the same bits with their
    # 64-bit integers as with Python's.

    def __init__(self, seed: int, stream: int = 0) -> None:
        self._seed: int = int(seed)
        self._stream: int = int(stream)
        self._drawn: int = 0
        self._spare: int = 0

    def _word(self) -> int:
        """The next 64 bits. Each block of the generator serves two calls."""
        word = self._spare
        if self._drawn & 1 == 0:
            block, stream, seed = self._drawn >> 1, self._stream, self._seed
            a, b, c, d = _philox(
                block & _LOW, block >> 32, stream & _LOW, stream >> 32, seed, seed >> 32
            )
            word, self._spare = b << 32 | a, d << 32 | c
        self._drawn += 1
        return word

    def random(self) -> float:
        """A uniform float in [0, 1)."""
        return ((self._word() >> 11) & (2**53 - 1)) * 2.0**-53

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A uniform float from `low` up to `high`."""
        width = float(high) - float(low)
        if not 0 <= width < math.inf:
            raise ValueError("uniform needs low <= high, a finite distance apart")
        return _moved(float(low), width, self.random())

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """A normal float with the mean `loc` and the standard deviation `scale`."""
        if scale < 0:
            raise ValueError("normal needs scale >= 0")
        # Kinderman and Monahan's ratio of uniforms. A device's `log` only judges the result, so its
        # rounding does not show in it.
        while True:
            u = 1.0 - self.random()
            x = 1.7156 * (self.random() - 0.5) / u
            if x * x <= -4.0 * math.log(u):
                return x if loc == 0 and scale == 1 else _moved(float(loc), float(scale), x)

    def exponential(self, scale: float = 1.0) -> float:
        """An exponential float with the mean `scale`."""
        if scale < 0:
            raise ValueError("exponential needs scale >= 0")
        # The ratio of uniforms again, for the same reason. The constant is just above 2 / e.
        while True:
            u = 1.0 - self.random()
            x = 0.7358 * self.random() / u
            if x <= -2.0 * math.log(u):
                return float(scale) * x

    def poisson(self, lam: float = 1.0) -> int:
        """A Poisson count with the mean `lam`."""
        mean = float(lam)
        if not 0 <= mean <= 9e18:
            raise ValueError("poisson needs 0 <= lam <= 9e18")
        if mean >= 10:
            return self._large_poisson(mean)
        count, product, limit = 0, self.random(), math.exp(-mean)
        while product > limit:
            count += 1
            product *= self.random()
        return count

    def _large_poisson(self, mean: float) -> int:
        """Hörmann's transformed rejection with a squeeze, PTRS (1993), in the paper's letters."""
        b = 0.931 + 2.53 * math.sqrt(mean)
        a = -0.059 + 0.02483 * b
        whole = int(mean)
        while True:
            u, v = self.random() - 0.5, 1.0 - self.random()
            us = 0.5 - abs(u)
            if us < 0.013 and v > us:
                continue
            k = whole + math.floor((2 * a / us + b) * u + (mean - whole) + 0.43)
            if us >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
                return k
            hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (us * us) + b)
            if k >= 0 and math.log(v * hat) <= _log_poisson(k, mean):
                return k

    def integers(self, low: int, high: int | None = None, *, endpoint: bool = False) -> int:
        """A uniform integer from `low` up to `high`, or from 0 up to `low`.

        The upper end is left out, unless `endpoint` is true.
        """
        start, end = (0, low) if high is None else (low, high)
        count = int(end) - int(start) + int(endpoint)
        if not (start <= end and 0 < count <= _LARGEST):
            raise ValueError("integers needs low < high, less than 2**63 apart")
        while True:
            bits = self._word() & _LARGEST
            offset = bits % count
            # The last run of `count` values is cut short, and would favour small offsets.
            if bits - offset <= _LARGEST - count + 1:
                return int(start) + offset


class RandomPool:
    """As a member of a functor or workload, it seeds `pk.rand` in the workunits.

    Each launch draws new numbers, and a new pool with the same seed repeats them. The generator is
    Philox, which needs no table of states, so `num_states` has no effect.
    """

    def __init__(self, seed: int = 0, num_states: int = 1) -> None:
        self.seed = (whole_number(seed, "seed") + 2**63) % 2**64 - 2**63
        self.num_states = num_states
        #: How many launches have drawn from the pool.
        self._epoch = 0


class Random_XorShift64_Pool(RandomPool):
    """A `RandomPool`, by one of Kokkos' names."""


class Random_XorShift1024_Pool(RandomPool):
    """A `RandomPool`, by one of Kokkos' names."""


def rand(dtype: Any = float, /) -> Any:
    """In a workunit, a uniform random number: in [0, 1) for a float type, else not negative."""
    raise RuntimeError("pk.rand works only inside a launch; on the host, use numpy.random")


# The front end builds `rand` on this class.
rand._generator = Random  # type: ignore[attr-defined]
