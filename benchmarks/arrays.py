"""Array expressions, most on 2^24 elements, with the same text for every library.

Each call allocates its result, as an expression in a user's program does.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import granum as pk

from .case import Benchmark, Goal, Problem, Run, Size
from .data import uniform

_FUSED = [Goal("cpu", "numpy", 4), Goal("cpu", "numexpr", 1.2), Goal("gpu", "cupy", 2)]
_SINGLE = [Goal("cpu", "numpy", 1)]
_REDUCED = [*_SINGLE, Goal("gpu", "cupy", 0.95)]
_LEVEL = [Goal("cpu", "numpy", 0.95)]
_SMALL = [Goal("cpu", "numpy", 1 / 3)]
_STEPS = 100
_RATE, _VOLATILITY = 0.02, 0.3
#: Abramowitz and Stegun's formula 26.2.17 for the normal distribution.
_SERIES = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153)
_BEND, _PEAK = 0.2316419, 1 / math.sqrt(2 * math.pi)


def _vector(real: Any, size: Size, seed: int) -> Any:
    return 1 + uniform(size(small=1024, cpu=2**24, gpu=2**24), real, seed=seed)


def _distinct(real: Any, size: Size, seed: int) -> Any:
    """With no ties, a peer's fastest sort gives the answer of a stable one."""
    n = size(small=1024, cpu=2**22, gpu=2**22)
    return (1 + np.random.default_rng(seed).permutation(n) / n).astype(real)


def _matrix(real: Any, size: Size, seed: int) -> Any:
    return 1 + uniform((size(small=24, cpu=1000, gpu=2000),) * 2, real, seed=seed)


def _grid(real: Any, size: Size, seed: int) -> Any:
    return 1 + uniform((50, 50), real, seed=seed)


def _case(
    name: str, formula: Callable[..., Any], goals: list[Goal], make: Callable[..., Any] = _vector
) -> Benchmark:
    """`formula` takes a namespace and arrays `x`, `y` and `z` of numbers from 1 to 2."""

    def problem(real: Any, size: Size) -> Problem:
        names = formula.__code__.co_varnames[1 : formula.__code__.co_argcount]
        arrays = {name: make(real, size, seed) for seed, name in enumerate(names)}
        tolerance = 1e-3 if real is np.float32 else None
        return Problem(arrays, formula(np, **arrays), tolerance=tolerance)

    def with_granum(workunit: Any, **given: Any) -> Run:
        xp = pk.array_api
        arrays = {name: xp.asarray(value, copy=True) for name, value in given.items()}

        def run() -> Any:
            results = formula(xp, **arrays)
            results = results if isinstance(results, tuple) else (results,)
            # A reshape needs the memory, and so evaluates a result without fetching it. A reduction
            # to one number has been launched already.
            return tuple([xp.reshape(it, it.shape) if it.ndim else it for it in results])

        before = pk.stats()["launches"]
        results = run()
        # A GPU joins the pieces of a total in a second kernel.
        joins = sum(not it.ndim for it in results) * any(
            it.kind == "gpu" for it in pk.devices()[:1]
        )
        launches = pk.stats()["launches"] - before
        if goals is _FUSED and not len(results) <= launches <= len(results) + joins:
            raise AssertionError(f"{launches} launches for {len(results)} results")
        return run

    def with_module(xp: Any, **arrays: Any) -> Run:
        return lambda: formula(xp, **arrays)

    versions = {"granum": with_granum, "numpy": with_module, "cupy": with_module}
    dtypes = (np.float64, np.float32)
    return Benchmark(f"array-{name}", problem, dtypes, False, goals=goals, versions=versions)


def _normal(xp: Any, d: Any) -> Any:
    k = 1 / (1 + _BEND * xp.abs(d))
    series = _SERIES[0] * k
    for coefficient in _SERIES[1:]:
        series = (series + coefficient) * k
    tail = _PEAK * xp.exp(-0.5 * d * d) * series
    return xp.where(d > 0, 1 - tail, tail)


