//! Blocks of distributed views: arrays with a global shape, of which one box is stored here.
//!
//! Indices are global and never count from the end. Their checks are affine, so the bounds proof
//! removes them like any other.

use granum_ir::{BinaryOp::*, ExprId};

use crate::HostId;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::value::{Value, View};

/// The member that holds a block's elements, and that marks its class.
const ELEMENTS: &str = "_granum_held";

impl Translator<'_, '_> {
    pub fn is_block(&mut self, object: HostId) -> bool {
        self.class_of(&Value::Host(object))
            .is_some_and(|class| class.fields().iter().any(|field| field.name == ELEMENTS))
    }

    pub fn block(&mut self, object: HostId, name: &str) -> Outcome<View> {
        let mut view = self.part_view(object, name, ELEMENTS)?;
        let (first, shape) =
            (self.part(object, name, "_first")?, self.part(object, name, "shape")?);
        let (first, shape) = (self.items(&first)?, self.items(&shape)?);
        for (axis, (first, extent)) in view.axes.iter_mut().zip(first.iter().zip(&shape)) {
            let (first, origin) = (self.integer(first)?, &mut view.origin[axis.along]);
            *origin = self.ir.op(Sub, *origin, first);
            axis.held = Some([first, axis.length]);
            axis.length = self.integer(extent)?;
        }
        Ok(View { name: name.into(), ..view })
    }

    /// Checks that a block holds `index`, to which `part` has just advanced along `axis`.
    pub fn require_held(&mut self, part: &View, axis: usize, index: ExprId) {
        let axis = part.axes[axis];
        let Some([first, count]) = axis.held.filter(|_| self.ir.kernel.options.check_bounds) else {
            return;
        };
        let (at, zero) = (part.origin[axis.along], self.ir.int(0));
        let (is_past_start, is_before_end) = (self.ir.op(Le, zero, at), self.ir.op(Lt, at, count));
        let (holds, end) =
            (self.ir.op(And, is_past_start, is_before_end), self.ir.op(Add, first, count));
        let (along, name) = (axis.along, part.name_in_failure());
        let text = format!(
            "index {{}} is out of bounds for axis {along} of `{name}`, \
             of which this rank holds range({{}}, {{}})"
        );
        self.require(holds, "IndexError", &text, &[index, first, end]);
    }
}
