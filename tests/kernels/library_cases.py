"""An expression for every function that a kernel can call, for `test_library.py`.

`a` and `b` are numbers, and `p` and `q` rows. Each table is keyed by the kinds of operand that its
expressions take, in NumPy's letters. Expressions are separated by `;` or a line's end.
"""


def split(text):
    return [case.strip() for case in text.replace("\n", ";").split(";") if case.strip()]


def each(template, names):
    return "".join(template.format(name) + ";" for name in names.split())


ANALYTIC = "cos cosh exp log log10 sin sinh sqrt tan tanh"
INVERSES = "acos acosh asin asinh atan atanh"
NUMPYS_INVERSES = "arccos arccosh arcsin arcsinh arctan arctanh"

OF_ONE_NUMBER = {
    "biufc": each("np.{}(a)", f"{ANALYTIC} {NUMPYS_INVERSES} expm1 log1p log2")
    + each("np.{}(a)", "absolute angle conjugate imag isfinite isinf isnan logical_not real square")
    + "abs(a); bool(a); complex(a); a.real; a.imag; np.ndim(a); np.size(a); np.sum(a); np.any(a)",
    "iufc": """np.negative(a); np.positive(a); np.sign(a); operator.neg(a); operator.pos(a)
        a * 0.5 * a; a**2; a**0; (8 + 1j) - a; a - 1j; a * 1j""",
    "biuf": each("math.{}(a)", f"{ANALYTIC} {INVERSES} cbrt degrees erf erfc exp2 expm1 fabs")
    + each("math.{}(a)", "gamma isfinite isinf isnan log1p log2 radians")
    + each(
        "np.{}(a)", "cbrt ceil deg2rad degrees exp2 fabs floor rad2deg radians rint signbit trunc"
    )
    + each("math.{}(np.asarray(a).item())", "ceil floor trunc")
    + """math.lgamma(a) + 1; float(a); int(a / 4); math.modf(a)[0]; math.modf(a)[1]; math.hypot(a)
        math.atan2(math.ceil(a), -1); math.ldexp(a, 2050); math.ldexp(a, -1075)
        np.asarray(a).item()
        np.float32(a); np.float64(a); np.bool_(a); a < 2**64; a > -(2**70); a == 2**64
        math.frexp(a * 1.0)[0]; math.frexp(a * 1.0)[1]; np.sinc(min(max(a, 0), 0.75))""",
    "iuf": """round(a); math.atan2(round(a), -1); np.round(a); np.round(a, 1)
        round(a, 1); round(float(a), 2); round(float(a), -1); round(float(a), -400)
        round(float(a), 400)
        np.clip(a, -1, 5); np.clip(a, None, 5); max(a, -1); min(a, -1); a in range(-3, 9, 2)
        a in range(9, -3, -3); float(a).is_integer(); pk.cyl_bessel_j0(a % 40) + 2
        pk.cyl_bessel_j1(a % 40) + 2; rsqrt(a * 1.0)""",
    "fc": "a.real * ((1 << 200) / 2**199); np.reciprocal(a); cmath.sqrt(-1 * a)",
    "iu": """int(a) % 2**64; math.isqrt(a); math.factorial(a % 23); math.perm(a % 23)
        np.bitwise_count(a) - 1.0
        a.bit_count() - 70; int(a // 2).bit_length(); round(int(a // 4), -1)
        round(int(a // 4), -19)
        np.reciprocal(a | 1); np.round(a // 2, -1); pow(int(a // 2), 5, -1009)
        a if a > 3 else 0""",
    "c": each("cmath.{}(a)", f"{ANALYTIC} {INVERSES} isfinite isinf isnan phase")
    + "cmath.polar(a)[0]; cmath.rect(a.real, a.imag); a**-2; a**0.5; a**3; 2**a",
}

