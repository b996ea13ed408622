"""What the resolver needs to know about an object when it translates. No warm launch comes here."""

from __future__ import annotations

import functools
import inspect
import sys
import typing
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .. import _native
from .._annotations import aliased, unaliased
from .._dtypes import is_half
from .._functions._guvectorize import GUFunc
from .._functions._signatures import Scalar
from .._interop import _foreign
from .._interop._obstacles import Obstacle
from .._language._intrinsics import prange
from .._random import Random, RandomPool
from .._sort import BinOp
from . import _declarations
from ._wrappers import is_njit, keeps_meaning, only_forwards

_LIBRARIES = ("builtins", "math", "cmath", "numpy", "typing", "operator", "_operator")
_LONG_NAMES: dict[type, str] = {np.longlong: "numpy.int64", np.ulonglong: "numpy.uint64"}
_TIMES = (np.datetime64, np.timedelta64)
_ABSENT = object()


def classify(value: Any) -> tuple[str, str]:
    """The kind of anything but a number, a view or a NumPy array, and a name for it."""
    cls = type(value)
    if isinstance(value, _TIMES):
        return "time", ""
    if any(value is function for function in (*_TIMES, np.isnat)):
        return "time function", ""
    if name := _known_name(value):
        return "known", name
    if isinstance(value, str) and not isinstance(value, Enum):
        return "text", ""
    if value is sys.float_info:
        return "opaque", cls.__name__
    if isinstance(value, Obstacle):
        return "obstacle", ""
    if isinstance(value, tuple | list) and not hasattr(cls, "_fields"):
        return "sequence", ""
    if cls in (complex, np.complex64, np.complex128):
        return "complex", cls.__name__
    if isinstance(value, _native.WorkunitBase):
        return "workunit", ""
    if isinstance(value, _native.Decorated):
        return "jit", ""
    # Indexing a sparse matrix would inline much of SciPy, and report all that is wrong with it.
    if isinstance(value, FunctionType) and value.__module__ == "scipy.sparse._index":
        return "opaque", "method of a sparse matrix"
    if keeps_meaning(value) or isinstance(value, GUFunc):
        return "wrapper", ""
    if isinstance(value, FunctionType):
        return "forwarder" if only_forwards(value) else "function", ""
    if isinstance(value, MethodType | _native.BoundWorkunit):
        return "method", ""
    if is_njit(value):
        return "njit", ""
    if cls is range:
        return "range", ""
    if cls is functools.partial:
        return "partial", ""
    if isinstance(value, property):
        return "property", ""
    if isinstance(value, ModuleType):
        return "module", value.__name__
    if (plain := unaliased(value)) is not value and aliased(plain) is None:
        return "alias", ""
    if isinstance(typing.get_origin(value), type) and hasattr(value, "__origin__"):
        return "generic", ""
    if isinstance(value, type):
        return "class", value.__name__
    if isinstance(value, np.dtype) and value.names:
        return "class", "record"
    if isinstance(value, np.void) and value.dtype.names:
        return "record", ""
    if isinstance(value, int):
        return "opaque", "integer of more than 64 bits"
    if isinstance(value, np.generic):
        return "opaque", cls.__name__
    if hasattr(cls, "__dataclass_fields__") or isinstance(value, tuple):
        return "instance", ""
    if _foreign.has_buffer(value):
        return "buffer", ""
    if _foreign.is_array(value):
        return "foreign", ""
    has_attributes = hasattr(value, "__dict__") or hasattr(cls, "__slots__")
    is_users = cls.__module__.partition(".")[0] not in _LIBRARIES
    return "instance" if has_attributes and is_users else "opaque", cls.__name__


def _known_name(value: Any) -> str | None:
    """The qualified name of something that the front end knows by name."""
    if isinstance(value, ModuleType):
        name = value.__name__
        return name if name in ("granum", *_LIBRARIES) or name.startswith("numpy.") else None
    if (plain := without_numba(value)) is not value:
        return _known_name(plain)
    for module, name in ("dataclasses", "replace"), ("itertools", "product"):
        if value is getattr(sys.modules.get(module), name, _ABSENT):
            return f"{module}.{name}"
    if isinstance(value, np.ufunc):
        name = value.__name__
        for module in "numpy", "scipy.special":
            if getattr(sys.modules.get(module), "__dict__", {}).get(name) is value:
                return f"{module}.{name}"
        return None
    if isinstance(value, np.dtype):
        return None if value.names else f"numpy.{value.name}"
    if isinstance(value, type) and issubclass(value, np.generic) and is_half(value):
        return f"numpy.{value.__name__}"
    if isinstance(value, type) and issubclass(value, np.number | np.bool):
        return _LONG_NAMES.get(value) or _own_name(value)
    if isinstance(value, Enum) and type(value).__module__.startswith("granum."):
        return f"granum.{value.name}"
    return _own_name(value) if callable(value) and not _is_plain_class(value) else None


def without_numba(value: Any) -> Any:
    """What `numba.prange` or a type such as `numba.float32` stands for; anything else is itself."""
    if isinstance(value, Scalar):
        return value.dtype.type
    # Only the real Numba has this module.
    numba = sys.modules.get("numba.core.types.abstract") and sys.modules["numba"]
    if numba and isinstance(value, numba.types.Number | numba.types.Boolean):
        return np.dtype(value.name).type
    return prange if numba and value is numba.prange else value


