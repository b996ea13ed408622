//! The one table of built-in functions.

use crate::Scalar::{self, F32, U32};

/// How the front end types a call. It converts all arguments to one type first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// Takes and gives floats; integers become float64.
    Float,
    /// Takes floats and gives a boolean.
    Predicate,
    /// Takes any numbers and gives their type.
    Number,
    /// Takes integers and gives their type.
    Integer,
    /// Takes the first type and gives the second.
    Conversion(Scalar, Scalar),
}

/// The OpenCL C of a built-in. It serves scalars and vectors alike.
///
/// A function body sees its arguments as `a`, `b` and `c`. In it `$T` is their type, `$S` the type
/// of one lane, `$I` and `$U` the signed and unsigned integer types of the shape of `$T`, and `$F`
/// as many lanes of float32.
#[derive(Clone, Copy, Debug)]
pub enum Code {
    /// OpenCL's own function.
    Native(&'static str),
    Body(&'static str),
    ByKind {
        float: &'static str,
        integer: &'static str,
    },
    /// A body that takes one lane at a time.
    ScalarBody(&'static str),
}

#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// Qualified Python names that mean exactly this function.
    pub python: &'static [&'static str],
    pub arity: usize,
    pub typing: Typing,
    pub code: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BuiltinId(usize);

impl BuiltinId {
    pub fn named(name: &str) -> Option<Self> {
        BUILTINS.iter().position(|row| row.name == name).map(Self)
    }

    /// Finds a function by a qualified name such as `math.sin` or `numpy.arcsin`.
    pub fn from_python(name: &str) -> Option<Self> {
        BUILTINS.iter().position(|row| row.python.contains(&name)).map(Self)
    }

    pub fn row(self) -> &'static Builtin {
        &BUILTINS[self.0]
    }
}

const fn row(
    name: &'static str,
    python: &'static [&'static str],
    arity: usize,
    typing: Typing,
    code: Code,
) -> Builtin {
    Builtin { name, python, arity, typing, code }
}

