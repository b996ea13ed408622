//! C names for variables.
//!
//! A name from the kernel starts with a letter and ends in one underscore. No keyword, built-in or
//! macro of OpenCL does, and neither does any name that a schedule makes up.

use granum_ir::Id;
use granum_ir::low::Variable;
use rustc_hash::FxHashMap;

const LONGEST_STEM: usize = 40;

/// The names in scope. Variables that would share one are numbered.
#[derive(Default)]
pub(crate) struct Names {
    given: FxHashMap<Id<Variable>, String>,
    /// The plain name of each variable in scope, in order, and how many have each.
    stack: Vec<String>,
    counts: FxHashMap<String, usize>,
}

/// The ASCII words of a name, joined by single underscores.
pub(crate) fn stem(python: &str) -> String {
    let words = python.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("_");
    if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        stem.insert(0, 'v');
    }
    stem.truncate(LONGEST_STEM);
    stem.trim_end_matches('_').to_owned()
}

impl Names {
    pub fn declare(&mut self, id: Id<Variable>, variable: &Variable) -> String {
        let Variable { name, is_from_kernel } = variable;
        let plain = if *is_from_kernel { stem(name) + "_" } else { name.clone() };
        let count = self.counts.entry(plain.clone()).or_default();
        *count += 1;
        let name = match *count {
            1 => plain.clone(),
            // A stem has no double underscore, so this cannot be another variable's plain name.
            count if *is_from_kernel => format!("{plain}_{count}_"),
            count => format!("{plain}_{count}"),
        };
        self.stack.push(plain);
        self.given.insert(id, name.clone());
        name
    }

    pub fn get(&self, id: Id<Variable>) -> &str {
        &self.given[&id]
    }

    /// How many variables are in scope.
    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    /// Frees the names of the variables declared since [`Self::depth`] gave `depth`.
    pub fn release(&mut self, depth: usize) {
        for plain in self.stack.drain(depth..) {
            self.counts.entry(plain).and_modify(|count| *count -= 1);
        }
    }
}
