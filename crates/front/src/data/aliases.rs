//! Makes sure that nobody can tell that a join copied a record or a local array.
//!
//! Python would have one object where the kernel has two. So once either is changed, the other is
//! stale, and reading it is a translation error rather than a wrong answer.

use granum_ir::{ArrayId, Span, Storage};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{ObjectId, Value};

const HELP: &str = "assign a copy, or change the fields or elements instead of rebinding the name";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Thing {
    Object(ObjectId),
    Array(ArrayId),
}

impl Thing {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Object(object) => Some(Self::Object(*object)),
            Value::View(view) => view.arrays().first().copied().map(Self::Array),
            _ => None,
        }
    }
}

type Links = FxHashMap<Thing, Vec<Thing>>;

#[derive(Default)]
pub struct Aliases {
    sources: Links,
    copies: Links,
    /// With the change that each has missed.
    stale: FxHashMap<Thing, Span>,
}

impl Aliases {
    pub fn link(&mut self, copy: Thing, source: Thing) {
        self.sources.entry(copy).or_default().push(source);
        self.copies.entry(source).or_default().push(copy);
        if let Some(&change) = self.stale.get(&source) {
            self.stale.insert(copy, change);
        }
    }

    /// Notes that a loop fills its copies anew after each trip.
    pub fn refresh(&mut self, copies: &[Thing]) {
        copies.iter().for_each(|copy| _ = self.stale.remove(copy));
    }
}

fn reachable(links: &Links, start: Thing) -> FxHashSet<Thing> {
    let (mut found, mut pending) = (FxHashSet::default(), vec![start]);
    while let Some(thing) = pending.pop() {
        pending.extend(links.get(&thing).into_iter().flatten().filter(|&&next| found.insert(next)));
    }
    found
}

impl Translator<'_, '_> {
    fn is_shared(&self, thing: Thing) -> bool {
        let Thing::Array(array) = thing else { return false };
        matches!(self.kernel.arrays[array].storage, Storage::Input(_) | Storage::Scratch { .. })
    }

    pub fn note_change(&mut self, thing: Thing) -> Outcome<()> {
        if self.aliases.sources.is_empty() || self.is_shared(thing) {
            return Ok(());
        }
        let sources = reachable(&self.aliases.sources, thing);
        self.spend(sources.len())?;
        if sources.iter().any(|&source| self.is_shared(source)) {
            return Err(Code::Aliasing
                .says("this changes part of an argument on one path, and a local array on another")
                .help("take a `.copy()` of the part"));
        }
        for other in sources.into_iter().chain(reachable(&self.aliases.copies, thing)) {
            self.aliases.stale.insert(other, self.span);
        }
        Ok(())
    }

    pub fn note_use(&self, thing: Thing) -> Outcome<()> {
        match self.aliases.stale.get(&thing) {
            Some(&change) => Err(Code::Aliasing
                .says("whether this was changed through another name depends on the path taken")
                .also(change, "this may change the same object")
                .help(HELP)),
            None => Ok(()),
        }
    }
}
