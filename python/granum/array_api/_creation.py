"""Functions that make arrays from Python's values, from other libraries' arrays or from nothing."""

import math
import operator
from typing import Any

import numpy as np

from .._interop import _foreign
from .._native import ViewBase
from . import _axes, _elementwise, _expressions, _graph, _memory, _types
from ._array import Array, as_array, choose_device, from_host, from_node, from_window
from ._graph import TINY, Device
from ._launches import launch, workunit
from ._nodes import Number
from ._types import INT64, UINT64, Scalar, Type


def _chosen(dtype: Any, device: Device | None, default: Type = _types.FLOAT64) -> Type:
    """The type that a `dtype` argument names, or else `default` as far as the device has it."""
    if dtype is None:
        return _types.available(default, choose_device(device))
    return _types.resolve(dtype)


def copy_of(x: Array, device: Device | None = None) -> Array:
    """`x` in new memory, in C's order."""
    device = device or x.device
    with x._cell.reading(device) as node:
        return from_node(_graph.dense(node, x.shape, device), device)


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Device | None = None, copy: bool | None = None
) -> Array:
    """`obj` as an array, which shares its memory unless `copy` is true or it must be converted.

    With `copy=False`, having to copy is a `ValueError`.
    """
    if isinstance(obj, ViewBase):
        x = as_array(obj)
        is_same = _types.resolve(dtype, x._type) == x._type
        if copy is False and not (is_same and choose_device(device, x.device) is x.device):
            raise ValueError("another type or device needs a copy")
        return astype(x, dtype or x.dtype, copy=bool(copy), device=device)
    is_untyped = dtype is None and _holds_python_numbers(obj)
    if isinstance(obj, list | tuple):
        obj = _on_host(obj)
    values = _foreign.to_numpy(obj, None if dtype is None else _types.resolve(dtype), copy)
    if not values.dtype.isnative:
        values = np.array(values, values.dtype.newbyteorder("="), copy=copy)
    if is_untyped:
        values = values.astype(_chosen(None, device, values.dtype), copy=False)
    return from_host(values, choose_device(device))


def _holds_python_numbers(obj: Any) -> bool:
    """Whether `obj` is a Python number, or nested sequences that start with one."""
    while isinstance(obj, list | tuple) and obj:
        obj = obj[0]
    return type(obj) in (*_types.SCALARS, list, tuple)


def _on_host(items: Any) -> Any:
    """Nested sequences with NumPy arrays for ours, which are only read."""
    if isinstance(items, ViewBase):
        return items._window.peek()
    if isinstance(items, list | tuple) and not set(map(type, items)).issubset(_types.SCALARS):
        return list(map(_on_host, items))
    return items


