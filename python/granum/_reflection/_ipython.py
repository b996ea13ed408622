"""What IPython's magics need: `%time` and its kin hide source, and `%autoreload` replaces it."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from typing import Any

from ._matching import parse

_MAGIC_CALLS = ("run_cell_magic", "run_line_magic")


def magic_texts() -> Iterator[str]:
    """The code that was given to magics: first to those that are running, then newest first."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell is None:
        return
    for argument in _magic_arguments():
        if re.search(r"\b(def|lambda)\b", argument):
            yield shell.transform_cell(_without_options(argument))


def _magic_arguments() -> Iterator[str]:
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        if frame.f_code.co_name in _MAGIC_CALLS:
            yield from (frame.f_locals.get(name) or "" for name in ("cell", "line"))
    # IPython keeps each cell here, with its magics rewritten as calls.
    for filename in reversed(list(linecache.cache)):
        entry: Any = linecache.cache.get(filename, ())
        text = "".join(entry[2]) if len(entry) > 2 and entry[1] is None else ""
        for node in ast.walk(parse(text)) if "_magic(" in text else ():
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _MAGIC_CALLS:
                yield from (str(getattr(part, "value", "")) for part in node.args[1:])


def _without_options(argument: str) -> str:
    """Drops options such as `-n 10 -r3`, which end where valid Python starts."""
    if not argument.lstrip().startswith("-"):
        return argument
    tails = (argument[word.start() :] for word in re.finditer(r"(?<!\S)[^\s-]", argument))
    return next((tail for tail in tails if parse(tail).body), argument)


def autoreload() -> Any:
    """The extension's module, if it is loaded."""
    return sys.modules.get("IPython.extensions.autoreload")
