"""Element-wise functions. Each checks its types and shapes at once, and extends an expression."""

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._native import ViewBase
from . import _graph, _operations, _types
from ._array import Array, as_array, common_device, from_cell
from ._graph import Cell, Device
from ._memory import Shape
from ._nodes import Applied, Node, Number, Stored, cast
from ._types import BOOL, FLOAT64, SCALARS, Scalar, Type

Operand: TypeAlias = Array | Scalar

OPERAND_CLASSES = (ViewBase, *SCALARS, np.generic, np.ndarray)
_READY = (Array, *SCALARS, np.generic)


def _operand(value: Any) -> Any:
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
        if cell.uses or cell.is_grown:
            node = cell.operand()
            is_grown |= not isinstance(node, Stored)
        is_ready = node.dtype is dtype and not is_tiny
        nodes.append(node if is_ready else _graph.prepared(node, shape, dtype, device))
    node = Applied(code, nodes, result, shape)
    if not _graph.fits(node):
        max(cells, key=lambda cell: len(cell.node.below)).window()
        return _expression(code, operands, types, result)
    cell = Cell(node, device)
    cell.is_grown = is_grown
    return cell


def _deferred(cell: Cell) -> Array:
    cell.defer(cell.node)
    return from_cell(cell)


def _applied(function: str, operands: Sequence[Any], for_views: bool) -> Cell:
    types = []
    for operand in operands:
        if type(operand) is Array:
            types.append(operand._cell.node.dtype)
        elif isinstance(operand, _READY):
            types.append(_types.of(operand))
        else:
            return _applied(function, list(map(_operand, operands)), for_views)
    dtype = _types.promote(*types)
    if function == "pow" and type(exponent := operands[1]) is not Array:
        if dtype.kind == "i" and exponent < 0:
            raise ValueError("integers to negative integer powers are not allowed")
        if exponent == 2:
            function, operands = "square", operands[:1]
        elif exponent == 0.5 and dtype.kind == "f":
            function, operands = _operations.HALF_POWER, operands[:1]
    code, dtype, result = _operations.typed(function, dtype, for_views)
    if result.kind == "b" and len(operands) == 2 and not _holds(dtype, operands):
        # Kernels compare any two integers exactly.
        operands = [it if isinstance(it, Array) else _exactly(int(it)) for it in operands]
        return _expression(code, operands, [promoted([it]) for it in operands], result)
    return _expression(code, operands, [dtype] * len(operands), result)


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
    return _deferred(_applied(function, operands, for_views))


def operate(function: str, operands: Sequence[Any], for_views: bool = False) -> Any:
    """As `apply`, for an operator."""
    if not (isinstance(operands[0], OPERAND_CLASSES) and isinstance(operands[-1], OPERAND_CLASSES)):
        return NotImplemented
    if function == "matmul":
        from ._linalg import matmul

        return matmul(*operands)
    return _deferred(_applied(function, operands, for_views))


def update(function: str, target: Array, other: Any, for_views: bool = False) -> Any:
    """An in-place operator. As in NumPy, the result may be narrowed but keeps its kind."""
    if not isinstance(other, OPERAND_CLASSES):
        return NotImplemented
    if function == "matmul":
        result = operate(function, (target, other))._cell
    else:
        result = _applied(function, (target, other), for_views)
    node, cell = result.node, target._cell
    if node.shape != target.shape:
        raise ValueError(f"a result of shape {node.shape} does not fit in shape {target.shape}")
    if not np.can_cast(node.dtype, target._type, "same_kind"):
        raise TypeError(f"a result of type {node.dtype} does not fit in type {target._type}")
    if isinstance(cell.node, Stored):
        _graph.assign(cell.node.window, node, cell.device)
    else:
        cell.uses, cell.is_grown = 0, result.is_grown
        cell.defer(cast(node, target._type))
    return target


def convert(x: Array, dtype: Type) -> Array:
    """`x` in another type, or `x` itself if it has that type."""
    if x._type == dtype:
        return x
    return _deferred(_expression(_operations.cast(x._type, dtype), [x], [x._type], dtype))


def node_of(value: Any, dtype: Type) -> Node:
    """A value that is to be stored in an array of type `dtype`."""
    value = _operand(value)
    return value._cell.node if isinstance(value, Array) else Number(_types.number(value, dtype))


def make_complex(real: Array, imag: Array) -> Array:
    """The complex numbers with these parts."""
    dtype = _types.promote(real._type, complex)
    return _deferred(
        _expression(
            _operations.converted("complex({0}, {1})", dtype), [real, imag], [real._type] * 2, dtype
        )
    )


def where(condition: Array, x1: Operand, x2: Operand, /) -> Array:
    """`x1` where `condition` is true, and `x2` elsewhere."""
    choices = [_operand(x1), _operand(x2)]
    dtype = promoted(choices)
    operands, types = [as_array(condition), *choices], [BOOL, dtype, dtype]
    return _deferred(_expression("{1} if {0} else {2}", operands, types, dtype))


