"""Finds the definition in a text that a code object was compiled from, by comparing bytecode."""

from __future__ import annotations
import __future__

import ast
import functools
import threading
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_FUTURE_FLAGS = __future__.annotations.compiler_flag
# Two threads that swap the warning filters at once would leave the wrong ones in place.
_quiet = threading.RLock()


def _compile(source: str | ast.Module, flags: int) -> Any:
    """`None` for invalid text. The import has already shown the text's warnings."""
    try:
        with _quiet, warnings.catch_warnings(action="ignore"):
            return compile(source, "<kernel>", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@functools.lru_cache(maxsize=4)
def parse(text: str) -> ast.Module:
    flags = ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return _compile(text, flags) or ast.Module([], [])


@functools.lru_cache(maxsize=4)
def _compile_file(text: str, flags: int) -> CodeType | None:
    module: CodeType | None = _compile(text, flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    return module


def nested(code: CodeType | None) -> Iterator[CodeType]:
    """All the code objects inside `code`."""
    for constant in code.co_consts if code else ():
        if isinstance(constant, CodeType):
            yield constant
            yield from nested(constant)


def _meaning(value: Any) -> Any:
    """What is left of a code object without its place in the file."""
    if isinstance(value, CodeType):
        names = (value.co_name, value.co_names, value.co_varnames, value.co_freevars)
        return value.co_code, names, [_meaning(constant) for constant in value.co_consts]
    return value if isinstance(value, frozenset) else ascii(value)


def _twins(code: CodeType, module: CodeType | None) -> list[CodeType]:
    named = [other for other in nested(module) if other.co_name == code.co_name]
    return [other for other in named if _meaning(other) == _meaning(code)]


def match_alone(function: FunctionType, lines: list[str]) -> Definition | None:
    """Checks a `def` without parsing the rest of its file, which is much quicker."""
    code = function.__code__
    first = code.co_firstlineno
    if code.co_name == "<lambda>" or not 0 < first <= len(lines):
        return None
    indent = lines[first - 1][: -len(lines[first - 1].lstrip())]
    last = max(end or first for _, end, _, _ in code.co_positions())
    inside = (indent + " ", indent + "\t")
    while last < len(lines) and (lines[last].startswith(inside) or _is_blank(lines[last])):
        last += 1
    opening = "\n" * (first - 2) + "if 1:\n" if indent else "\n" * (first - 1)
    tree = _compile(opening + "\n".join(lines[first - 1 : last]), ast.PyCF_ONLY_AST)
    node = closest(code, tree) if tree else None
    if not isinstance(node, ast.FunctionDef):
        return None
    scope = function.__globals__
    modules = [name for name in code.co_names if isinstance(scope.get(name), ModuleType)]
    return node if _compiles_to(code, node, modules) else None


def match_extracted(code: CodeType, text: str) -> Definition | None:
    """Finds a function that a tool compiled apart from its text, as IPython's magics do."""
    for node in ast.walk(parse(text)):
        if isinstance(node, Definition) and getattr(node, "name", "<lambda>") == code.co_name:
            # Line breaks leave traces in bytecode, and `%autoreload` compiles without them.
            forms = node, *parse(ast.unparse(node)).body
            if any(_compiles_to(code, form, modules=[]) for form in forms):
                return node
    return None


def _compiles_to(code: CodeType, node: Definition | ast.stmt, modules: list[str]) -> bool:
    # Calls on an imported name compile differently from calls on other names.
    imports = "".join(f"import {name}\n" for name in modules)
    context = _compile(f"{imports}def _({', '.join(code.co_freevars)}): pass", ast.PyCF_ONLY_AST)
    if context is None:
        return False
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    context.body[-1].body = [statement]
    module = _compile(context, code.co_flags & _FUTURE_FLAGS)
    # An outer function or lambda may hold the twin, and then it is not this node.
    holder = next((it for it in nested(module) if it.co_name == "_"), None)
    own = holder.co_consts if holder else ()
    return any(twin in own for twin in _twins(code, holder))


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def match_in_file(code: CodeType, text: str) -> Definition | None:
    """Finds the function anywhere in the file, so lines may have come or gone above it."""
    twins = _twins(code, _compile_file(text, code.co_flags & _FUTURE_FLAGS))
    places = list(code.co_positions())
    unmoved = [twin for twin in twins if list(twin.co_positions()) == places]
    twins = unmoved or [twin for twin in twins if twin.co_qualname == code.co_qualname]
    return closest(twins[0], parse(text)) if twins else None


def closest(code: CodeType, tree: ast.AST) -> Definition | None:
    """The definition in `tree` that stands where `code` says it does."""
    places = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    best: Definition | None = None
    pending = [tree]
    while pending:
        node = pending.pop()
        if getattr(node, "end_lineno", code.co_firstlineno) < code.co_firstlineno:
            continue
        if isinstance(node, ast.Lambda):
            start = (node.body.lineno, node.body.col_offset)
            end = (node.body.end_lineno or 0, node.body.end_col_offset or 0)
            # Of nested lambdas, the walk meets the outer first; the innermost that fits is meant.
            fits = not places or any(start <= low and high <= end for low, high in places)
            holds_all = all(low >= (node.lineno, node.col_offset) for low, _ in places)
            is_here = code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
            if is_here and fits and holds_all:
                best = node
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            if node.name == code.co_name and first == code.co_firstlineno:
                return node
        pending.extend(ast.iter_child_nodes(node))
    return best
