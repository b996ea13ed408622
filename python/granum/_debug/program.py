"""The functions and classes of one launch, and what calling each of them means.

All of it is looked up afresh at each launch, so nothing that was rebound is stale.
"""

import ast
import math
import sysconfig
from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

import numpy as np

import granum

from .. import _native
from .._decorators import unwrap
from .._functions._jit import Settings
from .._reflection import _source
from .._reflection._inspect import without_numba
from . import arrays, operators, teams
from .annotations import Annotation, Real, interpret, number_type
from .decorations import decorated, settings_of
from .functions import BARE, BESSEL, REPLACEMENTS, cast, numpy_ufunc
from .numbers import convert, is_number, strong
from .outline import Outline
from .reducers import Total
from .scope import ANNOTATIONS, Scope
from .streams import Streams

Function = Callable[..., Any]

_UNREWRITTEN = ("numpy.", "_pytest.", "granum._debug.", "granum._random.")


def _is_users(function: object) -> bool:
    """Whether this is Python code to rewrite, rather than a library's or generated code."""
    if not isinstance(function, FunctionType):
        return False
    filename = function.__code__.co_filename
    if filename == "<string>" or filename.startswith("<frozen"):
        return False
    is_standard = filename.startswith(sysconfig.get_path("stdlib")) and "-packages" not in filename
    module = function.__module__ or ""
    return not (is_standard or f"{module}.".startswith(_UNREWRITTEN))


def _typed_list(items: list[Any], kind: type) -> arrays.TypedList:
    def fit(item: Any) -> Any:
        return _typed_list(item, kind) if isinstance(item, list) else convert(item, kind)

    return arrays.TypedList(items, fit)


