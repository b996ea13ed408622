"""Products of vectors and matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _axes, _elementwise, _expressions, _memory, _statistics, _types
from ._array import Array, as_array, common_device, from_host, from_window
from ._devices import is_gpu
from ._gather import regular
from ._launches import launch, workunit
from ._manipulation import broadcast_to, moveaxis, permute_dims, reshape

#: The rows of the result that one work-item computes, so that it uses each load that often.
_ROWS = 4


@workunit
def _multiply(batch: int, block: int, column: int, out: Any, a: Any, b: Any) -> None:
    last = a.shape[1] - 1
    row = block * _ROWS
    first = second = third = fourth = 0
    for k in range(a.shape[2]):
        factor = b[batch, k, column]
        first += a[batch, row, k] * factor
        second += a[batch, min(row + 1, last), k] * factor
        third += a[batch, min(row + 2, last), k] * factor
        fourth += a[batch, min(row + 3, last), k] * factor
    out[batch, row, column] = first
    if row + 1 <= last:
        out[batch, row + 1, column] = second
    if row + 2 <= last:
        out[batch, row + 2, column] = third
    if row + 3 <= last:
        out[batch, row + 3, column] = fourth


def _stacked_product(a: Array, b: Array) -> Array:
    """Multiplies stacks with three axes and one type. Sums run in index order, in that type."""
    if a._type.kind == "c":
        (p, q), (r, s) = ((_elementwise.real(x), _elementwise.imag(x)) for x in (a, b))
        real = _stacked_product(p, r) - _stacked_product(q, s)
        return _elementwise.make_complex(real, _stacked_product(p, s) + _stacked_product(q, r))
    if a._type.kind == "u":
        # Wrapping makes the sign irrelevant, and a sum that starts as a Python `int` is signed.
        signed = [_expressions.convert(x, _types.INT64) for x in (a, b)]
        return _expressions.convert(_stacked_product(*signed), a._type)
    (batches, rows, _), columns, device = a.shape, b.shape[2], common_device([a, b])
    if b._window.strides[2] != b._type.itemsize and rows > _ROWS:
        b = reshape(b, b.shape, copy=True)
    out = _memory.allocate((batches, rows, columns), a._type)
    extents = batches, -(-rows // _ROWS), columns
    launch(_multiply, device, extents, out, regular(a)._window, regular(b)._window)
    return from_window(out, device)


def _promoted(function: str, x1: Array, x2: Array) -> list[Array]:
    pair = [as_array(x1), as_array(x2)]
    dtype = _expressions.promoted(pair)
    _types.require(function, dtype, "iufc")
    return [_expressions.convert(x, dtype) for x in pair]


def ordered_matmul(x1: Array, x2: Array) -> Array:
    """As `matmul`, but even the sums of a product with a vector run in index order."""
    x1, x2 = _promoted("matmul", x1, x2)
    _check_inner_extents(x1, x2)
    a, b = x1[None, :] if x1.ndim == 1 else x1, x2[:, None] if x2.ndim == 1 else x2
    batches = _expressions.broadcast_shape([a.shape[:-2], b.shape[:-2]])
    a, b = (
        reshape(broadcast_to(x, batches + x.shape[-2:]), (math.prod(batches), *x.shape[-2:]))
        for x in (a, b)
    )
    columns = x2.shape[-1:] if x2.ndim > 1 else ()
    return reshape(_stacked_product(a, b), batches + x1.shape[-2:-1] + columns)


def _check_inner_extents(x1: Array, x2: Array) -> None:
    if not (x1.ndim and x2.ndim) or x1.shape[-1] != x2.shape[-min(x2.ndim, 2)]:
        raise ValueError(f"cannot multiply matrices of shapes {x1.shape} and {x2.shape}")


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product. A vector is a row on the left and a column on the right."""
    x1, x2 = _promoted("matmul", x1, x2)
    _check_inner_extents(x1, x2)
    device = common_device([x1, x2])
    if _suits_blas(x1, x2) and not is_gpu(device):
        with np.errstate(all="ignore"):
            return from_host(np.matmul(x1._window.peek(), x2._window.peek()), device)
    if x2.ndim == 1:
        return _statistics.sum(x1 * x2, axis=-1, dtype=x1.dtype)
    if x1.ndim == 1:
        return _statistics.sum(x1[:, None] * x2, axis=-2, dtype=x1.dtype)
    return ordered_matmul(x1, x2)


def _suits_blas(x1: Array, x2: Array) -> bool:
    """A BLAS has no integers, and would not give a product with a vector its 64-bit sums."""
    if min(x1.ndim, x2.ndim) > 1:
        return x1._type.kind in "fc"
    return max(x1.ndim, x2.ndim) > 1 and _types.is_double(x1._type)


def matrix_transpose(x: Array, /) -> Array:
    """The transpose of each matrix in a stack, in the same memory."""
    return as_array(x).mT


def tensordot(x1: Array, x2: Array, /, *, axes: int | Sequence[Sequence[int]] = 2) -> Array:
    """The sum of products over pairs of axes: the last `axes` with the first, or those listed."""
    x1, x2 = _promoted("tensordot", x1, x2)
    if not isinstance(axes, Sequence):
        (count,) = _axes.extents(axes)
        axes = range(-count, 0), range(count)
    left, right = (_axes.several(each, x.ndim) for each, x in zip(axes, (x1, x2), strict=True))
    summed = [x1.shape[axis] for axis in left]
    if summed != [x2.shape[axis] for axis in right]:
        raise ValueError(f"axes {left} of shape {x1.shape} differ from axes {right} of {x2.shape}")
    a = permute_dims(x1, (*(axis for axis in range(x1.ndim) if axis not in left), *left))
    b = permute_dims(x2, (*right, *(axis for axis in range(x2.ndim) if axis not in right)))
    rows, columns, inner = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(summed)
    a, b = reshape(a, (math.prod(rows), inner)), reshape(b, (inner, math.prod(columns)))
    return reshape(matmul(a, b), rows + columns)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The dot products along an axis, with `x1` conjugated."""
    x1, x2 = _promoted("vecdot", x1, x2)
    if any(_axes.one(axis, x.ndim) != x.ndim - 1 for x in (x1, x2)):
        x1, x2 = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(
            f"vectors of lengths {x1.shape[-1]} and {x2.shape[-1]} have no dot product"
        )
    x1 = _elementwise.conj(x1) if x1._type.kind == "c" else x1
    return _statistics.sum(x1 * x2, axis=-1, dtype=x1.dtype)
