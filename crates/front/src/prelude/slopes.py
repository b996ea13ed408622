"""The derivatives of complex functions. `slope_f(z, w)` is that of `complex_f`, whose value is `w`.

Those functions have special cases on the axes. Their values are right, but differentiating such a
case would give the slope of another function.
"""

import math

import native
from complexes import complex_cos, complex_cosh, complex_exp, complex_isfinite, complex_sinh


def with_slope(function, slope, z):
    fixed = complex(native.stop_gradient(z.real), native.stop_gradient(z.imag))
    w = function(fixed)
    line = slope(fixed, w) * z
    if not complex_isfinite(line):
        # The root of zero changes no value, and its slope is infinite too.
        x, y = (
            (following(0.0, z.real), following(0.0, z.imag)) if complex_isfinite(z) else (0.0, 0.0)
        )
        steep = math.sqrt(x) + math.sqrt(y)
        return complex(w.real - steep, w.imag - steep)
    return complex(following(w.real, line.real), following(w.imag, line.imag))


def following(value, line):
    """`value`, even if it is a negative zero, with the derivative of `line`."""
    return value - (native.stop_gradient(line) - line)


def slope_sqrt(z, w):
    return 0.5 / w


def slope_expm1(z, w):
    return complex_exp(z)


def slope_sinh(z, w):
    return complex_cosh(z)


def slope_cosh(z, w):
    return complex_sinh(z)


def slope_tanh(z, w):
    return 1 - w * w


def slope_sin(z, w):
    return complex_cos(z)


def slope_cos(z, w):
    return 1j * complex_sinh(1j * z)


def slope_tan(z, w):
    return 1 + w * w


def slope_asinh(z, w):
    return 1 / complex_cosh(w)


def slope_acosh(z, w):
    return 1 / complex_sinh(w)


def slope_atanh(z, w):
    return 1 / (1 - z * z)


def slope_asin(z, w):
    return 1 / complex_cos(w)


def slope_acos(z, w):
    return 1 / slope_cos(w, z)


def slope_atan(z, w):
    return 1 / (1 + z * z)
