"""Applies an operation to arrays: checks types and shapes at once, and extends an expression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._native import ViewBase
from . import _graph, _operations, _steps, _types
from ._array import Array, as_array, common_device, from_cell
from ._graph import Cell, Device
from ._memory import Shape
from ._nodes import Applied, Node, Number, Stored, cast
from ._types import FLOAT64, SCALARS, Type

_OPERANDS = (ViewBase, *SCALARS, np.generic, np.ndarray)
_READY = (Array, *SCALARS, np.generic)


def as_operand(value: Any) -> Any:
    return value if isinstance(value, _READY) else as_array(value)


def promoted(operands: Sequence[Any]) -> Type:
    """The common type of arrays and scalars."""
    return _types.promote(*[it._type if type(it) is Array else _types.of(it) for it in operands])


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    """The shape that `shapes` broadcast to."""
    if shapes and shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    rank = max(map(len, shapes), default=0)
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    choices = [set(extents) - {1} or {1} for extents in zip(*padded, strict=True)]
    if any(len(extents) > 1 for extents in choices):
        raise ValueError(f"shapes {' and '.join(map(str, shapes))} do not broadcast together")
    return tuple(extents.pop() for extents in choices)


def _common_place(cells: list[Cell]) -> tuple[Shape, Device]:
    """The shape and the device of a result."""
    if cells:
        shape, device = cells[0].shape, cells[0].device
        for cell in cells:
            if cell.shape != shape or cell.device is not device:
                break
        else:
            return shape, device
    return broadcast_shape([cell.shape for cell in cells]), common_device(cells)


def _expression(code: str, operands: Sequence[Any], types: Sequence[Type], result: Type) -> Cell:
    """A cell that nobody watches over yet, for `code` on `operands` converted to `types`."""
    cells = [it._cell for it in operands if type(it) is Array]
    shape, device = _common_place(cells)
    is_tiny = math.prod(shape) <= _graph.TINY
    nodes: list[Node] = []
    is_grown = False
    for operand in operands:
        dtype = types[len(nodes)]
        if type(operand) is not Array:
            nodes.append(Number(_types.number(operand, dtype)))
            continue
        cell = operand._cell
        node = cell.node
        if cell.uses or cell.is_grown or cell.device is not device:
            node = cell.operand(device)
            is_grown |= not isinstance(node, Stored)
        is_ready = node.dtype is dtype and not is_tiny
        nodes.append(node if is_ready else _graph.prepared(node, shape, dtype, device))
    node = Applied(code, nodes, result, shape)
    if not _graph.fits(node):
        max(cells, key=lambda cell: len(cell.node.walk())).window()
        return _expression(code, operands, types, result)
    cell = Cell(node, device)
    cell.is_grown = is_grown
    return cell


def _deferred(cell: Cell) -> Array:
    cell.defer(cell.node)
    return from_cell(cell)


def combine(code: str, operands: Sequence[Any], types: Sequence[Type], result: Type) -> Array:
    """The deferred result of `code` on `operands` converted to `types`."""
    with _graph.lock:
        return _deferred(_expression(code, operands, types, result))


def _applied(function: str, operands: Sequence[Any], for_views: bool) -> Cell:
    types = []
    for operand in operands:
        if type(operand) is Array:
            types.append(operand._cell.node.dtype)
        elif isinstance(operand, _READY):
            types.append(_types.of(operand))
        else:
            return _applied(function, list(map(as_operand, operands)), for_views)
    dtype = _types.promote(*types)
    if function == "pow" and type(exponent := operands[1]) is not Array:
        if dtype.kind == "i" and exponent < 0:
            raise ValueError("integers to negative integer powers are not allowed")
        if exponent == 2:
            function, operands = "square", operands[:1]
        elif exponent == 0.5 and dtype.kind == "f":
            function, operands = _operations.HALF_POWER, operands[:1]
    code, common, result, needs_float64 = _operations.typed(function, dtype, for_views)
    if result.kind == "b" and len(operands) == 2 and not _holds(common, operands):
        # Kernels compare any two integers exactly.
        operands = [it if isinstance(it, Array) else _exactly(int(it)) for it in operands]
        return _expression(code, operands, [promoted([it]) for it in operands], result)
    if needs_float64 and not any(map(_types.is_double, types)):
        device = common_device([it for it in operands if type(it) is Array])
        if not _types.has_float64(device):
            code, common, result, _ = _operations.typed(function, dtype, for_views, False)
    return _expression(code, operands, [common] * len(operands), result)


def _holds(dtype: Type, operands: Sequence[Any]) -> bool:
    """False if the operands are integers, and `dtype` cannot hold them all."""
    if dtype.kind in "iu":
        least, greatest = _types.limits(dtype)
        return all(least <= it <= greatest for it in operands if isinstance(it, int))
    return dtype != FLOAT64 or any(promoted([it]).kind not in "iu" for it in operands)


def _exactly(integer: int) -> Any:
    """A NumPy scalar that compares with every 64-bit integer as this one does."""
    if -(2**63) <= integer < 2**64:
        return np.int64(integer) if integer < 0 else np.uint64(integer)
    return np.float64(np.inf if integer > 0 else -np.inf)


def apply(function: str, *operands: Any, for_views: bool = False) -> Array:
    """One of `_operations.OPERATIONS`, on arrays and scalars."""
    for operand in operands:
        if not isinstance(operand, _READY):
            operands = tuple(map(as_operand, operands))
            break
    contents = [it._cell if type(it) is Array else it for it in operands]
    if len(contents) != 2:
        with _graph.lock:
            return _deferred(_applied(function, operands, for_views))
    if (cell := _steps.repeat(function, contents[0], contents[1], for_views)) is not None:
        return from_cell(cell)
    with _graph.lock:
        cell = _applied(function, operands, for_views)
        if _steps.remember(function, contents, for_views, cell):
            again = _steps.repeat(function, contents[0], contents[1], for_views)
            if again is not None:
                return from_cell(again)
        return _deferred(cell)


def operate(function: str, operands: Sequence[Any], for_views: bool = False) -> Any:
    """As `apply`, for an operator."""
    if not (isinstance(operands[0], _OPERANDS) and isinstance(operands[-1], _OPERANDS)):
        return NotImplemented
    if function == "matmul":
        from ._linalg import matmul

        return matmul(*operands)
    return apply(function, *operands, for_views=for_views)


def update(function: str, target: Array, other: Any, for_views: bool = False) -> Any:
    """An in-place operator. As in NumPy, the result may be narrowed but keeps its kind."""
    if not isinstance(other, _OPERANDS):
        return NotImplemented
    with _graph.lock:
        if function == "matmul":
            _overwrite(target, operate(function, (target, other))._cell)
        else:
            if type(target._cell.node) is Stored:
                # The write would compute them in any case, and `other` may be among them.
                _graph.settle(target._window.memory)
            _overwrite(target, _applied(function, (target, other), for_views))
    return target


def _overwrite(target: Array, result: Cell) -> None:
    node, cell = result.node, target._cell
    if node.shape != target.shape:
        raise ValueError(f"a result of shape {node.shape} does not fit in shape {target.shape}")
    if not np.can_cast(node.dtype, target._type, "same_kind"):
        raise TypeError(f"a result of type {node.dtype} does not fit in type {target._type}")
    if isinstance(cell.node, Stored):
        _graph.assign(cell.node, node, result.device)
    else:
        cell.uses, cell.is_grown, cell.built = 0, result.is_grown, None
        cell.defer(cast(node, target._type))


def convert(x: Array, dtype: Type) -> Array:
    """`x` in another type, or `x` itself if it has that type."""
    if x._type == dtype:
        return x
    return combine(_operations.cast(x._type, dtype), [x], [x._type], dtype)
