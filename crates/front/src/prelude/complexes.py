"""Complex numbers. `complex_f` serves `cmath.f` and NumPy's `f`.

Infinities, NaN and the signs of zeros are C99's. The inverse functions use Kahan's formulas, which
keep the right side of each branch cut. Squares overflow from about 1e150, and `exp` from 700.

As in NumPy, an operator takes a real `x` for `complex(x, 0.0)`. That zero can change the sign of
another, or meet an infinity and give NaN, so the functions use `scaled` and `shifted` instead.
"""

import math

import native


class Complex:
    def __add__(self, other):
        c, d = parts(other)
        return complex(self.real + c, self.imag + d)

    def __radd__(self, other):
        return self + other

    def __sub__(self, other):
        c, d = parts(other)
        return complex(self.real - c, self.imag - d)

    def __rsub__(self, other):
        return complex(other - self.real, 0 - self.imag)

    def __mul__(self, other):
        a, b = self.real, self.imag
        c, d = parts(other)
        return complex(a * c - b * d, a * d + b * c)

    def __rmul__(self, other):
        return self * other

    def __truediv__(self, other):
        a, b = self.real, self.imag
        c, d = parts(other)
        if isinstance(other, complex):
            # Smith's method: dividing by the larger part first keeps the squares from overflowing.
            if abs(c) < abs(d):
                a, b, c, d = b, -a, d, -c
            ratio = d / c
            scale = c + d * ratio
        else:
            ratio, scale = -0.0 if c < 0 else 0.0, c
        real, imag = a + b * ratio, b - a * ratio
        if c == 0 and d == 0:
            real, imag, scale = a, b, 0
        return complex(real / scale, imag / scale)

    def __rtruediv__(self, other):
        return complex(other) / self

    def __pow__(self, other):
        if isinstance(other, int):
            return self * self if other == 2 else whole_power(self, other)
        may_vary = native.is_differentiated() and not native.is_constant(other) and self != 0
        is_whole = other.imag == 0 and abs(other.real) < 100 and other.real == int(other.real)
        if is_whole and not may_vary:
            return whole_power(self, int(other.real))
        if self == 0:
            return complex(0 if other.real > 0 else math.nan, 0 if other.real > 0 else math.nan)
        return complex_exp(complex_log(self) * other)

    def __rpow__(self, other):
        return complex(other) ** self

    def __neg__(self):
        return complex(-self.real, -self.imag)

    def __pos__(self):
        return self

    def __abs__(self):
        return math.hypot(self.real, self.imag)

    def __eq__(self, other):
        return (self.real == other.real) & (self.imag == other.imag)


def parts(z):
    return (z.real, z.imag) if isinstance(z, complex) else (z, 0.0)


def scaled(z, factor):
    return complex(z.real * factor, z.imag * factor)


def divided(z, divisor):
    return complex(z.real / divisor, z.imag / divisor)


def shifted(z, x):
    return complex(z.real + x, z.imag)


def whole_power(z, exponent):
    result, base, count = type(z)(1), z, abs(exponent)
    while count:
        if count & 1:
            result *= base
        base, count = base * base, count >> 1
    return 1 / result if exponent < 0 else result


def combined(real, imag):
    (a, b), (c, d) = parts(real), parts(imag)
    return complex(a - d, b + c if isinstance(real, complex) else c)


def times_i(z):
    return complex(-z.imag, z.real)


def over_i(z):
    return complex(z.imag, -z.real)


def cmath_phase(z):
    return math.atan2(z.imag, z.real)


def cmath_polar(z):
    return abs(z), cmath_phase(z)


def cmath_rect(r, phi):
    if not math.isfinite(phi) and (r == 0 or math.isinf(r)):
        return complex(abs(r), 0.0 if r == 0 else math.nan)
    # An angle of zero stays zero, even for an infinite length.
    is_kept = phi == 0 and not (native.is_differentiated() and math.isfinite(r))
    return complex(r * math.cos(phi), (math.copysign(1.0, r) if is_kept else r) * math.sin(phi))


def complex_abs(z):
    return abs(z)


def complex_sign(z):
    x, y = z.real, z.imag
    if z == 0:
        return z
    if math.isinf(x) and math.isfinite(y):
        return complex(math.copysign(1.0, x), 0.0)
    if math.isinf(y) and math.isfinite(x):
        return complex(0.0, math.copysign(1.0, y))
    near_one = divided(z, max(abs(x), abs(y)))
    return divided(near_one, abs(near_one))


def complex_isnan(z):
    return math.isnan(z.real) | math.isnan(z.imag)


def complex_isinf(z):
    return math.isinf(z.real) | math.isinf(z.imag)


def complex_isfinite(z):
    return math.isfinite(z.real) & math.isfinite(z.imag)


def complex_sqrt(z):
    x, y = z.real, z.imag
    if math.isinf(y):
        return complex(math.inf, y)
    if z == 0:
        return complex(0.0, y)
    larger = max(abs(x), abs(y))
    scale = 0.25 if larger > 1e30 else 2.0**108 if larger < 1e-30 else 1.0
    major = math.sqrt((abs(x) * scale + abs(scaled(z, scale))) / 2) / math.sqrt(scale)
    minor = abs(y) / (2 * major)
    if x < 0:
        major, minor = minor, major
    return complex(major, math.copysign(minor, y))


