//! Checks the rules that the crate's overview states. A failure is a bug in granum.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    AtomicOp, ExitId, Expr, ExprId, Kernel, LocalId, MAX_FAILURE_VALUES, Scalar, Span, Stmt,
    StmtKind, Typing, UnaryOp,
};

#[derive(Debug, thiserror::Error)]
#[error("invalid IR: {rule}")]
pub struct Invalid {
    pub rule: String,
    pub span: Span,
}

pub fn validate(kernel: &Kernel) -> Result<(), Invalid> {
    let given = (kernel.indices.iter().copied())
        .chain(kernel.accumulators.iter().flat_map(|acc| acc.locals()))
        .chain(kernel.final_pass);
    validate_block(kernel, &kernel.body, given)
}

/// Checks a block that starts with the locals in `given` assigned.
pub fn validate_block(
    kernel: &Kernel,
    block: &[Stmt],
    given: impl IntoIterator<Item = LocalId>,
) -> Result<(), Invalid> {
    Validator::new(kernel, None).block(block, &mut Some(given.into_iter().collect()))
}

/// The locals that a block may read before it assigns them, in order.
pub fn exposed_locals(kernel: &Kernel, block: &[Stmt]) -> Vec<LocalId> {
    let mut validator = Validator::new(kernel, Some(BTreeSet::new()));
    // Nothing is required of the block, so this cannot fail.
    _ = validator.block(block, &mut Some(FxHashSet::default()));
    validator.exposed.into_iter().flatten().collect()
}

/// Whether the IR should be validated after each pass: in debug builds, and in the Python tests.
pub fn is_validating() -> bool {
    static IS_ASKED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("GRANUM_TEST_VALIDATE").is_some());
    cfg!(debug_assertions) || *IS_ASKED
}

/// The locals assigned on every path to a point, or `None` where no path leads.
type Assigned = Option<FxHashSet<LocalId>>;

fn meet(into: &mut Assigned, other: Assigned) {
    match (into.as_mut(), other) {
        (Some(kept), Some(other)) => kept.retain(|local| other.contains(local)),
        (None, other) => *into = other,
        (_, None) => {}
    }
}

struct Validator<'a> {
    kernel: &'a Kernel,
    /// For each enclosing statement, what is assigned on the jumps out of it.
    open: FxHashMap<ExitId, Assigned>,
    span: Span,
    /// If the walk only collects reads of unassigned locals, those so far.
    exposed: Option<BTreeSet<LocalId>>,
}

impl<'a> Validator<'a> {
    fn new(kernel: &'a Kernel, exposed: Option<BTreeSet<LocalId>>) -> Self {
        Self { kernel, open: FxHashMap::default(), span: kernel.span, exposed }
    }

    fn require(&self, holds: bool, rule: &str) -> Result<(), Invalid> {
        (holds || self.exposed.is_some())
            .then_some(())
            .ok_or_else(|| Invalid { rule: rule.to_owned(), span: self.span })
    }

    fn block(&mut self, block: &[Stmt], assigned: &mut Assigned) -> Result<(), Invalid> {
        block.iter().try_for_each(|stmt| self.stmt(stmt, assigned))
    }

    fn stmt(&mut self, stmt: &Stmt, assigned: &mut Assigned) -> Result<(), Invalid> {
        self.span = stmt.span;
        stmt.operands().into_iter().try_for_each(|operand| self.expr(operand, assigned))?;
        self.require(self.is_well_typed(stmt), "a statement's operands have the wrong types")?;
        assigned.iter_mut().for_each(|set| set.extend(stmt.assigned()));
        if let Some(exit) = stmt.exit() {
            self.open.insert(exit, None);
        }
        match &stmt.kind {
            StmtKind::If { then, otherwise, .. } => {
                let mut other = assigned.clone();
                self.block(then, assigned)?;
                self.block(otherwise, &mut other)?;
                meet(assigned, other);
            }
            StmtKind::For { body, .. } => self.block(body, &mut assigned.clone())?,
            StmtKind::Loop { body, .. } => self.block(body, &mut assigned.take())?,
            StmtKind::Scope { body, .. } => self.block(body, assigned)?,
            StmtKind::Exit(exit) => {
                self.require(self.open.contains_key(exit), "an exit has no enclosing target")?;
                meet(self.open.entry(*exit).or_default(), assigned.take());
            }
            StmtKind::Nested(crate::Nested { body, .. }) | StmtKind::Single { body, .. } => {
                let outer = std::mem::take(&mut self.open);
                self.block(body, &mut assigned.clone())?;
                self.open = outer;
            }
            _ => {}
        }
        meet(assigned, stmt.exit().and_then(|exit| self.open.remove(&exit)).flatten());
        Ok(())
    }