def astype(x: Array, dtype: Any, /, *, copy: bool = True, device: Device | None = None) -> Array:
    """`x` converted to `dtype`. With `copy=False`, `x` itself if nothing changes."""
    x = as_array(x)
    device = choose_device(device, x.device)
    converted = _expressions.convert(x, _types.resolve(dtype))
    if device is not x.device or (copy and converted is x):
        return copy_of(converted, device)
    return converted


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Array:
    """An array over the memory of anything that has `__dlpack__`."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} has no __dlpack__ method")
    return asarray(x, device=device, copy=copy)


def zeros(shape: Any, *, dtype: Any = None, device: Device | None = None) -> Array:
    """An array of zeros, of the default float type unless `dtype` is given."""
    window = _memory.allocate(_axes.extents(shape), _chosen(dtype, device), zeroed=True)
    return from_window(window, choose_device(device))


def empty(shape: Any, *, dtype: Any = None, device: Device | None = None) -> Array:
    """An array of unspecified elements, of the default float type unless `dtype` is given."""
    return zeros(shape, dtype=dtype, device=device)


def ones(shape: Any, *, dtype: Any = None, device: Device | None = None) -> Array:
    """An array of ones, of the default float type unless `dtype` is given."""
    return full(shape, 1, dtype=_chosen(dtype, device), device=device)


def full(
    shape: Any, fill_value: Scalar, *, dtype: Any = None, device: Device | None = None
) -> Array:
    """An array with `fill_value` in every element, of its type by default."""
    shape, device = _axes.extents(shape), choose_device(device)
    value = asarray(fill_value, dtype=dtype, device=device)._window.peek()
    if value.ndim:
        raise TypeError(f"the fill value must be a number, not an array of shape {value.shape}")
    if math.prod(shape) <= TINY:
        return from_host(np.full(shape, value), device)
    return from_node(_graph.dense(Number(value[()]), shape, device), device)


def _like(x: Array, dtype: Any, device: Device | None) -> dict[str, Any]:
    x = as_array(x)
    dtype, device = _types.resolve(dtype, x._type), choose_device(device, x.device)
    return {"shape": x.shape, "dtype": dtype, "device": device}


def zeros_like(x: Array, /, *, dtype: Any = None, device: Device | None = None) -> Array:
    """Zeros with the shape of `x`, and by default its type and device."""
    return zeros(**_like(x, dtype, device))


def empty_like(x: Array, /, *, dtype: Any = None, device: Device | None = None) -> Array:
    """Unspecified elements with the shape of `x`, and by default its type and device."""
    return empty(**_like(x, dtype, device))


def ones_like(x: Array, /, *, dtype: Any = None, device: Device | None = None) -> Array:
    """Ones with the shape of `x`, and by default its type and device."""
    return ones(**_like(x, dtype, device))


def full_like(
    x: Array, /, fill_value: Scalar, *, dtype: Any = None, device: Device | None = None
) -> Array:
    """`fill_value` with the shape of `x`, and by default its type and device."""
    return full(fill_value=fill_value, **_like(x, dtype, device))


@workunit
def _progression(i: int, out: Any, start: Any, step: Any, last: int, end: Any) -> None:
    out[i] = end if i == last else start if i == 0 else start + i * step


def _spaced(count: int, start: Any, step: Any, end: Any, dtype: Any, device: object) -> Array:
    """`start + i * step`, but `end` for the last element if it is given."""
    device = choose_device(device)
    window = _memory.allocate((count,), dtype)
    for out, name in zip(_memory.parts(window), ("real", "imag"), strict=False):
        first, stride, final = (
            getattr(it, name) for it in (start, step, start if end is None else end)
        )
        if isinstance(first, float) and not _types.has_float64(device):
            first, stride, final = map(np.float32, (first, stride, final))
        last = -1 if end is None else count - 1
        launch(_progression, device, [count], out, first, stride, last, final)
    return from_window(window, device)


def _plain(number: Any) -> Any:
    """A 0-d array or a NumPy scalar as Python's."""
    return number if type(number) in _types.SCALARS else as_array(number)._item()


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Device | None = None,
) -> Array:
    """The numbers from `start` up to but not including `stop`, `step` apart."""
    start, stop, step = map(_plain, (0, start, step) if stop is None else (start, stop, step))
    if step == 0:
        raise ValueError("the step of arange cannot be zero")
    are_integers = all(isinstance(it, int) for it in (start, stop, step))
    count = math.ceil(max(-((start - stop) // step) if are_integers else (stop - start) / step, 0))
    # The quotient may have underflowed.
    count = max(count, int(start < stop if step > 0 else start > stop))
    dtype = _chosen(dtype, device, INT64 if are_integers else _types.FLOAT64)
    _types.require("arange", dtype, "iufc")
    if dtype.kind in "fc":
        # As in NumPy, the step is what is left of it after the first addition.
        first = _types.number(start, dtype).item()
        stride = _types.number(start + step, dtype).item() - first if count > 1 else 0.0
        return _spaced(count, first, stride, None, dtype, device)
    first, stride = int(start), int(start + step) - int(start)
    for value in (first, first + (count - 1) * stride)[:count]:
        _types.number(value, dtype)
    first, stride = (UINT64.type(it % 2**64).view(INT64) for it in (first, stride))
    return _spaced(count, first, stride, None, dtype, device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`."""
    (count,) = _axes.extents(num)
    start, stop = _plain(start) * 1.0, _plain(stop) * 1.0
    natural = _types.promote(_types.FLOAT64, _types.of(start), _types.of(stop))
    steps = max(1, count - bool(endpoint))
    step = (stop - start) / steps
    step = stop / steps - start / steps if abs(step.real) == math.inf else step
    dtype = _chosen(dtype, device, natural)
    if natural.kind == "c":
        _types.require("linspace of complex numbers", dtype, "c")
    return _spaced(count, start, step, stop if endpoint and count > 1 else None, dtype, device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    device: Device | None = None,
) -> Array:
    """A matrix with ones on its `k`th diagonal and zeros elsewhere."""
    matrix = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    (rows, columns), k = matrix.shape, operator.index(k)
    length = min(rows + min(k, 0), columns - max(k, 0))
    if length > 0:
        first = k if k >= 0 else -k * columns
        matrix._derive(lambda array: array.reshape(-1)[first :: columns + 1][:length])[...] = 1
    return matrix


def _triangle(comparison: str, x: Array, k: int) -> Array:
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"a triangle needs at least 2 axes, not {x.ndim}")
    rows, columns = x.shape[-2:]
    k = max(-rows, min(operator.index(k), columns))
    diagonal = arange(k, k + rows, device=x.device)[:, None]
    is_kept = _expressions.apply(comparison, arange(columns, device=x.device), diagonal)
    return _elementwise.where(is_kept, x, False)


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above its `k`th diagonal."""
    return _triangle("less_equal", x, k)


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below its `k`th diagonal."""
    return _triangle("greater_equal", x, k)


def meshgrid(*arrays: Array, indexing: str = "xy") -> list[Array]:
    """A grid of coordinates for each vector. With `"xy"` the first two axes change places."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    vectors = list(map(as_array, arrays))
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("meshgrid takes arrays with one axis")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = [
        zeros([vectors[it].size for it in axes], dtype=x.dtype, device=x.device) for x in vectors
    ]
    for grid, vector, axis in zip(grids, vectors, axes, strict=True):
        grid[...] = vector[(..., *[None] * (len(axes) - 1 - axis))]
    return grids
