"""Declared types, written as Numba writes them: `float64(float64[:, ::1], int32)`."""

from __future__ import annotations

import ast
import functools
from typing import Any, NamedTuple

import numpy as np

from .._dtypes import DataTypeClass
from ._jit import Declared


class Signature(NamedTuple):
    #: `None` if it is left to the compiler.
    return_type: Type | None
    args: tuple[Type, ...]

    def __repr__(self) -> str:
        return f"{self.return_type or ''}({', '.join(map(repr, self.args))})"

    def declared(self) -> list[Declared]:
        types = (self.return_type, *self.args)
        return [("", 0) if it is None else it.declared() for it in types]


class Type:
    """Calling a type with types gives a signature that returns it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *parameters: Any) -> Any:
        return Signature(self, tuple(map(as_type, parameters)))

    def declared(self) -> Declared:
        return "", 0


class Scalar(Type):
    """A type of number. It is also a cast and a dtype, and indexing it gives a type of array."""

    # Indexing would otherwise make it an endless sequence.
    __iter__ = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.name)

    @property
    def bitwidth(self) -> int:
        return 8 * self.dtype.itemsize

    def __call__(self, *parameters: Any) -> Any:
        if len(parameters) == 1 and not isinstance(parameters[0], Type):
            return np.asarray(parameters[0]).astype(self.dtype)[()]
        return super().__call__(*parameters)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Array:
        axes = axes if isinstance(axes, tuple) else (axes,)
        if any(axis not in (slice(None), slice(None, None, 1)) for axis in axes):
            raise TypeError(f"write each axis of an array of {self} as `:` or `::1`")
        layout = "C" if axes and axes[-1].step else "F" if axes and axes[0].step else "A"
        return Array(self, len(axes), layout)

    def declared(self) -> Declared:
        return self.name, 0


class Array(Type):
    """Its layout and `readonly` restrict nothing, since each call sees the array's own."""

    def __init__(
        self, dtype: Scalar, ndim: int, layout: str, readonly: bool = False, aligned: bool = True
    ) -> None:
        axes = [":"] * ndim
        if axes and layout != "A":
            axes[-1 if layout == "C" else 0] = "::1"
        super().__init__(f"{dtype}[{', '.join(axes)}]")
        self.dtype, self.ndim, self.layout = dtype, ndim, layout

    def declared(self) -> Declared:
        return self.dtype.name, self.ndim


def _container(name: str, /, *parts: Any, **options: Any) -> Type:
    """A type that converts nothing, so that the value's own is used."""
    return Type(f"{name}({', '.join(map(repr, parts))})")


def from_dtype(dtype: Any) -> Scalar:
    """The type for one of NumPy's types of number."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise TypeError(f"{dtype} is not a type of number")
    return Scalar(dtype.name)


_CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]
_NUMPYS = [
    "bool_",
    "short",
    "ushort",
    "intc",
    "uintc",
    "int_",
    "uint",
    "intp",
    "uintp",
    "longlong",
    "ulonglong",
    "double",
]
_CONTAINERS = "Tuple", "UniTuple", "List", "ListType", "Optional", "Omitted", "FunctionType"
_OTHERS = {"boolean": "?", "char": "i1", "byte": "u1", "uchar": "u1", "long_": "l", "ulong": "L"}

#: What a signature may name.
NAMES: dict[str, Any] = {
    **{np.dtype(code).name: from_dtype(code) for code in _CODES},
    **{name: from_dtype(name) for name in (*_CODES, *_NUMPYS)},
    **{name: from_dtype(code) for name, code in _OTHERS.items()},
    "void": Type("none"),
    "none": Type("none"),
    "Array": Array,
    "unicode_type": Type("unicode_type"),
    "string": Type("unicode_type"),
    **{name: functools.partial(_container, name) for name in _CONTAINERS},
}


def as_type(given: Any) -> Type:
    """Takes a type's text, and NumPy's, granum's and Numba's own types too."""
    if isinstance(given, str):
        given = _evaluate(given)
    if isinstance(given, Type):
        return given
    if type(given).__module__.startswith("numba."):
        if hasattr(given, "ndim"):
            return Array(from_dtype(given.dtype.name), given.ndim, given.layout)
        return as_type(given.name)
    is_class = isinstance(given, type) and issubclass(given, np.generic | DataTypeClass)
    if is_class or isinstance(given, np.dtype) or given in (bool, int, float, complex):
        return from_dtype(given)
    raise TypeError(f"{given!r} is not a type such as float64 or float64[:]")


def _evaluate(text: str) -> Any:
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except SyntaxError:
        raise TypeError(f'{text!r} is not a signature such as "float64(float64[:])"') from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id not in NAMES:
            raise TypeError(f"granum has no type `{node.id}`, which the signature {text!r} names")
    return eval(compile(tree, "<signature>", "eval"), dict(NAMES))


def _signature(given: Any) -> Signature:
    if isinstance(given, str):
        given = _evaluate(given)
    if hasattr(given, "return_type"):
        result = None if given.return_type is None else as_type(given.return_type)
        return Signature(result, tuple(map(as_type, given.args)))
    return Signature(None, tuple(map(as_type, given if isinstance(given, tuple) else [given])))


def parse(given: Any) -> list[Signature]:
    """One signature or a list. Each is a text, a `Signature` or a tuple of parameter types."""
    if given is None:
        return []
    return [_signature(each) for each in (given if isinstance(given, list) else [given])]


def check_arity(signatures: list[Signature], name: str, count: int) -> None:
    for signature in signatures:
        if len(signature.args) != count:
            raise TypeError(f"`{name}` has {count} parameters, but its signature is {signature}")