def _black_scholes(xp: Any, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
    """The call and the put for price `x`, strike `y` and `z` years."""
    spread = _VOLATILITY * xp.sqrt(z)
    d1 = (xp.log(x / y) + (_RATE + _VOLATILITY**2 / 2) * z) / spread
    discounted = y * xp.exp(-_RATE * z)
    call = x * _normal(xp, d1) - discounted * _normal(xp, d1 - spread)
    return call, call - x + discounted


sum_of_squares = _case("sum-of-squares", lambda xp, x, y: xp.sum((1.5 * x + y) ** 2), _FUSED)
black_scholes = _case("black-scholes", _black_scholes, _FUSED)


@sum_of_squares.version("numexpr")
def sum_with_numexpr(numexpr: Any, **arrays: Any) -> Run:
    # Its own `sum` runs on one thread, and is slower than this.
    scope = arrays | {"a": arrays["x"].dtype.type(1.5)}
    return lambda: numexpr.evaluate("(a * x + y) ** 2", scope).sum()


@black_scholes.version("numexpr")
def prices_with_numexpr(numexpr: Any, **arrays: Any) -> Run:
    """In steps, because numexpr computes a repeated subexpression each time."""
    real = arrays["x"].dtype.type
    numbers = {"r": _RATE, "v": _VOLATILITY, "bend": _BEND, "peak": _PEAK, "half": 0.5}
    numbers |= {f"c{place}": value for place, value in enumerate(_SERIES)}
    steps = [
        ("d", "(log(x / y) + (r + v * v * half) * z) / (v * sqrt(z))"),
        *_normal_steps("n1"),
        ("d", "d - v * sqrt(z)"),
        *_normal_steps("n2"),
        ("k", "y * exp(-r * z)"),
        ("call", "x * n1 - k * n2"),
        ("put", "call - x + k"),
    ]

    def run() -> tuple[Any, Any]:
        scope = arrays | {name: real(value) for name, value in numbers.items()}
        for name, text in steps:
            scope[name] = numexpr.evaluate(text, scope, out=scope.get(name))
        return scope["call"], scope["put"]

    return run


def _normal_steps(name: str) -> list[tuple[str, str]]:
    return [
        ("k", "1 / (1 + bend * abs(d))"),
        ("k", "peak * exp(-half * d * d) * k * (c4 + k * (c3 + k * (c2 + k * (c1 + k * c0))))"),
        (name, "where(d > 0, 1 - k, k)"),
    ]


add = _case("add", lambda xp, x, y: x + y, _SINGLE)
less = _case("less", lambda xp, x, y: x < y, _SINGLE)
exp = _case("exp", lambda xp, x: xp.exp(x), _SINGLE)
power = _case("pow", lambda xp, x, y: x**y, _SINGLE)
total = _case("sum", lambda xp, x: xp.sum(x), _REDUCED)
maximum = _case("max", lambda xp, x: xp.max(x), _SINGLE)
argmax = _case("argmax", lambda xp, x: xp.argmax(x), _REDUCED)
rows = _case("row-sums", lambda xp, x: xp.sum(xp.reshape(x, (-1, 512)), axis=1), _REDUCED)
columns = _case("column-sums", lambda xp, x: xp.sum(xp.reshape(x, (-1, 512)), axis=0), _SINGLE)
sort = _case("sort", lambda xp, x: xp.sort(x), _LEVEL, _distinct)
argsort = _case("argsort", lambda xp, x: xp.argsort(x), _LEVEL, _distinct)
matmul = _case("matmul", lambda xp, x, y: x @ y, _LEVEL, _matrix)


def _heat(xp: Any, x: Any) -> Any:
    u = 1 * x
    for _ in range(_STEPS):
        u[1:-1, 1:-1] = u[1:-1, 1:-1] + 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4.0 * u[1:-1, 1:-1]
        )
    return u


def _jacobi(xp: Any, x: Any) -> Any:
    u, v = 1 * x, 1 * x
    for _ in range(_STEPS):
        v[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        u, v = v, u
    return u


heat = _case("small-heat", _heat, _SMALL, _grid)
jacobi = _case("small-jacobi", _jacobi, _SMALL, _grid)
