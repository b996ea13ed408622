//! Python functions as values: those of the running program, which are parsed once, and closures.

use granum_ir::Span;
use rustpython_parser::ast;
use rustpython_parser::text_size::TextRange;

use crate::fault::{Code, Outcome, Stop};
use crate::source::syntax::{self, Definition, MAX_FUNCTION_BYTES, Unparsed};
use crate::state::frames::{Frame, FrameId, Placement};
use crate::state::variables::CellId;
use crate::translator::Translator;
use crate::value::Value;
use crate::{FunctionSource, HostId};

pub type Parsed<'a> = (Definition<'a>, Placement);

#[derive(Clone)]
pub struct Function<'a> {
    pub definition: Definition<'a>,
    /// `None` in the prelude.
    pub placement: Option<Placement>,
    pub host: Option<HostId>,
    /// For a function written inside a kernel, the frame that it sees and its default values.
    pub parent: Option<FrameId>,
    pub defaults: Vec<(&'a str, CellId)>,
}

impl<'a> Translator<'a, '_> {
    pub fn add_function(&mut self, function: Function<'a>) -> Value {
        self.functions.push(function);
        Value::Function(self.functions.len() - 1)
    }

    /// A function of the running program.
    pub fn host_function(&mut self, host: HostId, source: &FunctionSource) -> Outcome<Value> {
        if !self.session.parsed.contains_key(&source.identity) {
            let parsed = self.parse_function(source);
            self.session.parsed.insert(source.identity, parsed);
        }
        let (definition, placement) = self.session.parsed[&source.identity].ok_or(Stop::Silent)?;
        let (placement, host) = (Some(placement), Some(host));
        Ok(self.add_function(Function {
            definition,
            placement,
            host,
            parent: None,
            defaults: Vec::new(),
        }))
    }

    fn parse_function(&mut self, function: &FunctionSource) -> Option<Parsed<'a>> {
        let text = function.source.text.get(function.start as usize..function.end as usize);
        let text = text.unwrap_or_default();
        let source = self.session.sources.push(function.source.clone());
        // A lambda may span lines inside brackets that are not part of it.
        let is_lambda = text.starts_with("lambda");
        let placement = Placement { source, shift: function.start.wrapping_sub(is_lambda.into()) };
        let at_start = |stop| Unparsed { stop, offset: is_lambda.into() };
        let tree = if text.len() > MAX_FUNCTION_BYTES {
            let excess =
                format!("this function has more than {MAX_FUNCTION_BYTES} bytes of source");
            Err(at_start(Code::TooLarge.says(excess).help("keep large tables in arrays")))
        } else if is_lambda {
            syntax::parse(&format!("({text})"))
        } else {
            syntax::parse(text)
        };
        let definition = tree.and_then(|tree| match self.session.trees.alloc(tree).first() {
            Some(ast::Stmt::FunctionDef(def)) => Ok(Definition::of_def(def)),

            Some(stmt @ ast::Stmt::AsyncFunctionDef(_)) => {
                Err(at_start(crate::eval::unsupported::statement(stmt)))
            }
            other => other
                .and_then(|stmt| stmt.as_expr_stmt()?.value.as_lambda_expr())
                .map(Definition::of_lambda)
                .ok_or_else(|| at_start(Code::Syntax.says("this is not the source of a function"))),
        });
        let Unparsed { stop, offset } = match definition {
            Ok(definition) => return Some((definition, placement)),
            Err(unparsed) => unparsed,
        };
        let span = placement.span(TextRange::at(offset.into(), 1.into()));
        let known = self.diagnostics.count();
        self.diagnostics.record(stop, span, &self.calls);
        self.session.unparsed.extend(self.diagnostics.take_after(known));
        None
    }

    /// A `def` or `lambda` inside a kernel.
    pub fn closure(&mut self, definition: Definition<'a>) -> Outcome<Value> {
        let mut defaults = Vec::new();
        for parameter in definition.named() {
            if let Some(default) = &parameter.default {
                let (value, cell) = (self.expr(default)?, self.variables.add(&parameter.def.arg));
                self.assign_cell(cell, &value)?;
                defaults.push((parameter.def.arg.as_str(), cell));
            }
        }
        let parent = Some(self.frames.capture());
        let Frame { placement, host, .. } = *self.frames.current();
        Ok(self.add_function(Function { definition, placement, host, parent, defaults }))
    }

    /// The span of a function's name, or of the word `lambda`.
    pub fn heading(&self, function: usize) -> Span {
        let Function { definition, placement, .. } = &self.functions[function];
        placement.map_or(self.ir.span, |placement| {
            let span = placement.span(definition.range);
            let text = &self.session.sources[span.source].text;
            let rest = text.get(span.start as usize..).unwrap_or_default();
            let length = if rest.starts_with("lambda") { Some(6) } else { rest.find(['(', '\n']) };
            Span { end: span.start + length.unwrap_or(0) as u32, ..span }
        })
    }
}
