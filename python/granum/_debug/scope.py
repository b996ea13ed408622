"""What rewritten code calls. Each function of a launch has a scope, which knows its outer names."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from functools import partial, partialmethod
from types import CellType, CodeType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

import granum

from .._decorators import Workunit
from .._functions._jit import Settings
from .._reflection import _source
from .._reflection._closures import annotations_of, cells_of, contents
from .._reflection._inspect import member_place
from . import arrays, operators
from .annotations import Annotation, interpret
from .decorations import as_in_numba, declared_type
from .functions import BARE
from .numbers import Literal, NotANumberError, for_numpy, is_number, widened
from .reducers import Extremum, Total
from .rewrite import SCOPE, rewritten_code

if TYPE_CHECKING:
    from .program import Program

#: The attribute of a rewritten function that holds its parameters' annotations.
ANNOTATIONS = "_granum_annotations"

_PLAIN = Settings()
_NUMPY_FUNCTIONS = (np.ufunc, type(np.sum))
_NEED_THE_ARRAY_ITSELF = ("fill", "transpose")


class _Fields:
    """Stands for an object in `object.name`, which is rewritten to a subscript."""

    def __init__(self, program: Program, holder: Any) -> None:
        self.program, self.holder = program, arrays.enter(holder)

    def _as_stored(self, name: str) -> str:
        """Outside its class, the rewritten code has lost the mangling of private names."""
        return member_place(self.holder, name)[1] if name.startswith("__") else name

    def _is_column(self, name: str) -> bool:
        is_numpy = isinstance(self.holder, (np.ndarray, np.void))
        return is_numpy and name in (self.holder.dtype.names or ())

    def __getitem__(self, name: str) -> Any:
        if self._is_column(name):
            return arrays.load(self.holder, name)
        if isinstance(self.holder, np.ndarray) and name in ("extent", "rank"):
            return self.holder.shape.__getitem__ if name == "extent" else self.holder.shape.__len__
        return self.program.field(self.holder, self._as_stored(name))

    def __setitem__(self, name: str, value: Any) -> None:
        if self._is_column(name):
            arrays.store(self.holder, name, value)
        else:
            setattr(self.holder, self._as_stored(name), value)


class _Compared:
    """Stands for an operand of a comparison, so that Python still does the chaining."""

    def __init__(self, program: Program, value: Any) -> None:
        self.program, self.value = program, widened(value)

    def _compare(self, name: str, other: _Compared) -> Any:
        relation = getattr(operator, name)
        if is_number(self.value) and is_number(other.value):
            return operators.compare(relation, self.value, other.value)
        method = self.program.method(self.value, f"__{name}__")
        return method(other.value) if method else relation(self.value, other.value)

    __eq__ = partialmethod(_compare, "eq")
    __ne__ = partialmethod(_compare, "ne")
    __lt__ = partialmethod(_compare, "lt")
    __le__ = partialmethod(_compare, "le")
    __gt__ = partialmethod(_compare, "gt")
    __ge__ = partialmethod(_compare, "ge")

    def __contains__(self, wanted: _Compared) -> bool:
        items = self.value.flat if isinstance(self.value, np.ndarray) else self.value
        return any(wanted == _Compared(self.program, item) for item in items)


def _in_float32(target: Any, function: Any) -> Any:
    """`function`, which stands for `target`, with no way for NumPy to compute in 16-bit floats."""
    name = getattr(target, "__name__", None)
    if name in _NEED_THE_ARRAY_ITSELF or (name == "sort" and hasattr(target, "__self__")):
        return function
    array, prepare = getattr(target, "__self__", None), for_numpy if function is target else widened
    if (wide := widened(array)) is not array:
        function = getattr(wide, target.__name__)
    elif not isinstance(array, np.ndarray) and not isinstance(target, _NUMPY_FUNCTIONS):
        return function
    return lambda *arguments, **keywords: function(*map(prepare, arguments), **keywords)


class Scope:
    keys = np.s_

    def __init__(
        self, program: Program, original: FunctionType, settings: Settings = _PLAIN
    ) -> None:
        self.program, self.original = program, original
        self.items = program.subscripted
        self.fields = partial(_Fields, program)
        self.compared = partial(_Compared, program)
        self.unary = program.apply
        self._closure = contents(cells_of(original))
        if "self" in self._closure:
            program.functors.add(id(self._closure["self"]))
        self._is_numba = settings.is_numba
        #: The variables that the decorator gives a type, each with a text that no annotation has.
        self._declared = tuple((name, f"<{dtype}>") for name, dtype in settings.locals)
        self._annotations = {f"<{it}>": Annotation(declared_type(it)) for _, it in settings.locals}

    def code(self) -> CodeType:
        return rewritten_code(self.original, self._declared)

    def function(self) -> FunctionType:
        """The original, rewritten."""
        original, code = self.original, self.code()
        cells = {**cells_of(original), SCOPE: CellType(self)}
        closure = tuple(cells[name] for name in code.co_freevars)
        function = FunctionType(code, original.__globals__, None, original.__defaults__, closure)
        function.__kwdefaults__ = original.__kwdefaults__
        # These were evaluated where the function was defined, among names that may now be gone.
        signature = {name: self.read(part) for name, part in annotations_of(original).items()}
        for name, text in self.program.signature_text(original).items():
            self._annotations[text] = signature.get(name) or self.read(text)
        setattr(function, ANNOTATIONS, signature)
        return function

    def read(self, annotation: Any) -> Annotation:
        if self._is_numba:
            return Annotation()
        return interpret(annotation, self._closure, self.original.__globals__)

    def _annotation(self, text: str) -> Annotation:
        if text not in self._annotations:
            self._annotations[text] = self.read(text)
        return self._annotations[text]

    def adopt(self, function: FunctionType) -> FunctionType:
        """Marks a nested function, which was rewritten along with this one."""
        texts = function.__annotations__.items()
        setattr(function, ANNOTATIONS, {name: self._annotation(text) for name, text in texts})
        return function

    def fit(self, value: Any, text: str) -> Any:
        return self.program.fit(value, self._annotation(text))

    def fit_local(self, value: Any, text: str) -> Any:
        return self.program.fit(value, self._annotation(text), is_local=True)

    def bind(self, argument: Any, text: str | None) -> Any:
        if isinstance(argument, Total):
            return argument.value
        argument = arrays.enter(argument)
        return argument if text is None else self.fit(argument, text)

    def lend(self, value: Any, total: Total | None) -> Any:
        """Reads a parameter. An accumulator's value is noted, so that a helper can `borrow` it."""
        if total is None:
            return value
        self.program.lent[id(total.value)] = total
        return total.value

    def borrow(self, argument: Any, text: str | None) -> Total | None:
        """The accumulator that a parameter stands for."""
        if isinstance(argument, Total):
            return argument
        total = self.program.lent.get(id(argument))
        if total is None or total.value is not argument:
            return None
        is_declared = text and self._annotation(text).reducer
        return total if is_declared or isinstance(total, Extremum) else None

    @staticmethod
    def accumulate(value: Any, total: Total | None) -> Any:
        return value if total is None else total.set(value)

    def joiner(self, value: Any, total: Total | None) -> Any:
        return self.fields(total or value)["join"]

    @staticmethod
    def literal(value: Any) -> Any:
        return Literal(value) if type(value) is int else value

    def callee(self, target: Any, name: str | None) -> Any:
        """What to call. A math name wins over data of that name."""
        if name in BARE and not callable(target):
            return BARE[name]
        return _in_float32(target, self.program.callee(target))

    def is_member(self, name: str, receiver: Any) -> bool:
        return (
            id(receiver) in self.program.functors
            and name in getattr(receiver, "__dict__", ())
            and name in self.program.fields(type(receiver))
        )

    def outer(self, name: str, receiver: Any) -> Any:
        """A name that is not local: a member, a free variable, a global or a built-in."""
        if receiver is None and name not in self._closure:
            receiver = self._closure.get("self")
        if self.is_member(name, receiver):
            return self.program.field(receiver, name)
        is_math = name in BARE or name in ("abs", "pow", "round")
        for names in (self._closure, self.original.__globals__, vars(builtins)):
            if name in names and not (is_math and isinstance(names[name], Workunit)):
                return arrays.enter(names[name])
        if name in BARE:
            return BARE[name]
        if name == "printf":
            return granum.printf
        if id(receiver) in self.program.functors and callable(getattr(receiver, name, None)):
            return getattr(receiver, name)
        raise NameError(f"name {name!r} is not defined", name=name)

    def binary(self, name: str, left: Any, right: Any) -> Any:
        if self._is_numba and is_number(left) and is_number(right):
            left, right = as_in_numba(name, left, right)
        try:
            return operators.binary(name, left, right)
        except NotANumberError:
            pass
        return self.program.combine(name, widened(left), widened(right))

    def inplace(self, name: str, held: Any, value: Any) -> Any:
        if isinstance(held, np.ndarray):
            arrays.store(held, (), self.binary(name, held, value))
            return held
        if type(held) is list and name in ("add", "mul"):
            held[:] = self.binary(name, held, list(value) if name == "add" else value)
            return held
        if not is_number(held) and (method := self.program.method(held, f"__i{name}__")):
            return method(value)
        return self.binary(name, held, value)

    def updater(self, name: str, place: arrays.Items | _Fields, key: Any) -> Callable[[Any], None]:
        """The first half of `place[key] op= value`, which reads before `value` is evaluated."""
        held = place[key]
        return lambda value: place.__setitem__(key, self.inplace(name, held, value))


def as_written(function: Any) -> Any:
    """The user's version of a nested function that was rewritten with its parent."""
    if not hasattr(function, ANNOTATIONS) or SCOPE not in function.__code__.co_freevars:
        return function
    scope: Scope = cells_of(function)[SCOPE].cell_contents

    def namesakes(parent: CodeType) -> list[CodeType]:
        return [code for code in _source.nested(parent) if code.co_name == function.__name__]

    code = namesakes(scope.original.__code__)[namesakes(scope.code()).index(function.__code__)]
    cells = cells_of(scope.original) | cells_of(function)
    closure = tuple(cells[name] for name in code.co_freevars)
    written = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    written.__annotations__ = function.__annotations__
    return written
