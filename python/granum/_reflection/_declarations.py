"""Reads the annotations that matter on the host: of members, locals and accumulators.

They are read from the source and never evaluated, because programs write annotations that do not
exist, such as `pk.int` and a bare `double`, in places where Python does not look at them.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Annotated, Any

import numpy as np

from .. import _annotations, _dtypes
from . import _source
from ._closures import cells_of, contents

#: NumPy's name for a number type or `"real"`, and whether it is one of Python's own.
NumberType = tuple[str, bool]

_PYTHON_TYPES = {"bool": "bool", "int": "int64", "float": "float64"}


def _unquoted(annotation: ast.expr | None) -> ast.expr | None:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        try:
            return ast.parse(annotation.value.strip(), mode="eval").body
        except SyntaxError:
            return None
    return annotation


def meaning(annotation: ast.expr | None, scope: Mapping[str, Any]) -> Any:
    """The class that an annotation names, without its subscript, or `None`."""
    match _unquoted(annotation):
        case ast.Name(id=name) if name in scope:
            plain = _annotations.unaliased(scope[name])
            return getattr(plain, "__origin__", plain)
        # A function does not capture a local import that only its annotations use.
        case ast.Name(id="pk" | "granum" | "pykokkos"):
            return sys.modules["granum"]
        case ast.Name(id=name):
            return getattr(builtins, name, None) or getattr(sys.modules["granum"], name, None)
        case ast.Attribute(value=owner, attr=name):
            return getattr(meaning(owner, scope), name, int if name == "int" else None)
        case ast.Subscript(generic, ast.Tuple([first, *_])) if meaning(generic, scope) is Annotated:
            return meaning(first, scope)
        case ast.Subscript(value=generic):
            return meaning(generic, scope)
    return None


def scope_of(function: FunctionType) -> Mapping[str, Any]:
    """The names that a function's annotations may use."""
    cells = cells_of(function)
    scope = dict(function.__globals__)
    for name in cells:
        scope.pop(name, None)
    return scope | contents(cells)


def number_type(cls: Any) -> NumberType | None:
    if cls is bool or cls is int or cls is float:
        return _PYTHON_TYPES[cls.__name__], True
    if cls is _dtypes.bool or cls is _dtypes.real:
        return cls.__name__, False
    cls = getattr(cls, "np_equiv", cls)
    if isinstance(cls, type) and issubclass(cls, np.integer | np.bool | np.float32 | np.float64):
        return np.dtype(cls).name, False
    return None


def members(cls: type) -> dict[str, NumberType | None]:
    """The attributes that the class's `__init__`, or a base's, assigns with an annotation."""
    found: dict[str, NumberType | None] = {}
    for base in reversed(cls.__mro__):
        found |= _own_members(inspect.unwrap(vars(base).get("__init__", print)))
    return found


def _own_members(constructor: object) -> dict[str, NumberType | None]:
    if not isinstance(constructor, FunctionType) or not constructor.__code__.co_argcount:
        return {}
    try:
        statements = ast.walk(_source.find(constructor).node)
    except _source.NoSource:
        return {}
    receiver, scope = constructor.__code__.co_varnames[0], scope_of(constructor)
    found: dict[str, NumberType | None] = {}
    declarations = [node for node in statements if isinstance(node, ast.AnnAssign)]
    for declaration in sorted(declarations, key=lambda node: (node.lineno, node.col_offset)):
        match declaration.target:
            case ast.Attribute(ast.Name(owner), name) if owner == receiver:
                # A name that is annotated both as a number and as a view is a view.
                if name not in found or found[name]:
                    annotation = declaration.annotation
                    is_of_real = meaning(getattr(annotation, "slice", None), scope) is _dtypes.real
                    cls = _dtypes.real if is_of_real else meaning(annotation, scope)
                    found[name] = number_type(cls)
    return found


def surely_bound(statement: ast.stmt) -> set[str]:
    """The locals that a statement assigns on every path that goes on after it."""
    match statement:
        case ast.Assign(targets):
            parts = (part for target in targets for part in ast.walk(target))
            return {p.id for p in parts if isinstance(p, ast.Name) and type(p.ctx) is ast.Store}
        case ast.AnnAssign(ast.Name(name), _, ast.expr()) | ast.FunctionDef(name):
            return {name}
        case ast.AugAssign(ast.Name(name)):
            return {name}
        case ast.If(_, body, orelse):
            jumps = (ast.Return, ast.Raise, ast.Break, ast.Continue)
            open_ = [it for it in (body, orelse) if not (it and isinstance(it[-1], jumps))]
            bound = [set[str]().union(*map(surely_bound, block)) for block in open_]
            return set.intersection(*bound) if bound else set()
    return set()


def parameter_roles(function: FunctionType) -> dict[str, str | None]:
    """Each positional parameter, with the name of its reducer, or `TeamMember`, if it has one."""
    try:
        signature = _source.find(function).node.args
    except _source.NoSource:
        return dict.fromkeys(function.__code__.co_varnames[: function.__code__.co_argcount])
    scope = scope_of(function)
    names = (*_annotations.REDUCERS, "TeamMember")
    roles = {}
    for parameter in (*signature.posonlyargs, *signature.args):
        cls = meaning(parameter.annotation, scope)
        roles[parameter.arg] = next((n for n in names if cls is getattr(_annotations, n)), None)
    return roles
