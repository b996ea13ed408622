//! The types of the low IR: numbers, vectors of them, and pointers to either.

use std::fmt;

use crate::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpace {
    /// A work-item's own.
    Private,
    /// Shared by a work-group.
    Local,
    Global,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: usize,
    /// Set if this is a pointer to such values.
    pub space: Option<AddressSpace>,
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::vector(scalar, 1)
    }
}

impl Type {
    /// OpenCL's longest vector. Only the compilers for CPUs take longer ones.
    pub const MOST_STANDARD_LANES: usize = 16;

    pub const fn vector(scalar: Scalar, lanes: usize) -> Self {
        Self { scalar, lanes, space: None }
    }

    /// The type that holds a number in memory, where a boolean is a byte.
    pub fn stored(scalar: Scalar) -> Self {
        if scalar == Scalar::Bool { Scalar::U8 } else { scalar }.into()
    }

    /// As many lanes of another number.
    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn lane(self) -> Self {
        self.with_lanes(1)
    }

    pub fn half(self) -> Self {
        self.with_lanes(self.lanes / 2)
    }

    pub fn signed(self) -> Self {
        self.with(self.scalar.signed())
    }

    pub fn unsigned(self) -> Self {
        self.with(self.scalar.unsigned())
    }

    /// What comparing two such values gives. For vectors that is a mask, whose lanes are as wide as
    /// theirs and hold 0 or -1.
    pub fn truth(self) -> Self {
        if self.is_vector() { self.signed() } else { Scalar::Bool.into() }
    }

    pub fn pointer(self, space: AddressSpace) -> Self {
        Self { space: Some(space), ..self }
    }

    pub fn pointee(self) -> Self {
        Self { space: None, ..self }
    }

    pub fn is_pointer(self) -> bool {
        self.space.is_some()
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1 && !self.is_pointer()
    }

    pub fn is_integer(self) -> bool {
        self.scalar.is_integer() && !self.is_pointer()
    }

    /// The size of a value that is not a pointer.
    pub fn bytes(self) -> usize {
        self.scalar.bytes() * self.lanes
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(space) = self.space {
            write!(f, "{} *", format!("{space:?}").to_lowercase())?;
        }
        write!(f, "{}", self.scalar)?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}
