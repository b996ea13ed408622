"""The element types of views, which also annotate and cast numbers in kernels."""

import builtins
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np


class DataType(Enum):
    """The element types as an enum. Each member equals the class of the same name."""

    int8 = "int8"
    int16 = "int16"
    int32 = "int32"
    int64 = "int64"
    uint8 = "uint8"
    uint16 = "uint16"
    uint32 = "uint32"
    uint64 = "uint64"
    float = "float32"
    double = "float64"
    float32 = "float32"  # noqa: PIE796
    float64 = "float64"  # noqa: PIE796
    float16 = "float16"
    bfloat16 = "bfloat16"
    real = "real"
    bool = "bool"
    complex64 = "complex64"
    complex128 = "complex128"

    def __eq__(self, other: object) -> builtins.bool:
        return self is other or (isinstance(other, _ElementType) and other.value == self.value)

    def __hash__(self) -> int:
        return hash(self.value)


class _ElementType(type):
    value: str

    def __hash__(cls) -> int:
        return hash(cls.value)

    @property
    def dtype(cls) -> Any:
        """Lets NumPy accept the class wherever it takes a dtype."""
        return np.dtype(resolve(cls).np_equiv)


class DataTypeClass(metaclass=_ElementType):
    """The base of the element types. Calling one converts a number, as `astype` does."""

    np_equiv: ClassVar[Any] = None
    value: ClassVar[str] = ""

    def __new__(cls, re: Any = 0, im: Any = None) -> Any:
        target = resolve(cls).np_equiv
        return np.asarray(re).astype(target)[()] if im is None else target(re, im)


#: The types that are stored in 16 bits and computed in float32.
HALF_NAMES = ("float16", "bfloat16")


class _LazyBfloat16:
    """NumPy has no bfloat16, and only programs that use it should wait for ml_dtypes to load."""

    def __get__(self, instance: object, owner: object) -> Any:
        import ml_dtypes

        return ml_dtypes.bfloat16


_BY_NUMPY: dict[np.dtype[Any], type[DataTypeClass]] = {}
_BY_NAME: dict[str, type[DataTypeClass]] = {}


def _define(name: str, np_equiv: Any, doc: str) -> Any:
    members = {"np_equiv": np_equiv, "value": name, "__doc__": doc, "__module__": "granum"}
    defined: Any = _ElementType(name, (DataTypeClass,), members)
    _BY_NAME[name] = defined
    if np_equiv is not None and name not in HALF_NAMES:
        _BY_NUMPY[np.dtype(np_equiv)] = defined
    return defined


if TYPE_CHECKING:
    # In a kernel these are numbers, and `x: pk.double = 0.0` must type-check.
    int8: TypeAlias = int
    int16: TypeAlias = int
    int32: TypeAlias = int
    int64: TypeAlias = int
    uint8: TypeAlias = int
    uint16: TypeAlias = int
    uint32: TypeAlias = int
    uint64: TypeAlias = int
    float16: TypeAlias = builtins.float
    bfloat16: TypeAlias = builtins.float
    float32: TypeAlias = builtins.float
    float64: TypeAlias = builtins.float
    real: TypeAlias = builtins.float
    bool: TypeAlias = builtins.bool
    complex64: TypeAlias = complex
    complex128: TypeAlias = complex
else:
    int8 = _define("int8", np.int8, "A signed 8-bit integer.")
    int16 = _define("int16", np.int16, "A signed 16-bit integer.")
    int32 = _define("int32", np.int32, "A signed 32-bit integer.")
    int64 = _define("int64", np.int64, "A signed 64-bit integer.")
    uint8 = _define("uint8", np.uint8, "An unsigned 8-bit integer.")
    uint16 = _define("uint16", np.uint16, "An unsigned 16-bit integer.")
    uint32 = _define("uint32", np.uint32, "An unsigned 32-bit integer.")
    uint64 = _define("uint64", np.uint64, "An unsigned 64-bit integer.")
    float16 = _define("float16", np.float16, "A 16-bit float, computed in float32.")
    bfloat16 = _define("bfloat16", _LazyBfloat16(), "A 16-bit float with the range of a float32.")
    float32 = _define("float32", np.float32, "A 32-bit float, also called `pk.float`.")
    float64 = _define("float64", np.float64, "A 64-bit float, also called `pk.double`.")
    real = _define("real", None, "The default precision; in a kernel, the type of its views.")
    bool = _define("bool", np.bool_, "A truth value, stored in one byte.")
    complex64 = _define("complex64", np.complex64, "A complex number of two 32-bit floats.")
    complex128 = _define("complex128", np.complex128, "A complex number of two 64-bit floats.")

float: TypeAlias = float32
double: TypeAlias = float64

_precision = _BY_NAME["float64"]


def resolve(dtype: object) -> type[DataTypeClass]:
    """The class that any spelling of an element type stands for now, which is never `real`."""
    found = None
    if isinstance(dtype, (_ElementType, DataType)):
        found = _BY_NAME.get(dtype.value)
    elif isinstance(dtype, str) and dtype in HALF_NAMES:
        found = _BY_NAME[dtype]
    elif dtype is int:
        found = _BY_NAME["int32"]
    elif isinstance(dtype, (str, type, np.dtype)):
        try:
            found = from_numpy(np.dtype(dtype))
        except (TypeError, ValueError):
            found = None
    if found is None:
        raise TypeError(f"{dtype!r} is not an element type; use one such as pk.double or pk.int32")
    return _precision if found.np_equiv is None else found


def from_numpy(dtype: np.dtype[Any]) -> type[DataTypeClass] | None:
    """The class for a NumPy type, if views can hold it."""
    if is_half(dtype.type) and dtype.isnative:
        return _BY_NAME[dtype.name]
    return _BY_NUMPY.get(dtype)


def is_half(cls: type) -> builtins.bool:
    """Whether a class of numbers or an element type is float16 or bfloat16."""
    return cls.__name__ in HALF_NAMES and not issubclass(cls, np.dtype)


def stored_as(dtype: type[DataTypeClass]) -> Any:
    """The class of a view's elements. PyKokkos programs test for the `longlong` ones."""
    return {"int64": np.longlong, "uint64": np.ulonglong}.get(dtype.value, dtype.np_equiv)


def get_default_precision() -> type[DataTypeClass]:
    """What `pk.real` means for new views. It starts as `pk.double`."""
    return _precision


def set_default_precision(precision: object) -> None:
    """Chooses what `pk.real` means for views made from now on."""
    global _precision
    _precision = resolve(precision)