def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """`x` brought within the bounds, in its own type. A NaN in any of the three gives NaN."""
    clipped = x = as_array(x)
    _types.require("clip", x._type, "iuf")
    for function, bound in (("maximum", min), ("minimum", max)):
        if isinstance(bound, int) and x._type.kind in "iu":
            least, greatest = _types.limits(x._type)
            bound = builtins.min(builtins.max(bound, least), greatest)
        if bound is not None:
            clipped = apply(function, clipped, bound)
    return apply("positive", x) if clipped is x else convert(clipped, x._type)


def _named(function: Any, name: str, doc: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _unary(name: str, meaning: str) -> Callable[[Array], Array]:
    def function(x: Array, /) -> Array:
        return apply(name, x)

    return _named(function, name, f"For each element, {meaning}.")  # type: ignore[no-any-return]


def _binary(name: str, meaning: str) -> Callable[[Operand, Operand], Array]:
    def function(x1: Operand, x2: Operand, /) -> Array:
        return apply(name, x1, x2)

    doc = f"For each pair of elements, {meaning}."
    return _named(function, name, doc)  # type: ignore[no-any-return]


abs = _unary("abs", "the absolute value")
acos = _unary("acos", "the inverse cosine")
acosh = _unary("acosh", "the inverse hyperbolic cosine")
asin = _unary("asin", "the inverse sine")
asinh = _unary("asinh", "the inverse hyperbolic sine")
atan = _unary("atan", "the inverse tangent")
atanh = _unary("atanh", "the inverse hyperbolic tangent")
bitwise_invert = _unary("bitwise_invert", "`~x`")
ceil = _unary("ceil", "the least whole number that is not below it")
conj = _unary("conj", "the complex conjugate")
cos = _unary("cos", "the cosine")
cosh = _unary("cosh", "the hyperbolic cosine")
exp = _unary("exp", "`e ** x`")
expm1 = _unary("expm1", "`e ** x - 1`, accurate near zero")
floor = _unary("floor", "the greatest whole number that is not above it")
imag = _unary("imag", "the imaginary part")
isfinite = _unary("isfinite", "whether it is finite")
isinf = _unary("isinf", "whether it is infinite")
isnan = _unary("isnan", "whether it is NaN")
log = _unary("log", "the natural logarithm")
log10 = _unary("log10", "the logarithm to base 10")
log1p = _unary("log1p", "`log(1 + x)`, accurate near zero")
log2 = _unary("log2", "the logarithm to base 2")
logical_not = _unary("logical_not", "`not x`")
negative = _unary("negative", "`-x`")
positive = _unary("positive", "`+x`")
real = _unary("real", "the real part")
reciprocal = _unary("reciprocal", "`1 / x`")
round = _unary("round", "the nearest whole number; a half goes to the even one")
sign = _unary("sign", "`x / abs(x)`, or zero")
signbit = _unary("signbit", "whether the sign bit is set")
sin = _unary("sin", "the sine")
sinh = _unary("sinh", "the hyperbolic sine")
sqrt = _unary("sqrt", "the square root")
square = _unary("square", "`x * x`")
tan = _unary("tan", "the tangent")
tanh = _unary("tanh", "the hyperbolic tangent")
trunc = _unary("trunc", "the whole part")

add = _binary("add", "`x1 + x2`")
atan2 = _binary("atan2", "the angle of the point `(x2, x1)`")
bitwise_and = _binary("bitwise_and", "`x1 & x2`")
bitwise_left_shift = _binary("bitwise_left_shift", "`x1 << x2`")
bitwise_or = _binary("bitwise_or", "`x1 | x2`")
bitwise_right_shift = _binary("bitwise_right_shift", "`x1 >> x2`")
bitwise_xor = _binary("bitwise_xor", "`x1 ^ x2`")
copysign = _binary("copysign", "`x1` with the sign of `x2`")
divide = _binary("divide", "`x1 / x2`")
equal = _binary("equal", "`x1 == x2`")
floor_divide = _binary("floor_divide", "`x1 // x2`; 0 for an integer zero divisor")
greater = _binary("greater", "`x1 > x2`")
greater_equal = _binary("greater_equal", "`x1 >= x2`")
hypot = _binary("hypot", "the length of the vector `(x1, x2)`")
less = _binary("less", "`x1 < x2`")
less_equal = _binary("less_equal", "`x1 <= x2`")
logaddexp = _binary("logaddexp", "`log(exp(x1) + exp(x2))`")
logical_and = _binary("logical_and", "whether both are true")
logical_or = _binary("logical_or", "whether either is true")
logical_xor = _binary("logical_xor", "whether exactly one is true")
maximum = _binary("maximum", "the greater, or NaN if either is")
minimum = _binary("minimum", "the lesser, or NaN if either is")
multiply = _binary("multiply", "`x1 * x2`")
nextafter = _binary("nextafter", "the float after `x1` towards `x2`")
not_equal = _binary("not_equal", "`x1 != x2`")
pow = _binary("pow", "`x1 ** x2`")
remainder = _binary("remainder", "`x1 % x2`; 0 for an integer zero divisor")
subtract = _binary("subtract", "`x1 - x2`")
