//! Which type an operation on two numbers has: NumPy 2's rules, widened where those overflow.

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