const fn native(name: &'static str, python: &'static [&'static str], arity: usize) -> Builtin {
    row(name, python, arity, Float, Native(name))
}

use Code::{Body, ByKind, Native, ScalarBody};
use Typing::{Conversion, Float, Integer, Number, Predicate};

// OpenCL's integer `abs` is avoided: PoCL takes it to be undefined for the least value.
// `math.floor`, `math.ceil`, `math.trunc` and `round` give integers, so they are not listed here:
// the front end converts the result of the row for floats.
#[rustfmt::skip]
pub static BUILTINS: &[Builtin] = &[
    native("acos", &["math.acos", "numpy.arccos"], 1),
    native("acosh", &["math.acosh", "numpy.arccosh"], 1),
    native("asin", &["math.asin", "numpy.arcsin"], 1),
    native("asinh", &["math.asinh", "numpy.arcsinh"], 1),
    native("atan", &["math.atan", "numpy.arctan"], 1),
    native("atan2", &["math.atan2", "numpy.arctan2"], 2),
    native("atanh", &["math.atanh", "numpy.arctanh"], 1),
    native("cbrt", &["math.cbrt", "numpy.cbrt"], 1),
    native("copysign", &["math.copysign", "numpy.copysign"], 2),
    native("cos", &["math.cos", "numpy.cos"], 1),
    native("cosh", &["math.cosh", "numpy.cosh"], 1),
    native("erf", &["math.erf"], 1),
    native("erfc", &["math.erfc"], 1),
    native("exp", &["math.exp", "numpy.exp"], 1),
    native("exp2", &["math.exp2", "numpy.exp2"], 1),
    native("expm1", &["math.expm1", "numpy.expm1"], 1),
    native("fabs", &["math.fabs", "numpy.fabs"], 1),
    native("fma", &["math.fma"], 3),
    native("hypot", &["math.hypot", "numpy.hypot"], 2),
    native("lgamma", &["math.lgamma"], 1),
    native("log", &["math.log", "numpy.log"], 1),
    native("log10", &["math.log10", "numpy.log10"], 1),
    native("log1p", &["math.log1p", "numpy.log1p"], 1),
    native("log2", &["math.log2", "numpy.log2"], 1),
    native("nextafter", &["math.nextafter", "numpy.nextafter"], 2),
    native("pow", &["math.pow"], 2),
    row("remainder", &["math.remainder"], 2, Float, ScalarBody("return remainder(a, b);")),
    native("rint", &["numpy.rint"], 1),
    native("round", &[], 1),
    native("rsqrt", &[], 1),
    native("sin", &["math.sin", "numpy.sin"], 1),
    native("sinh", &["math.sinh", "numpy.sinh"], 1),
    native("sqrt", &["math.sqrt", "numpy.sqrt"], 1),
    native("tan", &["math.tan", "numpy.tan"], 1),
    native("tanh", &["math.tanh", "numpy.tanh"], 1),
    native("tgamma", &["math.gamma"], 1),
    row("isfinite", &["math.isfinite", "numpy.isfinite"], 1, Predicate, Native("isfinite")),
    row("isinf", &["math.isinf", "numpy.isinf"], 1, Predicate, Native("isinf")),
    row("isnan", &["math.isnan", "numpy.isnan"], 1, Predicate, Native("isnan")),
    row("signbit", &["numpy.signbit"], 1, Predicate, Native("signbit")),
    row("abs", &["builtins.abs", "numpy.absolute"], 1, Number, ByKind { float: "return fabs(a);", integer: "return a < ($T)0 ? as_$T(($U)-as_$U(a)) : a;" }),
    row("ceil", &["numpy.ceil"], 1, Number, ByKind { float: "return ceil(a);", integer: "return a;" }),
    row("floor", &["numpy.floor"], 1, Number, ByKind { float: "return floor(a);", integer: "return a;" }),
    row("trunc", &["numpy.trunc"], 1, Number, ByKind { float: "return trunc(a);", integer: "return a;" }),
    row("fmax", &["numpy.fmax"], 2, Number, ByKind { float: "return fmax(a, b);", integer: "return max(a, b);" }),
    row("fmin", &["numpy.fmin"], 2, Number, ByKind { float: "return fmin(a, b);", integer: "return min(a, b);" }),
    row("fmod", &["numpy.fmod"], 2, Number, ByKind {
        float: "return fmod(a, b);",
        integer: "return a % (b == ($T)0 || (b < ($T)0 && b == ($T)-1) ? ($T)1 : b);",
    }),
    row("float_fmod", &["math.fmod"], 2, Float, Native("fmod")),
    row("maximum", &["numpy.maximum"], 2, Number, Body("return a > b || a != a ? a : b;")),
    row("minimum", &["numpy.minimum"], 2, Number, Body("return a < b || a != a ? a : b;")),
    row("sign", &["numpy.sign"], 1, Number, Body("return a > ($T)0 ? ($T)1 : a < ($T)0 ? ($T)-1 : a == a ? ($T)0 : a;")),
    row("degrees", &["math.degrees", "numpy.degrees", "numpy.rad2deg"], 1, Float, Native("degrees")),
    row("radians", &["math.radians", "numpy.radians", "numpy.deg2rad"], 1, Float, Native("radians")),
    row("heaviside", &["numpy.heaviside"], 2, Float, Body("return a > ($T)0 ? ($T)1 : a < ($T)0 ? ($T)0 : a == a ? b : a;")),
    row("logaddexp", &["numpy.logaddexp"], 2, Float, Body("return fmax(a, b) + log1p(a == b ? ($T)1 : exp(-fabs(a - b)));")),
    row("logaddexp2", &["numpy.logaddexp2"], 2, Float, Body("return fmax(a, b) + (a == b ? ($T)1 : log1p(exp2(-fabs(a - b))) / log(($T)2));")),
    row("gcd", &["numpy.gcd"], 2, Integer, ScalarBody("$U x = a < 0 ? -($U)a : a, y = b < 0 ? -($U)b : b;\nwhile (y) { $U r = x % y; x = y; y = r; }\nreturn x;")),
    row("bit_count", &["numpy.bitwise_count"], 1, Integer, Body("return popcount(($T)(a < ($T)0 ? as_$T(($U)-as_$U(a)) : a));")),
    row("mul_hi", &[], 2, Integer, Native("mul_hi")),
    row("from_float16", &[], 1, Conversion(U32, F32), Body(FROM_FLOAT16)),
    row("to_float16", &[], 1, Conversion(F32, U32), Body(TO_FLOAT16)),
    row("from_bfloat16", &[], 1, Conversion(U32, F32), Body("return as_$F(a << 16);")),
    row("to_bfloat16", &[], 1, Conversion(F32, U32), Body(TO_BFLOAT16)),
    row("round_to_odd", &[], 1, Number, Body(ROUND_TO_ODD)),
];

/// The value of a float16's bits. No step has a subnormal float32, which a device may flush to zero.
const FROM_FLOAT16: &str = "\
const $T rebiased = ((a & 0x7fffu) << 13) + 0x38000000u;
const $T subnormal = as_$T(as_$F(rebiased + 0x800000u) - 0x1p-14f);
const $T finite = rebiased < 0x38800000u ? subnormal : rebiased;
return as_$F((rebiased < 0x47800000u ? finite : rebiased + 0x38000000u) | (a & 0x8000u) << 16);";

/// The bits of the nearest float16, ties to even. A NaN keeps the top of its payload.
///
/// Floats near 0.5 are as far apart as subnormal float16s, so adding 0.5 rounds to one of those.
const TO_FLOAT16: &str = "\
const $U size = as_$U(a) & 0x7fffffffu, top = size >> 13;
const $U subnormal = as_$U(as_$T(size) + 0.5f) - 0x3f000000u;
const $U normal = (size - 0x38000000u + 0xfffu + (top & 1u)) >> 13;
const $U finite = size < 0x38800000u ? subnormal : min(normal, ($U)0x7c00u);
return (size > 0x7f800000u ? max(top & 0x7fffu, ($U)0x7c01u) : finite) | (as_$U(a) >> 16 & 0x8000u);";

/// As [`TO_FLOAT16`], for a bfloat16, which is the upper half of a float32.
const TO_BFLOAT16: &str = "\
const $U bits = as_$U(a), top = bits >> 16;
const $U quiet = (top & 0x7fu) == 0u ? top | 0x40u : top;
return (bits & 0x7fffffffu) > 0x7f800000u ? quiet : (bits + 0x7fffu + (top & 1u)) >> 16;";

/// Cuts a float64 to 13 binary digits, and sets the last one if any were lost. Rounding the result to
/// at most 11 digits then gives what rounding the argument would (Boldo and Melquiond, 2008). So few
/// digits fit even the subnormal float32s in bfloat16's range. A float32 stays as it is.
const ROUND_TO_ODD: &str = "\
const $U bits = as_$U(a), lost = ($U)(sizeof($S) == 8 ? 0xffffffffffUL : 0);
return as_$T((bits | ((bits & lost) + lost)) & ~lost);";
