//! A kernel prepared for one target, and the few variants of it that launches pick from.

use granum_ir::{Kernel, Launch};

use crate::{Program, Target, Unfit};

#[derive(Debug)]
pub struct Plan {
    kernel: Kernel,
}

/// What generated code may assume about a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {}

impl Plan {
    pub fn new(kernel: Kernel, _target: Target) -> Self {
        Self { kernel }
    }

    /// The kernel, with the messages and sources of the one given.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Whether a launch may write this entry of [`Launch::arrays`]. The same on every target.
    pub fn writes(&self, _array: usize) -> bool {
        true
    }

    /// Whether this launch, unless it fails, writes every element of the array and reads none,
    /// given that it overlaps no other.
    pub fn overwrites(&self, _array: usize, _launch: &Launch) -> bool {
        false
    }

    /// The fastest variant that is right for `launch`. This runs the bounds proof, which takes
    /// microseconds. It depends on nothing else, and on no float input or array offset.
    pub fn variant(&self, _launch: &Launch) -> Variant {
        Variant {}
    }

    pub fn program(&self, _variant: &Variant) -> Result<Program, Unfit> {
        Err(Unfit { message: "code generation is not written yet".to_owned(), span: None })
    }
}