    fn is_well_typed(&self, stmt: &Stmt) -> bool {
        let kernel = self.kernel;
        let ty = |id: &ExprId| kernel.exprs.ty(*id);
        let local_ty = |id: &LocalId| kernel.locals[*id].ty;
        let is_index = |id: &ExprId| matches!(ty(id), Scalar::I64 | Scalar::I32);
        let element = stmt.element().and_then(|element| {
            let array = &kernel.arrays[element.array];
            let fits = match &element.indices[..] {
                [memory, rest @ ..] if kernel.is_heap(element.array) => {
                    ty(memory) == Scalar::U64 && rest.len() % 3 == 1 && rest.iter().all(is_index)
                }
                indices => indices.len() == array.rank && indices.iter().all(is_index),
            };
            fits.then_some(array.element)
        });
        match &stmt.kind {
            StmtKind::Assign { local, value } => local_ty(local) == ty(value),
            StmtKind::Load { local, .. } => element == Some(local_ty(local)),
            StmtKind::Store { value, .. } => element == Some(ty(value)),
            StmtKind::Atomic { op, value, old, .. } => {
                let op_fits = match op {
                    AtomicOp::Update(op) => op.accepts(ty(value)) && !op.is_comparison(),
                    AtomicOp::CompareExchange { expected } => ty(expected) == ty(value),
                    AtomicOp::Read | AtomicOp::Exchange => true,
                };
                op_fits
                    && element == Some(ty(value))
                    && old.iter().all(|old| local_ty(old) == ty(value))
            }
            StmtKind::Check { holds, values, .. } => {
                ty(holds) == Scalar::Bool && values.len() <= MAX_FAILURE_VALUES
            }
            StmtKind::If { condition, .. } => ty(condition) == Scalar::Bool,
            StmtKind::Print { .. } | StmtKind::Call { .. } => true,
            _ => stmt.operands().iter().all(is_index),
        }
    }

    fn expr(&mut self, id: ExprId, assigned: &Assigned) -> Result<(), Invalid> {
        let mut outcome = Ok(());
        self.kernel.exprs.walk(id, &mut |part| {
            if outcome.is_ok() {
                outcome = self.node(part, assigned);
            }
        });
        outcome
    }

    fn node(&mut self, id: ExprId, assigned: &Assigned) -> Result<(), Invalid> {
        let exprs = &self.kernel.exprs;
        let ty = |id: &ExprId| exprs.ty(*id);
        let well_typed = match &exprs[id] {
            Expr::Local(local) => {
                if assigned.as_ref().is_some_and(|set| !set.contains(local)) {
                    self.exposed.iter_mut().for_each(|exposed| _ = exposed.insert(*local));
                    let name = &self.kernel.locals[*local].name;
                    return self.require(false, &format!("`{name}` is read before it is assigned"));
                }
                self.kernel.locals[*local].ty == ty(&id)
            }
            Expr::Input(input) => self.kernel.inputs[*input].ty == ty(&id),
            Expr::Extent(array, axis) => *axis < self.kernel.arrays[*array].rank,
            Expr::Const(_) | Expr::Team(_) | Expr::Cast(_) => true,
            Expr::Unary(UnaryOp::Neg, a) => ty(a) != Scalar::Bool,
            Expr::Unary(UnaryOp::Not, a) => !ty(a).is_float(),
            Expr::Binary(op, a, b) => ty(a) == ty(b) && op.accepts(ty(a)),
            Expr::Select(condition, a, b) => ty(condition) == Scalar::Bool && ty(a) == ty(b),
            Expr::Call(builtin, arguments) => {
                let first = ty(&arguments[0]);
                let kind_fits = match builtin.row().typing {
                    Typing::Float | Typing::Predicate => first.is_float(),
                    Typing::Number => first != Scalar::Bool,
                    Typing::Integer => first.is_integer(),
                    Typing::Conversion(from, _) => first == from,
                };
                kind_fits
                    && arguments.len() == builtin.row().arity
                    && arguments.iter().all(|argument| ty(argument) == first)
            }
        };
        if !well_typed {
            return self.require(false, &format!("`{}` is ill-typed", self.kernel.show(id)));
        }
        Ok(())
    }
}
