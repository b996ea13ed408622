//! Refuses code whose result would change because a join copied a record or a local array.
//!
//! Python would have one object where the kernel has two. So once either is changed, the other is
//! stale, and reading it is a translation error rather than a wrong answer.

use granum_ir::{ArrayId, Span, Storage};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, ObjectId, Value};

const HELP: &str = "assign a copy, or change the fields or elements instead of rebinding the name";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Thing {
    Object(ObjectId),
    Array(ArrayId),
}

type Links = FxHashMap<Thing, Vec<Thing>>;

#[derive(Default)]
pub struct Aliases {
    sources: Links,
    copies: Links,
    /// The things that are out of date, each with the span of the change to its copy or source.
    stale: FxHashMap<Thing, Span>,
    /// Lists, each with an array that it should refer to but holds a copy of.
    items: Vec<(Thing, Thing)>,
}

impl Aliases {
    pub fn link(&mut self, copy: Thing, source: Thing) {
        self.sources.entry(copy).or_default().push(source);
        self.copies.entry(source).or_default().push(copy);
        if let Some(&change) = self.stale.get(&source) {
            self.stale.insert(copy, change);
        }
    }

    pub fn link_item(&mut self, list: Thing, source: Thing) {
        if !self.items.contains(&(list, source)) {
            self.items.push((list, source));
        }
    }

    pub fn with_sources(&self, thing: Thing) -> Vec<Thing> {
        reachable(&self.sources, thing).into_iter().chain([thing]).collect()
    }

    /// Whether one is a copy of the other.
    pub fn are_linked(&self, a: Thing, b: Thing) -> bool {
        reachable(&self.sources, a).contains(&b) || reachable(&self.sources, b).contains(&a)
    }

    /// Counts the stale things and copied list items that pass the test. If a pass over a loop
    /// raises the count, the next trip may read something stale, so the loop needs another pass.
    pub fn count_hazards(&self, is_old: impl Fn(Thing) -> bool) -> usize {
        let links = self.items.iter().filter(|&&(list, source)| is_old(list) && is_old(source));
        links.count() + self.stale.keys().filter(|&&thing| is_old(thing)).count()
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
    pub fn thing_of(&self, value: &Value) -> Option<Thing> {
        let view = match value {
            Value::Object(object) => return Some(Thing::Object(*object)),
            Value::View(view) => view,
            Value::Group(Kind::Rows { pool, .. }, _) => self.pool_numbers(*pool),
            _ => return None,
        };
        view.arrays().first().copied().map(Thing::Array)
    }

    /// As [`Self::note_change`], for a store that a list which refers to the array would see too.
    pub fn note_store(&mut self, thing: Thing) -> Outcome<()> {
        for (list, source) in self.aliases.items.clone() {
            if list == thing && self.is_shared(source) {
                return Err(Code::Aliasing
                    .says("this may change part of an argument that was put into a list")
                    .help("put a `.copy()` of the part into the list"));
            }
            if list == thing || source == thing {
                self.aliases.stale.insert(if list == thing { source } else { list }, self.ir.span);
            }
        }
        self.note_change(thing)
    }

    fn is_shared(&self, thing: Thing) -> bool {
        let Thing::Array(array) = thing else { return false };
        matches!(
            self.ir.kernel.arrays[array].storage,
            Storage::Input(_) | Storage::Scratch { .. } | Storage::Heap
        )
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
            self.aliases.stale.insert(other, self.ir.span);
        }
        Ok(())
    }

    pub fn note_use(&mut self, thing: Thing) -> Outcome<()> {
        let Some(&change) = self.aliases.stale.get(&thing) else { return Ok(()) };
        // Lists of one pool need no copy where paths join.
        for copy in reachable(&self.aliases.copies, thing).into_iter().chain([thing]) {
            self.pool_with_sources(copy);
        }
        Err(Code::Aliasing
            .says("whether this was changed through another name depends on the path taken")
            .also(change, "this may change the same object")
            .help(HELP))
    }
}
