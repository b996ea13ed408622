//! Extents of arguments that a kernel needs as constants, such as the 3 in `d = p[i] - p[j]`.
//!
//! The resolver guards each extent that it gives, so another extent gets another translation. The
//! extent is kept in `Lessons`, and the next attempt imports the array with that axis fixed.

use granum_ir::{Expr, ExprId, Storage};
use rustc_hash::FxHashSet;

use crate::HostId;
use crate::fault::Outcome;
use crate::translator::Translator;

/// The longest axis that may become the length of a local array.
pub const MAX_FIXED_EXTENT: usize = 1024;

impl Translator<'_, '_> {
    /// Ends the translation of this code if fixing extents of at most `limit` would make all of
    /// `lengths` constant. The next attempt then finds them so.
    pub fn fix_extents(&mut self, lengths: &[ExprId], limit: usize) -> Outcome<()> {
        let (mut pending, mut seen) = (lengths.to_vec(), FxHashSet::default());
        let (mut axes, mut numbers) = (Vec::new(), Vec::new());
        while let Some(expr) = pending.pop() {
            match self.ir.kernel.exprs[expr] {
                _ if !seen.insert(expr) => {}
                Expr::Extent(array, axis) => match self.ir.kernel.arrays[array].storage {
                    Storage::Input(position) => axes.push((self.inputs.array_at(position), axis)),
                    _ => return Ok(()),
                },
                Expr::Local(local) => match self.ir.last_assigned(local) {
                    Some(value) => pending.push(value),
                    None => return Ok(()),
                },
                Expr::Input(input) if self.is_whole() && !self.ir.ty(expr).is_float() => {
                    match self.extent_behind(input) {
                        Some((array, axis)) => axes.push((Some(array), axis)),
                        None => numbers.extend(self.inputs.number_at(input.index())),
                    }
                }
                Expr::Input(_) | Expr::Team(_) => return Ok(()),
                ref other => pending.extend(other.operands()),
            }
        }
        if axes.is_empty() && numbers.is_empty() {
            return Ok(());
        }
        if !self.session.lenient {
            let mut fixed = |&(array, axis): &(Option<HostId>, usize)| {
                let array = array?;
                Some(((array, axis), self.host.resolver().extent(array, axis, limit)?))
            };
            let Some(found) = axes.iter().map(&mut fixed).collect::<Option<Vec<_>>>() else {
                return Ok(());
            };
            self.session.lessons.extents.extend(found);
            self.session.lessons.constants.extend(numbers);
        }
        Err(self.diagnostics.postpone())
    }
}
