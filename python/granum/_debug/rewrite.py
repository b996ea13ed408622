"""Rewrites a function's syntax tree so that a `scope.Scope` gives each operation its meaning.

Statements stay as they are, on their own lines, and locals stay ordinary locals: a debugger steps
through the user's text and shows the user's variables. Annotations travel as text.
"""

import ast
import copy
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

from .._reflection import _source
from .._reflection._declarations import surely_bound

#: The free variable through which rewritten code reaches its scope.
SCOPE = "_granum_"

#: Variables whose annotation comes from the decorator, and its text.
Declared = tuple[tuple[str, str], ...]

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}


def _helper(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(SCOPE, ast.Load()), name, ast.Load())


def _call(helper: str, *arguments: ast.expr | str | None) -> ast.expr:
    nodes = [part if isinstance(part, ast.expr) else ast.Constant(part) for part in arguments]
    return ast.Call(_helper(helper), nodes, [])


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr, place: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), place)


def _text(annotation: ast.expr | None) -> str | None:
    return ast.unparse(annotation) if annotation else None


def _is_literal(node: ast.expr) -> bool:
    """Whether this is an integer written with literals alone, which Python may work out."""
    match node:
        case ast.Constant(value):
            return type(value) is int
        case ast.UnaryOp(op, operand):
            return not isinstance(op, ast.Not) and _is_literal(operand)
        case ast.BinOp(left, op, right):
            return not isinstance(op, ast.Div) and _is_literal(left) and _is_literal(right)
    return False


def _stored(node: ast.AST) -> list[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _joined(node: ast.AST) -> str | None:
    """The `name` of `name.join`."""
    match node:
        case ast.Attribute(ast.Name(name), "join"):
            return name
    return None


def _handed_on(node: ast.AST) -> Iterator[str]:
    """The names that a call might update: its arguments, and what it joins."""
    for call in (part for part in ast.walk(node) if isinstance(part, ast.Call)):
        arguments = (*call.args, *(keyword.value for keyword in call.keywords))
        yield from (argument.id for argument in arguments if isinstance(argument, ast.Name))
        if name := _joined(call.func):
            yield name


def _bound(node: ast.AST) -> set[str]:
    """The names that the statements under `node` bind in the function that holds them."""
    names: set[str] = set()
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.FunctionDef):
            names.add(part.name)
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif isinstance(part, ast.alias):
            names.add((part.asname or part.name).partition(".")[0])
        elif not isinstance(part, ast.Lambda):
            names |= _bound(part)
    return names


def _only_updated(function: ast.FunctionDef) -> set[str]:
    """The names that a function changes only by `x op= y` or `x = x op y`."""
    updated: Counter[str] = Counter()
    for part in ast.walk(function):
        match part:
            case ast.AugAssign(ast.Name(name)):
                updated[name] += 1
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(left))) if left == name:
                updated[name] += 1
    stored = Counter(_stored(function))
    return {name for name in updated if updated[name] == stored[name]}


