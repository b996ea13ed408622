"""The element-wise operations, each as an expression of the kernel language for each kind of type.

`np.*` is a row of the compiler's table of built-ins and `cx.*` is in `_complex`, where a complex
number is a pair. Operands come in one common type, and the result is converted afterwards.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from . import _types
from ._types import BOOL, FLOAT32, Type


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
    #: Whether float32 results may be off by more than the last rounding.
    is_inexact: bool = False


def _wide(code: str) -> str:
    """Complex code that computes in 64-bit parts."""
    return code.format("cx.complex128({0})", "cx.complex128({1})")


def _math(real: str, complex_code: str = "", arity: int = 1) -> Operation:
    code = {"f": f"np.{real}({', '.join(['{0}', '{1}'][:arity])})"}
    if complex_code:
        code["c"] = _wide(complex_code)
    return Operation(code, _types.floating, is_inexact=real not in ("sqrt", "nextafter"))


def _test(real: str, complex_code: str = "") -> Operation:
    return Operation({"biuf": real} | ({"c": complex_code} if complex_code else {}), result=_bool)


def _logical(code: str) -> Operation:
    return Operation({"b": code}, operands=_bool)


def _rounding(function: str) -> Operation:
    return Operation({"biu": "{0}", "f": f"np.{function}({{0}})"})


def _classify(function: str, for_integers: bool, joiner: str) -> Operation:
    both = f"np.{function}({{0}}[0]) {joiner} np.{function}({{0}}[1])"
    code = {"biu": str(for_integers), "f": f"np.{function}({{0}})", "c": both}
    return Operation(code, result=_bool)


def _by_parts(operator: str) -> str:
    return f"({{0}}[0] {operator} {{1}}[0], {{0}}[1] {operator} {{1}}[1])"


def _turned(function: str) -> str:
    """A circular function from its hyperbolic one."""
    return f"cx.over_i(cx.{function}(cx.times_i({{0}})))"


OPERATIONS = {
    "abs": Operation(
        {"bu": "{0}", "if": "abs({0})", "c": "np.hypot({0}[0], {0}[1])"}, result=_types.part
    ),
    "acos": _math("arccos", "cx.acos({0})"),
    "acosh": _math("arccosh", "cx.acosh({0})"),
    "add": Operation({"b": "{0} | {1}", "iuf": "{0} + {1}", "c": _by_parts("+")}),
    "asin": _math("arcsin", _turned("asinh")),
    "asinh": _math("arcsinh", "cx.asinh({0})"),
    "atan": _math("arctan", _turned("atanh")),
    "atan2": _math("arctan2", arity=2),
    "atanh": _math("arctanh", "cx.atanh({0})"),
    "bitwise_and": Operation({"biu": "{0} & {1}"}),
    "bitwise_invert": Operation({"biu": "~{0}"}),
    "bitwise_left_shift": Operation({"u": "{0} << {1}", "i": "{0} << ({1} if {1} >= 0 else 64)"}),
    "bitwise_or": Operation({"biu": "{0} | {1}"}),
    "bitwise_right_shift": Operation({"u": "{0} >> {1}", "i": "{0} >> ({1} if {1} >= 0 else 64)"}),
    "bitwise_xor": Operation({"biu": "{0} ^ {1}"}),
    "ceil": _rounding("ceil"),
    "conj": Operation({"iuf": "{0}", "c": "({0}[0], -{0}[1])"}),
    "copysign": Operation({"f": "np.copysign({0}, {1})"}, _types.floating),
    "cos": _math("cos", "cx.cosh(cx.times_i({0}))"),
    "cosh": _math("cosh", "cx.cosh({0})"),
    "divide": Operation({"f": "{0} / {1}", "c": _wide("cx.divide({0}, {1})")}, _types.floating),
    "equal": _test("{0} == {1}", "({0}[0] == {1}[0]) & ({0}[1] == {1}[1])"),
    "exp": _math("exp", "cx.exp({0})"),
    "exp2": _math("exp2"),
    "expm1": _math("expm1", "cx.expm1({0})"),
    "floor": _rounding("floor"),
    "floor_divide": Operation({"iu": "{0} // {1} if {1} != 0 else {1}", "f": "{0} // {1}"}),
    "fmax": Operation({"iuf": "np.fmax({0}, {1})"}),
    "fmin": Operation({"iuf": "np.fmin({0}, {1})"}),
    "fmod": Operation({"iuf": "np.fmod({0}, {1})"}),
    "greater": _test("{0} > {1}"),
    "greater_equal": _test("{0} >= {1}"),
    "hypot": _math("hypot", arity=2),
    "imag": Operation({"iuf": "0", "c": "{0}[1]"}, result=_types.part),
    "isfinite": _classify("isfinite", True, "&"),
    "isinf": _classify("isinf", False, "|"),
    "isnan": _classify("isnan", False, "|"),
    "less": _test("{0} < {1}"),
    "less_equal": _test("{0} <= {1}"),
    "log": _math("log", "cx.log({0})"),
    "log10": _math("log10", "cx.log_to_base({0}, 10.0)"),
    "log1p": _math("log1p", "cx.log1p({0})"),
    "log2": _math("log2", "cx.log_to_base({0}, 2.0)"),
    "logaddexp": _math("logaddexp", arity=2),
    "logaddexp2": _math("logaddexp2", arity=2),
    "logical_and": _logical("{0} & {1}"),
    "logical_not": _logical("~{0}"),
    "logical_or": _logical("{0} | {1}"),
    "logical_xor": _logical("{0} ^ {1}"),
    "maximum": Operation({"b": "{0} | {1}", "iuf": "np.maximum({0}, {1})"}),
    "minimum": Operation({"b": "{0} & {1}", "iuf": "np.minimum({0}, {1})"}),
    "multiply": Operation({"b": "{0} & {1}", "iuf": "{0} * {1}", "c": "cx.multiply({0}, {1})"}),
    "negative": Operation({"iuf": "-{0}", "c": "(-{0}[0], -{0}[1])"}),
    "nextafter": _math("nextafter", arity=2),
    "not_equal": _test("{0} != {1}", "({0}[0] != {1}[0]) | ({0}[1] != {1}[1])"),
    "positive": Operation({"iufc": "{0}"}),
    "pow": Operation(
        {
            # A negative power of an integer is rounded towards zero.
            "i": "{0} ** {1} if {1} >= 0 else {0} ** ({1} & 1) if abs({0}) == 1 else 0",
            "uf": "{0} ** {1}",
            "c": _wide("cx.power({0}, {1})"),
        },
        is_inexact=True,
    ),
    "real": Operation({"iuf": "{0}", "c": "{0}[0]"}, result=_types.part),
    "reciprocal": Operation(
        {"f": "1 / {0}", "c": _wide("cx.divide((1.0, 0.0), {0})")}, _types.floating
    ),
    "remainder": Operation({"iu": "{0} % {1} if {1} != 0 else {1}", "f": "{0} % {1}"}),
    "round": Operation(_rounding("rint").code | {"c": "(np.rint({0}[0]), np.rint({0}[1]))"}),
    "sign": Operation({"iuf": "np.sign({0})", "c": _wide("cx.sign({0})")}),
    "signbit": Operation({"f": "np.signbit({0})"}, _types.floating, _bool),
    "sin": _math("sin", _turned("sinh")),
    "sinh": _math("sinh", "cx.sinh({0})"),
    "sqrt": _math("sqrt", "cx.sqrt({0})"),
    "square": Operation({"iuf": "{0} * {0}", "c": "cx.multiply({0}, {0})"}),
    "subtract": Operation({"iuf": "{0} - {1}", "c": _by_parts("-")}),
    "tan": _math("tan", _turned("tanh")),
    "tanh": _math("tanh", "cx.tanh({0})"),
    "trunc": _rounding("trunc"),
}


class Typed(NamedTuple):
    """An operation for one type of operand."""

    code: str
    operands: Type
    result: Type


@functools.cache
def typed(function: str, promoted: Type, rounds_once: bool = False) -> Typed:
    """Picks the code for operands of type `promoted`. With `rounds_once`, float32 uses float64."""
    operation = OPERATIONS[function]
    dtype = operation.operands(promoted)
    _types.require(function, dtype, "".join(operation.code))
    code = next(code for kinds, code in operation.code.items() if dtype.kind in kinds)
    if rounds_once and operation.is_inexact and dtype == FLOAT32:
        code = code.format("np.float64({0})", "np.float64({1})")
    result = operation.result(dtype)
    return Typed(converted(code, result), dtype, result)


def converted(code: str, dtype: Type) -> str:
    """Gives an expression a type. Kernels widen narrow integers, so every result needs this."""
    prefix = "cx" if dtype.kind == "c" else "np"
    return f"{prefix}.{'bool_' if dtype.kind == 'b' else _types.name(dtype)}({code})"


@functools.cache
def cast(source: Type, target: Type) -> str:
    """The code that converts `{0}` as `astype` does."""
    if source.kind != "c":
        return converted("({0}, 0)" if target.kind == "c" else "{0}", target)
    if target.kind not in "bc":
        raise TypeError(f"cannot convert {source} to {target}; take `real` or `abs` first")
    return converted("{0}" if target.kind == "c" else "({0}[0] != 0) | ({0}[1] != 0)", target)
