"""`x[key]` and `x[key] = value`, with NumPy's meaning, which includes the standard's."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._native import ViewBase
from .._spaces import is_host_execution_space
from . import _elementwise, _expressions, _gather, _graph, _kept, _statistics, _types
from ._array import Array, as_array, from_node
from ._creation import asarray, copy_of, zeros
from ._graph import TINY, Cell
from ._manipulation import flat, moveaxis, reshape
from ._memory import Shape
from ._nodes import Number
from ._types import BOOL, INT64, SCALARS

#: Up to this size, fetching an array from a device takes no longer than fetching one element.
_MOST_FETCHED = 1 << 14
_SEQUENCES = (list, tuple)


def _parts(key: Any) -> list[Any]:
    return [_part(part) for part in (key if isinstance(key, tuple) else [key])]


def _part(part: Any) -> Any:
    if isinstance(part, list | bool | np.bool_):
        part = asarray(part, dtype=INT64 if isinstance(part, list) and not part else None)
    if not isinstance(part, ViewBase | np.ndarray):
        return part
    part = as_array(part)
    return part.__index__() if part.ndim == 0 and part._type.kind in "iu" else part


def _is_basic(parts: list[Any]) -> bool:
    return not any(isinstance(part, Array) for part in parts)


def _has_ellipsis(parts: list[Any]) -> bool:
    return any(part is ... for part in parts)


def _select(x: Array, parts: list[Any]) -> Array:
    # With an ellipsis, NumPy gives an array even if every index is an integer.
    key = tuple(parts) if _has_ellipsis(parts) else (*parts, ...)
    return x._derive(lambda array: array[key])


def _is_near_host(x: Array) -> bool:
    """Whether the host can reach an element without fetching a large array from a device."""
    return x.size <= _MOST_FETCHED or is_host_execution_space(x.device)


def _is_near_element(x: Array, key: Any) -> bool:
    """Whether `key` is a Python integer for each axis, and the host can reach that element."""
    parts = key if type(key) is tuple else (key,)
    return len(parts) == x.ndim and set(map(type, parts)) <= {int} and _is_near_host(x)


class _Selection(NamedTuple):
    """Some rows of an array whose first `depth` axes count as one."""

    source: Array
    depth: int
    rows: Array
    #: The axis of the result at which the axes of `rows` begin.
    place: int

    def matrix_shape(self) -> Shape:
        shape = self.source.shape
        return math.prod(shape[: self.depth]), math.prod(shape[self.depth :])

    def shape(self) -> Shape:
        """Of the result, with the axes of `rows` in front."""
        return self.rows.shape + self.source.shape[self.depth :]

    def axes(self) -> tuple[Shape, Shape]:
        """Where the axes of `rows` are in `shape`, and where they belong."""
        rank = self.rows.ndim
        return tuple(range(rank)), tuple(range(self.place, self.place + rank))


def _selection(x: Array, parts: list[Any]) -> _Selection:
    """Applies the slices of a key, and turns its arrays and integers into rows."""
    are_indices = [not (it is None or it is ... or isinstance(it, slice)) for it in parts]
    used = sum(map(_axes_used, parts))
    basic: list[Any] = []
    indices: list[tuple[Any, range]] = []
    for part, is_index in zip(parts, are_indices, strict=True):
        if part is ...:
            basic += [slice(None)] * (x.ndim - used)
        elif not is_index:
            basic.append(part)
        else:
            axes: list[Any] = [slice(None)] * _axes_used(part)
            axes = axes or [None]
            indices.append((part, range(len(basic), len(basic) + len(axes))))
            basic += axes
    if sum(part is ... for part in parts) > 1:
        raise IndexError("an index can have only one ellipsis")
    sliced = _select(x, basic)
    rows: Any = None
    for part, span in indices:
        extents = sliced.shape[span.start : span.stop]
        positions = _positions(part, extents, x)
        try:
            rows = positions if rows is None else rows * math.prod(extents) + positions
        except ValueError as error:
            raise IndexError(f"the index arrays do not fit together: {error}") from None
    chosen = tuple(axis for _, span in indices for axis in span)
    first = are_indices.index(True)
    are_adjacent = all(are_indices[first : first + len(indices)])
    source = moveaxis(sliced, chosen, tuple(range(len(chosen))))
    return _Selection(source, len(chosen), rows, chosen[0] if are_adjacent else 0)


def _axes_used(part: Any) -> int:
    if isinstance(part, Array) and part._type == BOOL:
        return part.ndim
    return part is not None and part is not ...


def _positions(part: Any, extents: Shape, x: Array) -> Array:
    """What one array or integer of a key picks from its axes, counted from zero."""
    if isinstance(part, Array) and part._type == BOOL:
        if part.ndim and any(n not in (0, m) for n, m in zip(part.shape, extents, strict=True)):
            raise IndexError(f"a mask of shape {part.shape} does not fit axes of shape {extents}")
        return _gather.true_places(part)
    index = _gather.as_indices(asarray(part, device=x.device))
    (extent,) = extents
    if _statistics.any((index < -extent) | (index >= extent)):
        raise IndexError(f"an index is out of range for an axis of extent {extent}")
    return _elementwise.where(index < 0, index + extent, index)


def get(x: Array, key: Any) -> Array:
    """Slices share the memory of `x`. A single element, a mask or an index array gives a copy."""
    if _is_near_element(x, key):
        return from_node(Number(ViewBase.__getitem__(x, key)), x.device)
    parts = _parts(key)
    if _is_basic(parts):
        part = _select(x, parts)
        if part.ndim or _has_ellipsis(parts):
            return part
        return part[()] if _is_near_host(x) else copy_of(part)
    selection = _selection(x, parts)
    matrix = reshape(selection.source, selection.matrix_shape())
    taken = reshape(_gather.take(matrix, selection.rows, axis=0), selection.shape())
    return moveaxis(taken, *selection.axes())


def put(x: Array, key: Any, value: Any) -> None:
    """Stores `value`, broadcast and converted, in the elements that `key` picks."""
    value = asarray(value, dtype=x.dtype) if isinstance(value, _SEQUENCES) else value
    if x._window.is_read_only:
        raise ValueError("the array is read-only")
    if (name := _kept.name_of_slice(key)) is not None:
        _assign(x._slice(key, name), x, value)
    elif type(value) in SCALARS and _is_near_element(x, key):
        ViewBase.__setitem__(x, key, _types.number(value, x._type))
    elif _is_basic(parts := _parts(key)):
        _assign(_select(x, parts), x, value)
    elif len(parts) == 1 and _is_whole_mask(parts[0], x) and not np.shape(value):
        filler = zeros((), dtype=x.dtype, device=x.device)
        _assign(filler, filler, value)
        _assign(x, x, _elementwise.where(parts[0], filler, x))
    else:
        _scatter(_selection(x, parts), value)


def _is_whole_mask(part: Array, x: Array) -> bool:
    return part._type == BOOL and part.shape == x.shape


def _assign(part: Array, whole: Array, value: Any) -> None:
    """Stores `value` in a part of `whole`."""
    target = part._cell.stored()
    shape, device = target.shape, whole._cell.device
    value = value if type(value) is Array else _expressions.as_operand(value)
    if type(value) is not Array:
        cell = Cell(Number(_types.number(value, target.dtype)), device)
    elif (cell := value._cell).shape != shape:
        extra = value.ndim - len(shape)
        if extra > 0 and set(value.shape[:extra]) == {1}:
            cell = reshape(value, value.shape[extra:])._cell
        if _expressions.broadcast_shape([cell.shape, shape]) != shape:
            raise ValueError(f"cannot store shape {cell.shape} in shape {shape}")
    node = cell.node
    if (
        type(node) is Number
        and node.dtype == target.dtype
        and math.prod(shape) <= TINY
        and _is_near_host(whole)
    ):
        target.window.overwrite(node.value)
    else:
        _graph.assign_contents(target, cell, device)


def _scatter(selection: _Selection, value: Any) -> None:
    source, shape = selection.source, selection.matrix_shape()
    values = zeros(selection.shape(), dtype=source.dtype, device=source.device)
    _assign(moveaxis(values, *selection.axes()), values, value)
    matrix = reshape(source, shape)
    rows = flat(selection.rows)
    _gather.put_rows(matrix, rows, reshape(values, (rows.size, shape[1])))
    if matrix._window.memory != source._window.memory:
        _assign(source, source, reshape(matrix, source.shape))
