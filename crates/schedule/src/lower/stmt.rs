//! A kernel's statements, for one work-item on its own.

use granum_ir::low::{Expr, Label, Type, Value, Var};
use granum_ir::{AtomicOp, ExitId, ExprId, LocalId, MessageId, Stmt, StmtKind};
use granum_passes::loops::in_bounds;
use rustc_hash::FxHashMap;

use super::builder::{Builder, Jump};
use super::control::Header;
use super::expr::from_stored;

/// A schedule's own way of lowering some statements.
pub(crate) trait Lowering {
    /// Lowers `stmt` and returns true, or leaves it to [`Builder::stmt`]. What a team does together
    /// must be lowered here.
    fn stmt(&mut self, b: &mut Builder, stmt: &Stmt) -> bool;

    fn local_type(&self, b: &Builder, local: LocalId) -> Type {
        b.kernel.locals[local].ty.into()
    }
}

/// Has no way of its own.
pub(crate) struct Plain;

impl Lowering for Plain {
    fn stmt(&mut self, _: &mut Builder, _: &Stmt) -> bool {
        false
    }
}

impl Builder<'_> {
    /// Lowers statements whose loops all step by one. Each local that has no variable yet gets one
    /// in the innermost block with all its uses.
    pub fn block(&mut self, block: &[Stmt], lowering: &mut dyn Lowering) {
        self.apart(|b| {
            for (stmt, locals) in block.iter().zip(b.declarations(block)) {
                b.span = Some(stmt.span);
                for local in locals.into_iter().filter(|local| !stmt.assigned().contains(local)) {
                    b.redeclare(local, Expr::of(lowering.local_type(b, local), 0));
                }
                if !lowering.stmt(b, stmt) {
                    b.stmt(stmt, lowering);
                }
            }
        });
    }

    /// For each statement, the locals that it is the first to use and no inner block can own.
    fn declarations(&self, block: &[Stmt]) -> Vec<Vec<LocalId>> {
        // A part is a statement's own operands (0) or one of its blocks.
        let mut first_part: FxHashMap<LocalId, (usize, usize)> = FxHashMap::default();
        let mut owned = Vec::new();
        for (position, stmt) in block.iter().enumerate() {
            let mut mention = |part: usize, inner: &Stmt| {
                inner.mentions(&self.kernel.exprs, &mut |local| {
                    if !self.is_declared(local) {
                        let first = *first_part.entry(local).or_insert((position, part));
                        if part == 0 || first != (position, part) {
                            owned.push((first.0, local));
                        }
                    }
                });
            };
            mention(0, stmt);
            for (part, inner) in stmt.blocks().into_iter().enumerate() {
                granum_ir::walk(inner, &mut |stmt| mention(part + 1, stmt));
            }
        }
        owned.sort_unstable();
        owned.dedup();
        let mut declarations = vec![Vec::new(); block.len()];
        owned.into_iter().for_each(|(position, local)| declarations[position].push(local));
        declarations
    }

    /// Lowers one statement plainly, and the statements inside it with `lowering`.
    pub fn stmt(&mut self, stmt: &Stmt, lowering: &mut dyn Lowering) {
        match &stmt.kind {
            StmtKind::Assign { local, value } => {
                let value = self.value(*value);
                self.set(*local, value);
            }
            StmtKind::Index { local, index, extent, failure } => {
                let position = match failure {
                    Some(failure) => self.checked_position(*index, *extent, *failure),
                    None => self.position(*index, *extent),
                };
                self.set(*local, position);
            }
            StmtKind::Load { local, element } => {
                let value =
                    from_stored(self.address(element).load(), self.kernel.locals[*local].ty);
                self.set(*local, value);
            }
            StmtKind::Store { element, value } => {
                let address = self.address(element);
                let value = self.value(*value).to(address.ty.pointee());
                self.store(address, value);
            }
            StmtKind::Atomic { op, element, value, old } => {
                let address = self.address(element);
                let mut operands = vec![*value];
                operands.extend(if let AtomicOp::CompareExchange { expected } = op {
                    Some(*expected)
                } else {
                    None
                });
                let operands: Vec<_> =
                    operands.iter().map(|&it| self.value(it).to(address.ty.pointee())).collect();
                let found = self.atomic(*op, element.array, address, &operands, old.is_some());
                if let Some((old, found)) = old.zip(found) {
                    self.set(old, from_stored(found.expr(), self.kernel.locals[old].ty));
                }
            }
            StmtKind::Check { holds, failure, values } => {
                let fails = !self.value(*holds);
                self.when(fails.rare(), |b| b.fail(*failure, values));
            }
            StmtKind::Print { message, values } => self.print(*message, values),
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.value(*condition);
                self.branch(condition, |b, holds| {
                    b.block(if holds { then } else { otherwise }, lowering)
                });
            }
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let (counter, stop) = self.start_loop(*counter, *start, *stop);
                let header =
                    Header::up_to(counter, stop, self.unroll).labelled(self.exit_label(*exit));
                self.repeat(header, |b| b.block(body, lowering));
            }
            StmtKind::Loop { exit, body } => {
                let header = Header::new(self.unroll).labelled(self.exit_label(*exit));
                self.repeat(header, |b| b.block(body, lowering));
            }
            StmtKind::Scope { exit, body } => {
                let label = self.exit_label(*exit);
                self.scope(label, |b| b.block(body, lowering));
            }
            StmtKind::Exit(exit) => {
                let Jump { label, signal } = self.exits[exit];
                signal.into_iter().for_each(|(var, code)| self.assign(var, code));
                self.jump(label);
            }
            StmtKind::Scratch { array, extents } => self.take_scratch(*array, extents),
            &StmtKind::Call {
                service: granum_ir::Service::Reserve { slot, failure },
                ref arguments,
                result: Some(local),
            } => self.reserve(local, (slot, 1), arguments, |b, is_full| {
                b.when(is_full, |b| b.fail(failure, &arguments[..1]))
            }),
            StmtKind::Nested(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier
            | StmtKind::Call { .. } => {
                unreachable!("the schedule lowers what a team does together, and a program's calls")
            }
        }
    }

    /// Evaluates the bounds of a `For`, and gives its counter and its end.
    pub fn start_loop(&mut self, counter: LocalId, start: ExprId, stop: ExprId) -> (Var, Var) {
        let (start, stop) = (self.value(start), self.value(stop));
        let stop = self.declare("stop", stop);
        (self.set(counter, start), stop)
    }

    pub fn exit_label(&mut self, exit: ExitId) -> Label {
        let label = self.label("done");
        self.exits.insert(exit, Jump { label, signal: None });
        label
    }

    /// The position for an index, where a negative one counts from the end.
    pub fn position(&mut self, index: ExprId, extent: ExprId) -> Var {
        let (index, extent) = (self.value(index), self.value(extent));
        let at = self.declare("at", index);
        self.assign_if(at.lt(0), at, at + extent);
        at
    }

    /// One comparison serves the usual index, which is neither negative nor out of range.
    fn checked_position(&mut self, index: ExprId, extent: ExprId, failure: MessageId) -> Var {
        let is_usual = in_bounds(&mut self.kernel, index, extent);
        let [is_usual, first, length] = [is_usual, index, extent].map(|id| self.value(id));
        let at = self.declare("at", first);
        self.when((!is_usual).rare(), |b| {
            // A comparison with minus the length would hold that in a register throughout a loop.
            b.assign(at, at.lt(0).select(at + length, -1));
            b.when(at.lt(0), |b| b.fail(failure, &[index, extent]));
        });
        at
    }
}
