//! Tiling through local memory: a load that a whole row or column of a tile of iterations shares is
//! fetched once, by the work-group together.
//!
//! The pass finds such loads, and makes each read a small array instead. The schedule fills that
//! from local memory in each trip, with a value for each of the work-item's rows or columns.
//!
//! ```text
//! for k in range(n):                   for k in range(n):
//!     s += a[i, k] * b[k, j]     =>        s += from_a[row] * from_b[column]
//! ```

use granum_ir::{ArrayId, Block, Element, ExprId, Kernel, LocalId, Scalar, Stmt, StmtKind};

use crate::analysis::{Definitions, Motion, Place, written_arrays};

/// A load that each trip of an innermost loop makes, and that moves along just one side of the
/// tile.
pub struct SharedLoad {
    /// The loop's.
    pub counter: LocalId,
    /// In terms of the kernel's indices and the loops' counters.
    pub element: Element,
    /// Which of the tile's two indices it moves with.
    pub side: usize,
    /// Whether its trips are neighbours in memory.
    pub is_along_loop: bool,
    local: LocalId,
}

impl SharedLoad {
    /// For a body whose loops make the same trips in every iteration, and do not end early.
    pub fn find(kernel: &mut Kernel, body: &[Stmt], sides: [LocalId; 2]) -> Vec<Self> {
        let (definitions, written) =
            (Definitions::of(&kernel.exprs, body, &[]), written_arrays(body));
        let (mut known, mut found) = (kernel.indices.clone(), Vec::new());
        for stmt in granum_ir::flatten(body) {
            let StmtKind::For { counter, ref body, .. } = stmt.kind else { continue };
            known.push(counter);
            if granum_ir::contains(body, &Stmt::is_loop) || !kernel.layout.is_disjoint {
                continue;
            }
            for stmt in body {
                let StmtKind::Load { local, ref element } = stmt.kind else { continue };
                let element = definitions.expand_element(&mut kernel.exprs, element);
                let read: Vec<_> = kernel.exprs.locals_in(&element.indices).collect();
                let moves = sides.map(|index| read.contains(&index));
                if moves[0] != moves[1]
                    && read.contains(&counter)
                    && read.iter().all(|local| known.contains(local))
                    && kernel.is_input(element.array)
                    && kernel.locals[local].ty != Scalar::Bool
                    && !written.contains(&element.array)
                {
                    let motion = Place::of(kernel, &definitions, &element).motion(kernel, counter);
                    let (side, is_along_loop) = (usize::from(moves[1]), motion == Motion::Along);
                    found.push(Self { counter, element, side, is_along_loop, local });
                }
            }
        }
        found
    }

    /// Makes the load read element `position` of a new array of this length, and gives that array.
    pub fn redirect(
        &self,
        kernel: &mut Kernel,
        body: &mut Block,
        position: ExprId,
        length: usize,
    ) -> ArrayId {
        let fragment = kernel.temporary_for(self.element.array, length);
        let definitions = Definitions::of(&kernel.exprs, body, &[]);
        granum_ir::walk_mut(body, &mut |stmt| {
            let StmtKind::For { counter, body, .. } = &mut stmt.kind else { return };
            for stmt in body.iter_mut().filter(|_| *counter == self.counter) {
                let StmtKind::Load { local, element } = &mut stmt.kind else { continue };
                let expanded = definitions.expand_element(&mut kernel.exprs, element);
                if *local == self.local && expanded == self.element {
                    *element = Element::at(fragment, position);
                }
            }
        });
        fragment
    }
}
