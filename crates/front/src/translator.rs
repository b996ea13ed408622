//! The state of one attempt at a translation, and the means to emit statements and report faults.
//!
//! A few facts come to light too late for the code already emitted, such as that a list of
//! integers will be given a float. They are kept as [`Lessons`], and the attempt is repeated.

use std::rc::Rc;

use granum_ir::{
    Arena, BinaryOp, Block, Const, Diagnostic, Expr, ExprId, Exprs, Kernel, Label, LocalId,
    Message, MessageId, MessageKind, Options, Piece, Scalar, Severity, Source, SourceId, Span,
    Stmt, StmtKind,
};
use rustc_hash::FxHashMap;
use rustpython_parser::ast;
use rustpython_parser::text_size::TextRange;

use crate::control::comprehension::Generator;
use crate::control::flow::{Flow, Target};
use crate::control::state::State;
use crate::control::widening::Sources;
use crate::data::aliases::Aliases;
use crate::data::arrays::LocalArrays;
use crate::data::layouts::Layouts;
use crate::data::records::Object;
use crate::eval::functions::{Function, Parsed};
use crate::eval::host::Imports;
use crate::eval::inline::Activation;
use crate::eval::names::{Frame, FrameId};
use crate::fault::{Code, Outcome, Stop};
use crate::library::teams::TeamContext;
use crate::pykokkos::Legacy;
use crate::reductions::accumulators::Running;
use crate::value::{Path, Value};
use crate::{HostId, Notes, Resolver};

/// How many expressions and statements a kernel may have once its calls are inlined.
const MAX_STEPS: usize = 2_000_000;
/// How deep expressions, blocks and calls may nest, all together.
const MAX_DEPTH: usize = 3000;
const MAX_DIAGNOSTICS: usize = 50;
/// How many calls a report shows on the way to a fault.
const MAX_CALLERS_SHOWN: usize = 4;

pub type Trees = typed_arena::Arena<Vec<ast::Stmt>>;

/// What outlives an attempt.
pub struct Session<'a> {
    pub resolver: &'a mut dyn Resolver,
    pub trees: &'a Trees,
    pub parsed: FxHashMap<u64, Option<Parsed<'a>>>,
    pub sources: Arena<Source>,
    /// The faults of functions that cannot be parsed, which only the first attempt meets.
    pub unparsed: Vec<Diagnostic>,
    pub lessons: Lessons<'a>,
    /// Whether what the resolver cannot describe is unknown, rather than a mistake.
    pub lenient: bool,
    pub steps: usize,
}

#[derive(Default, Clone, PartialEq)]
pub struct Lessons<'a> {
    /// By function, the variables that are read where they may be unassigned.
    pub doubtful: FxHashMap<usize, Vec<&'a str>>,
    /// How to make each list.
    pub lists: Layouts,
    /// The loops whose counter picks among values that are not numbers, and that are written out.
    pub unrolled: Vec<Span>,
    /// The extents that are constants, by array and axis.
    pub extents: FxHashMap<(HostId, usize), usize>,
    /// The class of the generator behind `pk.rand`, if the kernel calls that.
    pub generator: Option<HostId>,
}

impl<'a> Session<'a> {
    pub fn new(resolver: &'a mut dyn Resolver, trees: &'a Trees, lenient: bool) -> Self {
        let (parsed, sources, unparsed, lessons) = Default::default();
        Self { resolver, trees, parsed, sources, unparsed, lessons, lenient, steps: 0 }
    }
}

pub struct Translator<'a, 's> {
    pub session: &'s mut Session<'a>,
    pub kernel: Kernel,
    /// The statements of the innermost open block.
    pub block: Block,
    /// The user's code that is being translated.
    pub span: Span,
    pub depth: usize,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether some code was left out for a later attempt to translate.
    pub is_incomplete: bool,
    pub flow: Flow,
    /// How many branches and loops are open.
    pub conditions: usize,
    /// The latest value assigned to each local.
    pub assigned: FxHashMap<LocalId, ExprId>,
    pub sources: Sources,
    pub targets: Vec<Target>,
    /// The open loops over short constant ranges, each with the local of its variable.
    pub short_loops: Vec<(Span, LocalId)>,
    pub state: State,
    pub frames: Vec<Frame<'a>>,
    pub frame: FrameId,
    pub calls: Vec<Activation>,
    pub functions: Vec<Function<'a>>,
    pub generators: Vec<Generator<'a>>,
    pub labels: FxHashMap<Rc<str>, usize>,
    pub objects: Arena<Object>,
    pub accumulators: Vec<Running>,
    pub notes: Notes,
    /// The launch's arguments, by the name of their parameter.
    pub arguments: Vec<(String, Value)>,
    pub local_arrays: LocalArrays,
    pub aliases: Aliases,
    pub imports: Imports,
    pub team: TeamContext,
    pub legacy: Legacy,
}

