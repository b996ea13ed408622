//! Lexical scopes: which variable a name means in the code that is being translated.
//!
//! Each call and comprehension gets a frame, whose parent is the frame in which its code was
//! written. Frames are never removed, since a closure or generator may outlive its call. One frame
//! is current. The values of the variables are kept in [`Variables`].

use granum_ir::{SourceId, Span};
use rustc_hash::FxHashMap;
use rustpython_parser::text_size::TextRange;

use super::variables::{CellId, Variables};
use crate::HostId;
use crate::source::bindings::Bindings;

/// Where a parsed text lies in its source.
#[derive(Clone, Copy)]
pub struct Placement {
    pub source: SourceId,
    /// What to add, wrapping, to an offset in the tree.
    pub shift: u32,
}

impl Placement {
    pub fn span(self, range: TextRange) -> Span {
        let [start, end] =
            [range.start(), range.end()].map(|at| u32::from(at).wrapping_add(self.shift));
        Span { source: self.source, start, end }
    }
}

/// A position in [`Frames`].
pub type FrameId = usize;

/// The variables of one call or comprehension.
#[derive(Default)]
pub struct Frame<'a> {
    variables: FxHashMap<&'a str, CellId>,
    /// The frame in which the code was written.
    pub parent: Option<FrameId>,
    /// The `Definition::key` of the function.
    key: usize,
    /// `None` in the prelude.
    pub placement: Option<Placement>,
    /// The function of the running program that the code is part of.
    pub host: Option<HostId>,
    /// The functor whose members the code may name without `self.`.
    pub functor: Option<HostId>,
    /// Whether a function or generator that was written here may outlive the call.
    is_captured: bool,
}

/// The frame that is current outside any call. It has no variables.
pub const ROOT: FrameId = 0;

pub struct Frames<'a> {
    all: Vec<Frame<'a>>,
    current: FrameId,
}

impl<'a> Frames<'a> {
    pub fn new() -> Self {
        Self { all: vec![Frame::default()], current: ROOT }
    }

    pub fn current(&self) -> &Frame<'a> {
        &self.all[self.current]
    }

    pub fn current_id(&self) -> FrameId {
        self.current
    }

    /// Whether the current code is the user's own, rather than the prelude's.
    pub fn is_user_code(&self) -> bool {
        self.current().placement.is_some()
    }

    /// Makes a frame current, and returns the one that was.
    pub fn switch_to(&mut self, frame: FrameId) -> FrameId {
        std::mem::replace(&mut self.current, frame)
    }

    /// Adds an empty frame for a call. An inner function has the functor of its parent.
    pub fn add_call(
        &mut self,
        key: usize,
        parent: Option<FrameId>,
        placement: Option<Placement>,
        host: Option<HostId>,
        functor: Option<HostId>,
    ) -> FrameId {
        let functor = parent.map_or(functor, |parent| self.all[parent].functor);
        self.all.push(Frame { parent, key, placement, host, functor, ..Frame::default() });
        self.all.len() - 1
    }

    /// Adds an empty frame for a comprehension that was written in `parent`.
    pub fn add_comprehension(&mut self, parent: FrameId) -> FrameId {
        let Frame { key, placement, host, .. } = self.all[parent];
        self.add_call(key, Some(parent), placement, host, None)
    }

    /// The variable of this name in the current frame, which is made if it is new.
    pub fn add_variable(&mut self, name: &'a str, variables: &mut Variables) -> CellId {
        *self.all[self.current].variables.entry(name).or_insert_with(|| variables.add(name))
    }

    /// Lets joins ignore the variables of the current frame, unless it is captured.
    pub fn end_variables(&self, variables: &mut Variables) {
        if !self.is_captured() {
            self.current().variables.values().for_each(|&cell| variables.kill(cell));
        }
    }

    /// Keeps the visible variables alive for a closure or generator, and returns the frame it sees.
    pub fn capture(&mut self) -> FrameId {
        let mut frame = Some(self.current);
        while let Some(at) = frame {
            self.all[at].is_captured = true;
            frame = self.all[at].parent;
        }
        self.current
    }

    pub fn is_captured(&self) -> bool {
        self.current().is_captured
    }

    fn enclosing(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self.current()), |frame| Some(&self.all[frame.parent?]))
    }

    /// The variable that a name means here.
    pub fn variable(&self, name: &str) -> Option<CellId> {
        self.enclosing().find_map(|frame| frame.variables.get(name).copied())
    }

    pub fn cells_of(&self, bindings: &Bindings) -> Vec<CellId> {
        bindings.assigned.iter().filter_map(|name| self.variable(name)).collect()
    }

    /// The `Definition::key` of the function that a visible variable belongs to.
    pub fn owner(&self, name: &str) -> Option<usize> {
        self.enclosing().find(|frame| frame.variables.contains_key(name)).map(|frame| frame.key)
    }

    pub fn is_in_parent(&self, name: &str) -> bool {
        self.enclosing().nth(1).is_some_and(|parent| parent.variables.contains_key(name))
    }

    /// The names of the visible variables, sorted.
    pub fn names(&self) -> Vec<String> {
        let names = self.enclosing().flat_map(|frame| frame.variables.keys());
        let mut names: Vec<_> = names.map(|&name| name.to_owned()).collect();
        names.sort();
        names
    }
}
