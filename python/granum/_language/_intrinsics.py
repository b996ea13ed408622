"""The functions that kernels have built in, with the same meaning for calls from plain Python."""

from __future__ import annotations

import operator
import re
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._interop._foreign import to_numpy
from .._policies import PerTeam, PerThread

_Index = int | Sequence[int]
_BESSEL_SERIES_FROM = 30.0

_atomic = threading.Lock()


def saturated(value: Any, dtype: np.dtype[Any]) -> Any:
    """An integer held to the range of an integer type. Anything else stays as it is."""
    if dtype.kind not in "iu" or not isinstance(value, int | np.integer):
        return value
    return dtype.type(min(max(int(value), np.iinfo(dtype).min), np.iinfo(dtype).max))


def _update(view: Any, index: _Index, operation: Callable[[Any, Any], Any], value: Any) -> Any:
    array = to_numpy(view, copy=False)
    key = tuple(index) if isinstance(index, Sequence) else index
    with _atomic:
        old = array[key]
        operand = value.item() if isinstance(value, np.integer) else value
        if operation in (min, max):
            operand = saturated(operand, array.dtype)
        array[key] = np.asarray(operation(old.item(), operand)).astype(array.dtype)
    return old


def _fetch(name: str, operation: Callable[[Any, Any], Any], new: str) -> Callable[..., Any]:
    def fetch(view: Any, index: _Index, value: Any, /) -> Any:
        return _update(view, index, operation, value)

    fetch.__name__ = fetch.__qualname__ = f"atomic_fetch_{name}"
    fetch.__doc__ = f"Atomically sets `view[index]` to `{new}`, and returns the old element."
    return fetch


def _divide(element: Any, value: Any) -> Any:
    return element // value if isinstance(element, int) else element / value


atomic_fetch_add = _fetch("add", operator.add, "element + value")
atomic_fetch_sub = _fetch("sub", operator.sub, "element - value")
atomic_fetch_mul = _fetch("mul", operator.mul, "element * value")
atomic_fetch_div = _fetch("div", _divide, "element / value")
atomic_fetch_mod = _fetch("mod", operator.mod, "element % value")
atomic_fetch_min = _fetch("min", min, "min(element, value)")
atomic_fetch_max = _fetch("max", max, "max(element, value)")
atomic_fetch_and = _fetch("and", operator.and_, "element & value")
atomic_fetch_or = _fetch("or", operator.or_, "element | value")
atomic_fetch_xor = _fetch("xor", operator.xor, "element ^ value")
atomic_fetch_lshift = _fetch("lshift", operator.lshift, "element << value")
atomic_fetch_rshift = _fetch("rshift", operator.rshift, "element >> value")


def atomic_add(view: Any, index: _Index, value: Any, /) -> None:
    """Atomically adds `value` to `view[index]`. The index is a list with an entry per axis."""
    _update(view, index, operator.add, value)


def atomic_increment(view: Any, index: _Index, /) -> None:
    """Atomically adds 1 to `view[index]`."""
    _update(view, index, operator.add, 1)


def atomic_compare_exchange(view: Any, index: _Index, expected: Any, new: Any, /) -> Any:
    """Atomically stores `new` if `view[index]` equals `expected`, and returns the old element."""
    return _update(view, index, lambda old, new: new if old == expected else old, new)


def single(scope: PerTeam | PerThread, body: Callable[[], object], /) -> None:
    """Runs `body` once per team, or once per thread, inside a team's workunit."""
    body()


def printf(format: str, /, *values: Any) -> None:
    """Prints `format % values` with no added newline. C's length modifiers are accepted."""
    sys.stdout.write(without_length_modifiers(format) % values)


def without_length_modifiers(format: str) -> str:
    """A format of C's, such as `%lld`, as Python takes it."""
    return re.sub(r"(%[-+ #0-9.*]*)(?:hh?|ll?|[Ljzt])?(.)", r"\1\2", format)


def bessel(order: int, x: Any) -> Any:
    """The Bessel function of the first kind."""
    if np.isinf(x):
        return np.float64(0)
    if not abs(x) >= _BESSEL_SERIES_FROM:
        # The midpoint rule is exact to rounding on this periodic integrand.
        angles = (np.arange(64) + 0.5) * (np.pi / 64)
        return np.mean(np.cos(order * angles - x * np.sin(angles)))
    # Hankel's expansion.
    size, term, total = abs(x), 1 + 0j, 1 + 0j
    for k in range(1, 24):
        term *= 1j * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * size)
        total += term
    wave = np.exp(1j * size) * np.exp(-1j * np.pi * (order / 2 + 0.25))
    return np.sign(x) ** order * np.sqrt(2 / (np.pi * size)) * (total * wave).real


def cyl_bessel_j0(x: float, /) -> float:
    """The Bessel function of the first kind, of order 0."""
    return float(bessel(0, x))


def cyl_bessel_j1(x: float, /) -> float:
    """The Bessel function of the first kind, of order 1."""
    return float(bessel(1, x))


def prange(*bounds: int) -> range:
    """`range`, for a loop of a `jit` function whose trips may run in parallel."""
    return range(*bounds)
