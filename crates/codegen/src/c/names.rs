//! C names for the user's names.
//!
//! Each starts with a letter and ends in one underscore. No keyword, built-in or macro of OpenCL
//! does, and neither does any name that granum makes up.

use granum_ir::{ArrayId, InputId, LocalId};
use rustc_hash::FxHashMap;

use super::Printer;

const LONGEST_STEM: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Named {
    Local(LocalId),
    Array(ArrayId),
    Input(InputId),
}

#[derive(Default)]
pub(super) struct Names {
    given: FxHashMap<Named, String>,
    uses: FxHashMap<String, usize>,
}

/// The ASCII words of a name, joined by single underscores.
pub(super) fn stem(python: &str) -> String {
    let words = python.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("_");
    if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        stem.insert(0, 'v');
    }
    stem.truncate(LONGEST_STEM);
    stem.trim_end_matches('_').to_owned()
}

impl Names {
    fn get(&mut self, thing: Named, python: &str) -> String {
        let name = self.given.entry(thing).or_insert_with(|| {
            let stem = stem(python);
            let uses = self.uses.entry(stem.clone()).or_default();
            *uses += 1;
            // A stem has no double underscore, so a numbered name cannot be another's plain one.
            if *uses == 1 { format!("{stem}_") } else { format!("{stem}__{uses}_") }
        });
        name.clone()
    }
}

impl Printer<'_> {
    pub fn local_name(&mut self, local: LocalId) -> String {
        self.names.get(Named::Local(local), &self.kernel.locals[local].name)
    }

    pub fn array_name(&mut self, array: ArrayId) -> String {
        self.names.get(Named::Array(array), &self.kernel.arrays[array].name)
    }

    pub(super) fn input_name(&mut self, input: InputId) -> String {
        self.names.get(Named::Input(input), &self.kernel.inputs[input].name)
    }
}
