//! Follows addresses through a program, to learn which may be equal at each loop, and which loads
//! read memory that is overwritten later.
//!
//! The order of statements counts here. So two arrays that are swapped at each step stay distinct,
//! and filling a new array overwrites nothing that was read from the one before it.
//!
//! Arguments are taken to be distinct, which the derivative checks when it starts.

use std::collections::{BTreeMap, BTreeSet};

use granum_front::{LibraryCall, Structure};
use granum_ir::{ExprId, LocalId, Service, Stmt, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Memory, Node, copied};
use crate::build::{Builder, Locals};

#[derive(Default)]
pub struct Aliases {
    /// The results of the loads whose elements may change afterwards.
    overwritten: Locals,
    /// By the first counter of a loop or a launch, the addresses that may be equal at its start.
    pairs: FxHashMap<LocalId, FxHashSet<(LocalId, LocalId)>>,
}

impl Aliases {
    pub fn of(b: &Builder, memory: &Memory, body: &[Stmt], library: &[LibraryCall]) -> Self {
        let mut walk = Walk { b, memory, library, found: Self::default() };
        walk.block(body, &mut State::default());
        walk.found
    }

    pub fn is_overwritten(&self, loaded: LocalId) -> bool {
        self.overwritten.contains(&loaded)
    }

    /// For two addresses from outside a `For` or a launch.
    pub fn may_alias(&self, b: &Builder, stmt: &Stmt, first: ExprId, second: ExprId) -> bool {
        let pairs = stmt.assigned().first().and_then(|counter| self.pairs.get(counter));
        let pair = b.as_local(first).zip(b.as_local(second));
        first == second || pairs.zip(pair).is_none_or(|(pairs, pair)| pairs.contains(&pair))
    }
}

/// What an address may have in common with others.
#[derive(Clone, Default, PartialEq)]
struct Shared {
    equals: BTreeSet<LocalId>,
    /// The loads that may have read its memory.
    readers: BTreeSet<LocalId>,
}

#[derive(Clone, Default, PartialEq)]
struct State(BTreeMap<LocalId, Shared>);

impl State {
    /// Makes a local hold any of some addresses, or else a new one.
    fn assign(&mut self, local: LocalId, sources: &[LocalId]) {
        let mut new = Shared::default();
        for source in sources {
            let known = self.0.entry(*source).or_default();
            new.equals.extend(known.equals.iter().chain([source]));
            new.readers.extend(&known.readers);
        }
        new.equals.remove(&local);
        for other in self.0.remove(&local).unwrap_or_default().equals {
            self.0.entry(other).or_default().equals.remove(&local);
        }
        new.equals.iter().for_each(|&it| _ = self.0.entry(it).or_default().equals.insert(local));
        self.0.insert(local, new);
    }

    fn join(&mut self, other: Self) {
        for (local, Shared { equals, readers }) in other.0 {
            let own = self.0.entry(local).or_default();
            own.equals.extend(equals);
            own.readers.extend(readers);
        }
    }
}

struct Walk<'a> {
    b: &'a Builder,
    memory: &'a Memory,
    library: &'a [LibraryCall],
    found: Aliases,
}

impl Walk<'_> {
    fn block(&mut self, block: &[Stmt], state: &mut State) {
        block.iter().for_each(|stmt| self.stmt(stmt, state));
    }

    fn store(&mut self, address: LocalId, state: &State) {
        self.found.overwritten.extend(state.0.get(&address).iter().flat_map(|it| &it.readers));
    }

    fn stmt(&mut self, stmt: &Stmt, state: &mut State) {
        if let Some(address) = stmt.written().and_then(|element| self.b.memory_of(element)) {
            self.store(address, state);
        }
        match &stmt.kind {
            StmtKind::Load { local, element } => {
                match (self.b.memory_of(element), self.memory.holder(self.b, element)) {
                    (Some(address), Node::Memory(_)) => {
                        let equals = state.0.entry(address).or_default().equals.clone();
                        for address in equals.into_iter().chain([address]) {
                            state.0.entry(address).or_default().readers.insert(*local);
                        }
                    }
                    (None, _) if !self.b.kernel.is_private(element.array) => {}
                    _ => _ = self.found.overwritten.insert(*local),
                }
            }
            StmtKind::Call { service: Service::Library(call), arguments, .. }
                if self.library[*call].result == Structure::None =>
            {
                self.b.locals_in(arguments).for_each(|address| self.store(address, state));
            }
            StmtKind::If { then, otherwise, .. } => {
                let mut other = state.clone();
                self.block(then, state);
                self.block(otherwise, &mut other);
                state.join(other);
            }
            // No iteration overwrites what another reads, so one stands for all.
            StmtKind::Nested(nested) => {
                self.note_pairs(stmt, state);
                self.block(&nested.body, state);
            }
            StmtKind::For { body, .. } | StmtKind::Loop { body, .. } => {
                self.note_pairs(stmt, state);
                loop {
                    let mut after = state.clone();
                    self.block(body, &mut after);
                    after.join(state.clone());
                    if std::mem::replace(state, after) == *state {
                        break;
                    }
                }
            }
            _ => {}
        }
        if let Some(&local) = stmt.assigned().first().filter(|&&it| self.memory.is_address(it)) {
            let value = stmt.as_assignment().map(|(_, value)| value);
            state.assign(local, &value.map_or(Vec::new(), |value| copied(self.b, value)));
        }
    }

    fn note_pairs(&mut self, stmt: &Stmt, state: &State) {
        let Some(&counter) = stmt.assigned().first() else { return };
        let elements = granum_ir::statements(stmt.alone()).filter_map(Stmt::element);
        let used: Locals = elements.filter_map(|element| self.b.memory_of(element)).collect();
        let pairs = self.found.pairs.entry(counter).or_default();
        for &first in &used {
            let may_equal = |second: &&LocalId| {
                state.0.get(&first).is_some_and(|it| it.equals.contains(second))
                    || [first, **second].iter().all(|&it| self.memory.node(it) == Node::Lists)
            };
            pairs.extend(used.iter().filter(may_equal).map(|&second| (first, second)));
        }
    }
}
