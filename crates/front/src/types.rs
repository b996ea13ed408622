//! The types of numbers. An operation's type follows NumPy 2's rules, widened where those overflow.

use std::fmt;

use granum_ir::Scalar::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    /// A Python `bool`, `int` or `float`, which adapts to a NumPy operand.
    pub weak: bool,
}

impl Type {
    pub const BOOL: Self = Self { scalar: Bool, weak: true };
    pub const INT: Self = Self { scalar: I64, weak: true };
    pub const FLOAT: Self = Self { scalar: F64, weak: true };

    pub const fn strong(scalar: Scalar) -> Self {
        Self { scalar, weak: false }
    }

    /// The type that holds values of both types.
    pub fn join(self, other: Self) -> Self {
        let scalar = match (self.weak, other.weak) {
            (true, false) => adapt(self.scalar, other.scalar),
            (false, true) => adapt(other.scalar, self.scalar),
            _ => promote(self.scalar, other.scalar),
        };
        Self { scalar, weak: self.weak && other.weak }
    }

    /// The type in which integer arithmetic on this type happens.
    pub fn widened(self) -> Self {
        if self.scalar.bytes() < 4 { Self { scalar: I64, ..self } } else { self }
    }

    pub fn floating(self) -> Self {
        if self.scalar.is_float() { self } else { Self { scalar: F64, ..self } }
    }
}

fn adapt(weak: Scalar, strong: Scalar) -> Scalar {
    match (weak, strong) {
        (_, F32) | (I64, U64) => strong,
        _ => promote(weak, strong),
    }
}

/// `np.promote_types`.
fn promote(a: Scalar, b: Scalar) -> Scalar {
    let holds = |wide: Scalar, narrow: Scalar| match (wide.is_float(), narrow.is_float()) {
        (true, true) => narrow.bytes() <= wide.bytes(),
        (true, false) => narrow.bytes() < wide.bytes(),
        (false, true) => false,
        (false, false) => wide.range().0 <= narrow.range().0 && narrow.range().1 <= wide.range().1,
    };
    let by_size = [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F32];
    by_size.into_iter().find(|&wide| holds(wide, a) && holds(wide, b)).unwrap_or(F64)
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::INT => "int",
            Self::FLOAT => "float",
            _ => self.scalar.name(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Float16,
    Bfloat16,
}

impl Half {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Float16 => "float16",
            Self::Bfloat16 => "bfloat16",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Float16, Self::Bfloat16].into_iter().find(|half| half.name() == name)
    }

    /// The least and greatest value, the spacing at 1 and the least normal number.
    pub(crate) fn limits(self) -> [f64; 4] {
        let (fraction_bits, greatest_exponent) = match self {
            Self::Float16 => (10, 15),
            Self::Bfloat16 => (7, 127),
        };
        let power = |exponent| f64::powi(2.0, exponent);
        let greatest = (2.0 - power(-fraction_bits)) * power(greatest_exponent);
        [-greatest, greatest, power(-fraction_bits), power(1 - greatest_exponent)]
    }
}

/// The type of the elements of an array of real numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RealType {
    Scalar(Scalar),
    Half(Half),
}

impl RealType {
    /// From NumPy's name for it, such as `int32` or `bfloat16`.
    pub fn from_name(name: &str) -> Option<Self> {
        Scalar::from_name(name).map(Self::Scalar).or_else(|| Half::from_name(name).map(Self::Half))
    }

    /// The type in which the IR holds it in memory.
    pub(crate) fn stored(self) -> Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::Half(_) => Scalar::U16,
        }
    }
}