def _is_plain_class(value: object) -> bool:
    """Whether it is one of granum's classes that kernels use as they would a user's."""
    return isinstance(value, type) and issubclass(value, Random | RandomPool | BinOp)


def _own_name(value: Any) -> str | None:
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str):
        return None
    package = module.partition(".")[0]
    if package == "granum":
        module = package
    elif package not in _LIBRARIES:
        return None
    is_that = getattr(sys.modules.get(module), "__dict__", {}).get(name) is value
    return f"{module.lstrip('_')}.{name}" if is_that else None


def element_type(array: np.ndarray[Any, Any]) -> tuple[str, str, list[tuple[str, tuple[int, ...]]]]:
    """The kind of an array's elements, the name of their number type, and their fields."""
    dtype = array.dtype
    if dtype.names:
        return "record", "", [(name, dtype[name].shape) for name in dtype.names]
    if dtype.kind in "mM":
        return "time", "", []
    if not dtype.isnative:
        return "other", "", []
    if dtype.name in ("complex64", "complex128"):
        return "complex", np.finfo(dtype).dtype.name, []
    if dtype.kind in "biu" or dtype.name in ("float32", "float64") or is_half(dtype.type):
        return "real", dtype.name, []
    return "other", "", []


def _field(
    name: str,
    declared: _declarations.NumberType | None = None,
    has_default: bool = False,
    options: Any = None,
) -> tuple[Any, ...]:
    """Ends with whether the field is a parameter, is keyword-only and is compared."""
    flags = (options.init, options.kw_only, options.compare) if options else (True, False, True)
    return name, declared, has_default, flags


def class_fields(cls: Any) -> tuple[str, list[tuple[Any, ...]]]:
    """A class's kind and its fields."""
    if isinstance(cls, np.dtype):
        return "dataclass", [_field(name) for name in cls.names or ()]
    if issubclass(cls, Enum):
        return "enum", []
    if hasattr(cls, "__dataclass_fields__"):
        dataclasses = _dataclasses()
        return "dataclass", [
            _field(it.name, None, it.default is not dataclasses.MISSING, it)
            for it in dataclasses.fields(cls)
        ]
    if hasattr(cls, "_field_defaults"):
        return "namedtuple", [
            _field(name, None, name in cls._field_defaults) for name in cls._fields
        ]
    return "plain", [_field(*member) for member in _declarations.members(cls).items()]


def has_factory(cls: object, name: str) -> bool:
    field = getattr(cls, "__dataclass_fields__", {}).get(name)
    return field is not None and field.default_factory is not _dataclasses().MISSING


def _dataclasses() -> ModuleType:
    """The module is slow to import, and a program that has a dataclass has done so."""
    return sys.modules["dataclasses"]


def is_static(cls: object, name: str) -> bool:
    return isinstance(_static(cls, name), staticmethod)


def member_place(instance: Any, name: str) -> tuple[str, str, bool]:
    """How to reach an attribute, the name that it is stored under, and whether it is atomic."""
    cls = type(instance)
    is_atomic = name in getattr(cls, "_granum_atomic", ())
    if isinstance(instance, np.void):
        return "field" if name in (instance.dtype.names or ()) else "attribute", name, False
    if isinstance(instance, RandomPool):
        return "pool", name, False
    if isinstance(instance, Enum) and name in ("name", "value"):
        return "attribute", f"_{name}_", False
    if name.startswith("__"):
        private = (_mangled(name, base.__name__) for base in cls.__mro__)
        name = next((one for one in private if _static(instance, one) is not _ABSENT), name)
    in_class = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _ABSENT)
    own = getattr(instance, "__dict__", None)
    if isinstance(in_class, property):
        place = "property"
    elif own is not None and name in own:
        place = "attribute"
    elif in_class is _ABSENT:
        place = "attribute" if own is None or hasattr(cls, "__getattr__") else "absent"
    else:
        place = "attribute" if hasattr(type(in_class), "__get__") else "class"
    return place, name, is_atomic


def _static(instance: object, name: str) -> object:
    return inspect.getattr_static(instance, name, _ABSENT)


def _mangled(name: str, class_name: str) -> str:
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{class_name.lstrip('_')}{name}" if is_private else name


def _as_compiled(code: CodeType, name: str) -> str:
    """Inside a class, Python compiles `__x` as `_Class__x`."""
    spellings = (_mangled(name, scope) for scope in code.co_qualname.split(".")[-2::-1])
    used = (*code.co_freevars, *code.co_names, *code.co_varnames)
    return next((spelling for spelling in spellings if spelling in used), name)


def outer_place(function: FunctionType, name: str) -> tuple[str, int | None]:
    """The name as the function looks it up, and its cell unless it is a global."""
    code = function.__code__
    name = _as_compiled(code, name)
    return name, code.co_freevars.index(name) if name in code.co_freevars else None


def position_from_end(function: FunctionType, parameter: str) -> int | None:
    """1 for the last positional parameter, and `None` for one that is keyword-only."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    parameter = _as_compiled(code, parameter)
    return len(names) - names.index(parameter) if parameter in names else None


def outer_names(function: FunctionType) -> list[str]:
    names = [*function.__code__.co_freevars, *function.__globals__]
    return [name for name in names if isinstance(name, str) and not name.startswith(("__", "@"))]


def attribute_names(value: object) -> list[str]:
    if isinstance(value, np.ndarray | np.void):
        return list(value.dtype.names or ())
    return [name for name in dir(value) if not name.startswith("__")]
