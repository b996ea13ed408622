//! The part of the library that is written in Python, and translated like any helper.
//!
//! Its code sees the modules of [`module`], Python's built-ins and its own top-level names. It has no
//! source of its own in a kernel: its statements and faults take the span of the user's call.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustpython_parser::ast::{Stmt, StmtFunctionDef};

use crate::eval::functions::Function;
use crate::fault::{Code, Outcome};
use crate::source::syntax::{self, Definition};
use crate::translator::Translator;
use crate::value::Value;

const SOURCES: [&str; 16] = [
    include_str!("python.py"),
    include_str!("arrays.py"),
    include_str!("creation.py"),
    include_str!("shapes.py"),
    include_str!("joining.py"),
    include_str!("indexing.py"),
    include_str!("reductions.py"),
    include_str!("sorting.py"),
    include_str!("sets.py"),
    include_str!("ufuncs.py"),
    include_str!("linalg.py"),
    include_str!("lists.py"),
    include_str!("complexes.py"),
    include_str!("slopes.py"),
    include_str!("kokkos.py"),
    include_str!("teams.py"),
];

/// A function's text. It is parsed on first use, since most kernels need few of them or none.
struct Entry {
    text: &'static str,
    tree: std::sync::OnceLock<Option<StmtFunctionDef>>,
}

/// Each function by its name, and each method as `Class.name`.
static ENTRIES: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
    let mut entries = BTreeMap::new();
    for source in SOURCES {
        // The formatter leaves two blank lines after a top-level definition, and one after a method.
        for item in source.split("\n\n\n") {
            let class = item
                .strip_prefix("class ")
                .and_then(|rest| rest.split_once(':'))
                .map(|(name, _)| name);
            for text in item.split("\n\n").map(str::trim_start) {
                let Some(text) = text.find("def ").map(|start| &text[start..]) else { continue };
                let name = text["def ".len()..].split('(').next().unwrap_or_default();
                let name = class.map_or(name.to_owned(), |class| format!("{class}.{name}"));
                entries.insert(name, Entry { text, tree: Default::default() });
            }
        }
    }
    entries
});

fn definition(name: &str) -> Option<Definition<'static>> {
    let entry = ENTRIES.get(name)?;
    let parse = || syntax::parse(entry.text).ok()?.pop().and_then(Stmt::function_def_stmt);
    entry.tree.get_or_init(parse).as_ref().map(Definition::of_def)
}

pub fn module(name: &str) -> Option<&'static str> {
    let modules = [
        ("math", "math"),
        ("cmath", "cmath"),
        ("np", "numpy"),
        ("pk", "granum"),
        ("native", "native"),
    ];
    modules.into_iter().find(|(own, _)| *own == name).map(|(_, module)| module)
}

fn with_prefix(prefix: String) -> impl Iterator<Item = &'static str> {
    ENTRIES.keys().filter_map(move |name| name.strip_prefix(&prefix))
}

pub fn methods(class: &str) -> impl Iterator<Item = &'static str> + use<> {
    with_prefix(format!("{class}."))
}

/// The functions that the prelude adds to a module such as `numpy`.
pub fn functions_of(module: &str) -> impl Iterator<Item = &'static str> + use<> {
    with_prefix(format!("{}_", module.replace('.', "_")))
}

pub fn has_class(name: &str) -> bool {
    ENTRIES.contains_key(&format!("{name}.__init__"))
}

impl Translator<'_, '_> {
    pub fn prelude_item(&mut self, name: &str) -> Option<Value> {
        let definition = definition(name)?;
        Some(self.add_function(Function {
            definition,
            placement: None,
            host: None,
            parent: None,
            defaults: Vec::new(),
        }))
    }

    pub fn call_prelude(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Outcome<Value> {
        let function = self
            .prelude_item(name)
            .ok_or_else(|| Code::Internal.says(format!("the prelude has no `{name}`")))?;
        self.call_with(&function, arguments)
    }
}

#[test]
fn every_definition_is_found_whole() {
    let count = |block: &[Stmt]| block.iter().filter(|stmt| stmt.is_function_def_stmt()).count();
    let mut expected = 0;
    for source in SOURCES {
        let module = syntax::parse(source).ok().unwrap();
        expected += count(&module)
            + module
                .iter()
                .filter_map(Stmt::as_class_def_stmt)
                .map(|class| count(&class.body))
                .sum::<usize>();
        assert!(
            source
                .split("\n\n")
                .skip(1)
                .all(|part| !part.starts_with("    ") || part.starts_with("    def "))
        );
    }
    assert_eq!(ENTRIES.keys().filter_map(|name| definition(name)).count(), expected);
}
