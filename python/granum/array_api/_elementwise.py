"""The element-wise functions of the standard, under their names."""

import builtins
from collections.abc import Callable
from typing import Any, TypeAlias

from . import _operations, _types
from ._array import Array, as_array
from ._expressions import apply, as_operand, combine, convert, promoted
from ._types import BOOL, Scalar

Operand: TypeAlias = Array | Scalar


def make_complex(real: Array, imag: Array) -> Array:
    """The complex numbers with these parts."""
    dtype = _types.promote(real._type, complex)
    code = _operations.converted("complex({0}, {1})", dtype)
    return combine(code, [real, imag], [real._type] * 2, dtype)


def where(condition: Array, x1: Operand, x2: Operand, /) -> Array:
    """`x1` where `condition` is true, and `x2` elsewhere."""
    choices = [as_operand(x1), as_operand(x2)]
    dtype = promoted(choices)
    operands, types = [as_array(condition), *choices], [BOOL, dtype, dtype]
    return combine("{1} if {0} else {2}", operands, types, dtype)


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
