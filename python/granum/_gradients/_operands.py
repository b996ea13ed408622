"""Tells which arguments have derivatives, and converts tangents and cotangents."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native
from .._interop import _foreign
from .._view import ViewType


def _element_name(value: Any) -> str:
    """NumPy's name for the type of the elements of any library's array."""
    dtype = getattr(value, "dtype", "")
    if isinstance(value, ViewType):
        return np.dtype(dtype.np_equiv).name  # type: ignore[union-attr]
    return str(dtype).removeprefix("torch.")


def has_derivative(value: Any) -> bool:
    return isinstance(value, float) or _element_name(value) in ("float32", "float64")


def as_number(value: Any) -> float:
    # NumPy cannot look into a tensor that is on a GPU.
    is_complex = isinstance(value, complex) or "complex" in _element_name(value)
    if value is None or isinstance(value, str) or np.ndim(value) or is_complex:
        raise TypeError("the tangent or cotangent of a float must be a real number")
    return float(value)


def as_array(value: Any, element: str, may_stay_on_gpu: bool) -> Any:
    """An array with such elements, in a form that compiled code takes."""
    if value is None:
        raise TypeError("the cotangent of an array must be an array; give zeros for an unused one")
    if _element_name(value) == element:
        if isinstance(value, ViewType):
            return value
        if may_stay_on_gpu and not isinstance(value, np.ndarray | np.generic):
            converted = _foreign.converter(value, in_place=True)(value)
            if isinstance(converted, _native.GpuArray):
                return converted
    array = _foreign.to_numpy(value).astype(element, casting="same_kind", copy=False)
    return np.require(array, requirements="A")
