"""The functions of numbers that a kernel may call, by the object that Python would call."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._language._intrinsics import bessel
from .numbers import (
    COMPLEXES,
    TYPES,
    WEAK,
    Literal,
    Rounded,
    common_type,
    compute,
    convert,
    for_numpy,
    holding,
    is_integer,
    is_number,
    require_fitting_literals,
    strong,
    type_of,
)
from .operators import binary, compare, elementwise, on_widened, unary

Function = Callable[..., Any]


def _float_type(values: tuple[Any, ...]) -> type:
    kind = common_type(*values)
    if is_integer(kind):
        return float if kind in WEAK else np.float64
    return kind


def _of_floats(function: Function) -> Function:
    """A function of the `math` module. Float32 is computed in float64 and rounded once."""

    def call(*values: Any) -> Any:
        kind = holding(_float_type(values), values)
        wide = complex if kind in COMPLEXES else float
        result = compute(function, wide, *(convert(value, kind) for value in values))
        return result if isinstance(result, bool) else kind(result)

    return call


def _never_raising(function: Function, at_pole: Function = lambda *_: math.nan) -> Function:
    """Gives IEEE 754's answers where a function that NumPy lacks would raise."""

    def call(*values: Any) -> Any:
        try:
            return np.float64(function(*map(float, values)))
        except OverflowError:
            return np.float64(math.copysign(math.inf, values[0]))
        except ValueError:
            return np.float64(at_pole(*values))

    return call


_SAME_IN_NUMPY = (
    *("cbrt", "copysign", "cos", "cosh", "degrees", "exp", "exp2", "expm1", "fabs", "fmod"),
    *("isfinite", "isinf", "isnan", "log10", "log1p", "log2", "radians"),
    *("sin", "sinh", "sqrt", "tan", "tanh", "acos", "acosh", "asin", "asinh", "atan", "atan2"),
    "atanh",
)
_MATH: dict[str, Function] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY},
    "pow": operator.pow,
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "hypot": lambda *sides: reduce(np.hypot, sides, np.float64(0)),
    "fma": lambda a, b, c: np.float64(np.longdouble(a) * b + c),
    "erf": _never_raising(math.erf),
    "erfc": _never_raising(math.erfc),
    "remainder": _never_raising(math.remainder),
    "lgamma": _never_raising(math.lgamma, lambda _: math.inf),
    "gamma": _never_raising(math.gamma, lambda x: 1 / x if x == 0 else math.nan),
}
_ONLY_BARE: dict[str, Function] = {
    "ceil": np.ceil,
    "floor": np.floor,
    "trunc": np.trunc,
    "rint": np.rint,
    "tgamma": _MATH["gamma"],
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def _to_integer(function: Function, value: Any) -> Any:
    if is_integer(type_of(value)):
        return value if type_of(value) is np.uint64 else convert(value, int)
    return Rounded(float(function(value)))


def _round(value: Any, digits: int | None = None) -> Any:
    if digits is None:
        return _to_integer(np.rint, value)
    return round(value, int(digits))


def _extreme(beats: Function, *values: Any, key: Function | None = None) -> Any:
    values = tuple(values[0]) if len(values) == 1 else values
    if key or not values or not all(map(is_number, values)):
        return (min if beats is operator.lt else max)(values, key=key)
    return reduce(partial(_better, beats), values)


def _is_unsigned_and_int(*values: Any) -> bool:
    """Whether these are a uint64 and an `int` that may be negative. No type holds both."""
    signed = [value for value in values if type(value) is not Literal or value < 0]
    return {type_of(value) for value in values} == {np.uint64, int} and int in map(type_of, signed)


def _better(beats: Function, best: Any, value: Any) -> Any:
    if _is_unsigned_and_int(best, value):
        pair = int(best), int(value)
        return min(pair) if beats is operator.lt else np.uint64(max(pair))
    kind = holding(common_type(best, value), (best, value))
    best, value = convert(best, kind), convert(value, kind)
    return value if beats(value, best) else best


def _of_numbers(function: Function, *values: Any) -> Any:
    return compute(function, common_type(*values), *values)


_BEATS = {
    np.minimum: operator.lt,
    np.fmin: operator.lt,
    np.maximum: operator.gt,
    np.fmax: operator.gt,
}


def _ufunc(function: np.ufunc, *values: Any) -> Any:
    if function in _BEATS and _is_unsigned_and_int(*values):
        return _better(_BEATS[function], *values)
    kind = common_type(*values)
    if not any(signature.startswith("l") for signature in function.types):
        kind = _float_type(values)
    require_fitting_literals(kind, values)
    return compute(function, strong(kind), *values)


def _ldexp(value: Any, exponent: Any) -> Any:
    kind = _float_type((value,))
    return kind(np.ldexp(convert(value, kind), max(-5000, min(int(exponent), 5000))))


def _of_integers(function: Function, *values: Any) -> Any:
    """`math.gcd` and its kin give an `int`, unless they are given a uint64."""
    whole = function(*(int(value) if type(value) is np.bool_ else value for value in values))
    return convert(whole % 2**64, np.uint64 if np.uint64 in map(type_of, values) else int)


def _strongly(function: Function, *values: Any) -> Any:
    result = function(*values)
    return convert(result, strong(type_of(result)))


def cast(kind: type, value: Any = 0, imaginary: Any = None, **parts: Any) -> Any:
    value = parts.get("re", parts.get("real", value))
    imaginary = parts.get("im", parts.get("imag", imaginary))
    if isinstance(value, np.ndarray):
        return elementwise(partial(convert, kind=kind), value)
    if isinstance(value, str) or (kind is bool and not is_number(value)):
        return kind(value)
    if imaginary is not None:
        return kind(complex(value, imaginary))
    return convert(value, kind)


def _square(value: Any) -> Any:
    return binary("mul", value, value)


def _reciprocal(value: Any) -> Any:
    return _of_numbers(np.reciprocal, value)


#: The ufuncs that are binary operators.
OPERATOR_NAMES: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.left_shift: "lshift",
    np.right_shift: "rshift",
}
_OPERATOR_UFUNCS: dict[np.ufunc, Function] = {
    **{ufunc: partial(binary, name) for ufunc, name in OPERATOR_NAMES.items()},
    np.equal: partial(compare, operator.eq),
    np.not_equal: partial(compare, operator.ne),
    np.less: partial(compare, operator.lt),
    np.less_equal: partial(compare, operator.le),
    np.greater: partial(compare, operator.gt),
    np.greater_equal: partial(compare, operator.ge),
    np.negative: partial(unary, "neg"),
    np.absolute: partial(unary, "abs"),
    np.square: _square,
    np.ldexp: _ldexp,
}