def _parameters(function: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    arguments = function.args
    starred = [part for part in (arguments.vararg, arguments.kwarg) if part]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def total_of(parameter: str) -> str:
    """The hidden local that holds the accumulator behind a parameter, if there is one."""
    return f"{SCOPE}{parameter}"


@dataclass
class _Frame:
    names: set[str]
    is_lambda: bool = False
    result: str | None = None
    #: The parameters that are updated or handed on, as an accumulator would be.
    tracked: set[str] = field(default_factory=set)
    #: The latest annotation of each local, in the order of the text.
    annotations: dict[str, str] = field(default_factory=dict)
    #: The parameters that still have the annotation of the signature.
    from_signature: set[str] = field(default_factory=set)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, declared: Declared) -> None:
        self.declared = declared
        self.frames: list[_Frame] = []
        #: The locals that are sure to have a value here. Any other may mean a member.
        self.assigned: set[str] = set()

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        return ast.copy_location(result, node) if isinstance(result, ast.AST) else result

    def _owner(self, name: str) -> _Frame | None:
        return next((frame for frame in reversed(self.frames) if name in frame.names), None)

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        outer, block = self.assigned, []
        for statement in statements:
            bound = surely_bound(statement)
            result = self.visit(statement)
            block += result if isinstance(result, list) else [result]
            self.assigned = self.assigned | bound
        self.assigned = outer
        return block

    def _block_with(self, names: Iterable[str], statements: list[ast.stmt]) -> list[ast.stmt]:
        outer, self.assigned = self.assigned, self.assigned.union(names)
        block = self._block(statements)
        self.assigned = outer
        return block

    def visit_If(self, node: ast.If | ast.While) -> ast.stmt:
        node.test = self.visit(node.test)
        node.body, node.orelse = self._block(node.body), self._block(node.orelse)
        return node

    visit_While = visit_If

    def _operand(self, node: ast.expr) -> Any:
        return _call("literal", node) if _is_literal(node) else self.visit(node)

    def _fitted(self, name: str, value: ast.expr) -> ast.expr:
        """`value`, as the local `name` will hold it."""
        frame = self._owner(name) or _Frame(set())
        if name in frame.annotations:
            helper = "fit" if name in frame.from_signature else "fit_local"
            value = _call(helper, value, frame.annotations[name])
        if name in frame.tracked:
            value = _call("accumulate", value, _load(total_of(name)))
        return value

    def _refit(self, targets: list[ast.expr], place: ast.AST) -> list[ast.stmt]:
        fitted = {name: self._fitted(name, _load(name)) for t in targets for name in _stored(t)}
        changed = {name: new for name, new in fitted.items() if not isinstance(new, ast.Name)}
        return [_assign(name, value, place) for name, value in changed.items()]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        parameters = _parameters(node)
        self._visit_defaults(node)
        declared = {
            name
            for part in node.body
            if isinstance(part, (ast.Nonlocal, ast.Global))
            for name in part.names
        }
        names = {parameter.arg for parameter in parameters}
        # PyKokkos' nested bodies add to an enclosing variable without saying `nonlocal`.
        implied = sorted(filter(self._owner, _only_updated(node) - names - declared))
        declared.update(implied)
        node.body[:0] = [ast.copy_location(ast.Nonlocal([name]), node) for name in implied]
        frame = _Frame((names | _bound(node)) - declared, result=_text(node.returns))
        frame.tracked = names.intersection((*_stored(node), *_handed_on(node)))
        opening = []
        for parameter in parameters:
            name, text = parameter.arg, _text(parameter.annotation)
            if name in frame.tracked:
                opening.append(_assign(total_of(name), _call("borrow", _load(name), text), node))
            opening.append(_assign(name, _call("bind", _load(name), text), node))
            if text:
                frame.annotations[name] = text
                frame.from_signature.add(name)
                parameter.annotation = ast.Constant(text)
        for statement in opening:
            statement.end_lineno, statement.end_col_offset = node.lineno, node.col_offset
        if not self.frames:
            frame.annotations.update(self.declared)
        self.frames.append(frame)
        node.body = opening + self._block_with(names, node.body)
        self.frames.pop()
        node.returns = None
        node.decorator_list = [_helper("adopt")] if self.frames else []
        return node

    def _visit_defaults(self, node: ast.FunctionDef | ast.Lambda) -> None:
        node.args.defaults = [self.visit(default) for default in node.args.defaults]
        node.args.kw_defaults = [part and self.visit(part) for part in node.args.kw_defaults]

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self._visit_defaults(node)
        self.frames.append(_Frame({part.arg for part in _parameters(node)}, is_lambda=True))
        node.body = self.visit(node.body)
        self.frames.pop()
        return _call("adopt", node) if self.frames else node

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        self.generic_visit(node)
        if node.value and self.frames[-1].result:
            node.value = _call("fit", node.value, self.frames[-1].result)
        return node

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        self.generic_visit(node)
        if len(node.targets) == 1 and isinstance(node.targets[0], ast.Name):
            node.value = self._fitted(node.targets[0].id, node.value)
            return [node]
        return [node, *self._refit(node.targets, node)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        text = ast.unparse(node.annotation)
        value = node.value and self.visit(node.value)
        if not isinstance(node.target, ast.Name):
            if value is None:
                return ast.Pass()
            return ast.Assign([self.visit(node.target)], _call("fit_local", value, text))
        self.frames[-1].annotations[node.target.id] = text
        self.frames[-1].from_signature.discard(node.target.id)
        node.annotation = ast.Constant(text)
        node.value = value and self._fitted(node.target.id, value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        operator, value = _OPERATORS[type(node.op)], self._operand(node.value)
        if isinstance(node.target, ast.Name):
            name = node.target.id
            updated = _call(
                "inplace", operator, self.visit(ast.copy_location(_load(name), node)), value
            )
            return _assign(name, self._fitted(name, updated), node)
        place = self.visit(node.target)
        key = ast.Subscript(_helper("keys"), place.slice, ast.Load())
        return ast.Expr(ast.Call(_call("updater", operator, place.value, key), [value], []))

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self._fitted(node.target.id, self.visit(node.value))
        self.assigned = self.assigned | {node.target.id}
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        targets = (name for clause in node.generators for name in _stored(clause.target))
        outer, self.assigned = self.assigned, self.assigned.union(targets)
        self.generic_visit(node)
        self.assigned = outer
        return node

    visit_GeneratorExp = visit_ListComp

    def visit_For(self, node: ast.For) -> ast.stmt:
        opening = self._refit([node.target], node.target)
        node.body = opening + self._block_with(_stored(node.target), node.body)
        node.target, node.iter = self.visit(node.target), self.visit(node.iter)
        node.orelse = self._block(node.orelse)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        # The compiler must see `super` itself to give a method its class.
        if not isinstance(node.ctx, ast.Load) or node.id == "super":
            return node
        if frame := self._owner(node.id):
            if node.id in frame.tracked:
                return _call("lend", node, _load(total_of(node.id)))
            if frame.is_lambda:
                return _call("bind", node, None)
            if node.id in self.assigned or not self._owner("self"):
                return node
            is_member, member = (_call(it, node.id, _load("self")) for it in ("is_member", "outer"))
            return ast.IfExp(is_member, member, node)
        return _call("outer", node.id, _load("self") if self._owner("self") else None)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if _is_literal(node):
            return node
        left, right = self._operand(node.left), self._operand(node.right)
        return _call("binary", _OPERATORS[type(node.op)], left, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if _is_literal(node) or isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return _call("unary", _OPERATORS[type(node.op)], self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if not any(isinstance(op, (ast.Is, ast.IsNot)) for op in node.ops):
            node.left = _call("compared", node.left)
            node.comparators = [_call("compared", part) for part in node.comparators]
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = _call("items", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if (name := _joined(node)) and (frame := self._owner(name)) and name in frame.tracked:
            return _call("joiner", _load(name), _load(total_of(name)))
        return ast.Subscript(
            _call("fields", self.visit(node.value)), ast.Constant(node.attr), node.ctx
        )

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        node.func = _call("callee", self.visit(node.func), name)
        node.args = [self._operand(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node


def _compile(function: FunctionType, declared: Declared) -> CodeType:
    code = function.__code__
    node = copy.deepcopy(_source.find(function).node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    rewritten = _Rewriter(declared).visit(node)
    # An enclosing function makes the scope and the original's free variables free again.
    module = ast.parse(f"def _({', '.join((SCOPE, *code.co_freevars))}): pass")
    enclosing: Any = module.body[0]
    enclosing.body = [rewritten if isinstance(rewritten, ast.stmt) else ast.Expr(rewritten)]
    result = compile(ast.fix_missing_locations(module), code.co_filename, "exec", 0, True, 0)
    # From Python 3.14 on, annotations have code of their own.
    for name in "_", code.co_name:
        result = next(part for part in _source.nested(result) if part.co_name == name)
    return result.replace(co_qualname=code.co_qualname)


#: Each function's code, which `%autoreload` may replace, and what it was rewritten to.
_rewritten: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, dict[Declared, CodeType]]]
_rewritten = weakref.WeakKeyDictionary()


def rewritten_code(function: FunctionType, declared: Declared = ()) -> CodeType:
    """The code of `function` after rewriting. Raises `NoSource`."""
    if function not in _rewritten or _rewritten[function][0] is not function.__code__:
        _rewritten[function] = function.__code__, {}
    versions = _rewritten[function][1]
    if declared not in versions:
        versions[declared] = _compile(function, declared)
    return versions[declared]
