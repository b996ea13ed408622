//! Fuses statements: in a whole function, an array stays deferred even after it gets a name.
//!
//! ```text
//! d = x - y
//! return (d * d).sum()        one loop, and no memory for `d`
//! ```
//!
//! That is a guess. It is wrong if the array is changed or paths join, or if its operands may be
//! written before it is used. It does not pay if the array is used in a loop, or is costly and used
//! twice. The place that names it then goes into `Lessons`, and the next attempt computes it there.

use granum_ir::{Block, Span};

use super::deferred::{CHEAP_WEIGHT, Rule, deferred};
use super::layouts::Site;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::value::{Birth, Kind, Path, Value, View};

/// Larger expressions are computed where they are named, which bounds the size of each loop.
const MOST_PARTS: usize = 400;
const MOST_CHEAP_USES: usize = 4;

/// A point in the translation: how many writes and allocations came before it.
#[derive(Clone, Copy)]
pub struct Time {
    writes: usize,
    births: usize,
}

struct Name {
    site: Site,
    time: Time,
    loop_depth: usize,
    most_uses: usize,
    uses: Vec<(Span, Vec<Span>)>,
}

#[derive(Default)]
pub struct Naming {
    names: Vec<Name>,
    writes: Vec<Birth>,
    births: usize,
    /// How many of the user's loops are open.
    pub loop_depth: usize,
    /// Whether the code is translated only to learn its type or its size.
    is_trial: bool,
}

impl Naming {
    pub fn now(&self) -> Time {
        Time { writes: self.writes.len(), births: self.births }
    }

    pub fn next_birth(&mut self) -> Birth {
        self.births += 1;
        Birth::Allocation(self.births)
    }

    pub fn note_write(&mut self, view: &View) {
        self.writes.extend((!self.is_trial).then(|| view.birth()));
    }

    /// Whether any of these views, which existed at `time`, may have been written since.
    pub fn has_written(&self, time: Time, views: &[&View]) -> bool {
        let is_old = |written: &&Birth| **written <= Birth::Allocation(time.births);
        let mut written = self.writes[time.writes..].iter().filter(is_old);
        written.any(|written| views.iter().any(|view| written.may_be(view.birth())))
    }
}

impl Translator<'_, '_> {
    /// Translates the code for one element, and keeps it out of the open block.
    pub fn on_trial<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::replace(&mut self.naming.is_trial, true);
        self.paths.open_branch();
        let outcome = self.in_launch(|this| this.capture(translate));
        self.paths.close_branch();
        self.naming.is_trial = outer;
        outcome
    }

    /// What a variable of a whole function holds for an array that has no memory yet.
    pub fn name_array(&mut self, array: &Value, name: &str) -> Outcome<Value> {
        let site = self.site(name);
        if self.session.lessons.computed.contains(&site) || array.weight(MOST_PARTS) >= MOST_PARTS {
            let array = self.force(array)?;
            return Ok(self.renamed(array, name));
        }
        let weight = self.weight(array);
        let most_uses = match array.deferred() {
            None => usize::MAX,
            Some(_) if weight <= CHEAP_WEIGHT => MOST_CHEAP_USES,
            Some(_) => 1,
        };
        let (time, loop_depth) = (self.naming.now(), self.naming.loop_depth);
        self.naming.names.push(Name { site, time, loop_depth, most_uses, uses: Vec::new() });
        let rule = Value::group(Kind::Name(self.naming.names.len() - 1), []);
        let sample = self.on_trial(|this| this.any_element(array)).1?;
        let sample = sample
            .map_leaves(Path::default(), &mut |_, leaf| self.ir.constant(self.ir.ty(leaf), 1));
        let shape = self.lengths_of(array);
        Ok(deferred(rule, sample, &shape, vec![array.clone()]))
    }

    /// Gives a new array the name of its first variable, for messages.
    pub fn renamed(&mut self, array: Value, name: &str) -> Value {
        match array {
            Value::View(view) if &*view.name == "array" && view.root.is_some() => {
                name.clone_into(&mut self.ir.kernel.arrays[view.arrays()[0]].name);
                View { name: name.into(), ..View::clone(&view) }.into()
            }
            other => other,
        }
    }

    /// Notes that elements of a named array are computed here.
    pub(super) fn note_consumption(&mut self, name: usize, array: &Value) {
        let naming = &mut self.naming;
        if naming.is_trial {
            return;
        }
        let (user, own) = ((self.ir.span, self.calls.spans()), &mut naming.names[name]);
        if !own.uses.contains(&user) {
            own.uses.push(user);
        }
        let own = &naming.names[name];
        if own.uses.len() > own.most_uses
            || (array.deferred().is_some() && naming.loop_depth > own.loop_depth)
            || naming.has_written(own.time, &array.views())
        {
            self.session.lessons.computed.insert(own.site);
        }
    }

    /// If a value is a named array or part of one, lets the next attempt compute that where it is
    /// named. Tells whether it is.
    pub fn learn_to_compute(&mut self, value: &Value) -> bool {
        match value.deferred().map(|deferred| (deferred.rule, deferred.operands)) {
            Some((Rule::Select(_), [whole])) => self.learn_to_compute(whole),
            Some((Rule::Name(name), [inner])) => {
                // With two names, the first one computes it and the second then finds a view.
                if !self.learn_to_compute(inner) {
                    self.session.lessons.computed.insert(self.naming.names[name].site);
                }
                true
            }
            _ => false,
        }
    }
}
