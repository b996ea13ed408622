//! What each variable and field holds on the current path.
//!
//! Each is a [`Cell`]. A cell's value changes only through [`Variables::set`], which keeps an undo
//! log, so a branch can be translated and then rewound to a [`Mark`].
//!
//! The numbers in a cell's value either never change or lie in the cell's own IR locals, one for each
//! [`Home`] and type. So no assignment to one variable can change another.

use std::collections::BTreeMap;
use std::ops::{Index, Range};
use std::rc::Rc;

use granum_ir::{Arena, Id, Kernel, LocalId, Scalar, Span};
use rustc_hash::FxHashMap;

use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::value::{Path, Value};

pub type CellId = Id<Cell>;

/// An annotation, and where it stands.
type Declared = Option<(Annotation, Span)>;

/// A variable, a field of a record, or the result of a call or branch.
pub struct Cell {
    pub name: Rc<str>,
    pub slot: Slot,
    /// The annotation in force.
    pub declared: Declared,
    /// For a variable that is read where it may be unassigned, the cell that tells at run time.
    pub is_assigned: Option<CellId>,
    /// Whether unreachable code assigns it. Reading it unassigned then fails only at run time.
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
    /// Assigned by the trips of the parallel loop here, each of which had its own.
    Private(Span),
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

/// A point in the history of the variables.
#[derive(Clone, Copy)]
pub struct Mark {
    changes: usize,
    declarations: usize,
    cells: usize,
}

impl Mark {
    /// How many cells there were.
    pub fn cells(self) -> usize {
        self.cells
    }
}

#[derive(Default)]
pub struct Variables {
    cells: Arena<Cell>,
    /// Each change, with what the cell held before it.
    log: Vec<(CellId, Slot)>,
    /// Each change of an annotation, with the one that it replaced.
    declarations: Vec<(CellId, Declared)>,
    homes: FxHashMap<(Home, Scalar), LocalId>,
}

impl Index<CellId> for Variables {
    type Output = Cell;

    fn index(&self, cell: CellId) -> &Cell {
        &self.cells[cell]
    }
}

impl Variables {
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

    /// Annotates a cell, until [`Self::undo_declarations`].
    pub fn declare(&mut self, cell: CellId, declared: Declared) {
        self.declarations.push((cell, std::mem::replace(&mut self.cells[cell].declared, declared)));
    }

    /// What a cell holds on a path.
    pub fn slot_on<'x>(&'x self, path: &'x Changes, cell: CellId) -> &'x Slot {
        path.get(&cell).unwrap_or(&self.cells[cell].slot)
    }

    /// Gives a new cell the annotation that it starts with, which is never undone.
    pub fn declare_initially(&mut self, cell: CellId, declared: Declared) {
        self.cells[cell].declared = declared;
    }

    /// Adds the cell that tells at run time whether `cell` is assigned.
    pub fn add_flag(&mut self, cell: CellId) -> CellId {
        let flag = self.add(&format!("has_{}", self.cells[cell].name));
        self.cells[cell].is_assigned = Some(flag);
        flag
    }

    /// The value of the cell that [`Self::add_flag`] added.
    pub fn flag(&self, cell: CellId) -> Option<&Value> {
        self.cells[self.cells[cell].is_assigned?].slot.value()
    }

    /// Notes that unreachable code assigns a cell.
    pub fn excuse(&mut self, cell: CellId) {
        self.cells[cell].is_excused = true;
    }

    /// Marks a cell as dead, so that joins ignore it.
    pub fn kill(&mut self, cell: CellId) {
        self.cells[cell].is_dead = true;
    }

    /// The cells that are not dead and have a value.
    pub fn live(&self) -> impl Iterator<Item = (CellId, &Value)> {
        let live = self.cells.iter().filter(|(_, cell)| !cell.is_dead);
        live.filter_map(|(id, cell)| Some((id, cell.slot.value()?)))
    }

    /// The local for a place and type, which is added to the kernel on first use.
    pub fn home_local(&mut self, home: Home, scalar: Scalar, kernel: &mut Kernel) -> LocalId {
        let name = &self.cells[home.0].name;
        *self.homes.entry((home, scalar)).or_insert_with(|| kernel.add_local(name, scalar))
    }

    /// What a cell holds. `subject` names it in a report.
    pub fn get(&self, cell: CellId, subject: impl FnOnce() -> String) -> Outcome<Value> {
        match &self.cells[cell].slot {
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
            Slot::Private(span) => Err(Code::Accumulator
                .says(format!(
                    "{} is assigned in a parallel loop, so it has no one value after it",
                    subject()
                ))
                .also(*span, "each trip has its own")
                .help("store it in an array, update it with `+=`, `min` or `max`, give the later use another name, or use `range`")),
            Slot::Unassigned | Slot::Doubtful => Err(Code::Unassigned
                .says(format!("{} is not assigned on every path to here", subject()))
                .help("assign it before the branch or loop")),
        }
    }

    pub fn mark(&self) -> Mark {
        let (changes, declarations) = (self.log.len(), self.declarations.len());
        Mark { changes, declarations, cells: self.cells.len() }
    }

    /// Each change since `mark` in order, with what the cell held before it.
    pub fn history(&self, mark: Mark) -> &[(CellId, Slot)] {
        &self.log[mark.changes..]
    }

    /// Whether a cell that existed at `mark` has been set since.
    pub fn has_changed(&self, mark: Mark) -> bool {
        self.history(mark).iter().any(|(cell, _)| cell.index() < mark.cells)
    }

    /// What has changed since `mark`, apart from dead cells and those in `skipped`.
    pub fn changes_since(&self, mark: Mark, skipped: Range<usize>) -> Changes {
        let changed = self.history(mark).iter().map(|(cell, _)| *cell);
        let matters =
            |cell: &CellId| !skipped.contains(&cell.index()) && !self.cells[*cell].is_dead;
        changed.filter(matters).map(|cell| (cell, self.cells[cell].slot.clone())).collect()
    }

    /// Undoes the changes of values since `mark`, and returns them.
    pub fn rewind(&mut self, mark: Mark) -> Changes {
        let changes = self.changes_since(mark, 0..0);
        for (cell, slot) in self.log.drain(mark.changes..).rev() {
            self.cells[cell].slot = slot;
        }
        changes
    }

    /// Undoes the annotations since `mark`, for code that is about to be translated again.
    pub fn undo_declarations(&mut self, mark: Mark) {
        for (cell, declared) in self.declarations.drain(mark.declarations..).rev() {
            self.cells[cell].declared = declared;
        }
    }
}
