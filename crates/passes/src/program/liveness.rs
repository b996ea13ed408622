//! Frees memory after its last use.
//!
//! Only uint64 locals hold the addresses of allocations. So before each call that allocates, the
//! program names those of them that it may still read, and the runtime takes back all other memory.
//!
//! ```text
//!                           keep(u)
//! new = allocate(n)   =>    new = allocate(n)
//! ...                       ...
//! u = new                   u = new
//! ```

use std::collections::BTreeSet;

use granum_ir::{Block, ExitId, Kernel, LocalId, Scalar, Service, Stmt, StmtKind};
use rustc_hash::FxHashMap;

pub(super) type Live = BTreeSet<LocalId>;

pub fn free_unused(kernel: &mut Kernel, body: &mut Block) {
    before_calls(kernel, body, &mut |kernel, stmt, live| {
        let StmtKind::Call { service: Service::Allocate { .. } | Service::Library(_), .. } =
            stmt.kind
        else {
            return None;
        };
        let roots = live.iter().map(|&local| kernel.read(local)).collect();
        Some(StmtKind::call(Service::Keep, roots).at(stmt.span))
    });
}

type Visit<'v> = &'v mut dyn FnMut(&mut Kernel, &mut Stmt, &Live) -> Option<Stmt>;

/// Visits each call with the uint64 locals that are live before it. What the visit gives is put in
/// front of the call.
pub(super) fn before_calls(kernel: &mut Kernel, body: &mut Block, visit: Visit) {
    Walk { kernel, exits: FxHashMap::default(), visit, is_visiting: true }
        .block(body, &mut Live::new());
}

struct Walk<'a> {
    kernel: &'a mut Kernel,
    /// What is live after each enclosing statement.
    exits: FxHashMap<ExitId, Live>,
    visit: Visit<'a>,
    is_visiting: bool,
}

impl Walk<'_> {
    /// Turns what is live after a block into what is live before it.
    fn block(&mut self, block: &mut Block, live: &mut Live) {
        for mut stmt in std::mem::take(block).into_iter().rev() {
            self.stmt(&mut stmt, live);
            let before = (self.is_visiting && stmt.is_call())
                .then(|| (self.visit)(self.kernel, &mut stmt, live));
            block.push(stmt);
            block.extend(before.flatten());
        }
        block.reverse();
    }

    fn stmt(&mut self, stmt: &mut Stmt, live: &mut Live) {
        self.exits.extend(stmt.exit().map(|exit| (exit, live.clone())));
        match &mut stmt.kind {
            StmtKind::Exit(exit) => live.clone_from(&self.exits[exit]),
            StmtKind::If { then, otherwise, .. } => {
                let mut other = live.clone();
                self.block(then, live);
                self.block(otherwise, &mut other);
                live.extend(other);
            }
            StmtKind::Scope { body, .. } => self.block(body, live),
            StmtKind::For { body, .. } => self.repeat(body, live),
            StmtKind::Loop { body, .. } => {
                live.clear();
                self.repeat(body, live);
            }
            _ => stmt.assigned().iter().for_each(|local| _ = live.remove(local)),
        }
        let read = self.kernel.exprs.locals_in(&stmt.operands());
        live.extend(read.filter(|&local| self.is_address(local)));
    }

    /// Adds what is live at the top of a trip. One walk finds that, and a second does the visits.
    fn repeat(&mut self, body: &mut Block, live: &mut Live) {
        let (mut at_top, is_visiting) =
            (Live::new(), std::mem::replace(&mut self.is_visiting, false));
        self.block(body, &mut at_top);
        live.extend(at_top);
        self.is_visiting = is_visiting;
        if is_visiting {
            self.block(body, &mut live.clone());
        }
    }

    fn is_address(&self, local: LocalId) -> bool {
        self.kernel.locals[local].ty == Scalar::U64
    }
}