def _with_several_results(function: np.ufunc, *values: Any) -> Any:
    if all(map(is_number, values)):
        return _ufunc(function, *values)
    return function(*map(for_numpy, values))


def _angle(z: Any, deg: bool = False) -> Any:
    radians = numpy_ufunc(np.arctan2)(z.imag, z.real)
    return numpy_ufunc(np.degrees)(radians) if deg else radians


def numpy_ufunc(function: np.ufunc) -> Function:
    """What a call to one of NumPy's ufuncs means."""
    if function is np.isnat:
        return function
    if function.signature is not None:
        return partial(on_widened, function)
    if function.nout > 1:
        return partial(_with_several_results, function)
    if function in _OPERATOR_UFUNCS:
        return partial(elementwise, partial(_strongly, _OPERATOR_UFUNCS[function]))
    return partial(elementwise, partial(_ufunc, function))


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    raised = a if a_min is None else numpy_ufunc(np.maximum)(a, a_min)
    return raised if a_max is None else numpy_ufunc(np.minimum)(raised, a_max)


def _select(condition: Any, *choices: Any) -> Any:
    return convert(choices[0 if condition else 1], strong(common_type(*choices)))


def _where(condition: Any, *choices: Any) -> Any:
    return elementwise(_select, condition, *choices) if choices else np.nonzero(condition)


#: What replaces each function of Python and NumPy, ufuncs aside.
REPLACEMENTS: dict[object, Function] = {
    **{getattr(math, name): _of_floats(_MATH[name]) for name in _MATH if hasattr(math, name)},
    **{kind: partial(cast, TYPES[kind]) for kind in TYPES},
    math.ceil: partial(_to_integer, np.ceil),
    math.floor: partial(_to_integer, np.floor),
    math.trunc: partial(_to_integer, np.trunc),
    math.nextafter: lambda *values: compute(np.nextafter, _float_type(values), *values),
    math.gcd: partial(_of_integers, math.gcd),
    math.lcm: partial(_of_integers, math.lcm),
    math.ldexp: _ldexp,
    round: _round,
    min: partial(_extreme, operator.lt),
    max: partial(_extreme, operator.gt),
    pow: lambda *values: binary("pow", *values) if len(values) == 2 else pow(*map(int, values)),
    divmod: lambda left, right: (binary("floordiv", left, right), binary("mod", left, right)),
    **{function: partial(on_widened, function) for function in (np.cross, np.dot, np.outer)},
    np.angle: _angle,
    np.clip: _clip,
    np.where: _where,
}

#: The names that PyKokkos programs call without importing them.
BARE: dict[str, Function] = {
    **{name: _of_floats(function) for name, function in (_MATH | _ONLY_BARE).items()},
    "fmax": _of_floats(np.fmax),
    "fmin": _of_floats(np.fmin),
    "sign": partial(_of_numbers, np.sign),
    "square": _square,
    "reciprocal": _reciprocal,
    "positive": partial(unary, "pos"),
    "negative": partial(unary, "neg"),
    "conj": partial(_of_numbers, np.conj),
    "double": partial(cast, np.float64),
    "nan": lambda _payload="": math.nan,
}

BESSEL: dict[str, Function] = {
    f"cyl_bessel_j{order}": _of_floats(partial(bessel, order)) for order in (0, 1)
}