OF_TWO_NUMBERS = {
    "biufc": each("np.{}(a, b)", "add multiply divide equal not_equal")
    + each("np.logical_{}(a, b)", "and or xor")
    + each("operator.{}(a, b)", "add sub mul truediv eq ne")
    + "np.subtract(a, b); b - a; np.isclose(a, b, atol=2);"
    + "np.where(a != 0, b, 1) + 0.5; complex(complex(a), complex(b))",
    "biuf": each(
        "np.{}(a, b)", "arctan2 copysign floor_divide fmod greater greater_equal heaviside"
    )
    + each("np.{}(a, b)", "hypot less less_equal logaddexp logaddexp2 nextafter remainder")
    + each("np.{}(a, b)", "float_power fmax fmin maximum minimum")
    + each("operator.{}(a, b)", "floordiv mod lt le gt ge")
    + each("math.{}(a, b)", "atan2 copysign fmod hypot isclose log pow remainder")
    + """divmod(a, b)[0]; np.divmod(a, b)[1]; math.isclose(a, b, abs_tol=2); math.hypot(a, b, 1)
        math.dist((a, 0), (0, b)); math.dist((a,), (b,)); math.fma(a, 0.5, b); max(a, b)
        min(a, b)""",
    "f": "math.nextafter(float(a), float(b)); np.power(abs(a), b); operator.pow(a, b); pow(a, 3)",
    "biu": each("np.bitwise_{}(a, b)", "and or xor")
    + each("operator.{}(a, b)", "and_ or_ xor")
    + each("np.{}(a, b & 127)", "left_shift right_shift")
    + each("operator.{}(a, b & 127)", "lshift rshift")
    + """a ** (b & 63); np.gcd(a | 1, b); np.lcm(a & 7, b & 7); math.gcd(a, b); math.gcd(a, b, 6)
        math.lcm(a, b); math.comb(a % 70, b % 99); math.perm(a % 70, b % 99)
        math.comb(a // 2, b % 3)
        math.ldexp(1.5, int(b % 127) * 20 - 1200); np.ldexp(0.75, np.int64(b // 2))""",
}

#: These show the type of a result, so their operands are not widened.
OF_EXACT_TYPES = {
    "biu": "~a; np.invert(a); operator.invert(a); ~np.maximum(a, a); ~np.all(a); ~np.any(a)",
    "biuf": """~math.isnan(a); ~np.isnan(a); ~math.isclose(a, 1); ~np.isclose(a, 1)
        ~np.allclose(a, 1)""",
    "c": "~cmath.isinf(a); ~np.isinf(a)",
    "iu": "np.iinfo(type(a)).min; np.iinfo(type(a)).max - 300",
    "f": "np.finfo(type(a)).max; np.finfo(type(a)).eps; np.finfo(type(a)).tiny",
}

OF_ROWS = {
    "biufc": each("np.{}(p)", "all any count_nonzero mean prod size std sum var linalg.norm")
    + """np.var(p, ddof=1); np.cumsum(p)[0]; np.cumsum(p)[-1]; np.dot(p, q); np.matmul(p, q)
        np.allclose(p, q, atol=1); np.shape(p)[0]; np.cross(p[:3], q[:3])[1]; all(p); any(p)
        np.trace(np.outer(p[:2], q[:2])); np.transpose(np.outer(p[:2], q[:2]))[0, 1]
        np.outer(p[:2], q[:2]).flatten()[1]; np.mean(np.outer(p[:2], q[:2]), axis=0)[1]
        np.zeros_like(p)[1]; np.ones_like(p)[1]; np.full_like(p, 1)[1]; np.copy(p)[2]
        np.array(p)[0]; p.astype(np.complex128)[0]; math.prod(p[:2]); sum(p[:1])""",
    "biuf": each("np.{}(p)", "argmax argmin max median min")
    + each("np.linalg.norm(p, {})", "0 1 3 np.inf -np.inf")
    + """np.sort(p)[0]; np.sort(p)[-1]; np.searchsorted(np.sort(p), q[0]); max(p); min(p)
        np.searchsorted(np.sort(p), q[0], side="right"); math.dist(p, q); np.median(p[:2])
        np.interp(q[0], (-1, 0, 2), p[:3]); max(p, key=float); np.where(p > 0, p, q)[1]
        sorted((p[0] > 0, True, False))[1]; (p[0] > 0, True).count(True)
        (p[0] > 0, True).index(True)
        np.zeros(2)[1] + np.ones(2)[1] + np.full(2, 3)[1] + np.arange(5)[3]
        np.eye(2)[0, 0] + np.identity(2)[0, 1]; sum(j * k for j, k in np.ndindex(3, 3))""",
}

#: NumPy leaves the sign of a zero from these to the machine, or to the order of the operations.
EITHER_ZERO = (
    r"np\.(f?max|f?min|clip|sort|median|dot|matmul|trace|power|reciprocal|sum\(a)|\*\*|m..\(p"
)

#: Of a complex zero, infinity or NaN, these differ between C libraries and versions of Python.
UNSPECIFIED = r"\*\*|expm1|log1p|np\.sign|np\.reciprocal|cmath\.a?(sin|cos|tan|exp|rect)"

#: What no expression here can show: methods of views, Kokkos' algorithms, and the compiler's steps.
TESTED_ELSEWHERE = {
    *(".extent", ".fill", ".rank", "pk.inclusive_scan", "pk.lower_bound", "pk.upper_bound"),
    *("mul_hi", "round_to_odd", "from_float16", "to_float16", "from_bfloat16", "to_bfloat16"),
}