class Program:
    def __init__(self) -> None:
        #: What `pk.real` means.
        self.real: type = number_type(granum.get_default_precision()) or np.float64
        self.streams = Streams()
        self.outline = Outline()
        #: Accumulators, by the identity of a value that was read from them.
        self.lent: dict[int, Total] = {}
        #: The identities of the objects whose members may be named without `self.`.
        self.functors: set[int] = set()
        self._fields: dict[type, dict[str, Annotation]] = {}
        granums: dict[str, Function] = {
            **arrays.ATOMICS,
            **BESSEL,
            "printf": granum.printf,
            "parallel_for": partial(teams.nested, self, "for"),
            "parallel_reduce": partial(teams.nested, self, "reduce"),
            "parallel_scan": partial(teams.nested, self, "scan"),
            "single": partial(teams.single, self),
            "rand": lambda kind: self.streams.draw(self.concrete(number_type(kind))),
        }
        self._meanings: dict[object, Function] = {
            **REPLACEMENTS,
            **{getattr(granum, name): granums[name] for name in granums if hasattr(granum, name)},
            **{
                function: partial(self.apply if name in operators.UNARY else self.combine, name)
                for name, function in operators.PYTHON.items()
            },
            np.clip: arrays.with_output(REPLACEMENTS[np.clip], 3),
            abs: partial(self.apply, "abs"),
            sum: lambda values, start=0: reduce(partial(self.combine, "add"), values, start),
            math.prod: lambda values, start=1: reduce(partial(self.combine, "mul"), values, start),
        }

    def concrete(self, kind: type | None) -> Any:
        return self.real if kind is Real else kind

    def callee(self, target: Any) -> Any:
        """What to call in place of `target`."""
        if isinstance(target, (FunctionType, type, np.ufunc, _native.Decorated)):
            if hasattr(target, ANNOTATIONS):
                return target
            if target not in self._meanings:
                self._meanings[target] = self._meaning(target)
        try:
            return self._meanings[target]
        except (KeyError, TypeError):
            pass
        return self._meaning(target)

    def _meaning(self, target: Any) -> Any:
        function, receiver, _ = unwrap(without_numba(target))
        if function is not target:
            if (settings := settings_of(target)) == Settings():
                function = self.callee(function)
            else:
                function = decorated(Scope(self, function, settings).function(), settings)
            return function if receiver is None else MethodType(function, receiver)
        if isinstance(target, np.ufunc):
            function = numpy_ufunc(target)
            return arrays.with_output(function, target.nin) if target.nout == 1 else function
        if kind := number_type(target):
            return partial(cast, self.concrete(kind))
        if _is_users(target):
            return Scope(self, target).function()
        origin = getattr(target, "__origin__", target)
        if isinstance(origin, type):
            if issubclass(origin, granum.ScratchView):
                return partial(teams.scratch_view, self.concrete(interpret(target).number))
            is_own = _is_users(origin.__init__) and not origin.__module__.startswith("granum")
            return partial(self._construct, origin) if is_own else target
        return self.method(target, "__call__") or target

    def _construct(self, cls: type, /, *arguments: Any, **keywords: Any) -> Any:
        record: Any = object.__new__(cls)
        self.callee(record.__init__)(*arguments, **keywords)
        return record

    def method(self, holder: Any, name: str) -> Function | None:
        """A special method that the user wrote for the class of `holder`."""
        function = getattr(type(holder), name, None)
        return MethodType(self.callee(function), holder) if _is_users(function) else None

    def subscripted(self, container: Any) -> Any:
        """What stands for `container` in `container[key]`."""
        return arrays.Items(container)

    def combine(self, name: str, left: Any, right: Any) -> Any:
        """A binary operator on anything: numbers, small arrays, records or lists."""
        if name != "matmul" and all(
            is_number(v) or isinstance(v, np.ndarray) for v in (left, right)
        ):
            return operators.elementwise(partial(operators.binary, name), left, right)
        for holder, special, other in ((left, f"__{name}__", right), (right, f"__r{name}__", left)):
            method = self.method(holder, special)
            if method and (result := method(other)) is not NotImplemented:
                return result
        return operators.on_widened(operators.PYTHON[name], left, right)

    def apply(self, name: str, value: Any) -> Any:
        """A unary operator, or `abs`, on anything."""
        if not is_number(value) and (method := self.method(value, f"__{name}__")):
            return method()
        return operators.elementwise(partial(operators.unary, name), value)

    def fit(self, value: Any, annotation: Annotation, *, is_local: bool = False) -> Any:
        """`value`, converted as its annotation asks."""
        kind = self.concrete(annotation.number)
        if annotation.reducer and kind in (bool, np.bool_):
            # A sum of booleans counts them.
            return value
        if kind and (annotation.reducer or (kind is float and is_local)):
            kind = strong(kind)
        if annotation.parts and type(value) is tuple:
            parts = zip(value, annotation.parts, strict=True)
            return tuple(self.fit(item, part, is_local=is_local) for item, part in parts)
        if isinstance(value, teams.Untyped):
            return value.allocate(strong(kind or float))
        if kind is None or annotation.rank is not None:
            return value
        if annotation.is_list:
            return _typed_list(value, kind) if is_local and type(value) is list else value
        return convert(value, kind) if is_number(value) else value

    def field(self, holder: Any, name: str) -> Any:
        """An attribute of a functor, record or module, in the type that its class declares."""
        if holder is math and name in ("fmax", "fmin", "round", "tgamma"):
            return BARE.get(name, round)
        attribute = getattr(type(holder), name, None)
        if isinstance(attribute, property):
            return self.callee(attribute.fget)(holder)
        value = arrays.enter(getattr(holder, name))
        annotation = self.fields(type(holder)).get(name)
        return (
            self.fit(value, annotation, is_local=not isinstance(value, list))
            if annotation
            else value
        )

    def fields(self, cls: type) -> dict[str, Annotation]:
        """The annotations in the constructors of a class and its bases."""
        if cls not in self._fields:
            self._fields[cls] = {}
            for base in reversed(cls.__mro__):
                self._fields[cls].update(self._declared_fields(base))
        return self._fields[cls]

    def _declared_fields(self, cls: type) -> dict[str, Annotation]:
        found: dict[str, Annotation] = {}
        constructor: Any = vars(cls).get("__init__")
        if _is_users(constructor):
            scope = Scope(self, constructor)
            for node in ast.walk(_source.find(constructor).node):
                match node:
                    case ast.AnnAssign(ast.Attribute(ast.Name(), name), annotation):
                        if found.get(name, Annotation()).rank is None:
                            found[name] = scope.read(ast.unparse(annotation))
        return found

    @staticmethod
    def signature_text(function: FunctionType) -> dict[str, str]:
        """The text of the annotations of the parameters and the result."""
        node = _source.find(function).node
        parts = (part for part in ast.walk(node.args) if isinstance(part, ast.arg))
        nodes = {part.arg: part.annotation for part in parts}
        nodes["return"] = getattr(node, "returns", None)
        return {name: ast.unparse(part) for name, part in nodes.items() if part}
