"""Rewrites a workload's `main` so that the interpreter gives it PyKokkos' meaning.

Line numbers are kept. Lambdas and nested functions are kernels, so their bodies are left alone,
and the members that they name bare are captured by value just before them.
"""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import math
import weakref
from collections.abc import Callable, Mapping
from types import CellType, FunctionType
from typing import Any

import numpy as np

from .._decorators import Decorator, Workunit
from .._language import _intrinsics
from .._policies import whole_number
from .._reflection import _declarations, _source
from .._reflection._closures import cells_of
from .._reflection._declarations import NumberType

_SUPPORT = "_granum_"
_NUMPY_NAMES = (
    "conj",
    "fmax",
    "fmin",
    "negative",
    "positive",
    "reciprocal",
    "rint",
    "sign",
    "square",
)
_BARE_NAMES: dict[str, Any] = {
    **{name: value for name, value in vars(math).items() if callable(value) and name[0] != "_"},
    **{name: getattr(np, name) for name in _NUMPY_NAMES},
    "double": float,
    "math": math,
    "nan": lambda _tag="": math.nan,
    "printf": _intrinsics.printf,
    "round": round,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "tgamma": math.gamma,
}

_rewritten: weakref.WeakKeyDictionary[type, tuple[object, FunctionType]]
_rewritten = weakref.WeakKeyDictionary()


def _convert(value: Any, name: str) -> Any:
    if name == "real":
        return value
    if isinstance(value, list):
        return [_convert(item, name) for item in value]
    if not isinstance(value, int | float | np.integer | np.floating | np.bool):
        return value
    if name in ("float64", "bool"):
        return float(value) if name == "float64" else bool(value)
    converted = np.asarray(value).astype(name)[()]
    return converted if name == "float32" else int(converted)


def _range(*bounds: Any) -> range:
    return range(*(whole_number(bound, "a bound of range") for bound in bounds))


def _callee(target: Any) -> Any:
    """A `@pk.function` means on the host what it means in a kernel."""
    if getattr(target, "_granum_role", None) is not Decorator.KokkosFunction:
        return target
    from .._debug import call

    return functools.partial(call, target)


