"""Complex numbers. `complex_f` serves `cmath.f` and NumPy's `f`."""

import math


class Complex:
    def __add__(self, other):
        if isinstance(other, complex):
            return complex(self.real + other.real, self.imag + other.imag)
        return complex(self.real + other, self.imag)

    def __radd__(self, other):
        return self + other

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return complex(other - self.real, 0 - self.imag)

    def __mul__(self, other):
        a, b = self.real, self.imag
        if isinstance(other, complex):
            return complex(a * other.real - b * other.imag, a * other.imag + b * other.real)
        return complex(a * other, b * other)

    def __rmul__(self, other):
        return self * other

    def __truediv__(self, other):
        a, b = self.real, self.imag
        if not isinstance(other, complex):
            return complex(a / other, b / other)
        # Smith's method: dividing by the larger part first keeps the squares from overflowing.
        c, d = other.real, other.imag
        if abs(c) < abs(d):
            a, b, c, d = b, -a, d, -c
        ratio = 0.0 if d == 0 else d / c
        scale = c + d * ratio
        return complex((a + b * ratio) / scale, (b - a * ratio) / scale)

    def __rtruediv__(self, other):
        return complex(other) / self

    def __pow__(self, other):
        if isinstance(other, int):
            if other == 2:
                return self * self
            result, base, count = type(self)(1), self, abs(other)
            while count:
                if count & 1:
                    result *= base
                base, count = base * base, count >> 1
            return 1 / result if other < 0 else result
        if self == 0:
            return complex(other == 0)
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


def combined(real, imag):
    return real + imag * 1j


def times_i(z):
    return complex(-z.imag, z.real)


def over_i(z):
    return complex(z.imag, -z.real)


def cmath_phase(z):
    return math.atan2(z.imag, z.real)


def cmath_polar(z):
    return abs(z), cmath_phase(z)


def cmath_rect(r, phi):
    return complex(r * math.cos(phi), r * math.sin(phi))


def complex_abs(z):
    return abs(z)


def complex_sign(z):
    return z if z == 0 else z / abs(z)


def complex_isnan(z):
    return math.isnan(z.real) | math.isnan(z.imag)


def complex_isinf(z):
    return math.isinf(z.real) | math.isinf(z.imag)


def complex_isfinite(z):
    return math.isfinite(z.real) & math.isfinite(z.imag)


def complex_exp(z):
    size = math.exp(z.real)
    return complex(size * math.cos(z.imag), z.imag if z.imag == 0 else size * math.sin(z.imag))


def complex_log(z):
    return complex(math.log(abs(z)), cmath_phase(z))


def complex_log2(z):
    return complex_log(z) / math.log(2)


def complex_log10(z):
    return complex_log(z) / math.log(10)


def complex_sqrt(z):
    large = math.sqrt(0.5 * abs(z.real) + 0.5 * abs(z))
    small = 0.0 if large == 0 else abs(z.imag) / (2 * large)
    if z.real < 0:
        large, small = small, large
    return complex(large, math.copysign(small, z.imag))


def complex_sinh(z):
    return complex(math.sinh(z.real) * math.cos(z.imag), math.cosh(z.real) * math.sin(z.imag))


def complex_cosh(z):
    return complex(math.cosh(z.real) * math.cos(z.imag), math.sinh(z.real) * math.sin(z.imag))


def complex_tanh(z):
    x, y, sech = math.tanh(z.real), math.tan(z.imag), 1 / math.cosh(z.real)
    return complex(x * (1 + y * y), y * sech * sech) / (1 + (x * y) ** 2)


def complex_sin(z):
    return over_i(complex_sinh(times_i(z)))


def complex_cos(z):
    return complex_cosh(times_i(z))


def complex_tan(z):
    return over_i(complex_tanh(times_i(z)))


def complex_asin(z):
    a, b = complex_sqrt(-z + 1), complex_sqrt(z + 1)
    real = math.atan2(z.real, a.real * b.real - a.imag * b.imag)
    return complex(real, math.asinh(a.real * b.imag - a.imag * b.real))


def complex_acos(z):
    a, b = complex_sqrt(-z + 1), complex_sqrt(z + 1)
    return complex(2 * math.atan2(a.real, b.real), math.asinh(b.real * a.imag - b.imag * a.real))


def complex_asinh(z):
    return over_i(complex_asin(times_i(z)))


def complex_acosh(z):
    a, b = complex_sqrt(z - 1), complex_sqrt(z + 1)
    return complex(math.asinh(a.real * b.real + a.imag * b.imag), 2 * math.atan2(a.imag, b.real))


def complex_atanh(z):
    x, y = abs(z.real), z.imag
    real = math.copysign(0.25 * math.log1p(4 * x / ((1 - x) ** 2 + y * y)), z.real)
    return complex(real, 0.5 * math.atan2(2 * y, (1 - x) * (1 + x) - y * y))


def complex_atan(z):
    return over_i(complex_atanh(times_i(z)))
