//! What a kernel does to its arrays as a whole.

use granum_ir::{ArrayId, Element, Kernel, Launch, Stmt, StmtKind, Storage};
use rustc_hash::FxHashSet;

use super::Definitions;

/// Each two accesses of a block to one array that are not both loads, with the earlier one first. A
/// store is paired with itself too, since it meets itself in another trip unless it moves.
pub(crate) fn conflicting_pairs(block: &[Stmt]) -> Vec<[&Element; 2]> {
    let accesses =
        granum_ir::statements(block).filter_map(|it| Some((it.element()?, it.is_load())));
    let (accesses, mut pairs) = (Vec::from_iter(accesses), Vec::new());
    for (position, &(second, second_loads)) in accesses.iter().enumerate() {
        for &(first, first_loads) in &accesses[..=position] {
            if first.array == second.array && !(first_loads && second_loads) {
                pairs.push([first, second]);
            }
        }
    }
    pairs
}

/// The arrays in which a block may change an element.
pub fn written_arrays(block: &[Stmt]) -> FxHashSet<ArrayId> {
    let mut written = FxHashSet::default();
    granum_ir::walk(block, &mut |stmt| written.extend(stmt.written().map(|element| element.array)));
    written
}

/// The statements that use the launch's arrays, with their elements.
pub fn input_accesses<'a>(kernel: &Kernel, block: &'a [Stmt]) -> Vec<(&'a Stmt, &'a Element)> {
    let all = granum_ir::statements(block).filter_map(|it| Some((it, it.element()?)));
    all.filter(|(_, element)| kernel.is_input(element.array)).collect()
}

/// The arrays that a loop's body uses and that no other code can see: the private ones, and the work
/// arrays if the body is what makes them.
pub fn own_arrays(kernel: &Kernel, body: &[Stmt]) -> FxHashSet<ArrayId> {
    let allocates = granum_ir::contains(body, &Stmt::is_call);
    let is_own = |&array: &ArrayId| {
        kernel.is_private(array) || allocates && kernel.arrays[array].storage == Storage::Work
    };
    granum_ir::statements(body).filter_map(Stmt::array).filter(is_own).collect()
}

/// Whether a statement, or one inside it, does something that running the iteration again would
/// repeat.
pub fn has_effect(kernel: &Kernel, stmt: &Stmt) -> bool {
    let writes = |stmt: &Stmt| stmt.written().is_some_and(|it| !kernel.is_private(it.array));
    stmt.contains(|stmt| stmt.is_print() || writes(stmt))
}

/// The input arrays that are never read, and in which every iteration stores at its own indices.
#[derive(Debug)]
pub struct Coverage {
    /// A position in `Launch::arrays`, and the axis of the range for each axis of the array.
    arrays: Vec<(usize, Vec<usize>)>,
}

impl Coverage {
    pub fn of(kernel: &mut Kernel) -> Self {
        let definitions =
            Definitions::of(&kernel.exprs, &kernel.body, &kernel.accumulator_locals());
        let is_read = |stmt: &&Stmt| !matches!(stmt.kind, StmtKind::Store { .. });
        let read: FxHashSet<_> =
            granum_ir::statements(&kernel.body).filter(is_read).filter_map(Stmt::array).collect();
        let mut arrays = Vec::new();
        // No exit leaves the outermost block, so each of its statements runs.
        for element in kernel.body.iter().filter_map(Stmt::written) {
            let axis_of = |&index| {
                let index = definitions.expand(&mut kernel.exprs, index);
                kernel.indices.iter().position(|&local| kernel.exprs.as_local(index) == Some(local))
            };
            if let Some(axes) = element.indices.iter().map(axis_of).collect::<Option<Vec<_>>>()
                && axes.iter().collect::<FxHashSet<_>>().len() == axes.len()
                && let Storage::Input(position) = kernel.arrays[element.array].storage
                && !read.contains(&element.array)
            {
                arrays.push((position, axes));
            }
        }
        Self { arrays }
    }

    /// Whether a launch that does not fail stores in every element of this entry of its arrays.
    pub fn is_whole(&self, array: usize, launch: &Launch) -> bool {
        let spans = |(&axis, &extent): (&usize, &i64)| launch.space.bounds[axis] == (0, extent);
        launch.space.size() > 0
            && (self.arrays.iter().filter(|entry| entry.0 == array))
                .any(|(_, axes)| axes.iter().zip(&launch.arrays[array].extents).all(spans))
    }
}
