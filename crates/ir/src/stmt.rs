//! Statements: assignments, memory, failures and structured control.

use smallvec::{SmallVec, smallvec};

use crate::{
    Accumulator, ArrayId, BinaryOp, ExprId, Exprs, Id, Launching, LocalId, MessageId, Service, Span,
};

pub type Block = Vec<Stmt>;

/// Names a statement that [`StmtKind::Exit`] can leave. Each belongs to one statement.
pub type ExitId = Id<Exit>;

#[derive(Clone, Copy, Debug)]
pub struct Exit;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

/// One element of an array: an int64 per axis, each already known to be within its extent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub array: ArrayId,
    pub indices: SmallVec<[ExprId; 3]>,
}

impl Element {
    /// An element of an array with one axis.
    pub fn at(array: ArrayId, index: ExprId) -> Self {
        Self { array, indices: smallvec![index] }
    }
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Assign {
        local: LocalId,
        value: ExprId,
    },
    /// Turns a Python index (int64) into a position: a negative one counts from `extent`.
    /// Out of range, it fails with `failure` and the values `[index, extent]`; with no
    /// `failure`, as under `check_bounds=False`, the user has promised that it is not.
    Index {
        local: LocalId,
        index: ExprId,
        extent: ExprId,
        failure: Option<MessageId>,
    },
    Load {
        local: LocalId,
        element: Element,
    },
    Store {
        element: Element,
        value: ExprId,
    },
    /// `value` has the element's type. `old` receives what the element held.
    Atomic {
        op: AtomicOp,
        element: Element,
        value: ExprId,
        old: Option<LocalId>,
    },
    /// Unless `holds`, the iteration ends and the launch raises `failure`.
    /// It has at most [`MAX_FAILURE_VALUES`] values.
    Check {
        holds: ExprId,
        failure: MessageId,
        values: Vec<ExprId>,
    },
    Print {
        message: MessageId,
        values: Vec<ExprId>,
    },
    If {
        condition: ExprId,
        then: Block,
        otherwise: Block,
    },
    /// Python's `for counter in range(start, stop, step)`, on int64s that are evaluated once.
    /// `step` is not zero. Only the body reads `counter`, and nothing else assigns it.
    For {
        exit: ExitId,
        counter: LocalId,
        start: ExprId,
        stop: ExprId,
        step: ExprId,
        body: Block,
    },
    /// Repeats until it is left.
    Loop {
        exit: ExitId,
        body: Block,
    },
    /// Runs once. `continue` and `return` leave one of these.
    Scope {
        exit: ExitId,
        body: Block,
    },
    /// Goes on after the enclosing statement of this name. It never leaves a `Nested` or `Single`.
    Exit(ExitId),
    Nested(Nested),
    /// Runs once per team (`Level::Thread`: one thread does it) or once per thread
    /// (`Level::Lane`: one lane does it).
    Single {
        level: Level,
        body: Block,
    },
    /// Waits for the whole team.
    Barrier,
    /// Takes uninitialised room for a row-major [`crate::Storage::Scratch`] array.
    Scratch {
        array: ArrayId,
        extents: SmallVec<[ExprId; 3]>,
    },
    /// Asks the runtime for something. It may change any heap memory.
    Call {
        service: Service,
        arguments: Vec<ExprId>,
        result: Option<LocalId>,
    },
}

impl StmtKind {
    /// An `If` with one arm.
    pub fn when(condition: ExprId, then: Block) -> Self {
        Self::If { condition, then, otherwise: Block::new() }
    }

    /// A `Call` that gives nothing.
    pub fn call(service: Service, arguments: Vec<ExprId>) -> Self {
        Self::Call { service, arguments, result: None }
    }

    pub fn at(self, span: Span) -> Stmt {
        Stmt { kind: self, span }
    }
}

pub const MAX_FAILURE_VALUES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    /// `element = element op value`.
    Update(BinaryOp),
    /// Reads the element and ignores `value`.
    Read,
    Exchange,
    /// Stores `value` if the element equals `expected`.
    CompareExchange {
        expected: ExprId,
    },
}

/// Who shares a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A whole device, on behalf of a program.
    Launch(Launching),
    /// The threads of a team.
    Thread,
    /// The vector lanes of a thread.
    Lane,
}

/// A for, reduce or scan inside a team or a program.
/// It assigns its indices, accumulators and flag itself;
/// afterwards each accumulator holds the total, for everyone who took part.
#[derive(Clone, Debug)]
pub struct Nested {
    pub level: Level,
    pub axes: Vec<NestedAxis>,
    pub accumulators: Vec<Accumulator>,
    /// The flag of a scan.
    pub final_pass: Option<LocalId>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug)]
pub struct NestedAxis {
    /// An int64 that the body does not assign.
    pub index: LocalId,
    pub begin: ExprId,
    pub end: ExprId,
}