class _Rewriter(ast.NodeTransformer):
    """Visits statements in order, so a name is a member except where a local is sure to hide it."""

    def __init__(self, main: FunctionType, cls: type) -> None:
        self.receiver = main.__code__.co_varnames[0]
        self.scope: Mapping[str, Any] = _declarations.scope_of(main)
        self.members = _declarations.members(cls)
        self.methods = {name for name in dir(cls) if callable(getattr(cls, name, None))}
        self.locals: dict[str, NumberType | None] = {self.receiver: None}
        self.read_bare: set[str] = set()
        self.captured: set[str] = set()

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in statements:
            outer, self.captured = self.captured, set()
            changed = self.visit(statement)
            for name in sorted(self.captured):
                value = self._typed(self._member(name, ast.Load()), self.members.get(name))
                capture = ast.Assign([ast.Name(name, ast.Store())], value)
                result.append(ast.copy_location(capture, statement))
            self.captured = outer
            result.append(changed)
        return result

    def generic_visit(self, node: ast.AST) -> ast.AST:
        blocks = {
            field: value
            for field, value in ast.iter_fields(node)
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt)
        }
        lasting = _declarations.surely_bound(node) if isinstance(node, ast.If) else set()
        for field in blocks:
            setattr(node, field, [])
        super().generic_visit(node)
        visible = self.members.keys() - self.locals.keys()
        hiding: dict[str, NumberType | None] = {}
        for field, statements in blocks.items():
            setattr(node, field, self.block(statements))
            hiding |= {name: self.locals.pop(name) for name in visible & self.locals.keys()}
        self.locals |= {name: hiding[name] for name in lasting & hiding.keys()}
        return node

    def _is_member(self, name: str) -> bool:
        return name in self.members and name not in self.locals

    def _member(self, name: str, context: ast.expr_context) -> ast.Attribute:
        return ast.Attribute(ast.Name(self.receiver, ast.Load()), name, context)

    def _support(self, name: str) -> ast.expr:
        return ast.Subscript(ast.Name(_SUPPORT, ast.Load()), ast.Constant(name), ast.Load())

    def _typed(self, value: ast.expr, declared: NumberType | None) -> ast.expr:
        if declared is None:
            return value
        return ast.Call(self._support("convert"), [value, ast.Constant(declared[0])], [])

    def _declared(self, place: ast.expr) -> NumberType | None:
        match place:
            case ast.Name(name):
                return self.locals.get(name)
            case ast.Attribute(ast.Name(owner), name) if owner == self.receiver:
                return self.members.get(name)
        return None

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = node.id
        if not isinstance(node.ctx, ast.Load):
            if self._is_member(name) and name in self.read_bare:
                return ast.copy_location(self._member(name, node.ctx), node)
            self.locals.setdefault(name, None)
        elif self._is_member(name):
            self.read_bare.add(name)
            return self.visit_Attribute(ast.copy_location(self._member(name, node.ctx), node))
        elif self._is_supplied(name):
            return ast.copy_location(self._support(name), node)
        elif self._is_method(name):
            return ast.copy_location(self._member(name, node.ctx), node)
        return node

    def _is_supplied(self, name: str) -> bool:
        if name == "range":
            return name not in self.locals and name not in self.scope
        return name in _BARE_NAMES and not self._is_defined(name)

    def _is_method(self, name: str) -> bool:
        is_taken = name in self.scope or name in _BARE_NAMES or self._is_defined(name)
        return name in self.methods and not is_taken

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = ast.copy_location(ast.Call(self._support("callee"), [node.func], []), node.func)
        return node

    def _is_defined(self, name: str) -> bool:
        if name in self.locals or hasattr(builtins, name):
            return True
        return name in self.scope and not isinstance(self.scope[name], Workunit)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if ast.unparse(node.value) == "math" and node.attr in _BARE_NAMES.keys() - vars(math):
            return ast.copy_location(self._support(node.attr), node)
        self.generic_visit(node)
        is_read = isinstance(node.ctx, ast.Load)
        return ast.copy_location(self._typed(node, self._declared(node)), node) if is_read else node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        value = self.visit(node.value)
        node.targets = [self.visit(target) for target in node.targets]
        node.value = self._typed(value, self._declared(node.targets[-1]))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        value = node.value and self.visit(node.value)
        annotation = node.annotation
        if isinstance(annotation, ast.Subscript) and isinstance(value, ast.List):
            annotation = annotation.slice
        declared = _declarations.number_type(_declarations.meaning(annotation, self.scope))
        if isinstance(node.target, ast.Name):
            self.locals[node.target.id] = declared
        if value is None:
            return ast.copy_location(ast.Pass(), node)
        assignment = ast.Assign([self.visit(node.target)], self._typed(value, declared))
        return ast.copy_location(assignment, node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if isinstance(node.target, ast.Name) and self._is_member(node.target.id):
            self.read_bare.add(node.target.id)
        self.generic_visit(node)
        declared = self._declared(node.target)
        if declared is None:
            return node
        old = copy.copy(node.target)
        old.ctx = ast.Load()
        value = self._typed(ast.BinOp(old, node.op, node.value), declared)
        return ast.copy_location(ast.Assign([node.target], value), node)

    def visit_For(self, node: ast.For) -> ast.AST:
        visible = self.members.keys() - self.locals.keys()
        self._bind(node.target)
        self.generic_visit(node)
        self.locals = {name: type_ for name, type_ in self.locals.items() if name not in visible}
        return node

    def _bind(self, target: ast.expr) -> None:
        for name in ast.walk(target):
            if isinstance(name, ast.Name):
                self.locals.setdefault(name.id, None)

    def _comprehension(self, node: ast.ListComp) -> ast.AST:
        outer = dict(self.locals)
        for generator in node.generators:
            self._bind(generator.target)
        self.generic_visit(node)
        self.locals = outer
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension  # type: ignore[assignment]

    def visit_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> ast.AST:
        parts = list(ast.walk(node))
        parameters = [part for part in parts if isinstance(part, ast.arg)]
        names = {part.id for part in parts if isinstance(part, ast.Name)}
        self.captured |= {name for name in names if self._is_member(name) or self._is_method(name)}
        for parameter in parameters:
            parameter.annotation = None
        # A launch finds the random pool through the captured receiver.
        receiver = ast.copy_location(ast.Name(self.receiver, ast.Load()), node)
        if isinstance(node, ast.Lambda):
            both = ast.BoolOp(ast.And(), [ast.Tuple([receiver], ast.Load()), node.body])
            node.body = ast.copy_location(both, node.body)
        else:
            node.body.append(ast.copy_location(ast.Expr(receiver), node))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.locals[node.name] = None
        return self.visit_Lambda(node)


def rewritten(main: FunctionType, cls: type) -> Callable[[Any], object]:
    """`main` as a method of `cls` means it. Without its source, it can only be plain Python."""
    known = _rewritten.get(cls)
    if known and known[0] is main.__code__:
        return known[1]
    try:
        found = _source.find(main)
    except _source.NoSource:
        return main
    if not isinstance(found.node, ast.FunctionDef) or not main.__code__.co_argcount:
        return main
    definition = copy.deepcopy(found.node)
    definition.body = _Rewriter(main, cls).block(definition.body)
    definition.decorator_list = []

    # The function around it makes the closure; the class mangles private names as before.
    code = main.__code__
    cells = cells_of(main)
    cells[_SUPPORT] = CellType(
        {**_BARE_NAMES, "callee": _callee, "convert": _convert, "range": _range}
    )
    owner = "".join(char for char in ["", *code.co_qualname.split(".")][-2] if char not in "<>")
    module: Any = ast.parse(f"def _({', '.join(cells)}):\n class ___{owner}: pass")
    module.body[0].body[0].body = [definition]
    compiled = compile(ast.fix_missing_locations(module), found.filename, "exec", dont_inherit=True)
    new = next(inner for inner in _source.nested(compiled) if inner.co_name == definition.name)
    _source.adopt(new, found)
    closure = tuple(cells[name] for name in new.co_freevars)
    function = FunctionType(new, main.__globals__, main.__name__, main.__defaults__, closure)
    _rewritten[cls] = (code, function)
    return function
