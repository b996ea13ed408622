//! Extents of arguments that a kernel needs as constants, such as the 3 in `d = p[i] - p[j]`.
//!
//! The resolver guards each one that it tells, so another extent gets another translation. It is a
//! lesson: the next attempt imports the array with that axis fixed.

use granum_ir::{Expr, ExprId, Storage};
use rustc_hash::FxHashSet;

use crate::fault::{Outcome, Stop};
use crate::translator::Translator;

/// The longest axis that may become the length of a local array.
pub const MAX_FIXED_EXTENT: usize = 1024;

impl Translator<'_, '_> {
    /// Ends the translation of this code if fixing extents of at most `limit` would make all of
    /// `lengths` constant. The next attempt then finds them so.
    pub fn fix_extents(&mut self, lengths: &[ExprId], limit: usize) -> Outcome<()> {
        let (mut pending, mut seen) = (lengths.to_vec(), FxHashSet::default());
        let mut axes = Vec::new();
        while let Some(expr) = pending.pop() {
            match self.kernel.exprs[expr] {
                _ if !seen.insert(expr) => {}
                Expr::Extent(array, axis) => match self.kernel.arrays[array].storage {
                    Storage::Input(position) => axes.push((position, axis)),
                    _ => return Ok(()),
                },
                Expr::Local(local) => match self.assigned.get(&local) {
                    Some(&value) => pending.push(value),
                    None => return Ok(()),
                },
                Expr::Input(_) | Expr::Team(_) => return Ok(()),
                ref other => pending.extend(other.operands()),
            }
        }
        if axes.is_empty() {
            return Ok(());
        }
        if !self.session.lenient {
            let mut fixed = |&(position, axis): &(usize, usize)| {
                let array = *self.imports.arrays.get(position)?;
                Some(((array, axis), self.session.resolver.extent(array, axis, limit)?))
            };
            let Some(found) = axes.iter().map(&mut fixed).collect::<Option<Vec<_>>>() else {
                return Ok(());
            };
            self.session.lessons.extents.extend(found);
        }
        self.is_incomplete = true;
        Err(Stop::Silent)
    }
}
