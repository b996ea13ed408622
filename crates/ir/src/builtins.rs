//! The table of built-in functions: their Python names, how they are typed, what they cost, and
//! their derivatives.
//!
//! `emit` calls OpenCL's function of the same name, unless its own table has code for it.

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

/// Roughly how much work an operation is. Each target's cost model says how much that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// An instruction or two.
    Simple,
    /// One slow instruction, or a handful.
    Moderate,
    /// Dozens of instructions.
    Long,
    /// As many, and a vector's lanes take turns.
    LaneByLane,
}

/// How a result changes with the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivative {
    /// It does not, apart from jumps.
    Zero,
    /// A formula for each argument, in the arguments `a`, `b` and `c`, the result `r`, and the
    /// functions of this table. One that ends in `if x == y` or `if x != y` is zero elsewhere.
    /// A comparison in brackets is 1 or 0.
    Partials(&'static [&'static str]),
    /// granum has no formula, and refuses to differentiate it.
    Unknown,
}

#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// Qualified Python names that mean exactly this function.
    pub python: &'static [&'static str],
    pub arity: usize,
    pub typing: Typing,
    pub cost: Cost,
    pub derivative: Derivative,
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
    cost: Cost,
    derivative: Derivative,
) -> Builtin {
    Builtin { name, python, arity, typing, cost, derivative }
}

use Cost::{LaneByLane, Long, Moderate, Simple};
use Derivative::{Partials, Unknown, Zero};
use Typing::{Conversion, Float, Integer, Number, Predicate};

// At a kink these two give the mean of the slopes on its sides. A sum of such terms is then right if
// it is smooth, as `max(x, 0) + log1p(exp(-abs(x)))` is.
const SIGN: Derivative = Partials(&["copysign(1, a) if a != 0"]);
/// Of a function that gives one of its two arguments.
const CHOICE: Derivative =
    Partials(&["1 - 0.5 * (a == b) if r == a", "1 - 0.5 * (a == b) if r == b"]);

