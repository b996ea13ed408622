//! C types and literals.

use std::fmt;

use granum_ir::{Const, Scalar};

/// A scalar type, or a vector of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CType {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl CType {
    pub fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    /// The type that holds a value in memory.
    pub fn stored(scalar: Scalar) -> Self {
        Self::of(if scalar == Scalar::Bool { Scalar::U8 } else { scalar })
    }

    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn lane(self) -> Self {
        Self::of(self.scalar)
    }

    pub fn signed(self) -> Self {
        self.with(self.scalar.signed())
    }

    pub fn unsigned(self) -> Self {
        self.with(self.scalar.unsigned())
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// A vector literal whose lanes are given by `lane`.
    pub fn build(self, lane: impl FnMut(usize) -> String) -> String {
        format!("({self})({})", (0..self.lanes).map(lane).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for CType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.scalar {
            Scalar::Bool => "bool",
            Scalar::I8 => "char",
            Scalar::I16 => "short",
            Scalar::I32 => "int",
            Scalar::I64 => "long",
            Scalar::U8 => "uchar",
            Scalar::U16 => "ushort",
            Scalar::U32 => "uint",
            Scalar::U64 => "ulong",
            Scalar::F32 => "float",
            Scalar::F64 => "double",
        })?;
        if self.is_vector() { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}

/// An expression of exactly the constant's type and bits, safe to use as any operand.
pub(crate) fn literal(value: Const) -> String {
    let ty = CType::of(value.ty());
    let text = match (value.as_int(), ty.scalar) {
        (_, Scalar::Bool) => value.to_string(),
        (None, _) if value.as_f64().is_finite() => value.to_string(),
        (None, _) => format!("as_{ty}(({}){:#x})", ty.unsigned(), value.bits()),
        (Some(least), Scalar::I64) if least == i64::MIN.into() => "LONG_MIN".to_owned(),
        (Some(least), Scalar::I32) if least == i32::MIN.into() => "INT_MIN".to_owned(),
        (Some(int), Scalar::I64) => format!("{int}L"),
        (Some(int), Scalar::U64) => format!("{int}UL"),
        (Some(int), Scalar::I32) => format!("{int}"),
        (Some(int), Scalar::U32) => format!("{int}U"),
        (Some(int), _) => format!("(({ty}){int})"),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}
