//! Builds the kernel's IR.
//!
//! Statements go at the end of the open block, with the current span. Expressions are pure and read
//! locals when their statement runs, so a value that must survive later assignments needs
//! [`Builder::keep`]. [`Builder::emit`] also records where each
//! local and array gets its values.

use granum_ir::{
    ArrayId, BinaryOp, Block, Const, Expr, ExprId, Exprs, Kernel, LocalId, Options, Scalar,
    SourceId, Span, Stmt, StmtKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::value::{Path, Value};

/// Where a local or an array may get a value from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Expr(ExprId),
    Local(LocalId),
    Array(ArrayId),
}

pub struct Builder {
    /// The kernel so far. It has no body until [`Self::close_body`].
    pub kernel: Kernel,
    /// The user's code that is being translated.
    pub span: Span,
    /// The statements of the innermost open block.
    block: Block,
    /// The latest value assigned to each local.
    assigned: FxHashMap<LocalId, ExprId>,
    /// Everything that each local and array has been given so far, on any path.
    sources: FxHashMap<Source, FxHashSet<Source>>,
    /// How many statements have not yet been charged to the budget.
    emitted: usize,
}

impl Builder {
    pub fn new(options: Options) -> Self {
        let span = Span { source: SourceId::new(0), start: 0, end: 0 };
        let kernel = Kernel::new(String::new(), span, options);
        let (block, assigned, sources, emitted) = Default::default();
        Self { kernel, span, block, assigned, sources, emitted }
    }

    pub fn exprs(&mut self) -> &mut Exprs {
        &mut self.kernel.exprs
    }

    pub fn ty(&self, expr: ExprId) -> Scalar {
        self.kernel.exprs.ty(expr)
    }

    pub fn as_int(&self, expr: ExprId) -> Option<i128> {
        self.kernel.exprs.as_int(expr)
    }

    pub fn as_local(&self, expr: ExprId) -> Option<LocalId> {
        self.kernel.exprs.as_local(expr)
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
        let b = self.constant(self.ty(a), b);
        self.op(op, a, b)
    }

    pub fn boolean(&mut self, value: bool) -> Value {
        Value::weak(self.kernel.exprs.bool(value))
    }

    pub fn emit(&mut self, kind: StmtKind) {
        use Source::*;
        self.emitted += 1;
        match &kind {
            StmtKind::Assign { local, value } => {
                self.assigned.insert(*local, *value);
                self.add_source(Local(*local), Expr(*value));
            }
            StmtKind::Load { local, element } => {
                self.add_source(Local(*local), Array(element.array))
            }
            StmtKind::Store { element, value } => {
                self.add_source(Array(element.array), Expr(*value))
            }
            _ => {}
        }
        self.block.push(Stmt { kind, span: self.span });
    }

    /// How many statements were emitted since this was last called.
    pub fn take_emitted(&mut self) -> usize {
        std::mem::take(&mut self.emitted)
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
        self.define("t", self.ty(value), |local| StmtKind::Assign { local, value })
    }

    /// An expression that is cheap to use several times.
    pub fn share(&mut self, value: ExprId) -> ExprId {
        if self.as_local(value).is_some() { value } else { self.keep(value) }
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

    /// Assigns locals as if every value were computed before the first assignment.
    pub fn assign_at_once(&mut self, mut moves: Vec<(LocalId, ExprId)>) {
        moves.retain(|(local, value)| self.as_local(*value) != Some(*local));
        if moves.len() > 1 {
            let mut written = FxHashSet::default();
            for (local, value) in &mut moves {
                let mut is_clobbered = false;
                self.kernel
                    .exprs
                    .locals(*value, &mut |read| is_clobbered |= written.contains(&read));
                if is_clobbered {
                    *value = self.keep(*value);
                }
                written.insert(*local);
            }
        }
        for (local, value) in moves {
            self.emit(StmtKind::Assign { local, value });
        }
    }

    /// The end of the open block, for [`Self::since`] and [`Self::split_off`].
    pub fn position(&self) -> usize {
        self.block.len()
    }

    pub fn since(&self, position: usize) -> &[Stmt] {
        &self.block[position..]
    }

    /// Takes the statements from `position` on out of the open block.
    pub fn split_off(&mut self, position: usize) -> Block {
        self.block.split_off(position)
    }

    /// Puts back statements that were emitted earlier and taken out.
    pub fn append(&mut self, statements: impl IntoIterator<Item = Stmt>) {
        self.block.extend(statements);
    }

    /// Makes another block the open one, and returns the one that was.
    pub fn switch_to(&mut self, block: Block) -> Block {
        std::mem::replace(&mut self.block, block)
    }

    /// Makes the open block the kernel's body.
    pub fn close_body(&mut self) {
        self.kernel.body = std::mem::take(&mut self.block);
    }

    /// The value in the last assignment to a local that was emitted, on whichever path.
    pub fn last_assigned(&self, local: LocalId) -> Option<ExprId> {
        self.assigned.get(&local).copied()
    }

    pub fn add_source(&mut self, place: Source, source: Source) {
        self.sources.entry(place).or_default().insert(source);
    }

    pub fn sources_of(&self, place: Source) -> impl Iterator<Item = Source> {
        self.sources.get(&place).into_iter().flatten().copied()
    }
}
