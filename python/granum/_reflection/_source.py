"""Finds the text of a live function.

The text on disk may have changed since the function was made, so a candidate counts only if it
compiles to the function's own bytecode. Decorators keep the text that they saw, which lets a
workunit run as it was imported even after its file is edited.
"""

from __future__ import annotations

import ast
import inspect
import itertools
import os
import sys
import textwrap
import time
import tokenize
import weakref
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import _ipython
from ._closures import cells_of, contents
from ._matching import Definition, closest, match_alone, match_extracted, match_in_file, parse
from ._matching import nested as nested

_STARTED = time.time_ns()
#: The file name that cloudpickle gives to the code that it sends.
_SENT = "<dynamic-code>"
_LIBRARIES = {"granum", "numpy", *sys.stdlib_module_names}


class Found(NamedTuple):
    """The whole lines that hold a function, and where in them it is."""

    filename: str
    first_line: int
    text: str
    #: UTF-8 offsets in `text` of the `def` statement without its decorators, or of the lambda.
    start: int
    end: int
    #: Has the file's line and column numbers. It is shared: copy it before changing it.
    node: Definition


class NoSource(Exception):
    """The function's text cannot be had. The message says why."""


class _Snapshot(NamedTuple):
    text: str
    #: The file's time and size, or `None` for text that is not a file, such as a notebook's cell.
    stamp: tuple[int, int] | None


_latest: dict[str, _Snapshot] = {}
# Code objects compare by value, which ignores annotations, so these go by identity.
_decorated: dict[int, _Snapshot] = {}
_found: dict[int, Found] = {}
#: The texts that came with unpickled workunits, by file name, oldest first.
_received: dict[str, str] = {}


def _attach(table: dict[int, Any], code: CodeType, value: Any) -> None:
    if id(code) not in table:
        table[id(code)] = value
        weakref.finalize(code, table.pop, id(code), None).atexit = False


def _filename(function: FunctionType) -> str:
    filename = function.__code__.co_filename
    return str(function.__globals__.get("__file__", filename)) if filename == _SENT else filename


def _read(function: FunctionType) -> _Snapshot | None:
    filename = _filename(function)
    try:
        status = os.stat(filename)
        stamp = (status.st_mtime_ns, status.st_size)
        known = _latest.get(filename)
        # A file's time is too coarse to tell two quick writes apart.
        if known and known.stamp == stamp and status.st_mtime_ns < _STARTED:
            return known
        with tokenize.open(filename) as file:
            text = file.read()
        present = _Snapshot(text, stamp)
        return known if known == present else present
    except (OSError, ValueError, SyntaxError):
        pass
    try:
        return _Snapshot("".join(inspect.findsource(function)[0]).replace("\r\n", "\n"), None)
    except OSError:
        return None


def _in_magic(code: CodeType) -> Found | None:
    """Looks in what was given to `%time` and its kin, which compile it under a made-up name."""
    for text in _ipython.magic_texts() if code.co_filename.startswith("<") else ():
        if node := match_extracted(code, text):
            return _cut(code.co_filename, text.split("\n"), node)
    return None


def remember(function: object) -> None:
    """Keeps the present text of a function, and of those that it wraps or names."""
    pending: list[object] = [function]
    while pending:
        each = pending.pop()
        if not isinstance(each, FunctionType) or id(each.__code__) in _decorated:
            continue
        if snapshot := _read(each):
            _attach(_decorated, each.__code__, snapshot)
            if each is function:
                _latest[_filename(each)] = snapshot
            pending += _named_by(each)
        elif id(each.__code__) not in _found and (found := _in_magic(each.__code__)):
            _attach(_found, each.__code__, found)
        pending.append(getattr(each, "__wrapped__", None))


def _named_by(function: FunctionType) -> list[FunctionType]:
    """The functions of the user's that `function` may call."""
    code = function.__code__
    names = {name for part in (code, *nested(code)) for name in part.co_names}
    values = [function.__globals__.get(name) for name in names]
    values += contents(cells_of(function)).values()
    modules = [vars(value) for value in values if type(value) is ModuleType]
    values += [module.get(name) for module in modules for name in names]
    return [
        value
        for value in values
        if isinstance(value, FunctionType)
        and str(value.__module__).partition(".")[0] not in _LIBRARIES
    ]


def _reachable(function: FunctionType) -> list[FunctionType]:
    functions = [function]
    for each in functions:
        functions += [named for named in _named_by(each) if named not in functions]
    return functions


def texts(function: FunctionType) -> dict[str, str]:
    """The files of a function and of those that it names, for another process to `receive`."""
    files: dict[str, str] = {}
    for each in _reachable(function):
        code = each.__code__
        if snapshot := _decorated.get(id(code)) or _read(each):
            files.setdefault(_filename(each), snapshot.text)
        elif (found := _found.get(id(code))) and found.filename in _received:
            files.setdefault(found.filename, _received[found.filename])
        elif found := _found.get(id(code)) or _in_magic(code):
            files.setdefault(f"{found.filename} {len(files)}", textwrap.dedent(found.text))
    return files


def receive(function: FunctionType, files: dict[str, str]) -> None:
    """Finds a function that was sent here by value, and those that it names, in their `texts`.

    The texts are kept for what came along unnamed, such as a functor's other methods.
    """
    for filename, text in files.items():
        _received.pop(filename, None)
        _received[filename] = text
    for each in _reachable(function):
        if found := _find_among(each.__code__, files):
            _attach(_found, each.__code__, found)


