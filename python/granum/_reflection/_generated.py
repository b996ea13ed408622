"""Functions whose text granum writes itself, made so that the compiler can read that text."""

import itertools
import linecache
from types import FunctionType
from typing import Any

_serial_numbers = itertools.count(1)


def define(name: str, text: str, origin: str, scope: dict[str, Any]) -> FunctionType:
    """The function `name` that `text` defines. Reports give `origin` in place of a file."""
    filename = f"<{origin} {next(_serial_numbers)}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    exec(compile(text, filename, "exec", dont_inherit=True), scope)
    function: FunctionType = scope[name]
    return function
