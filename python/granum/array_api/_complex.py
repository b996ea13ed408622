"""Complex functions for kernels, on pairs of floats.

Infinities, NaN and the signs of zeros are those of the standard, which follows C99. The inverse
functions use Kahan's formulas, which keep the right side of each branch cut.
"""

import math
from typing import Any, TypeAlias

import numpy as np

Pair: TypeAlias = Any

_LN2 = math.log(2)
#: Squares of numbers between these neither overflow nor vanish.
_HUGE, _TINY = 1e150, 1e-150
#: `exp` overflows soon after.
_STEEP = 700.0


def complex64(z: Pair) -> Pair:
    return np.float32(z[0]), np.float32(z[1])


def complex128(z: Pair) -> Pair:
    return np.float64(z[0]), np.float64(z[1])


def multiply(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def divide(a: Pair, b: Pair) -> Pair:
    """Smith's method, which squares nothing."""
    x, y = b
    if x == 0 and y == 0:
        return a[0] / abs(x), a[1] / abs(x)
    if abs(x) >= abs(y):
        ratio = y / x
        scale = x + y * ratio
        return (a[0] + a[1] * ratio) / scale, (a[1] - a[0] * ratio) / scale
    ratio = x / y
    scale = y + x * ratio
    return (a[0] * ratio + a[1]) / scale, (a[1] * ratio - a[0]) / scale


def sign(z: Pair) -> Pair:
    x, y = z
    if x == 0 and y == 0:
        return 0.0, 0.0
    if math.isinf(x) and math.isfinite(y):
        return math.copysign(1.0, x), 0.0
    if math.isinf(y) and math.isfinite(x):
        return 0.0, math.copysign(1.0, y)
    larger = max(abs(x), abs(y))
    length = math.hypot(x / larger, y / larger)
    return x / larger / length, y / larger / length


def sqrt(z: Pair) -> Pair:
    x, y = z
    if math.isinf(y):
        return math.inf, y
    if x == 0 and y == 0:
        return 0.0, y
    larger = max(abs(x), abs(y))
    scale = 0.25 if larger > _HUGE else 2.0**108 if larger < _TINY else 1.0
    major = math.sqrt((abs(x) * scale + math.hypot(x * scale, y * scale)) / 2) / math.sqrt(scale)
    minor = abs(y) / (2 * major)
    return (major, math.copysign(minor, y)) if x >= 0 else (minor, math.copysign(major, y))


def exp(z: Pair) -> Pair:
    x, y = z
    if y == 0:
        return math.exp(x), y
    if math.isinf(x) and not math.isfinite(y):
        return (x, math.nan) if x > 0 else (0.0, 0.0)
    return _grown(x, 1.0, math.cos(y), math.sin(y))


def _grown(x: float, scale: float, real: float, imag: float) -> Pair:
    """`scale * exp(x)` times a pair, where `exp(x)` alone may overflow."""
    first = math.exp(x / 2 if x > _STEEP else x)
    second = first if x > _STEEP else 1.0
    return scale * first * real * second, scale * first * imag * second


def expm1(z: Pair) -> Pair:
    x, y = z
    if y == 0:
        return math.expm1(x), y
    real, imag = exp(z)
    if abs(x) < 1:
        return math.expm1(x) * math.cos(y) - 2 * math.sin(y / 2) ** 2, imag
    return real - 1, imag


def _log_length(x: float, y: float) -> float:
    larger, smaller = (abs(x), abs(y)) if abs(x) > abs(y) else (abs(y), abs(x))
    if 0.7 < larger < 1.4:
        return math.log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2
    doublings = -1 if larger > _HUGE else 64 if larger < _TINY else 0
    scale = 0.5 if larger > _HUGE else 2.0**64 if larger < _TINY else 1.0
    return math.log(math.hypot(x * scale, y * scale)) - doublings * _LN2


def log(z: Pair) -> Pair:
    return _log_length(z[0], z[1]), math.atan2(z[1], z[0])


def log_to_base(z: Pair, base: float) -> Pair:
    real, imag = log(z)
    return real / math.log(base), imag / math.log(base)


def log1p(z: Pair) -> Pair:
    x, y = z
    if abs(x) < 0.5 and abs(y) < 0.5:
        return math.log1p(x * (2 + x) + y * y) / 2, math.atan2(y, 1 + x)
    return log((1 + x, y))


def power(a: Pair, b: Pair) -> Pair:
    if b[0] == 0 and b[1] == 0:
        return 1.0, 0.0
    if a[0] == 0 and a[1] == 0:
        return (0.0, 0.0) if b[0] > 0 else (math.nan, math.nan)
    if b[1] != 0 or abs(b[0]) >= 100 or b[0] != np.floor(b[0]):
        return exp(multiply(b, log(a)))
    product = a
    for _ in range(1, int(abs(b[0]))):
        product = multiply(product, a)
    return product if b[0] > 0 else divide((1.0, 0.0), product)


def sinh(z: Pair) -> Pair:
    x, y = z
    if y == 0:
        return math.sinh(x), y
    if not math.isfinite(y) and (x == 0 or math.isinf(x)):
        return x, math.nan
    if abs(x) > _STEEP:
        return _grown(abs(x), 0.5, math.copysign(1.0, x) * math.cos(y), math.sin(y))
    return math.sinh(x) * math.cos(y), math.cosh(x) * math.sin(y)


def cosh(z: Pair) -> Pair:
    x, y = z
    if y == 0:
        return math.cosh(x), math.copysign(1.0, x) * y
    if not math.isfinite(y) and (x == 0 or math.isinf(x)):
        return (math.nan, 0.0) if x == 0 else (math.inf, math.nan)
    if abs(x) > _STEEP:
        return _grown(abs(x), 0.5, math.cos(y), math.copysign(1.0, x) * math.sin(y))
    return math.cosh(x) * math.cos(y), math.sinh(x) * math.sin(y)


def tanh(z: Pair) -> Pair:
    x, y = z
    if y == 0:
        return math.tanh(x), y
    if x == 0:
        return x, math.tan(y)
    if abs(x) > 22:
        if not math.isfinite(y):
            return (math.copysign(1.0, x), 0.0) if math.isinf(x) else (math.nan, math.nan)
        return math.copysign(1.0, x), 4 * math.sin(y) * math.cos(y) * math.exp(-2 * abs(x))
    tangent, sine = math.tan(y), math.sinh(x)
    secant_squared = 1 + tangent * tangent
    scale = 1 + secant_squared * sine * sine
    return secant_squared * math.sqrt(1 + sine * sine) * sine / scale, tangent / scale


def asinh(z: Pair) -> Pair:
    x, y = z
    if abs(x) > _HUGE or abs(y) > _HUGE:
        return math.copysign(_log_length(x, y) + _LN2, x), math.atan2(y, abs(x))
    if y == 0:
        return math.asinh(x), y
    p, q = sqrt((1 + y, -x)), sqrt((1 - y, x))
    return math.asinh(p[0] * q[1] - q[0] * p[1]), math.atan2(y, p[0] * q[0] - p[1] * q[1])


def acos(z: Pair) -> Pair:
    x, y = z
    if abs(x) > _HUGE or abs(y) > _HUGE:
        return math.atan2(abs(y), x), -math.copysign(_log_length(x, y) + _LN2, y)
    if x == 0:
        return math.pi / 2, -math.asinh(y)
    p, q = sqrt((1 - x, -y)), sqrt((1 + x, y))
    return 2 * math.atan2(p[0], q[0]), math.asinh(q[0] * p[1] - q[1] * p[0])


def acosh(z: Pair) -> Pair:
    real, imag = acos(z)
    return abs(imag), math.copysign(real, z[1])


def atanh(z: Pair) -> Pair:
    x, y = z
    size = abs(x)
    if x == 0:
        return x, math.atan(y)
    if size > _HUGE or abs(y) > _HUGE:
        half = math.hypot(x / 2, y / 2)
        real = 0.0 if math.isinf(half) else size / 4 / half / half
        is_unknown = math.isnan(y) or (math.isnan(x) and not math.isinf(y))
        imag = math.nan if is_unknown else math.pi / 2
    elif size == 1 and abs(y) < _TINY:
        real, imag = (_LN2 - math.log(abs(y))) / 2, y if y == 0 else math.pi / 4
    else:
        real = math.log1p(4 * size / ((1 - size) ** 2 + y * y)) / 4
        imag = math.atan2(2 * y, (1 - size) * (1 + size) - y * y) / 2
    return math.copysign(real, x), math.copysign(imag, y)


def times_i(z: Pair) -> Pair:
    return -z[1], z[0]


def over_i(z: Pair) -> Pair:
    return z[1], -z[0]
