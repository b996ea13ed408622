//! Checks the rules that the low IR's overview states. A failure is a bug in a schedule.

use rustc_hash::FxHashSet;

use super::{
    Access, AddressSpace, AtomicOp, Effect, Expr, Label, Loop, Module, Node, Op, Stmt, StmtKind,
    Type, Var, Variable,
};
use crate::Scalar::{Bool, I32, I64, U32, U64};
use crate::{Id, MAX_FAILURE_VALUES, Typing};

/// The rule that is broken, if one is.
pub fn validate(module: &Module) -> Result<(), String> {
    let given = (module.arguments.iter())
        .chain(module.buffers.iter().map(|buffer| &buffer.var))
        .chain(module.tables.iter().map(|table| &table.0));
    let declared = given.map(|var| var.id).collect();
    let mut validator = Validator { module, declared, labels: Vec::new(), loops: 0 };
    module.functions.iter().try_for_each(|function| validator.block(&function.body))
}

struct Validator<'a> {
    module: &'a Module,
    declared: FxHashSet<Id<Variable>>,
    /// Those of the enclosing statements, and how many of these are loops.
    labels: Vec<Label>,
    loops: usize,
}

fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule()) }
}

impl Validator<'_> {
    fn block(&mut self, block: &[Stmt]) -> Result<(), String> {
        block.iter().try_for_each(|stmt| self.stmt(stmt))?;
        for stmt in block {
            if let StmtKind::Declare(var, _) | StmtKind::DeclareArray { var, .. } = stmt.kind {
                self.declared.remove(&var.id);
            }
        }
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), String> {
        match &stmt.kind {
            StmtKind::Declare(var, value) => self.declare(*var, value),
            StmtKind::DeclareArray { var, is_zeroed, .. } => {
                let is_private = var.ty.space == Some(AddressSpace::Private);
                let is_local = var.ty.space == Some(AddressSpace::Local) && !is_zeroed;
                self.declared.insert(var.id);
                require(is_private || is_local, || format!("an array cannot be a {}", var.ty))
            }
            StmtKind::Assign(var, value) => self.variable(*var).and(self.typed(value, var.ty)),
            StmtKind::AssignLane { var, lane, value } => {
                self.variable(*var).and(self.typed(lane, I32)).and(self.typed(value, var.ty.lane()))
            }
            StmtKind::Effect(effect, operands) => {
                let types = self.types(operands)?;
                require(takes(*effect, &types), || format!("{effect:?} cannot take {types:?}"))
            }
            StmtKind::If { condition, then, otherwise } => {
                self.typed(condition, Bool)?;
                self.block(then).and_then(|()| self.block(otherwise))
            }
            StmtKind::Loop(Loop { label, counter, condition, steps, body, .. }) => {
                counter.iter().try_for_each(|(var, first)| self.declare(*var, first))?;
                condition.iter().try_for_each(|condition| self.typed(condition, Bool))?;
                for (var, value) in steps {
                    self.variable(*var).and(self.typed(value, var.ty))?;
                }
                self.loops += 1;
                self.labelled(*label, body)?;
                self.loops -= 1;
                counter.iter().for_each(|(var, _)| _ = self.declared.remove(&var.id));
                Ok(())
            }
            StmtKind::Scope { label, body } => self.labelled(*label, body),
            StmtKind::Break(label) => {
                require(self.labels.contains(label), || format!("no {label} encloses its break"))
            }
            StmtKind::Continue => require(self.loops > 0, || "a continue has no loop".to_owned()),
            StmtKind::Comment(_) => Ok(()),
        }
    }

    fn labelled(&mut self, label: Label, body: &[Stmt]) -> Result<(), String> {
        self.labels.push(label);
        self.block(body)?;
        self.labels.pop();
        Ok(())
    }

    fn declare(&mut self, var: Var, value: &Expr) -> Result<(), String> {
        self.typed(value, var.ty)?;
        let is_new = self.declared.insert(var.id);
        require(is_new, || format!("`{}` is declared twice", self.module.name_of(var)))
    }

    fn variable(&self, var: Var) -> Result<(), String> {
        let is_declared = self.declared.contains(&var.id);
        require(is_declared, || format!("`{}` is out of scope", self.module.name_of(var)))
    }

    fn typed(&self, expr: &Expr, ty: impl Into<Type>) -> Result<(), String> {
        let ty = ty.into();
        self.expr(expr)?;
        require(expr.ty == ty, || format!("`{}` lacks the type {ty}", self.module.show(expr)))
    }

    fn types(&self, operands: &[Expr]) -> Result<Vec<Type>, String> {
        operands.iter().map(|operand| self.expr(operand).map(|()| operand.ty)).collect()
    }

    fn expr(&self, expr: &Expr) -> Result<(), String> {
        let is_well_typed = match &expr.node {
            Node::Const(value) => value.ty() == expr.ty.scalar,
            Node::Var(var) => self.variable(*var).map(|()| var.ty == expr.ty)?,
            Node::Op(op, operands) => gives(*op, &self.types(operands)?, expr.ty),
        };
        let has_bool_lanes = expr.ty.is_vector() && expr.ty.scalar == Bool;
        require(is_well_typed && !has_bool_lanes, || {
            format!("`{}` is ill-typed", self.module.show(expr))
        })
    }
}

fn is_index(ty: Type) -> bool {
    ty.is_integer() && !ty.is_vector()
}

