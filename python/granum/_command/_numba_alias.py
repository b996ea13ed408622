"""Makes `numba` and its submodules out of granum's functions. Any name not listed is an error."""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from .._errors import GranumError, TranslationError
from .._functions import _guvectorize, _numba, _signatures
from .._language._intrinsics import prange

_TYPES = {**_signatures.NAMES, "Type": _signatures.Type}
_ERRORS = {
    "TypingError": TranslationError,
    "NumbaError": GranumError,
    # Programs name these to silence them. Nothing here raises them.
    **{
        f"Numba{kind}Warning": type(f"Numba{kind}Warning", (Warning,), {})
        for kind in ("", "Performance", "Deprecation", "PendingDeprecation")
    },
}
_CONFIG = {
    "NUMBA_NUM_THREADS": _numba.MAX_THREADS,
    "NUMBA_DEFAULT_NUM_THREADS": _numba.MAX_THREADS,
    "DISABLE_JIT": _numba.IS_DISABLED,
    "THREADING_LAYER": "default",
    "THREADING_LAYER_PRIORITY": ["tbb", "omp", "workqueue"],
}
_MODULES: dict[str, dict[str, Any]] = {
    "numba": {
        **{name: it for name, it in _TYPES.items() if name.islower()},
        # The release whose interface this follows, for libraries that check it.
        "__version__": "0.68.0",
        "jit": _numba.jit,
        "njit": _numba.jit,
        "prange": prange,
        "vectorize": _numba.vectorize,
        "guvectorize": _numba.guvectorize,
        "from_dtype": _signatures.from_dtype,
        "get_num_threads": _numba.get_num_threads,
        "set_num_threads": _numba.set_num_threads,
        "TypingError": TranslationError,
    },
    "numba.types": _TYPES,
    "numba.errors": _ERRORS,
    "numba.config": _CONFIG,
    "numba.core": {},
    "numba.core.types": _TYPES,
    "numba.core.errors": _ERRORS,
    "numba.core.config": _CONFIG,
    "numba.np": {},
    "numba.np.numpy_support": {"as_dtype": np.dtype, "from_dtype": _signatures.from_dtype},
    "numba.np.ufunc": {},
    "numba.np.ufunc.gufunc": {"GUFunc": _guvectorize.GUFunc},
}
# A star import must not hide the built-in.
del _MODULES["numba"]["bool"]


def _missing(name: str) -> str:
    return f"`granum run --numba` does not provide `{name}`; docs/numba.md lists what it does"


def _submodule(package: str, name: str) -> ModuleType:
    if f"{package}.{name}" not in _MODULES:
        raise AttributeError(_missing(f"{package}.{name}"))
    return importlib.import_module(f"{package}.{name}")


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "numba":
            return None
        if name not in _MODULES:
            # With a `name`, `from numba import x` would put its own message in place of this one.
            raise ModuleNotFoundError(_missing(name))
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        vars(module).update(_MODULES[name], __getattr__=functools.partial(_submodule, name))


def install() -> None:
    """From now on `import numba` gives granum's, even if the real one is installed."""
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())