def _find_among(code: CodeType, files: dict[str, str]) -> Found | None:
    for filename, text in reversed(files.copy().items()):
        if node := match_in_file(code, text) or match_extracted(code, text):
            return _cut(filename, text.split("\n"), node)
    return None


def find(function: FunctionType) -> Found:
    """The text that `function` was made from. Raises `NoSource`."""
    code = function.__code__
    if id(code) not in _found:
        _attach(_found, code, _search(function))
    return _found[id(code)]


def adopt(code: CodeType, original: Found) -> None:
    """Declares that the functions inside `code` were compiled from a rewrite of `original`."""
    lines = [""] * (original.first_line - 1) + original.text.split("\n")
    for inner in nested(code):
        if node := closest(inner, original.node):
            _attach(_found, inner, _cut(original.filename, lines, node))


def annotate(function: FunctionType, parameter: str, annotation: str) -> CodeType:
    """A copy of the code of a `def`, in whose text a positional parameter has this annotation."""
    import copy  # Slow to import, and seldom needed.

    found = find(function)
    node: Any = copy.deepcopy(found.node)
    (own,) = (it for it in (*node.args.posonlyargs, *node.args.args) if it.arg == parameter)
    own.annotation = ast.copy_location(ast.parse(annotation, mode="eval").body, own)
    text = found.text.encode()
    starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split(b"\n"))]
    before = text[: starts[own.lineno - found.first_line] + own.col_offset]
    after = text[starts[own.end_lineno - found.first_line] + own.end_col_offset :]
    edited = before + f"{parameter}: {annotation}".encode() + after
    end, code = found.end + len(edited) - len(text), function.__code__.replace()
    _attach(_found, code, found._replace(text=edited.decode(), end=end, node=node))
    return code


def _search(function: FunctionType) -> Found:
    code, filename = function.__code__, _filename(function)
    kept = _decorated.get(id(code))
    any_text = False
    for snapshot in _candidates(function, kept):
        any_text = True
        lines = snapshot.text.split("\n")
        node = match_alone(function, lines) or match_in_file(code, snapshot.text)
        if node is None and _is_beyond_comparison(function, snapshot, snapshot is kept):
            node = closest(code, parse(snapshot.text))
        if node is None and _ipython.autoreload():
            node = match_extracted(code, snapshot.text)
        if node is None:
            continue
        if snapshot is not kept and _may_differ_unseen(function, snapshot, node):
            continue
        return _cut(filename, lines, node)
    if found := _in_magic(code):
        return found
    if (not any_text or code.co_filename == _SENT) and (found := _find_among(code, _received)):
        return found
    raise NoSource(_advice(function, any_text))


def _advice(function: FunctionType, any_text: bool) -> str:
    filename = _filename(function)
    if any_text and not filename.startswith("<"):
        return "its file has changed since it was imported; reload the module or restart"
    if function.__code__.co_filename == _SENT:
        return (
            "it was sent to this process without its text; define it outside the job with "
            "`@pk.workunit`, which sends the text along, or in a module that the worker imports"
        )
    if isinstance(function.__globals__.get("__loader__"), SourcelessFileLoader):
        return "its module is only a compiled `.pyc` file; install the `.py` file in its place"
    if not filename.startswith("<"):
        return "its file is missing or unreadable; a kernel needs the `.py` file at run time"
    return "Python kept no text for it; define it in a file or in a notebook's cell"


def _candidates(function: FunctionType, kept: _Snapshot | None) -> Iterator[_Snapshot]:
    if kept:
        yield kept
    # `%autoreload` follows each edit, so the file is then the better guess.
    texts = [_latest.get(_filename(function)), _read(function)]
    for snapshot in dict.fromkeys(reversed(texts) if _ipython.autoreload() else texts):
        if snapshot and snapshot != kept:
            yield snapshot


def _is_beyond_comparison(function: FunctionType, snapshot: _Snapshot, was_kept: bool) -> bool:
    """Whether the text is the right one, but a shell or import hook rewrote it, as pytest does."""
    if snapshot.stamp is None:
        return function.__code__.co_filename != "<string>"
    loader = function.__globals__.get("__loader__")
    has_hook = loader is not None and type(loader) is not SourceFileLoader
    return has_hook and (was_kept or snapshot.stamp[0] < _STARTED)


def _may_differ_unseen(function: FunctionType, snapshot: _Snapshot, node: Definition) -> bool:
    """Whether the text is newer than the import and has annotations, which bytecode omits."""
    try:
        imported = os.stat(function.__globals__["__spec__"].cached).st_mtime_ns
    except (KeyError, AttributeError, TypeError, OSError):
        return False
    if snapshot.stamp is None or snapshot.stamp[0] <= max(imported, _STARTED):
        return False
    # `%autoreload` replaces single functions without an import, and then lines start afresh.
    if _ipython.autoreload() and function.__code__.co_firstlineno <= 2:
        return False
    parts = ast.walk(node)
    return any(getattr(part, "annotation", getattr(part, "returns", None)) for part in parts)


def _cut(filename: str, lines: list[str], node: Definition) -> Found:
    own = lines[node.lineno - 1 : node.end_lineno]
    end = sum(len(line.encode()) + 1 for line in own[:-1]) + (node.end_col_offset or 0)
    return Found(filename, node.lineno, "\n".join(own) + "\n", node.col_offset, end, node)