fn takes(effect: Effect, operands: &[Type]) -> bool {
    match (effect, operands) {
        (Effect::Store(_), &[address, value]) => {
            address.pointee() == value
                && address.space.is_some_and(|it| it != AddressSpace::Constant)
        }
        (Effect::Discard, [_]) => true,
        (Effect::Prefetch, &[address]) => address == U64.into(),
        (Effect::StartCopy, &[to, from, is_wanted]) => {
            to.is_pointer() && to.pointee() == from.pointee() && is_wanted == Bool.into()
        }
        (Effect::AwaitCopies, []) => true,
        (Effect::WarpBarrier, &[mask]) => mask == U32.into(),
        (Effect::LocalBarrier | Effect::Barrier | Effect::Fence | Effect::DeviceFence, []) => true,
        (Effect::Report, [status, rank, message, words @ ..]) => {
            status.is_pointer()
                && [*rank, *message] == [U64.into(), U32.into()]
                && words == [U64.into(); MAX_FAILURE_VALUES]
        }
        _ => false,
    }
}

/// Whether an operation on such operands gives a `ty`.
fn gives(op: Op, operands: &[Type], ty: Type) -> bool {
    use Op::*;
    let is_float = ty.scalar.is_float() && !ty.is_pointer();
    let (is_number, is_bool) = (is_float || ty.is_integer(), ty == Bool.into());
    let has_own = |count: usize| operands.len() == count && operands.iter().all(|&it| it == ty);
    match (op, operands) {
        (Neg, _) => has_own(1) && is_number,
        (Not, _) => has_own(1) && (is_bool || ty.is_integer()),
        (Add | Sub | Mul | Div | FloorDiv(_) | Mod(_) | Pow | Lesser | Greater, _) => {
            has_own(2) && is_number
        }
        (Rem | Min | Max | WrappingAdd | WrappingSub | WrappingMul, _)
        | (UnboundedShl | UnboundedShr, _) => has_own(2) && ty.is_integer(),
        (And | Or | Xor, _) => has_own(2) && (is_bool || ty.is_integer()),
        (Shl | Shr | WrappingShl, &[a, count]) => a == ty && ty.is_integer() && is_index(count),
        (HalfPow(_), _) => has_own(1) && is_float,
        (Builtin(builtin), &[a, ..]) => {
            let result = match builtin.row().typing {
                Typing::Predicate => a.truth(),
                Typing::Conversion(_, to) => a.with(to),
                _ => a,
            };
            ty == result && operands == vec![a; builtin.row().arity]
        }
        (Eq | Ne | Lt | Le, &[a, b]) => a == b && ty == a.truth(),
        (AndThen | OrElse, _) => has_own(2) && is_bool,
        (Select, _) => operands == [ty.truth(), ty, ty],
        (Rare, _) => has_own(1) && is_bool,
        (Convert, &[a]) => match (a.is_pointer(), ty.is_pointer()) {
            (true, true) => a.space == ty.space,
            (false, false) => a.lanes == ty.lanes,
            _ => [a, ty].contains(&U64.into()),
        },
        (Bitcast, &[a]) => !a.is_pointer() && is_number && a.bytes() == ty.bytes(),
        (Truncate, &[a]) => a.scalar.is_float() && [a.with(I64), a.with(U64)].contains(&ty),
        (Splat, &[a]) => ty.is_vector() && a == ty.lane(),
        (Compose, _) => ty.is_vector() && operands == vec![ty.lane(); ty.lanes],
        (Lane, &[a, number]) => a.is_vector() && ty == a.lane() && is_index(number),
        (Slice(first), &[a]) => a.lane() == ty.lane() && first + ty.lanes <= a.lanes,
        (Any, &[a]) => is_bool && a.is_vector() && a == a.truth(),
        (Offset, &[a, count]) => a == ty && ty.is_pointer() && is_index(count),
        (WideOffset | OpaqueOffset, _) => ty.is_pointer() && operands == [ty, I32.into()],
        (Load(access), &[a]) => {
            a.is_pointer() && a.pointee() == ty && access != Access::NonTemporal
        }
        (Atomic(op, _), [a, values @ ..]) => {
            let count = if op == AtomicOp::CompareExchange { 2 } else { 1 };
            matches!(a.space, Some(AddressSpace::Global | AddressSpace::Local))
                && (a.pointee() == ty && values == vec![ty; count])
                && (ty.bytes() >= 4 && !ty.is_vector() && (!is_float || op == AtomicOp::Add))
        }
        (Query(_), []) | (CallRuntime, [_, _]) => ty == U64.into(),
        (Shuffle(_), _) => {
            [U32, U64].contains(&ty.scalar) && operands == [ty, U32.into(), U32.into()]
        }
        (Vote, _) => is_bool && operands == [U32.into(); 2],
        (FunnelShift, _) => has_own(3) && ty == U32.into(),
        (LowHalf, &[a]) => [a, ty] == [I64.into(), I32.into()],
        (ToGlobal, &[a]) => a == U64.into() && ty.space == Some(AddressSpace::Global),
        (QuickDiv | QuickSqrt, [values @ .., flag]) => {
            let count = if op == QuickDiv { 2 } else { 1 };
            is_float && values == vec![ty; count] && flag.pointee() == Bool.into()
        }
        (LockFor, &[a]) => a.is_pointer() && ty == a.with(U32),
        _ => false,
    }
}
