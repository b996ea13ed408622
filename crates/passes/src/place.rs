//! Where an access lies, in terms of the counters around it.
//!
//! It supposes that no index is negative, so it guides choices and proves nothing.

use granum_ir::{Element, ExprId, Exprs, LocalId};
use smallvec::SmallVec;

use crate::{Affine, Definitions};

pub struct Place {
    /// For each axis, with locals replaced by their likely values.
    pub indices: SmallVec<[ExprId; 3]>,
}

impl Place {
    pub fn of(exprs: &mut Exprs, definitions: &Definitions, element: &Element) -> Self {
        let indices = element.indices.iter().map(|&index| definitions.expand(exprs, index));
        Self { indices: indices.collect() }
    }

    pub fn moves_with(&self, exprs: &Exprs, local: LocalId) -> bool {
        self.indices.iter().any(|&index| exprs.reads(index, local))
    }

    /// How far the place moves along `axis` when `local` grows by one.
    pub fn slope(&self, exprs: &Exprs, axis: usize, local: LocalId) -> Option<i64> {
        Affine::of(exprs, self.indices[axis]).slope(exprs, local)
    }
}