// `math.floor`, `math.ceil`, `math.trunc` and `round` give integers, so they are not listed here:
// the front end converts the result of the row for floats.
#[rustfmt::skip]
pub static BUILTINS: &[Builtin] = &[
    row("acos", &["math.acos", "numpy.arccos"], 1, Float, Long, Partials(&["-1 / sqrt((1 - a) * (1 + a))"])),
    row("acosh", &["math.acosh", "numpy.arccosh"], 1, Float, Long, Partials(&["1 / (sqrt(a - 1) * sqrt(a + 1))"])),
    row("asin", &["math.asin", "numpy.arcsin"], 1, Float, Long, Partials(&["1 / sqrt((1 - a) * (1 + a))"])),
    row("asinh", &["math.asinh", "numpy.arcsinh"], 1, Float, Long, Partials(&["1 / hypot(a, 1)"])),
    row("atan", &["math.atan", "numpy.arctan"], 1, Float, Long, Partials(&["1 / (1 + a * a)"])),
    row("atan2", &["math.atan2", "numpy.arctan2"], 2, Float, Long, Partials(&["b / (a * a + b * b)", "-a / (a * a + b * b)"])),
    row("atanh", &["math.atanh", "numpy.arctanh"], 1, Float, Long, Partials(&["1 / ((1 - a) * (1 + a))"])),
    row("cbrt", &["math.cbrt", "numpy.cbrt"], 1, Float, Long, Partials(&["1 / (3 * r * r)"])),
    row("copysign", &["math.copysign", "numpy.copysign"], 2, Float, Simple, Partials(&["copysign(1, a) * copysign(1, b)", "0"])),
    row("cos", &["math.cos", "numpy.cos"], 1, Float, Long, Partials(&["-sin(a)"])),
    row("cosh", &["math.cosh", "numpy.cosh"], 1, Float, Long, Partials(&["sinh(a)"])),
    row("erf", &["math.erf"], 1, Float, Long, Partials(&["1.1283791670955126 * exp(-a * a)"])),
    row("erfc", &["math.erfc"], 1, Float, Long, Partials(&["-1.1283791670955126 * exp(-a * a)"])),
    row("exp", &["math.exp", "numpy.exp"], 1, Float, Long, Partials(&["r"])),
    row("exp2", &["math.exp2", "numpy.exp2"], 1, Float, Long, Partials(&["0.6931471805599453 * r"])),
    row("expm1", &["math.expm1", "numpy.expm1"], 1, Float, Long, Partials(&["exp(a)"])),
    row("fabs", &["math.fabs", "numpy.fabs"], 1, Float, Simple, SIGN),
    row("fma", &["math.fma"], 3, Float, Simple, Partials(&["b", "a", "1"])),
    row("hypot", &["math.hypot", "numpy.hypot"], 2, Float, Long, Partials(&["a / r if r != 0", "b / r if r != 0"])),
    row("lgamma", &["math.lgamma"], 1, Float, Long, Unknown),
    row("log", &["math.log", "numpy.log"], 1, Float, Long, Partials(&["1 / a"])),
    row("log10", &["math.log10", "numpy.log10"], 1, Float, Long, Partials(&["0.4342944819032518 / a"])),
    row("log1p", &["math.log1p", "numpy.log1p"], 1, Float, Long, Partials(&["1 / (1 + a)"])),
    row("log2", &["math.log2", "numpy.log2"], 1, Float, Long, Partials(&["1.4426950408889634 / a"])),
    row("nextafter", &["math.nextafter", "numpy.nextafter"], 2, Float, Long, Partials(&["1", "0"])),
    row("pow", &["math.pow"], 2, Float, Long, Partials(&["b * pow(a, b - 1) if b != 0", "r * log(a) if a != 0"])),
    row("remainder", &["math.remainder"], 2, Float, LaneByLane, Partials(&["1", "rint((r - a) / b)"])),
    row("rint", &["numpy.rint"], 1, Float, Simple, Zero),
    row("round", &[], 1, Float, Simple, Zero),
    row("rsqrt", &[], 1, Float, Moderate, Partials(&["-0.5 * r / a"])),
    row("sin", &["math.sin", "numpy.sin"], 1, Float, Long, Partials(&["cos(a)"])),
    row("sinh", &["math.sinh", "numpy.sinh"], 1, Float, Long, Partials(&["cosh(a)"])),
    row("sqrt", &["math.sqrt", "numpy.sqrt"], 1, Float, Moderate, Partials(&["0.5 / r"])),
    row("tan", &["math.tan", "numpy.tan"], 1, Float, Long, Partials(&["1 + r * r"])),
    row("tanh", &["math.tanh", "numpy.tanh"], 1, Float, Long, Partials(&["1 - r * r"])),
    row("tgamma", &["math.gamma"], 1, Float, Long, Unknown),
    row("isfinite", &["math.isfinite", "numpy.isfinite"], 1, Predicate, Simple, Zero),
    row("isinf", &["math.isinf", "numpy.isinf"], 1, Predicate, Simple, Zero),
    row("isnan", &["math.isnan", "numpy.isnan"], 1, Predicate, Simple, Zero),
    row("signbit", &["numpy.signbit"], 1, Predicate, Simple, Zero),
    row("abs", &["builtins.abs", "numpy.absolute"], 1, Number, Simple, SIGN),
    row("ceil", &["numpy.ceil"], 1, Number, Simple, Zero),
    row("floor", &["numpy.floor"], 1, Number, Simple, Zero),
    row("trunc", &["numpy.trunc"], 1, Number, Simple, Zero),
    row("fmax", &["numpy.fmax"], 2, Number, Simple, CHOICE),
    row("fmin", &["numpy.fmin"], 2, Number, Simple, CHOICE),
    row("fmod", &["numpy.fmod"], 2, Number, Long, Partials(&["1", "rint((r - a) / b)"])),
    row("float_fmod", &["math.fmod"], 2, Float, Long, Partials(&["1", "rint((r - a) / b)"])),
    row("maximum", &["numpy.maximum"], 2, Number, Simple, CHOICE),
    row("minimum", &["numpy.minimum"], 2, Number, Simple, CHOICE),
    row("sign", &["numpy.sign"], 1, Number, Simple, Zero),
    row("degrees", &["math.degrees", "numpy.degrees", "numpy.rad2deg"], 1, Float, Simple, Partials(&["degrees(1)"])),
    row("radians", &["math.radians", "numpy.radians", "numpy.deg2rad"], 1, Float, Simple, Partials(&["radians(1)"])),
    row("heaviside", &["numpy.heaviside"], 2, Float, Simple, Partials(&["0", "1 if a == 0"])),
    row("logaddexp", &["numpy.logaddexp"], 2, Float, Long, Partials(&["exp(a - r) if a != -inf", "exp(b - r) if b != -inf"])),
    row("logaddexp2", &["numpy.logaddexp2"], 2, Float, Long, Partials(&["exp2(a - r) if a != -inf", "exp2(b - r) if b != -inf"])),
    row("gcd", &["numpy.gcd"], 2, Integer, LaneByLane, Zero),
    row("bit_count", &["numpy.bitwise_count"], 1, Integer, Simple, Zero),
    row("mul_hi", &[], 2, Integer, Simple, Zero),
    row("from_float16", &[], 1, Conversion(U32, F32), Moderate, Zero),
    row("to_float16", &[], 1, Conversion(F32, U32), Moderate, Unknown),
    row("from_bfloat16", &[], 1, Conversion(U32, F32), Simple, Zero),
    row("to_bfloat16", &[], 1, Conversion(F32, U32), Moderate, Unknown),
    row("round_to_odd", &[], 1, Number, Moderate, Partials(&["1"])),
    row("stop_gradient", &["granum.stop_gradient"], 1, Number, Simple, Zero),
];
