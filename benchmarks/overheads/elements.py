"""One element of a view from Python, against one of a NumPy array.

Every pass over the view starts with a launch that writes it, and that is timed too: on a GPU, the
pass pays for bringing the view to the host and back.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import granum as pk

from ..measure import Timed
from ..results import Figure
from .setting import Setting


@pk.workunit
def _count_up(i: int, v: Any) -> None:
    v[i] += 1


@pk.workunit
def _count_up_2d(i: int, j: int, v: Any) -> None:
    v[i, j] += 1


def _read(v: Any) -> None:
    for i in range(len(v)):
        v[i]


def _write(v: Any) -> None:
    for i in range(len(v)):
        v[i] = 1.0


def _read_pairs(v: Any) -> None:
    side = range(len(v))
    for i in side:
        for j in side:
            v[i, j]


def _write_through_rows(v: Any) -> None:
    side = range(len(v))
    for i in side:
        for j in side:
            v[i][j] = 1.0


def element_access(setting: Setting) -> Iterator[Figure]:
    side = setting.size(small=10, cpu=300, gpu=300)

    def measure(what: str, walk: Callable[[Any], None], shape: tuple[int, ...]) -> Figure:
        view, array = pk.View(shape), np.zeros(shape)
        launch = _count_up[shape[0]] if len(shape) == 1 else _count_up_2d[shape]
        entrants = {
            "view": Timed(lambda: (launch(view), walk(view)), pk.fence),
            "array": Timed(lambda: walk(array), pk.fence),
        }
        nanos = {name: 1e9 * time / array.size for name, time in setting.best(entrants).items()}
        ratio, detail = nanos["view"] / nanos["array"], f"{nanos['view']:.0f} ns"
        return Figure(f"{what}, time over NumPy's", ratio, "x", at_most=3, detail=detail)

    yield measure("reading view[i]", _read, (side * side,))
    yield measure("writing view[i]", _write, (side * side,))
    yield measure("reading view[i, j]", _read_pairs, (side, side))
    yield measure("writing view[i][j]", _write_through_rows, (side, side))
