"""The random numbers of `pk.rand`. Each iteration has a generator of its own."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

import granum

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def _mix(numbers: Iterable[int]) -> int:
    return reduce(lambda mixed, number: (mixed * _GOLDEN_RATIO + number) % 2**64, numbers, 0)


class _Iteration(threading.local):
    indices: tuple[int, ...] = ()
    #: Replaces the launch's seed inside a nested pattern.
    seed: int | None = None
    generator: Any = None


class Streams:
    def __init__(self) -> None:
        self._seed = 0
        self._pools: set[granum.RandomPool] = set()
        self._now = _Iteration()

    def seed_from(self, members: Iterable[object]) -> None:
        for member in members:
            if isinstance(member, granum.RandomPool):
                self._seed = _mix((member._epoch, member.seed))
                self._pools.add(member)

    def finish(self) -> None:
        """Moves the pools on, so that the next launch draws new numbers."""
        for pool in self._pools:
            pool._epoch += 1

    def start(self, indices: tuple[int, ...]) -> None:
        self._now.indices, self._now.generator = indices, None

    def _word(self) -> int:
        now = self._now
        if now.generator is None:
            seed = self._seed if now.seed is None else now.seed
            now.generator = granum.Random(seed, _mix(now.indices))
        return int(now.generator._word())

    @contextmanager
    def nested(self) -> Iterator[None]:
        """The iterations started meanwhile are seeded by a draw of the present one."""
        now, seed = self._now, self._word()
        outer = now.seed, now.generator
        now.seed = seed
        yield
        now.seed, now.generator = outer

    def draw(self, kind: type) -> Any:
        """A float in [0, 1), or an integer that is not negative."""
        if np.issubdtype(kind, np.floating):
            bits = np.finfo(kind).nmant + 1
            return kind((self._word() >> (64 - bits)) * 2.0**-bits)
        return kind(self._word() >> (64 - int(np.iinfo(kind).max).bit_length()))
