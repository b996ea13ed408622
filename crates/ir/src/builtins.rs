//! The table of built-in functions: their Python names, how they are typed, and what they cost.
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

#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// Qualified Python names that mean exactly this function.
    pub python: &'static [&'static str],
    pub arity: usize,
    pub typing: Typing,
    pub cost: Cost,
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
) -> Builtin {
    Builtin { name, python, arity, typing, cost }
}

use Cost::{LaneByLane, Long, Moderate, Simple};
use Typing::{Conversion, Float, Integer, Number, Predicate};

// `math.floor`, `math.ceil`, `math.trunc` and `round` give integers, so they are not listed here:
// the front end converts the result of the row for floats.
#[rustfmt::skip]
pub static BUILTINS: &[Builtin] = &[
    row("acos", &["math.acos", "numpy.arccos"], 1, Float, Long),
    row("acosh", &["math.acosh", "numpy.arccosh"], 1, Float, Long),
    row("asin", &["math.asin", "numpy.arcsin"], 1, Float, Long),
    row("asinh", &["math.asinh", "numpy.arcsinh"], 1, Float, Long),
    row("atan", &["math.atan", "numpy.arctan"], 1, Float, Long),
    row("atan2", &["math.atan2", "numpy.arctan2"], 2, Float, Long),
    row("atanh", &["math.atanh", "numpy.arctanh"], 1, Float, Long),
    row("cbrt", &["math.cbrt", "numpy.cbrt"], 1, Float, Long),
    row("copysign", &["math.copysign", "numpy.copysign"], 2, Float, Simple),
    row("cos", &["math.cos", "numpy.cos"], 1, Float, Long),
    row("cosh", &["math.cosh", "numpy.cosh"], 1, Float, Long),
    row("erf", &["math.erf"], 1, Float, Long),
    row("erfc", &["math.erfc"], 1, Float, Long),
    row("exp", &["math.exp", "numpy.exp"], 1, Float, Long),
    row("exp2", &["math.exp2", "numpy.exp2"], 1, Float, Long),
    row("expm1", &["math.expm1", "numpy.expm1"], 1, Float, Long),
    row("fabs", &["math.fabs", "numpy.fabs"], 1, Float, Simple),
    row("fma", &["math.fma"], 3, Float, Simple),
    row("hypot", &["math.hypot", "numpy.hypot"], 2, Float, Long),
    row("lgamma", &["math.lgamma"], 1, Float, Long),
    row("log", &["math.log", "numpy.log"], 1, Float, Long),
    row("log10", &["math.log10", "numpy.log10"], 1, Float, Long),
    row("log1p", &["math.log1p", "numpy.log1p"], 1, Float, Long),
    row("log2", &["math.log2", "numpy.log2"], 1, Float, Long),
    row("nextafter", &["math.nextafter", "numpy.nextafter"], 2, Float, Long),
    row("pow", &["math.pow"], 2, Float, Long),
    row("remainder", &["math.remainder"], 2, Float, LaneByLane),
    row("rint", &["numpy.rint"], 1, Float, Simple),
    row("round", &[], 1, Float, Simple),
    row("rsqrt", &[], 1, Float, Moderate),
    row("sin", &["math.sin", "numpy.sin"], 1, Float, Long),
    row("sinh", &["math.sinh", "numpy.sinh"], 1, Float, Long),
    row("sqrt", &["math.sqrt", "numpy.sqrt"], 1, Float, Moderate),
    row("tan", &["math.tan", "numpy.tan"], 1, Float, Long),
    row("tanh", &["math.tanh", "numpy.tanh"], 1, Float, Long),
    row("tgamma", &["math.gamma"], 1, Float, Long),
    row("isfinite", &["math.isfinite", "numpy.isfinite"], 1, Predicate, Simple),
    row("isinf", &["math.isinf", "numpy.isinf"], 1, Predicate, Simple),
    row("isnan", &["math.isnan", "numpy.isnan"], 1, Predicate, Simple),
    row("signbit", &["numpy.signbit"], 1, Predicate, Simple),
    row("abs", &["builtins.abs", "numpy.absolute"], 1, Number, Simple),
    row("ceil", &["numpy.ceil"], 1, Number, Simple),
    row("floor", &["numpy.floor"], 1, Number, Simple),
    row("trunc", &["numpy.trunc"], 1, Number, Simple),
    row("fmax", &["numpy.fmax"], 2, Number, Simple),
    row("fmin", &["numpy.fmin"], 2, Number, Simple),
    row("fmod", &["numpy.fmod"], 2, Number, Long),
    row("float_fmod", &["math.fmod"], 2, Float, Long),
    row("maximum", &["numpy.maximum"], 2, Number, Simple),
    row("minimum", &["numpy.minimum"], 2, Number, Simple),
    row("sign", &["numpy.sign"], 1, Number, Simple),
    row("degrees", &["math.degrees", "numpy.degrees", "numpy.rad2deg"], 1, Float, Simple),
    row("radians", &["math.radians", "numpy.radians", "numpy.deg2rad"], 1, Float, Simple),
    row("heaviside", &["numpy.heaviside"], 2, Float, Simple),
    row("logaddexp", &["numpy.logaddexp"], 2, Float, Long),
    row("logaddexp2", &["numpy.logaddexp2"], 2, Float, Long),
    row("gcd", &["numpy.gcd"], 2, Integer, LaneByLane),
    row("bit_count", &["numpy.bitwise_count"], 1, Integer, Simple),
    row("mul_hi", &[], 2, Integer, Simple),
    row("from_float16", &[], 1, Conversion(U32, F32), Moderate),
    row("to_float16", &[], 1, Conversion(F32, U32), Moderate),
    row("from_bfloat16", &[], 1, Conversion(U32, F32), Simple),
    row("to_bfloat16", &[], 1, Conversion(F32, U32), Moderate),
    row("round_to_odd", &[], 1, Number, Moderate),
];
