"""The element-wise operations, each as an expression of the kernel language for each kind of type.

`np.*` names the compiler's built-ins. Operands come in one common type, and the result is converted
afterwards.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from . import _types
from ._types import BOOL, COMPLEX64, FLOAT32, FLOAT64, Type


def _same(dtype: Type) -> Type:
    return dtype


def _bool(_: Type) -> Type:
    return BOOL


class Operation(NamedTuple):
    #: Expressions of `{0}` and `{1}`, by the kinds of type that they serve.
    code: dict[str, str]
    #: From the promoted type of the operands to the type that they are converted to.
    operands: Callable[[Type], Type] = _same
    #: From that type to the result's.
    result: Callable[[Type], Type] = _same
    #: Whether results in 32 bits may be off by more than the last rounding.
    is_inexact: bool = False


def _math(function: str, kinds: str = "fc", arity: int = 1, complex: str = "") -> Operation:
    code = f"np.{function}({', '.join(['{0}', '{1}'][:arity])})"
    codes = {"f": code, "c": complex} if complex else {kinds: code}
    return Operation(codes, _types.floating, is_inexact=True)


def _test(code: str, kinds: str = "biuf") -> Operation:
    return Operation({kinds: code}, result=_bool)


def _logical(code: str) -> Operation:
    return Operation({"b": code}, operands=_bool)


def _rounding(function: str) -> Operation:
    return Operation({"biu": "{0}", "f": f"np.{function}({{0}})"})


def _classify(function: str, for_integers: bool) -> Operation:
    return Operation({"biu": str(for_integers), "fc": f"np.{function}({{0}})"}, result=_bool)


OPERATIONS = {
    "abs": Operation({"bu": "{0}", "ifc": "abs({0})"}, result=_types.part),
    "acos": _math("arccos"),
    "acosh": _math("arccosh"),
    "add": Operation({"b": "{0} | {1}", "iufc": "{0} + {1}"}),
    "asin": _math("arcsin"),
    "asinh": _math("arcsinh"),
    "atan": _math("arctan"),
    "atan2": _math("arctan2", "f", 2),
    "atanh": _math("arctanh"),
    "bitwise_and": Operation({"biu": "{0} & {1}"}),
    "bitwise_invert": Operation({"biu": "~{0}"}),
    "bitwise_left_shift": Operation({"u": "{0} << {1}", "i": "{0} << ({1} if {1} >= 0 else 64)"}),
    "bitwise_or": Operation({"biu": "{0} | {1}"}),
    "bitwise_right_shift": Operation({"u": "{0} >> {1}", "i": "{0} >> ({1} if {1} >= 0 else 64)"}),
    "bitwise_xor": Operation({"biu": "{0} ^ {1}"}),
    "ceil": _rounding("ceil"),
    "conj": Operation({"iuf": "{0}", "c": "{0}.conjugate()"}),
    "copysign": Operation({"f": "np.copysign({0}, {1})"}, _types.floating),
    "cos": _math("cos"),
    "cosh": _math("cosh"),
    "divide": Operation({"fc": "{0} / {1}"}, _types.floating),
    "equal": _test("{0} == {1}", "biufc"),
    "exp": _math("exp"),
    "exp2": _math("exp2", "f"),
    # Here and in `sign` and `tanh`, the standard fixes the sign of a complex zero.
    "expm1": _math("expm1", complex="np.expm1({0}) + 0.0"),
    "floor": _rounding("floor"),
    "floor_divide": Operation(
        {
            "iu": "{0} // {1} if {1} != 0 else {1}",
            "f": "{0} / {1} if np.isinf({0}) | np.isinf({1}) else {0} // {1}",
        }
    ),
    "fmax": Operation({"iuf": "np.fmax({0}, {1})"}),
    "fmin": Operation({"iuf": "np.fmin({0}, {1})"}),
    "fmod": Operation({"iuf": "np.fmod({0}, {1})"}),
    "greater": _test("{0} > {1}"),
    "greater_equal": _test("{0} >= {1}"),
    "hypot": _math("hypot", "f", 2),
    "imag": Operation({"iuf": "0", "c": "{0}.imag"}, result=_types.part),
    "isfinite": _classify("isfinite", True),
    "isinf": _classify("isinf", False),
    "isnan": _classify("isnan", False),
    "less": _test("{0} < {1}"),
    "less_equal": _test("{0} <= {1}"),
    "log": _math("log"),
    "log10": _math("log10"),
    "log1p": _math("log1p"),
    "log2": _math("log2"),
    "logaddexp": _math("logaddexp", "f", 2),
    "logaddexp2": _math("logaddexp2", "f", 2),
    "logical_and": _logical("{0} & {1}"),
    "logical_not": _logical("~{0}"),
    "logical_or": _logical("{0} | {1}"),
    "logical_xor": _logical("{0} ^ {1}"),
    "maximum": Operation({"b": "{0} | {1}", "iuf": "np.maximum({0}, {1})"}),
    "minimum": Operation({"b": "{0} & {1}", "iuf": "np.minimum({0}, {1})"}),
    "multiply": Operation({"b": "{0} & {1}", "iufc": "{0} * {1}"}),
    "negative": Operation({"iufc": "-{0}"}),
    "nextafter": Operation({"f": "{1} if {0} == {1} else np.nextafter({0}, {1})"}, _types.floating),
    "not_equal": _test("{0} != {1}", "biufc"),
    "positive": Operation({"iufc": "{0}"}),
    "pow": Operation(
        {
            # A negative power of an integer is rounded towards zero.
            "i": "{0} ** {1} if {1} >= 0 else {0} ** ({1} & 1) if abs({0}) == 1 else 0",
            "ufc": "{0} ** {1}",
        },
        is_inexact=True,
    ),
    "real": Operation({"iuf": "{0}", "c": "{0}.real"}, result=_types.part),
    "reciprocal": Operation({"fc": "1 / {0}"}, _types.floating),
    "remainder": Operation({"iu": "{0} % {1} if {1} != 0 else {1}", "f": "{0} % {1}"}),
    "round": Operation(
        _rounding("rint").code | {"c": "complex(np.rint({0}.real), np.rint({0}.imag))"}
    ),
    "sign": Operation({"iuf": "np.sign({0})", "c": "0j if {0} == 0 else np.sign({0})"}),
    "signbit": Operation({"f": "np.signbit({0})"}, _types.floating, _bool),
    "sin": _math("sin"),
    "sinh": _math("sinh"),
    "sqrt": _math("sqrt"),
    "square": Operation({"iufc": "{0} * {0}"}),
    "subtract": Operation({"iufc": "{0} - {1}"}),
    "tan": _math("tan"),
    "tanh": _math(
        "tanh",
        complex="complex(np.sign({0}.real), np.copysign(0.0, {0}.imag)) "
        "if np.isinf({0}.real) else np.tanh({0})",
    ),
    "trunc": _rounding("trunc"),
}

#: `x ** 0.5`, which differs from the root at minus infinity and minus zero.
HALF_POWER = "half_power"
_HIDDEN = {HALF_POWER: Operation({"f": "-{0} if {0} == -np.inf else abs(np.sqrt({0}))"})}


class Typed(NamedTuple):
    """An operation for one type of operand."""

    code: str
    operands: Type
    result: Type
    #: Whether it computes with float64 anywhere.
    needs_float64: bool


@functools.cache
def typed(
    function: str, promoted: Type, for_views: bool = False, has_float64: bool = True
) -> Typed:
    """Picks the code for operands of type `promoted`.

    An inexact function of complex64 computes in 64-bit parts. `for_views`, so does one of float32,
    and `//` with an infinity is NumPy's. Without float64, float32 takes its place.
    """
    operation = OPERATIONS.get(function) or _HIDDEN[function]
    dtype = operation.operands(promoted)
    dtype = dtype if has_float64 else _types.single(dtype)
    _types.require(function, dtype, "".join(operation.code))
    code = next(code for kinds, code in operation.code.items() if dtype.kind in kinds)
    if function == "floor_divide" and dtype.kind == "f" and for_views:
        code = "{0} // {1}"
    if dtype.kind in "iu":
        code = _narrowed(function, dtype, code, has_float64)
    is_widened = dtype == COMPLEX64 or (for_views and dtype == FLOAT32)
    if operation.is_inexact and is_widened and has_float64:
        code = code.format(*(converted(it, _types.WIDEST[dtype.kind]) for it in ("{0}", "{1}")))
    result = operation.result(dtype)
    needs_float64 = _types.is_double(dtype) or "float64" in code or "complex128" in code
    return Typed(converted(code, result), dtype, result, needs_float64)


def _narrowed(function: str, dtype: Type, code: str, has_float64: bool) -> str:
    """Spares narrow integers the 64 bits and the lane-by-lane division of plain kernel code."""
    if dtype.itemsize == 8:
        return code
    if function == "bitwise_right_shift" and dtype.kind == "i":
        return "np.int32({0}) >> np.int32(np.minimum(np.uint32({1}), 31))"
    if function.endswith("shift"):
        return f"np.uint32({{0}}) {'<<' if 'left' in function else '>>'} np.uint32({{1}})"
    if function not in ("floor_divide", "remainder") or not (has_float64 or dtype.itemsize < 4):
        return code
    # Half a unit keeps the quotient clear of whole numbers, by more than these floats can err.
    a, b = (converted(it, FLOAT32 if dtype.itemsize < 4 else FLOAT64) for it in ("{0}", "{1}"))
    quotient = f"np.floor(({a} + np.copysign(0.5, {b})) * (1 / {b}))"
    if dtype.itemsize == 1:
        # The same in fixed point, which leaves no float work where the divisor is one number.
        a, b, inverse = "np.int32({0})", "np.int32({1})", f"np.int32(1048576 / {b})"
        quotient = f"(({a} * {inverse} + (abs({inverse}) >> 1)) >> 20)"
    exact = quotient if function == "floor_divide" else f"{a} - {quotient} * {b}"
    return converted(f"{exact} if {{1}} != 0 else 0", dtype)


def converted(code: str, dtype: Type) -> str:
    """Gives an expression a type. Kernels widen narrow integers, so every result needs this."""
    return f"np.{'bool_' if dtype.kind == 'b' else _types.name(dtype)}({code})"


@functools.cache
def cast(source: Type, target: Type) -> str:
    """The code that converts `{0}` as `astype` does."""
    if source.kind == "c" and target.kind not in "bc":
        raise TypeError(f"cannot convert {source} to {target}; take `real` or `abs` first")
    return converted("{0} != 0" if source.kind == "c" and target.kind == "b" else "{0}", target)
