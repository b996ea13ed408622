//! Variables and fields, and a log of their changes that lets a branch be undone.
//!
//! The leaves of a variable's value are either fixed or lie in its *homes*: one local for each
//! place in the value and type. So no assignment to one variable can change another.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use granum_ir::{Arena, ExprId, Id, LocalId, Scalar, Span, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::sequences::MAX_WEIGHT;
use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::translator::Translator;
use crate::value::{Path, Value};

pub type CellId = Id<Cell>;

pub struct Cell {
    pub name: Rc<str>,
    pub slot: Slot,
    /// The annotation in force, and where it stands.
    pub declared: Option<(Annotation, Span)>,
    /// For a variable that is read where it may be unassigned, the cell that tells at run time.
    pub is_assigned: Option<CellId>,
    /// Whether a branch that a constant ruled out would have assigned it.
    pub is_excused: bool,
    /// Whether its function has returned, so that joins can ignore it.
    pub is_dead: bool,
}

#[derive(Clone, Debug)]
pub enum Slot {
    Unassigned,
    /// Assigned on some paths only, and not worth tracking unless something reads it.
    Doubtful,
    /// Given values that no one variable can hold, each described and located.
    Conflict(Rc<[(String, Span); 2]>),
    Assigned(Value, Span),
}

impl Slot {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Assigned(value, _) => Some(value),
            _ => None,
        }
    }

    pub fn same_as(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
            && self.value() == other.value()
    }
}

/// How the cells on one path differ from the current state.
pub type Changes = BTreeMap<CellId, Slot>;

/// A place in the value of a cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Home(pub CellId, pub Path);

impl Home {
    pub fn of(cell: CellId) -> Self {
        Self(cell, Path::default())
    }

    pub fn child(self, position: usize) -> Self {
        Self(self.0, self.1.child(position))
    }
}

#[derive(Default)]
pub struct State {
    pub cells: Arena<Cell>,
    /// Each change, with what the cell held before it.
    pub log: Vec<(CellId, Slot)>,
    /// Each annotation, with the one that it replaced.
    pub declarations: Vec<(CellId, Option<(Annotation, Span)>)>,
    /// The lists among the values of unfinished expressions and statements.
    pub held: Vec<Value>,
    homes: FxHashMap<(Home, Scalar), LocalId>,
}

impl State {
    pub fn add(&mut self, name: &str) -> CellId {
        self.cells.push(Cell {
            name: name.into(),
            slot: Slot::Unassigned,
            declared: None,
            is_assigned: None,
            is_excused: false,
            is_dead: false,
        })
    }

    pub fn set(&mut self, cell: CellId, slot: Slot) {
        self.log.push((cell, std::mem::replace(&mut self.cells[cell].slot, slot)));
    }

    pub fn declare(&mut self, cell: CellId, declared: Option<(Annotation, Span)>) {
        self.declarations.push((cell, std::mem::replace(&mut self.cells[cell].declared, declared)));
    }

    /// What a cell holds on a path.
    pub fn slot_on<'x>(&'x self, path: &'x Changes, cell: CellId) -> &'x Slot {
        path.get(&cell).unwrap_or(&self.cells[cell].slot)
    }

    /// What has changed since the log had this length, apart from the cells in `skipped`.
    pub fn changes_since(&self, mark: usize, skipped: Range<usize>) -> Changes {
        let changed = self.log[mark..].iter().map(|(cell, _)| *cell);
        let matters =
            |cell: &CellId| !skipped.contains(&cell.index()) && !self.cells[*cell].is_dead;
        changed.filter(matters).map(|cell| (cell, self.cells[cell].slot.clone())).collect()
    }

    /// Undoes the changes since `mark`, and returns them.
    pub fn rewind(&mut self, mark: usize) -> Changes {
        let changes = self.changes_since(mark, 0..0);
        for (cell, slot) in self.log.drain(mark..).rev() {
            self.cells[cell].slot = slot;
        }
        changes
    }
}

impl Translator<'_, '_> {
    pub fn home_local(&mut self, home: Home, scalar: Scalar) -> LocalId {
        let name = &self.state.cells[home.0].name;
        let homes = &mut self.state.homes;
        *homes.entry((home, scalar)).or_insert_with(|| self.kernel.add_local(name, scalar))
    }

    /// Makes a cell hold a value, as it is.
    pub fn put(&mut self, cell: CellId, value: &Value) {
        self.session.steps = self.session.steps.saturating_add(value.weight(MAX_WEIGHT) / 16);
        let mut moves = Vec::new();
        let held = value.map_leaves(Path::default(), &mut |path, leaf| {
            if self.is_fixed(leaf) {
                return leaf;
            }
            let local = self.home_local(Home(cell, path), self.kernel.exprs.ty(leaf));
            moves.push((local, leaf));
            self.kernel.read(local)
        });
        self.assign_at_once(moves);
        self.state.set(cell, Slot::Assigned(held, self.span));
        if let Some(flag) = self.state.cells[cell].is_assigned {
            let yes = self.boolean(true);
            self.put(flag, &yes);
        }
    }

    /// Assigns locals as if every value were computed before the first assignment.
    pub fn assign_at_once(&mut self, mut moves: Vec<(LocalId, ExprId)>) {
        moves.retain(|(local, value)| self.kernel.exprs.as_local(*value) != Some(*local));
        if moves.len() > 1 {
            let mut written = FxHashSet::default();
            for (local, value) in &mut moves {
                let mut is_clobbered = false;
                self.kernel
                    .exprs
                    .locals(*value, &mut |read| is_clobbered |= written.contains(&read));
                if is_clobbered {
                    *value = self.keep(*value);
                }
                written.insert(*local);
            }
        }
        for (local, value) in moves {
            self.emit(StmtKind::Assign { local, value });
        }
    }

    /// What a cell holds. `subject` names it in a report.
    pub fn get(&self, cell: CellId, subject: impl FnOnce() -> String) -> Outcome<Value> {
        match &self.state.cells[cell].slot {
            Slot::Assigned(Value::Unknown, _) => Err(Stop::Silent),
            Slot::Assigned(value, _) => Ok(value.clone()),
            Slot::Conflict(sides) => {
                let [(first, first_span), (second, second_span)] = &**sides;
                let other = if first == second { "a different one" } else { second };
                let subject = subject();
                Err(Code::TypeConflict
                    .says(format!("{subject} is {first} on one path and {other} on another"))
                    .also(*first_span, format!("this gives {first}"))
                    .also(*second_span, format!("this gives {second}"))
                    .help("give it the same kind of value on every path, or use two names"))
            }
            Slot::Unassigned | Slot::Doubtful => Err(Code::Unassigned
                .says(format!("{} is not assigned on every path to here", subject()))
                .help("assign it before the branch or loop")),
        }
    }
}