impl<'a, 's> Translator<'a, 's> {
    pub fn new(session: &'s mut Session<'a>, options: Options) -> Self {
        let span = Span { source: SourceId::new(0), start: 0, end: 0 };
        Self {
            session,
            kernel: Kernel::new(String::new(), span, options),
            block: Block::new(),
            span,
            depth: 0,
            diagnostics: Vec::new(),
            is_incomplete: false,
            flow: Flow::Live,
            conditions: 0,
            assigned: FxHashMap::default(),
            sources: Sources::default(),
            targets: Vec::new(),
            short_loops: Vec::new(),
            state: State::default(),
            frames: vec![Frame::default()],
            frame: 0,
            calls: Vec::new(),
            functions: Vec::new(),
            generators: Vec::new(),
            labels: FxHashMap::default(),
            objects: Arena::default(),
            accumulators: Vec::new(),
            notes: Notes::default(),
            arguments: Vec::new(),
            local_arrays: LocalArrays::default(),
            aliases: Aliases::default(),
            imports: Imports::default(),
            team: TeamContext::default(),
            legacy: Legacy::default(),
        }
    }

    /// Where a range of the current function lies. The prelude's code lies at the call that led to it.
    pub fn span_of(&self, range: TextRange) -> Span {
        self.frames[self.frame].placement.map_or(self.span, |placement| placement.span(range))
    }

    /// Translates the code at `range`, and records its fault if it has one.
    pub fn at<T>(
        &mut self,
        range: TextRange,
        translate: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let (outer, inner) = (self.span, self.span_of(range));
        self.span = inner;
        self.depth += 1;
        let outcome =
            self.spend(1).and_then(|()| translate(self)).map_err(|stop| self.record(stop));
        self.depth -= 1;
        self.span = outer;
        outcome
    }

    /// Counts a step of a recursion that follows values, which unlike syntax may lead in a circle.
    pub fn nested_in<T>(&mut self, translate: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.depth += 1;
        let outcome = self.spend(1).and_then(|()| translate(self));
        self.depth -= 1;
        outcome
    }

