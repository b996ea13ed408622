//! Finds the faults of a file's workunits and whole functions without running it.
//!
//! A parameter has the type of its annotation, and is otherwise unknown, as is whatever depends on
//! it. So a fault reported here is one that every launch or call which reaches it would meet.

use granum_ir::{Arena, Diagnostic, Label, Options, Reducer, Severity, Source, Span};

use crate::Refusal;
use crate::entry::attempt;
use crate::fault::{Outcome, Stop};
use crate::function::FunctionState;
use crate::source::annotation::{Annotation, Element};
use crate::source::offline::{OPAQUE, Offline};
use crate::source::syntax::{self, Unparsed};
use crate::state::budget::Budget;
use crate::state::inputs::add_input;
use crate::translator::{Session, Translator, Trees};
use crate::value::{Kind, Num, Value};
use crate::workunit::Workunit;

#[derive(Debug, Default)]
pub struct Findings {
    /// How many workunits the file has.
    pub workunits: usize,
    /// How many whole functions it has.
    pub functions: usize,
    pub diagnostics: Vec<Diagnostic>,
    /// What the diagnostics point into.
    pub sources: Arena<Source>,
}

/// Checks every function of a Python file that is decorated with `workunit`, `jit`,
/// `vectorize` or `guvectorize`.
pub fn check(filename: &str, text: &str) -> Findings {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    crate::on_large_stack(|| match syntax::outline(&text) {
        Ok(module) => check_module(&mut Offline::new(filename, &text, &module, &[])),
        Err(unparsed) => unparsable(filename, &text, unparsed),
    })
}

fn unparsable(filename: &str, text: &str, Unparsed { stop, offset }: Unparsed) -> Findings {
    let mut findings = Findings::default();
    // Newer syntax in a file that has nothing to compile is no concern of granum's.
    let has_functions =
        text.contains("granum") && (text.contains("jit") || text.contains("vectorize"));
    if let (Stop::Fault(fault), true) = (stop, has_functions || text.contains("workunit")) {
        let source = findings.sources.push(Source {
            filename: filename.to_owned(),
            first_line: 1,
            text: text.to_owned(),
        });
        findings.diagnostics.push(Diagnostic {
            severity: Severity::Error,
            code: fault.code.name(),
            message: fault.message,
            primary: Label {
                span: Span { source, start: offset, end: offset + 1 },
                text: fault.label,
            },
            related: Vec::new(),
            help: fault.help,
        });
    }
    findings
}

fn check_module(resolver: &mut Offline) -> Findings {
    let mut compiled = resolver.functions.clone();
    compiled.retain(|found| found.is_workunit || found.decoration.is_some());
    let trees = Trees::new();
    let mut session = Session::new(&trees, true);
    let mut diagnostics: Vec<Diagnostic> = Vec::new();
    for found in &compiled {
        session.budget = Budget::default();
        let outcome = attempt(&mut session, resolver, Options::default(), &mut |translator| {
            translator.function = (!found.is_workunit).then(FunctionState::default);
            if let Some(workunit) = translator.workunit(found.function, found.receiver)
                && let Err(stop) = translator.run_unlaunched(workunit)
            {
                translator.record(stop);
            }
            Ok(())
        });
        if let Err(Refusal::Invalid { diagnostics: mut new, .. }) = outcome {
            new.retain(|new| {
                diagnostics
                    .iter()
                    .all(|known| (known.primary.span, known.code) != (new.primary.span, new.code))
            });
            diagnostics.extend(new);
        }
    }
    let workunits = compiled.iter().filter(|found| found.is_workunit).count();
    Findings {
        workunits,
        functions: compiled.len() - workunits,
        diagnostics,
        sources: session.sources,
    }
}

impl Translator<'_, '_> {
    fn run_unlaunched(&mut self, mut workunit: Workunit) -> Outcome<Value> {
        for (position, &(parameter, annotation)) in workunit.parameters.iter().enumerate() {
            let name = parameter.def.arg.as_str();
            self.ir.kernel.has_teams |= annotation == Annotation::Team;
            let value = match annotation {
                Annotation::Number(ty) => {
                    Num::new(add_input(&mut self.ir.kernel, name, ty.scalar), ty.weak).into()
                }
                Annotation::View { rank: Some(rank), element: element @ Element::Number(_) }
                    if self.is_whole() =>
                {
                    self.import_described(OPAQUE, name, element, rank).into()
                }
                _ if self.is_whole() => Value::Unknown,
                Annotation::View { rank: Some(rank), element: Element::Number(ty) } => {
                    self.add_input_array(None, name, ty.scalar, rank).into()
                }
                Annotation::Accumulator(..) => {
                    // The launch may name a reducer, which gives a plain accumulator members.
                    match annotation {
                        Annotation::Accumulator(Reducer::Sum, Some(_)) => Value::Unknown,
                        _ => Value::Accumulator(self.add_accumulator(name, annotation, None)?),
                    }
                }
                Annotation::Team => Value::group(
                    Kind::Team,
                    [Value::weak(add_input(&mut self.ir.kernel, name, granum_ir::Scalar::I64))],
                ),
                _ => Value::Unknown,
            };
            match position < workunit.room {
                true => workunit.arguments.positional.push(value),
                false => workunit.arguments.keywords.push((name.to_owned(), value)),
            }
        }
        if self.is_whole() {
            return self.inline(workunit.function, workunit.arguments);
        }
        self.run(workunit)
    }
}
