"""Element types and their promotion. Inside the library a type is a NumPy dtype.

Where the standard leaves promotion open, such as an integer with a float, it is NumPy's.
"""

import functools
from typing import Any, TypeAlias

import numpy as np

from .. import _dtypes, _native
from .._spaces import ExecutionSpace, is_host_execution_space

Type: TypeAlias = np.dtype[Any]
Scalar: TypeAlias = bool | int | float | complex

BOOL: Type = np.dtype(np.bool_)
UINT8: Type = np.dtype(np.uint8)
INT32: Type = np.dtype(np.int32)
INT64: Type = np.dtype(np.int64)
UINT64: Type = np.dtype(np.uint64)
FLOAT32: Type = np.dtype(np.float32)
FLOAT64: Type = np.dtype(np.float64)
COMPLEX64: Type = np.dtype(np.complex64)
COMPLEX128: Type = np.dtype(np.complex128)

#: The widest type of each kind.
WIDEST = {"b": INT64, "i": INT64, "u": UINT64, "f": FLOAT64, "c": COMPLEX128}
SCALARS = (bool, int, float, complex)


@functools.cache
def has_float64(device: ExecutionSpace) -> bool:
    """Whether what serves this space has float64, and so complex128. Apple's GPUs do not."""
    is_interpreted = device is ExecutionSpace.Debug
    return is_interpreted or _native.has_float64(not is_host_execution_space(device))


def is_double(dtype: Any) -> bool:
    """Whether a type has float64 parts. Python's own classes do not count."""
    return isinstance(dtype, np.dtype) and dtype.char in "dD"


def single(dtype: Type) -> Type:
    """The type with float32 parts in place of float64 ones."""
    return {"d": FLOAT32, "D": COMPLEX64}.get(dtype.char, dtype)


def available(dtype: Type, device: ExecutionSpace) -> Type:
    """The nearest type that the device has, for where the library and not the user chooses."""
    return single(dtype) if is_double(dtype) and not has_float64(device) else dtype


def resolve(dtype: object, default: Type = FLOAT64) -> Type:
    """The type that a `dtype` argument names. Python's `int` has 64 bits here."""
    if dtype is None:
        return default
    return INT64 if dtype is int else supported(np.dtype(_dtypes.resolve(dtype).np_equiv))


def supported(dtype: Type) -> Type:
    """`dtype`, unless it is one that only kernels and views have."""
    if _dtypes.is_half(dtype.type):
        raise TypeError(
            f"array functions and operators do not take {dtype}; "
            "use a kernel, or convert the view with `pk.astype(view, pk.float32)`"
        )
    return dtype


def public(dtype: Type) -> Any:
    """The class that users know a type by."""
    found = _dtypes.from_numpy(supported(dtype))
    if found is None:
        raise TypeError(f"an array cannot hold elements of type {dtype}")
    return found


@functools.cache
def name(dtype: Type) -> str:
    """NumPy's name for the type, which it is slow to give."""
    return dtype.name


@functools.cache
def limits(dtype: Type) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def part(dtype: Type) -> Type:
    """The type of the real part."""
    if dtype.kind != "c":
        return dtype
    return FLOAT32 if dtype.itemsize == 8 else FLOAT64


def floating(dtype: Type) -> Type:
    """The type in which a function such as `sin` computes."""
    return dtype if dtype.kind in "fc" else FLOAT64


def of(scalar: Any) -> Any:
    """The type of a NumPy scalar, or the class of a Python one."""
    if type(scalar) in SCALARS:
        return type(scalar)
    if isinstance(scalar, np.generic):
        return scalar.dtype
    return next(kind for kind in SCALARS if isinstance(scalar, kind))


# `float64 == float`, so the cache must tell them apart by their classes.
@functools.lru_cache(maxsize=1024, typed=True)
def promote(*types: Any) -> Type:
    """The type that holds all of `types`, among which Python's classes are weak."""
    return np.result_type(*(each if isinstance(each, np.dtype) else each() for each in types))


def number(value: Any, dtype: Type) -> Any:
    """A NumPy scalar. An integer that does not fit is an `OverflowError`."""
    is_in_range = (type(value) is float or type(value) is int) and -1e38 < value < 1e38
    if not is_in_range and dtype.char in "fF":
        with np.errstate(over="ignore"):
            return dtype.type(value)
    return dtype.type(value)


def require(function: str, dtype: Type, kinds: str) -> None:
    """Raises `TypeError` unless `dtype` is of one of NumPy's `kinds`."""
    if dtype.kind not in kinds:
        raise TypeError(f"{function} is not defined for {dtype}")
