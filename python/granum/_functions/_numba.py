"""Numba's decorators and thread count, for `granum run --numba`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from .. import _native
from .._spaces import ExecutionSpace, get_default_space, set_default_space
from . import _guvectorize, _signatures, _vectorize
from ._jit import Function, Settings

#: granum always caches, checks bounds, inlines and releases the GIL.
_WITHOUT_EFFECT = {
    *("nopython", "nogil", "cache", "boundscheck", "error_model", "inline", "forceinline"),
    *("debug", "looplift", "no_rewrites", "no_cpython_wrapper", "no_cfunc_wrapper", "_nrt"),
    "is_dynamic",
}


def _first_set(*variables: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)


if _count := _first_set("GRANUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ["GRANUM_THREADS"] = _count
_count = _first_set("GRANUM_THREADS", "OMP_NUM_THREADS")
MAX_THREADS = int(_count.split(",")[0]) if _count else _native.available_cpus()
IS_DISABLED = _first_set("NUMBA_DISABLE_JIT") not in (None, "0")
_threads = MAX_THREADS


def get_num_threads() -> int:
    """The count that `set_num_threads` was last given. Compiled code may call this too."""
    return _threads


def set_num_threads(n: int) -> None:
    """With 1, parallel loops on the CPU run serially. With more, they use the whole thread pool."""
    global _threads
    if not 1 <= n <= MAX_THREADS:
        raise ValueError(f"The number of threads must be between 1 and {MAX_THREADS}")
    _threads = int(n)
    if get_default_space() in (ExecutionSpace.OpenMP, ExecutionSpace.Serial):
        set_default_space(ExecutionSpace.Serial if n == 1 else ExecutionSpace.OpenMP)


def _settings(
    parallel: Any = False,
    target: str = "cpu",
    fastmath: Any = False,
    locals: Mapping[str, Any] | None = None,
    **others: Any,
) -> Settings:
    if unknown := sorted(others.keys() - _WITHOUT_EFFECT):
        raise TypeError(f"`granum run --numba` has no option `{unknown[0]}`")
    if target not in ("cpu", "parallel"):
        raise ValueError(f"`granum run --numba` has no target {target!r}; set GRANUM_DEVICE=gpu")
    if isinstance(fastmath, set | dict):
        # granum's `fastmath` assumes that values are finite, which only these flags allow.
        flags = {flag for flag in fastmath if isinstance(fastmath, set) or fastmath[flag]}
        fastmath = "fast" in flags or {"nnan", "ninf"} <= flags
    types = {name: _signatures.as_type(it) for name, it in (locals or {}).items()}
    return Settings(
        fastmath=bool(fastmath),
        is_parallel=bool(parallel) or target == "parallel",
        is_numba=True,
        locals=[(name, it.name) for name, it in types.items() if type(it) is _signatures.Scalar],
    )


def jit(signature_or_function: Any = None, *, forceobj: bool = False, **options: Any) -> Any:
    """`numba.jit` and `numba.njit`. `forceobj` asks for the interpreter, and so gets it."""
    first, settings = signature_or_function, _settings(**options)
    is_function = callable(first) and not isinstance(first, _signatures.Type)
    signatures = _signatures.parse(None if is_function else first)
    settings = settings._replace(signatures=[it.declared() for it in signatures])

    def decorate(body: Callable[..., Any]) -> Any:
        return body if forceobj or IS_DISABLED else Function(body, settings)

    return decorate(first) if is_function else decorate


def vectorize(ftylist_or_function: Any = None, *, identity: Any = None, **options: Any) -> Any:
    """`numba.vectorize`."""
    identity = None if identity == "reorderable" else identity
    return _vectorize.decorate(ftylist_or_function, _settings(**options), identity)


def guvectorize(
    *types_and_layout: Any, identity: Any = None, writable_args: Any = (), **options: Any
) -> Any:
    """`numba.guvectorize`. Only `target="parallel"` makes its loop parallel."""
    return _guvectorize.decorator(types_and_layout, _settings(**options), writable_args)
