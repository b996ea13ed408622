//! Statements of the low IR, and the functions and module that hold them.

use smallvec::{SmallVec, smallvec};

use super::{Access, Expr, Var};
use crate::{Arena, Const, Span};

/// Kernel functions that all take the same parameters: a struct of arguments, then the buffers.
#[derive(Clone, Debug)]
pub struct Module {
    /// The workunit's Python name.
    pub name: String,
    pub options: Options,
    pub variables: Arena<Variable>,
    /// The numbers that each launch passes, in 8 bytes each.
    pub arguments: Vec<Var>,
    pub buffers: Vec<Buffer>,
    /// Arrays in constant memory, with their elements.
    pub tables: Vec<(Var, Vec<Const>)>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether `a * b + c` may round once.
    pub contract: bool,
    pub fastmath: bool,
    /// Whether global pointers to different types may reach the same memory.
    pub may_alias: bool,
    /// Whether the functions are the CPU schedule's workers, which run alone and never ask for
    /// their ids.
    pub has_workers: bool,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// It need not be unique.
    pub name: String,
    /// Whether the name comes from the kernel, and so may be any text.
    pub is_from_kernel: bool,
}

/// A pointer that every function is given.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub var: Var,
    pub is_written: bool,
    /// Whether nothing else reaches its memory while a function runs, as C's `restrict` says.
    pub is_exclusive: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Tells it from the module's other functions.
    pub role: &'static str,
    pub group_size: usize,
    pub body: Block,
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    /// The Python that it comes from.
    pub span: Option<Span>,
}

/// Names the statement that a jump refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// Unique in the module.
    pub number: usize,
    /// Says what it means to arrive after the statement, such as `failed`.
    pub name: &'static str,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Declare(Var, Expr),
    /// Makes room for `length` values, in the address space that `var` points to.
    DeclareArray {
        var: Var,
        length: usize,
        is_zeroed: bool,
    },
    Assign(Var, Expr),
    AssignLane {
        var: Var,
        lane: Expr,
        value: Expr,
    },
    Effect(Effect, Vec<Expr>),
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    Loop(Loop),
    /// Runs once.
    Scope {
        label: Label,
        body: Block,
    },
    /// Goes on after an enclosing `Loop` or `Scope`.
    Break(Label),
    /// Goes on with the next trip of the innermost loop.
    Continue,
    Comment(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Takes an address and a value.
    Store(Access),
    /// Evaluates an atomic whose result nobody needs.
    Discard,
    /// Asks for the memory at a uint64 address, which need not be valid.
    Prefetch,
    /// Waits for the work-group, and makes its stores to local memory visible within it.
    LocalBarrier,
    /// The same for global memory too.
    Barrier,
    /// Waits for the lanes of a warp that a mask names. NVIDIA's only.
    WarpBarrier,
    /// If its third operand holds, starts to copy 4 or 8 bytes to a local address from a global one.
    /// This and the wait for all such copies are NVIDIA's only, from compute capability 8.0.
    StartCopy,
    AwaitCopies,
    /// Keeps accesses to global memory on their side of it.
    Fence,
    /// The same, as other work-groups see them. NVIDIA's only.
    DeviceFence,
    /// Records a failure, unless one of a lower rank is known. Takes the status slot, the rank, the
    /// message's number and [`crate::MAX_FAILURE_VALUES`] words.
    Report,
}

/// C's `for`.
#[derive(Clone, Debug)]
pub struct Loop {
    pub label: Label,
    /// A variable that only the loop has, and its first value.
    pub counter: Option<(Var, Expr)>,
    /// Tested before each trip.
    pub condition: Option<Expr>,
    /// The assignments after each trip, in order.
    pub steps: Vec<(Var, Expr)>,
    pub unroll: Unroll,
    pub body: Block,
}

/// What the driver's compiler should do with a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    Freely,
    Fully,
    By(usize),
    /// Neither unroll nor vectorise it. Intel's compiler would reorder sums, and crashes on some.
    KeepOrder,
}

impl Stmt {
    /// The expressions that the statement evaluates, apart from those in its blocks.
    pub fn operands(&self) -> SmallVec<[&Expr; 4]> {
        match &self.kind {
            StmtKind::Declare(_, value) | StmtKind::Assign(_, value) => smallvec![value],
            StmtKind::AssignLane { lane, value, .. } => smallvec![lane, value],
            StmtKind::Effect(_, operands) => operands.iter().collect(),
            StmtKind::If { condition, .. } => smallvec![condition],
            StmtKind::Loop(Loop { counter, condition, steps, .. }) => {
                counter.iter().chain(steps).map(|(_, value)| value).chain(condition).collect()
            }
            StmtKind::DeclareArray { .. }
            | StmtKind::Scope { .. }
            | StmtKind::Break(_)
            | StmtKind::Continue
            | StmtKind::Comment(_) => SmallVec::new(),
        }
    }

    pub fn blocks(&self) -> SmallVec<[&Block; 2]> {
        match &self.kind {
            StmtKind::If { then, otherwise, .. } => smallvec![then, otherwise],
            StmtKind::Loop(Loop { body, .. }) | StmtKind::Scope { body, .. } => smallvec![body],
            _ => SmallVec::new(),
        }
    }
}

impl Function {
    /// Visits each variable that the function reads.
    pub fn variables(&self, visit: &mut impl FnMut(Var)) {
        let mut pending = vec![&self.body];
        while let Some(block) = pending.pop() {
            for stmt in block {
                stmt.operands().iter().for_each(|operand| operand.variables(visit));
                pending.extend(stmt.blocks());
            }
        }
    }
}
