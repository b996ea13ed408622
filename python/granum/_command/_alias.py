"""Makes `pykokkos` and its submodules other names for granum's own modules."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


def _own_name(alias: str) -> str:
    return "granum" + alias.removeprefix("pykokkos")


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "pykokkos" or not importlib.util.find_spec(_own_name(name)):
            return None
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever is in `sys.modules` afterwards.
        sys.modules[module.__name__] = importlib.import_module(_own_name(module.__name__))


def install() -> None:
    """From now on `import pykokkos` gives granum, even if the real one is installed."""
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())
