//! The state of a module that is being built, and its simple statements.

use granum_ir::low::{
    self, Access, AddressSpace, Effect, Expr, Label, Operand, Options, StmtKind, Type, Unroll,
    Value, Var, Variable,
};
use granum_ir::{Arena, ArrayId, ExitId, Kernel, LocalId, Span, Stmt};
use granum_launch::{Parameter, Schedule, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::parameters::{Pool, Word};

/// Something of the kernel's that a variable can stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Local(LocalId),
    /// An array that is not a parameter.
    Array(ArrayId),
    /// Of a scratch array or a bound one.
    Extent(ArrayId, usize),
    Stride(ArrayId, usize),
    /// For each slot of the work arrays, the bytes of the workspace that this thread has in it.
    BlockStarts,
    BlockSizes,
    /// The aligned units that a GPU's work-item has taken, if it has a part of the workspace to itself.
    UnitsTaken,
    /// Where the free part of a pool of scratch memory starts, and how many bytes it has.
    PoolStart(Pool),
    PoolBytes(Pool),
    /// A part of the queue of updates to a privatised array.
    Queue(ArrayId, usize),
    TeamRank,
    TeamSize,
    /// Of the failure that the present iteration has met.
    FailureMessage,
    FailureValue(usize),
}

/// How to leave one of the kernel's statements.
#[derive(Clone, Copy)]
pub(crate) struct Jump {
    pub label: Label,
    /// A variable to set first, where the label alone does not get there.
    pub signal: Option<(Var, u32)>,
}

pub(crate) struct Builder<'a> {
    pub kernel: Kernel,
    pub target: &'a Target,
    pub has_partial_words: bool,
    /// The Python behind the statements that come next.
    pub span: Option<Span>,
    /// For the kernel's own loops.
    pub unroll: Unroll,
    pub exits: FxHashMap<ExitId, Jump>,
    /// Where an iteration goes once it has failed.
    pub failure_exit: Option<Label>,
    /// Whether work-items write for each other to read, so that no written array is exclusive.
    pub shares_arrays: bool,
    /// Of the kernel function that is being built.
    pub(super) group_size: usize,
    /// The statements of the kernel's body that matter to the module as a whole.
    pub(super) summary: Vec<Stmt>,
    pub(super) module: low::Module,
    /// What each of the module's arguments and buffers is.
    pub(super) words: Vec<Word>,
    pub(super) buffers: Vec<(Parameter, Var)>,
    pub(super) tables: FxHashMap<ArrayId, Var>,
    pub(super) block: low::Block,
    pub(super) loops: Vec<Label>,
    pub(super) label_count: usize,
    pub(super) jumped_to: FxHashSet<Label>,
    bindings: FxHashMap<Name, Var>,
    /// What to restore in `bindings` when the present block ends.
    undo: Vec<(Name, Option<Var>)>,
}

impl<'a> Builder<'a> {
    /// `body` is the kernel's, before the schedule changed it.
    pub fn new(context: Context<'a>, schedule: Schedule, body: &[Stmt]) -> Self {
        let Context { kernel, target, has_partial_words, .. } = context;
        let types: FxHashSet<_> =
            kernel.input_arrays().map(|(it, _)| kernel.arrays[it].element).collect();
        let options = Options {
            contract: kernel.options.contract,
            fastmath: kernel.options.fastmath,
            may_alias: !kernel.layout.is_disjoint && types.len() > 1,
            has_workers: schedule == Schedule::Cpu,
        };
        let matters = |it: &&Stmt| it.element().is_some() || it.can_fail() || it.is_print();
        Self {
            target,
            has_partial_words,
            span: None,
            unroll: if options.has_workers || target.shares_memory {
                Unroll::KeepOrder
            } else {
                Unroll::Freely
            },
            exits: FxHashMap::default(),
            failure_exit: None,
            shares_arrays: false,
            group_size: 1,
            summary: granum_ir::flatten(body).into_iter().filter(matters).cloned().collect(),
            module: low::Module {
                // An outlined kernel's name ends in its line, and moving it must not change the code.
                name: kernel.name.split(':').next().unwrap_or_default().to_owned(),
                options,
                variables: Arena::default(),
                arguments: Vec::new(),
                buffers: Vec::new(),
                tables: Vec::new(),
                functions: Vec::new(),
            },
            kernel,
            words: Vec::new(),
            buffers: Vec::new(),
            tables: FxHashMap::default(),
            block: Vec::new(),
            loops: Vec::new(),
            label_count: 0,
            jumped_to: FxHashSet::default(),
            bindings: FxHashMap::default(),
            undo: Vec::new(),
        }
    }

    pub fn can_fail(&self) -> bool {
        self.summary.iter().any(Stmt::can_fail)
    }