def grown(x, scale, z):
    """`scale * exp(x) * z`, where `exp(x)` alone may overflow."""
    first = math.exp(x / 2 if x > 700 else x)
    return scaled(scaled(z, scale * first), first if x > 700 else 1.0)


def complex_exp(z):
    x, y = z.real, z.imag
    if y == 0 and not (native.is_differentiated() and x < 700):
        return complex(math.exp(x), y)
    if math.isinf(x) and not math.isfinite(y):
        return complex(x, math.nan) if x > 0 else complex(0.0, 0.0)
    return grown(x, 1.0, complex(math.cos(y), math.sin(y)))


def complex_expm1(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.expm1(x), y)
    power = complex_exp(z)
    if abs(x) < 1:
        return complex(math.expm1(x) * math.cos(y) - 2 * math.sin(y / 2) ** 2, power.imag)
    return power - 1


def log_length(z):
    x, y = abs(z.real), abs(z.imag)
    larger, smaller = (x, y) if x > y else (y, x)
    if 0.7 < larger < 1.4:
        return math.log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2
    scale = 0.5 if larger > 1e30 else 2.0**64 if larger < 1e-30 else 1.0
    return math.log(abs(scaled(z, scale))) - math.log(scale)


def complex_log(z):
    return complex(log_length(z), cmath_phase(z))


def complex_log2(z):
    return divided(complex_log(z), math.log(2))


def complex_log10(z):
    return divided(complex_log(z), math.log(10))


def complex_log1p(z):
    x, y = z.real, z.imag
    if abs(x) < 0.5 and abs(y) < 0.5:
        return complex(math.log1p(x * (2 + x) + y * y) / 2, math.atan2(y, 1 + x))
    return complex_log(shifted(z, 1))


def complex_sinh(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.sinh(x), y)
    if not math.isfinite(y) and (x == 0 or math.isinf(x)):
        return complex(x, math.nan)
    if abs(x) > 700:
        return grown(abs(x), 0.5, complex(math.copysign(1.0, x) * math.cos(y), math.sin(y)))
    return complex(math.sinh(x) * math.cos(y), math.cosh(x) * math.sin(y))


def complex_cosh(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.cosh(x), math.copysign(1.0, x) * y)
    if not math.isfinite(y) and (x == 0 or math.isinf(x)):
        return complex(math.nan, 0.0) if x == 0 else complex(math.inf, math.nan)
    if abs(x) > 700:
        return grown(abs(x), 0.5, complex(math.cos(y), math.copysign(1.0, x) * math.sin(y)))
    return complex(math.cosh(x) * math.cos(y), math.sinh(x) * math.sin(y))


def complex_tanh(z):
    x, y = z.real, z.imag
    if y == 0:
        return complex(math.tanh(x), y)
    if x == 0:
        return complex(x, math.tan(y))
    if math.isinf(x) and not math.isfinite(y):
        return complex(math.copysign(1.0, x), 0.0)
    real, imag, sech = math.tanh(x), math.tan(y), 1 / math.cosh(x)
    return divided(complex(real * (1 + imag * imag), imag * sech * sech), 1 + (real * imag) ** 2)


def complex_sin(z):
    return over_i(complex_sinh(times_i(z)))


def complex_cos(z):
    return complex_cosh(times_i(z))


def complex_tan(z):
    return over_i(complex_tanh(times_i(z)))


def is_huge(z):
    return abs(z.real) >= 1e150 or abs(z.imag) >= 1e150


def complex_asinh(z):
    x, y = z.real, z.imag
    if is_huge(z):
        return complex(math.copysign(log_length(z) + math.log(2), x), math.atan2(y, abs(x)))
    if y == 0:
        return complex(math.asinh(x), y)
    a, b = complex_sqrt(complex(1 + y, -x)), complex_sqrt(complex(1 - y, x))
    real = math.asinh(a.real * b.imag - a.imag * b.real)
    return complex(real, math.atan2(y, a.real * b.real - a.imag * b.imag))


def complex_asin(z):
    return over_i(complex_asinh(times_i(z)))


def complex_acos(z):
    x, y = z.real, z.imag
    if is_huge(z):
        return complex(math.atan2(abs(y), x), -math.copysign(log_length(z) + math.log(2), y))
    if x == 0:
        return complex(math.pi / 2, -math.asinh(y))
    a, b = complex_sqrt(shifted(-z, 1)), complex_sqrt(shifted(z, 1))
    return complex(2 * math.atan2(a.real, b.real), math.asinh(b.real * a.imag - b.imag * a.real))


def complex_acosh(z):
    angle = complex_acos(z)
    return complex(abs(angle.imag), math.copysign(angle.real, z.imag))


def complex_atanh(z):
    x, y = abs(z.real), z.imag
    if x == 0:
        return complex(z.real, math.atan(y))
    if is_huge(z):
        half = abs(scaled(z, 0.5))
        real = 0.0 if math.isinf(half) else x / 4 / half / half
        is_unknown = math.isnan(y) or (math.isnan(x) and not math.isinf(y))
        imag = math.nan if is_unknown else math.pi / 2
    elif x == 1 and abs(y) < 1e-18:
        real, imag = (math.log(2) - math.log(abs(y))) / 2, y if y == 0 else math.pi / 4
    else:
        real = math.log1p(4 * x / ((1 - x) ** 2 + y * y)) / 4
        imag = math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2
    return complex(math.copysign(real, z.real), math.copysign(imag, y))


def complex_atan(z):
    return over_i(complex_atanh(times_i(z)))
