//! The state of one attempt at a translation, and the basic operations that need several of its parts.
//!
//! A few facts come to light too late for the code already emitted, such as that a list of
//! integers will be given a float. They are kept as [`Lessons`], and the attempt is repeated.

use std::rc::Rc;

use granum_ir::{
    Arena, ArrayId, Block, Diagnostic, ExprId, LocalId, Message, MessageId, MessageKind, Options,
    Piece, Scalar, Source, Span, StmtKind,
};
use rustc_hash::{FxHashMap, FxHashSet};
use rustpython_parser::ast;
use rustpython_parser::text_size::TextRange;

use crate::control::comprehension::Generator;
use crate::data::aliases::Aliases;
use crate::data::arrays::LocalArrays;
use crate::data::growing::Growing;
use crate::data::layouts::{Layouts, Site};
use crate::data::naming::Naming;
use crate::data::sequences::MAX_WEIGHT;
use crate::data::structure::Structure;
use crate::eval::functions::{Function, Parsed};
use crate::eval::host::Imports;
use crate::fault::{Code, Outcome, Stop};
use crate::function::FunctionState;
use crate::library::teams::TeamContext;
use crate::pykokkos::Legacy;
use crate::reductions::accumulators::Running;
use crate::state::budget::Budget;
use crate::state::builder::Builder;
use crate::state::calls::CallStack;
use crate::state::diagnostics::Diagnostics;
use crate::state::frames::Frames;
use crate::state::inputs::Inputs;
use crate::state::lookups::Lookups;
use crate::state::paths::Paths;
use crate::state::places::{Place, Places};
use crate::state::records::Object;
use crate::state::variables::{CellId, Home, Slot, Variables};
use crate::value::{Path, Value};
use crate::{Half, HostId, Notes, Resolver};

pub type Trees = typed_arena::Arena<Vec<ast::Stmt>>;

/// What outlives an attempt.
pub struct Session<'a> {
    pub trees: &'a Trees,
    pub parsed: FxHashMap<u64, Option<Parsed<'a>>>,
    pub sources: Arena<Source>,
    /// The faults of functions that cannot be parsed, which only the first attempt meets.
    pub unparsed: Vec<Diagnostic>,
    pub lessons: Lessons<'a>,
    /// Whether what the resolver cannot describe is unknown, rather than a mistake.
    pub lenient: bool,
    pub budget: Budget,
}

#[derive(Default, Clone, PartialEq)]
pub struct Lessons<'a> {
    /// By function, the variables that are read where they may be unassigned.
    pub doubtful: FxHashMap<usize, Vec<&'a str>>,
    /// How to make each list.
    pub lists: Layouts,
    /// The loops whose counter picks among values that are not numbers, and that must be unrolled.
    pub unrolled: Vec<Span>,
    /// The extents that are constants, by array and axis.
    pub extents: FxHashMap<(HostId, usize), usize>,
    /// The class of the generator behind `pk.rand`, if the kernel calls that.
    pub generator: Option<HostId>,
    /// The integer arguments of a whole function that are compiled in, such as an axis.
    pub constants: FxHashSet<HostId>,
    /// Where a named array must be computed at once: see `data::naming`.
    pub computed: FxHashSet<Site>,
    /// Whether even small arrays must be work arrays, because a variable holds several shapes or
    /// several long arrays.
    pub needs_work_arrays: bool,
    /// The lists that must be able to grow, and the items of each that can.
    pub growing: FxHashSet<Site>,
    pub items: FxHashMap<Site, Structure>,
    /// The `prange` loops that must stay serial, each with the reason.
    pub serial_loops: Vec<(Span, String)>,
}

impl<'a> Session<'a> {
    pub fn new(trees: &'a Trees, lenient: bool) -> Self {
        let (parsed, sources, unparsed, lessons, budget) = Default::default();
        Self { trees, parsed, sources, unparsed, lessons, lenient, budget }
    }
}

pub struct Translator<'a, 's> {
    pub session: &'s mut Session<'a>,
    pub ir: Builder,
    pub variables: Variables,
    pub frames: Frames<'a>,
    pub calls: CallStack<'a>,
    pub paths: Paths,
    pub diagnostics: Diagnostics,
    pub host: Lookups<'s>,
    pub inputs: Inputs,

    // The tables that values point into.
    pub functions: Vec<Function<'a>>,
    pub generators: Vec<Generator<'a>>,
    pub labels: FxHashMap<Rc<str>, usize>,
    pub objects: Arena<Object>,
    pub accumulators: Vec<Running>,

    // The state of single features.
    /// The open loops over short constant ranges, each with the local of its variable.
    pub short_loops: Vec<(Span, LocalId)>,
    /// The lists among the values of unfinished expressions and statements.
    pub held: Vec<Value>,
    /// The origins of the constants in the expression being translated.
    pub origins: u64,
    /// The arrays of uint16 that hold 16-bit floats.
    pub halves: FxHashMap<ArrayId, Half>,
    pub notes: Notes,
    /// The launch's arguments, by the name of their parameter.
    pub arguments: Vec<(String, Value)>,
    pub local_arrays: LocalArrays,
    pub aliases: Aliases,
    pub naming: Naming,
    pub places: Places,
    pub growing: Vec<Growing>,
    /// The heap array through which lists hold each type of word.
    pub list_words: Vec<ArrayId>,
    /// `None` in a workunit.
    pub function: Option<FunctionState>,
    pub imports: Imports,
    pub team: TeamContext,
    pub legacy: Legacy,
}

