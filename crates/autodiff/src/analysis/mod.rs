//! What is known of a program in normal form.

mod activity;
mod aliases;
mod memory;
mod subscripts;

use granum_ir::{Descriptor, Diagnostic, Element, Service, Stmt, StmtKind, statements};
use granum_passes::analysis::Definitions;
use rustc_hash::FxHashSet;

pub use self::activity::refusal;
pub use self::aliases::Aliases;
pub use self::memory::{Memory, Node, copied, moved};
pub use self::subscripts::{Subscript, Subscripts, has_distinct_elements};
use crate::boundary::Boundary;
use crate::build::Builder;

pub struct Facts {
    pub memory: Memory,
    pub aliases: Aliases,
    active: FxHashSet<Node>,
}

impl Facts {
    pub fn of(b: &Builder, body: &[Stmt], boundary: &Boundary) -> Result<Self, Box<Diagnostic>> {
        let memory = Memory::of(b, body, boundary);
        let active = activity::active(b, &memory, body, boundary)?;
        Ok(Self { aliases: Aliases::of(b, &memory, body, &boundary.library), memory, active })
    }

    /// Whether something has a derivative that matters.
    pub fn is_active(&self, node: Node) -> bool {
        self.active.contains(&node)
    }

    pub fn is_active_element(&self, b: &Builder, element: &Element) -> bool {
        b.kernel.arrays[element.array].element.is_float()
            && self.is_active(self.memory.holder(b, element))
    }

    /// Whether a block may change anything that is active.
    pub fn is_active_code(&self, b: &Builder, block: &[Stmt]) -> bool {
        statements(block).any(|stmt| {
            let is_active_memory =
                |it| self.memory.is_address(it) && self.is_active(self.memory.node(it));
            let calls_numpy =
                matches!(stmt.kind, StmtKind::Call { service: Service::Library(_), .. })
                    && b.locals_in(&stmt.operands()).any(is_active_memory);
            calls_numpy
                || stmt.written().is_some_and(|element| self.is_active_element(b, element))
                || stmt.assigned().iter().any(|&local| self.is_active(Node::Local(local)))
        })
    }
}

/// Each array from outside a block that it stores in, with each that it may load from afterwards.
pub fn loads_after_stores(b: &Builder, block: &[Stmt]) -> FxHashSet<(Descriptor, Descriptor)> {
    let (inside, mut stored, mut pairs) =
        (Definitions::of(b, block, &[]), FxHashSet::<Descriptor>::default(), FxHashSet::default());
    let outer = |element: Option<&Element>| {
        let is_outer = |it: &&Element| b.memory_of(it).is_some_and(|it| !inside.is_assigned(it));
        element.filter(is_outer).map(|element| Descriptor::of(element).0)
    };
    for stmt in statements(block) {
        if let Some(loaded) = outer(stmt.element()).filter(|_| !stmt.assigned().is_empty()) {
            pairs.extend(stored.iter().map(|stored| (stored.clone(), loaded.clone())));
        }
        // In a loop, the stores of one trip come before the loads of the next.
        let done = if stmt.is_loop() { granum_ir::flatten(stmt.alone()) } else { vec![stmt] };
        stored.extend(done.into_iter().filter_map(|it| outer(it.written())));
    }
    pairs
}