    pub fn prints(&self) -> bool {
        self.summary.iter().any(Stmt::is_print)
    }

    pub fn writes(&self, array: ArrayId) -> bool {
        self.summary.iter().filter_map(Stmt::written).any(|element| element.array == array)
    }

    pub fn push(&mut self, kind: StmtKind) {
        self.block.push(low::Stmt { kind, span: self.span });
    }

    /// The statements that `build` adds. What it binds is forgotten afterwards.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> low::Block {
        let (outer, depth, span) = (std::mem::take(&mut self.block), self.undo.len(), self.span);
        build(self);
        for (name, earlier) in self.undo.drain(depth..).rev() {
            match earlier {
                Some(var) => self.bindings.insert(name, var),
                None => self.bindings.remove(&name),
            };
        }
        self.span = span;
        std::mem::replace(&mut self.block, outer)
    }

    /// A variable that is not declared yet.
    pub fn variable(&mut self, name: &str, ty: impl Into<Type>) -> Var {
        let variable = Variable { name: name.to_owned(), is_from_kernel: false };
        Var { id: self.module.variables.push(variable), ty: ty.into() }
    }

    /// The same, with a name that the user may have chosen.
    pub(super) fn kernel_variable(&mut self, name: String, ty: Type) -> Var {
        Var { id: self.module.variables.push(Variable { name, is_from_kernel: true }), ty }
    }

    pub fn declare(&mut self, name: &str, value: impl Value) -> Var {
        let var = self.variable(name, value.expr().ty);
        self.push(StmtKind::Declare(var, value.expr()));
        var
    }

    pub fn declare_as(&mut self, name: &str, ty: impl Into<Type>, value: impl Operand) -> Var {
        self.declare(name, value.typed(ty.into()))
    }

    /// A variable that holds a value: itself if it is one, or else a new one.
    pub fn keep(&mut self, name: &str, value: Expr) -> Var {
        if let low::Node::Var(var) = value.node { var } else { self.declare(name, value) }
    }

    /// Uninitialised room, whose address the result is.
    pub fn declare_array(
        &mut self,
        name: &str,
        element: Type,
        space: AddressSpace,
        length: usize,
    ) -> Var {
        let var = self.variable(name, element.pointer(space));
        self.push(StmtKind::DeclareArray { var, length, is_zeroed: false });
        var
    }

    pub fn assign(&mut self, var: Var, value: impl Operand) {
        self.push(StmtKind::Assign(var, value.typed(var.ty)));
    }

    pub fn store(&mut self, address: impl Value, value: impl Operand) {
        self.store_as(Access::Plain, address, value);
    }

    pub fn store_as(&mut self, access: Access, address: impl Value, value: impl Operand) {
        let value = value.typed(address.expr().ty.pointee());
        self.effect(Effect::Store(access), [address.expr(), value]);
    }

    pub fn effect(&mut self, effect: Effect, operands: impl IntoIterator<Item = Expr>) {
        self.push(StmtKind::Effect(effect, operands.into_iter().collect()));
    }

    pub fn discard(&mut self, atomic: Expr) {
        self.effect(Effect::Discard, [atomic]);
    }

    pub fn comment(&mut self, text: String) {
        self.push(StmtKind::Comment(text));
    }

    /// Makes `var` stand for `name` until the present block ends. With `None`, nothing does.
    pub fn bind(&mut self, name: Name, var: impl Into<Option<Var>>) {
        let earlier = match var.into() {
            Some(var) => self.bindings.insert(name, var),
            None => self.bindings.remove(&name),
        };
        self.undo.push((name, earlier));
    }

    pub fn find(&self, name: Name) -> Option<Var> {
        self.bindings.get(&name).copied()
    }

    pub fn get(&self, name: Name) -> Var {
        self.find(name).unwrap_or_else(|| panic!("the schedule did not declare {name:?}"))
    }

    pub fn local(&self, local: LocalId) -> Var {
        self.get(Name::Local(local))
    }

    pub fn is_declared(&self, local: LocalId) -> bool {
        self.bindings.contains_key(&Name::Local(local))
    }

    /// Gives a local a new variable, which hides any that it had.
    pub fn redeclare(&mut self, local: LocalId, value: impl Value) -> Var {
        let var = self.kernel_variable(self.kernel.locals[local].name.clone(), value.expr().ty);
        self.push(StmtKind::Declare(var, value.expr()));
        self.bind(Name::Local(local), var);
        var
    }

    /// Assigns a local, and declares it if it has no variable yet.
    pub fn set(&mut self, local: LocalId, value: impl Operand) -> Var {
        let Some(var) = self.find(Name::Local(local)) else {
            return self.redeclare(local, value.typed(self.kernel.locals[local].ty.into()));
        };
        self.assign(var, value);
        var
    }
}