impl<'a, 's> Translator<'a, 's> {
    pub fn new(
        session: &'s mut Session<'a>,
        resolver: &'s mut dyn Resolver,
        options: Options,
    ) -> Self {
        Self {
            session,
            ir: Builder::new(options),
            variables: Variables::default(),
            frames: Frames::new(),
            calls: CallStack::default(),
            paths: Paths::new(),
            diagnostics: Diagnostics::default(),
            host: Lookups::new(resolver),
            inputs: Inputs::default(),
            functions: Vec::new(),
            generators: Vec::new(),
            labels: FxHashMap::default(),
            objects: Arena::default(),
            accumulators: Vec::new(),
            short_loops: Vec::new(),
            held: Vec::new(),
            origins: 0,
            halves: FxHashMap::default(),
            notes: Notes::default(),
            arguments: Vec::new(),
            local_arrays: LocalArrays::default(),
            aliases: Aliases::default(),
            naming: Naming::default(),
            places: Places::default(),
            growing: Vec::new(),
            list_words: Vec::new(),
            function: None,
            imports: Imports::default(),
            team: TeamContext::default(),
            legacy: Legacy::default(),
        }
    }

    /// Where a range of the current function lies. The prelude's code lies at the call that led to it.
    pub fn span_of(&self, range: TextRange) -> Span {
        self.frames.current().placement.map_or(self.ir.span, |placement| placement.span(range))
    }

    /// Translates the code at `range`, and records its fault if it has one.
    pub fn at<T>(
        &mut self,
        range: TextRange,
        translate: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let (outer, inner) = (self.ir.span, self.span_of(range));
        self.ir.span = inner;
        let outcome = self.nested_in(translate).map_err(|stop| self.record(stop));
        self.ir.span = outer;
        outcome
    }

    /// Translates one level deeper. Recursion over values needs this too, since they may form a cycle.
    pub fn nested_in<T>(&mut self, translate: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.session.budget.descend();
        let outcome = self.spend(1).and_then(|()| translate(self));
        self.session.budget.ascend();
        outcome
    }

    /// Counts work against the budget. Passing a limit is reported once.
    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.session.budget.charge(self.ir.take_emitted());
        let outcome = self.session.budget.spend(steps);
        outcome
            .map_err(|stop| if self.diagnostics.has(Code::TooLarge) { Stop::Silent } else { stop })
    }

    /// Turns a fault into a diagnostic at the current span.
    pub fn record(&mut self, stop: Stop) -> Stop {
        self.diagnostics.record(stop, self.ir.span, &self.calls)
    }

    /// Goes on after a fault, with an unknown value.
    pub fn recover(&mut self, outcome: Outcome<Value>) -> Outcome<Value> {
        match outcome.map_err(|stop| self.record(stop)) {
            Err(Stop::Silent) => Ok(Value::Unknown),
            other => other,
        }
    }

    /// Collects what `translate` emits instead of adding it to the open block.
    pub fn capture<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let (outer, held) = (self.ir.switch_to(Block::new()), self.held.len());
        let result = translate(self);
        self.held.truncate(held);
        (self.ir.switch_to(outer), result)
    }

    /// Assigns a value to a cell, with no conversion.
    pub fn put(&mut self, cell: CellId, value: &Value) {
        self.session.budget.charge(value.weight(MAX_WEIGHT) / 16);
        let mut moves = Vec::new();
        let held = value.map_leaves(Path::default(), &mut |path, leaf| {
            if self.ir.is_fixed(leaf) {
                return leaf;
            }
            let local = self.home_local(Home(cell, path), self.ir.ty(leaf));
            moves.push((local, leaf));
            self.ir.kernel.read(local)
        });
        self.ir.assign_at_once(moves);
        self.variables.set(cell, Slot::Assigned(held, self.ir.span));
        if let Some(flag) = self.variables[cell].is_assigned {
            let yes = self.ir.boolean(true);
            self.put(flag, &yes);
        }
    }

    pub fn home_local(&mut self, home: Home, scalar: Scalar) -> LocalId {
        self.variables.home_local(home, scalar, &mut self.ir.kernel)
    }

    /// Where a failure of the current code is reported.
    pub fn failure_place(&self) -> Place {
        self.places.behind(self.ir.span).cloned().unwrap_or_else(|| Place {
            span: self.ir.span,
            callers: self.calls.callers().map(|(span, _)| span).collect(),
        })
    }

    pub fn message(&mut self, kind: MessageKind, pieces: Vec<Piece>) -> MessageId {
        let Place { span, callers } = self.failure_place();
        self.ir.kernel.messages.push(Message { kind, pieces, span, callers })
    }

    /// Raises a built-in exception unless `holds`. Each `{}` in `text` shows one of the int64 `values`.
    pub fn require(
        &mut self,
        holds: ExprId,
        exception: &'static str,
        text: &str,
        values: &[ExprId],
    ) {
        if self.ir.as_int(holds) != Some(1) {
            let failure = self.implied(exception, text);
            self.ir.emit(StmtKind::Check { holds, failure, values: values.to_vec() });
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