/// Lists the expressions of a statement, by shared or by unique reference.
macro_rules! operands {
    ($kind:expr, $iter:ident $(, $mutable:tt)?) => {{
        let list: SmallVec<[&$($mutable)? ExprId; 4]> = match $kind {
            StmtKind::Assign { value, .. } => smallvec![value],
            StmtKind::Index { index, extent, .. } => smallvec![index, extent],
            StmtKind::Load { element, .. } => element.indices.$iter().collect(),
            StmtKind::Store { element, value } => element.indices.$iter().chain([value]).collect(),
            StmtKind::Atomic { op, element, value, .. } => {
                let expected = match op {
                    AtomicOp::CompareExchange { expected } => Some(expected),
                    _ => None,
                };
                element.indices.$iter().chain([value]).chain(expected).collect()
            }
            StmtKind::Check { holds, values, .. } => values.$iter().chain([holds]).collect(),
            StmtKind::Print { values, .. } | StmtKind::Call { arguments: values, .. } => values.$iter().collect(),
            StmtKind::If { condition, .. } => smallvec![condition],
            StmtKind::For { start, stop, step, .. } => smallvec![start, stop, step],
            StmtKind::Nested(nested) => {
                nested.axes.$iter().flat_map(|NestedAxis { begin, end, .. }| [begin, end]).collect()
            }
            StmtKind::Scratch { extents, .. } => extents.$iter().collect(),
            StmtKind::Loop { .. }
            | StmtKind::Scope { .. }
            | StmtKind::Exit(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier => SmallVec::new(),
        };
        list
    }};
}

/// Lists the blocks of a statement, by shared or by unique reference.
macro_rules! blocks {
    ($kind:expr) => {
        match $kind {
            StmtKind::If { then, otherwise, .. } => smallvec![then, otherwise],
            StmtKind::For { body, .. }
            | StmtKind::Loop { body, .. }
            | StmtKind::Scope { body, .. }
            | StmtKind::Single { body, .. }
            | StmtKind::Nested(Nested { body, .. }) => smallvec![body],
            _ => SmallVec::new(),
        }
    };
}

impl Stmt {
    pub fn assign(local: LocalId, value: ExprId, span: Span) -> Self {
        StmtKind::Assign { local, value }.at(span)
    }

    /// This statement, done only if `condition` holds.
    pub fn only_if(self, condition: ExprId) -> Self {
        let span = self.span;
        StmtKind::when(condition, vec![self]).at(span)
    }

    pub fn as_assignment(&self) -> Option<(LocalId, ExprId)> {
        if let StmtKind::Assign { local, value } = self.kind { Some((local, value)) } else { None }
    }

    pub fn as_nested(&self) -> Option<&Nested> {
        if let StmtKind::Nested(nested) = &self.kind { Some(nested) } else { None }
    }

    /// The expressions that the statement evaluates, apart from those in its blocks.
    pub fn operands(&self) -> SmallVec<[ExprId; 4]> {
        operands!(&self.kind, iter).into_iter().copied().collect()
    }

    pub fn operands_mut(&mut self) -> SmallVec<[&mut ExprId; 4]> {
        operands!(&mut self.kind, iter_mut, mut)
    }

    pub fn blocks(&self) -> SmallVec<[&Block; 2]> {
        blocks!(&self.kind)
    }

    pub fn blocks_mut(&mut self) -> SmallVec<[&mut Block; 2]> {
        blocks!(&mut self.kind)
    }

    /// The locals that the statement assigns, apart from those in its blocks.
    pub fn assigned(&self) -> SmallVec<[LocalId; 2]> {
        match &self.kind {
            StmtKind::Assign { local, .. }
            | StmtKind::Index { local, .. }
            | StmtKind::Load { local, .. }
            | StmtKind::For { counter: local, .. }
            | StmtKind::Call { result: Some(local), .. }
            | StmtKind::Atomic { old: Some(local), .. } => smallvec![*local],
            StmtKind::Nested(nested) => (nested.axes.iter().map(|axis| axis.index))
                .chain(nested.accumulators.iter().flat_map(Accumulator::locals))
                .chain(nested.final_pass)
                .collect(),
            _ => SmallVec::new(),
        }
    }

    /// The local that a statement other than `Nested` assigns.
    pub fn assigned_mut(&mut self) -> Option<&mut LocalId> {
        match &mut self.kind {
            StmtKind::Assign { local, .. }
            | StmtKind::Index { local, .. }
            | StmtKind::Load { local, .. }
            | StmtKind::For { counter: local, .. } => Some(local),
            StmtKind::Atomic { old: local, .. } | StmtKind::Call { result: local, .. } => {
                local.as_mut()
            }
            _ => None,
        }
    }

    /// The element that the statement reads or writes.
    pub fn element(&self) -> Option<&Element> {
        match &self.kind {
            StmtKind::Load { element, .. }
            | StmtKind::Store { element, .. }
            | StmtKind::Atomic { element, .. } => Some(element),
            _ => None,
        }
    }

    pub fn array(&self) -> Option<ArrayId> {
        self.element().map(|element| element.array)
    }

    pub fn element_mut(&mut self) -> Option<&mut Element> {
        match &mut self.kind {
            StmtKind::Load { element, .. }
            | StmtKind::Store { element, .. }
            | StmtKind::Atomic { element, .. } => Some(element),
            _ => None,
        }
    }

    /// The element that the statement may change.
    pub fn written(&self) -> Option<&Element> {
        match self.kind {
            StmtKind::Load { .. } | StmtKind::Atomic { op: AtomicOp::Read, .. } => None,
            _ => self.element(),
        }
    }

    /// The name by which an `Exit` leaves this statement.
    pub fn exit(&self) -> Option<ExitId> {
        match self.kind {
            StmtKind::For { exit, .. }
            | StmtKind::Loop { exit, .. }
            | StmtKind::Scope { exit, .. } => Some(exit),
            _ => None,
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.kind, StmtKind::For { .. } | StmtKind::Loop { .. })
    }

    pub fn is_innermost_loop(&self) -> bool {
        self.is_loop() && !crate::contains(self.blocks()[0], &Self::is_loop)
    }

    pub fn is_load(&self) -> bool {
        matches!(self.kind, StmtKind::Load { .. })
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.kind, StmtKind::Atomic { .. })
    }

    pub fn is_exit(&self) -> bool {
        matches!(self.kind, StmtKind::Exit(_))
    }

    pub fn is_scratch(&self) -> bool {
        matches!(self.kind, StmtKind::Scratch { .. })
    }

    pub fn is_print(&self) -> bool {
        matches!(self.kind, StmtKind::Print { .. })
    }

    pub fn is_call(&self) -> bool {
        matches!(self.kind, StmtKind::Call { .. })
    }

    /// Whether the threads or lanes of a team do it together.
    pub fn is_collective(&self) -> bool {
        matches!(self.kind, StmtKind::Nested(_) | StmtKind::Single { .. } | StmtKind::Barrier)
    }

    /// The statement as a block.
    pub fn alone(&self) -> &[Self] {
        std::slice::from_ref(self)
    }

    /// Whether the statement or one inside it passes `test`.
    pub fn contains(&self, test: impl Fn(&Self) -> bool) -> bool {
        contains(self.alone(), &test)
    }

    /// What the statement reports if it fails.
    pub fn failure(&self) -> Option<MessageId> {
        match self.kind {
            StmtKind::Check { failure, .. } => Some(failure),
            StmtKind::Index { failure, .. } => failure,
            _ => None,
        }
    }

    pub fn can_fail(&self) -> bool {
        self.failure().is_some() || self.is_call() || matches!(self.kind, StmtKind::Scratch { .. })
    }

    /// Visits each local that the statement reads or assigns, apart from those in its blocks.
    pub fn mentions(&self, exprs: &Exprs, visit: &mut impl FnMut(LocalId)) {
        self.operands().into_iter().for_each(|operand| exprs.locals(operand, visit));
        self.assigned().into_iter().for_each(visit);
    }

    /// Whether one of those is among `locals`.
    pub fn mentions_any(&self, exprs: &Exprs, locals: &[LocalId]) -> bool {
        exprs.locals_in(&self.operands()).chain(self.assigned()).any(|it| locals.contains(&it))
    }
}

/// Visits every statement in program order, each before those inside it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        for inner in stmt.blocks() {
            walk(inner, visit);
        }
    }
}

/// Every statement, in the order of [`walk`].
pub fn flatten(block: &[Stmt]) -> Vec<&Stmt> {
    let mut all = Vec::new();
    walk(block, &mut |stmt| all.push(stmt));
    all
}

/// The same as an iterator.
pub fn statements(block: &[Stmt]) -> impl DoubleEndedIterator<Item = &Stmt> {
    flatten(block).into_iter()
}

/// Every expression that a block evaluates, and all the parts of each.
pub fn expressions(exprs: &Exprs, block: &[Stmt]) -> impl Iterator<Item = ExprId> + use<> {
    exprs.parts(&statements(block).flat_map(Stmt::operands).collect::<Vec<_>>())
}

/// As [`walk`], allowing changes.
pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        for inner in stmt.blocks_mut() {
            walk_mut(inner, visit);
        }
    }
}

/// Whether any statement at any depth passes `test`.
pub fn contains(block: &[Stmt], test: &impl Fn(&Stmt) -> bool) -> bool {
    block.iter().any(|stmt| test(stmt) || stmt.blocks().iter().any(|inner| contains(inner, test)))
}