    /// Counts work, so that no source can keep the translator busy for long.
    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.session.steps = self.session.steps.saturating_add(steps);
        let excess = if self.depth > MAX_DEPTH {
            self.session.steps = usize::MAX;
            format!("expressions, blocks and calls nest more than {MAX_DEPTH} deep")
        } else if self.session.steps > MAX_STEPS {
            format!("the kernel has more than {MAX_STEPS} operations once its calls are inlined")
        } else {
            return Ok(());
        };
        Err(match self.diagnostics.iter().any(|known| known.code == Code::TooLarge.name()) {
            true => Stop::Silent,
            false => Code::TooLarge.says(excess).help("use loops, or split the kernel in two"),
        })
    }

    /// Turns a fault into a diagnostic at the current span.
    pub fn record(&mut self, stop: Stop) -> Stop {
        // Code is never left out without a report, even if granum has lost the reason.
        self.is_incomplete |= matches!(stop, Stop::Silent) && self.diagnostics.is_empty();
        let Stop::Fault(fault) = stop else { return stop };
        let is_repeat =
            |known: &Diagnostic| known.primary.span == self.span && known.code == fault.code.name();
        if self.diagnostics.len() < MAX_DIAGNOSTICS && !self.diagnostics.iter().any(is_repeat) {
            let mut related = fault.related;
            related.extend(self.callers().take(MAX_CALLERS_SHOWN).map(|call| Label {
                span: call.span,
                text: format!(
                    "in this call of `{}`",
                    self.functions[call.function].definition.name
                ),
            }));
            self.diagnostics.push(Diagnostic {
                severity: Severity::Error,
                code: fault.code.name(),
                message: fault.message,
                primary: Label { span: self.span, text: fault.label },
                related,
                help: fault.help,
            });
        }
        Stop::Silent
    }

    /// Goes on after a fault, with an unknown value.
    pub fn recover(&mut self, outcome: Outcome<Value>) -> Outcome<Value> {
        match outcome.map_err(|stop| self.record(stop)) {
            Err(Stop::Silent) => Ok(Value::Unknown),
            other => other,
        }
    }

    /// The calls of the user's functions that are in progress, innermost first.
    pub fn callers(&self) -> impl Iterator<Item = &Activation> {
        let calls = self.calls.iter().skip(1).rev();
        calls.filter(|call| self.functions[call.function].placement.is_some())
    }

    pub fn exprs(&mut self) -> &mut Exprs {
        &mut self.kernel.exprs
    }

    pub fn int(&mut self, value: i64) -> ExprId {
        self.kernel.exprs.int(value)
    }

    pub fn constant(&mut self, scalar: Scalar, value: i128) -> ExprId {
        self.kernel.exprs.constant(Const::int(scalar, value))
    }

    pub fn op(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        self.kernel.exprs.binary(op, a, b)
    }

    /// `a op b` for a constant of `a`'s type.
    pub fn op_with(&mut self, op: BinaryOp, a: ExprId, b: i128) -> ExprId {
        let b = self.constant(self.kernel.exprs.ty(a), b);
        self.op(op, a, b)
    }

    pub fn boolean(&mut self, value: bool) -> Value {
        Value::weak(self.kernel.exprs.bool(value))
    }

    pub fn emit(&mut self, kind: StmtKind) {
        self.session.steps = self.session.steps.saturating_add(1);
        if let StmtKind::Assign { local, value } = kind {
            self.assigned.insert(local, value);
        }
        self.sources.note(&kind);
        self.block.push(Stmt { kind, span: self.span });
    }

    /// Collects what `translate` emits instead of adding it to the open block.
    pub fn capture<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let (outer, held) = (std::mem::take(&mut self.block), self.state.held.len());
        let result = translate(self);
        self.state.held.truncate(held);
        (std::mem::replace(&mut self.block, outer), result)
    }

    /// Emits the statement that gives a new local its value, and reads that local.
    pub fn define(
        &mut self,
        name: &str,
        scalar: Scalar,
        statement: impl FnOnce(LocalId) -> StmtKind,
    ) -> ExprId {
        let local = self.kernel.add_local(name, scalar);
        self.emit(statement(local));
        self.kernel.read(local)
    }

    /// Whether an expression has the same value everywhere in an iteration.
    pub fn is_fixed(&self, expr: ExprId) -> bool {
        use Expr::*;
        matches!(self.kernel.exprs[expr], Const(_) | Input(_) | Extent(..) | Team(_))
    }

    /// The present value of an expression, whatever is assigned later.
    pub fn keep(&mut self, value: ExprId) -> ExprId {
        if self.is_fixed(value) {
            return value;
        }
        self.define("t", self.kernel.exprs.ty(value), |local| StmtKind::Assign { local, value })
    }

    /// An expression that is cheap to use several times.
    pub fn share(&mut self, value: ExprId) -> ExprId {
        if self.kernel.exprs.as_local(value).is_some() { value } else { self.keep(value) }
    }

    pub fn keep_value(&mut self, value: &Value) -> Value {
        match value {
            Value::Num(num) if num.literal.is_some() => value.clone(),
            _ => value.map_leaves(Path::default(), &mut |_, leaf| self.keep(leaf)),
        }
    }

    pub fn share_value(&mut self, value: &Value) -> Value {
        match value {
            Value::Num(num) if num.literal.is_some() => value.clone(),
            _ => value.map_leaves(Path::default(), &mut |_, leaf| self.share(leaf)),
        }
    }

    pub fn message(&mut self, kind: MessageKind, pieces: Vec<Piece>) -> MessageId {
        let callers = self.callers().map(|call| call.span).collect();
        self.kernel.messages.push(Message { kind, pieces, span: self.span, callers })
    }

    /// Raises a built-in exception unless `holds`. Each `{}` in `text` shows one of the int64 `values`.
    pub fn require(
        &mut self,
        holds: ExprId,
        exception: &'static str,
        text: &str,
        values: &[ExprId],
    ) {
        if self.kernel.exprs.as_int(holds) != Some(1) {
            let failure = self.implied(exception, text);
            self.emit(StmtKind::Check { holds, failure, values: values.to_vec() });
        }
    }

    /// The message of a failure that the language implies, with `{}` for each int64 value.
    pub fn implied(&mut self, exception: &'static str, text: &str) -> MessageId {
        let mut pieces = Vec::new();
        for (at, part) in text.split("{}").enumerate() {
            let value = |position| Piece::Value { position, ty: Scalar::I64 };
            pieces.extend(at.checked_sub(1).map(value));
            pieces.push(Piece::Text(part.to_owned()));
        }
        self.message(MessageKind::Implied(exception), pieces)
    }
}
