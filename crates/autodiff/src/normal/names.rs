//! Tells values from variables, and gives each float operation a value of its own.
//!
//! ```text
//!                              p1 = p
//! p = p * sin(x)       =>      t = sin(x)
//!                              p2 = p1 * t
//!                              p = p2
//! ```

use granum_ir::{BinaryOp, Block, Expr, ExprId, LocalId, Scalar, Stmt, StmtKind};
use granum_passes::analysis::{Definitions, assigned_locals};
use rustc_hash::FxHashMap;

use crate::build::{Builder, Locals, sorted};

pub fn name_operations(b: &mut Builder, body: Block) -> Block {
    b.variables.clear();
    find_variables(b, &Definitions::of(b, &body, &[]), &body, &mut Locals::default());
    let mut body = Names { b, known: FxHashMap::default() }.block(body);
    b.initialise(&mut body, &[]);
    body
}

/// For `variable = variable ± amount`: the operator and the amount.
pub fn as_update(b: &Builder, stmt: &Stmt) -> Option<(BinaryOp, ExprId)> {
    let (local, value) = stmt.as_assignment()?;
    let Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) = b[value] else {
        return None;
    };
    (b.as_local(left) == Some(local)).then_some((op, right))
}

/// Whether a block does nothing with a variable but add to it or subtract from it.
pub fn is_only_updated(b: &Builder, block: &[Stmt], local: LocalId) -> bool {
    let mut uses = granum_ir::statements(block).filter(|it| it.mentions_any(b, &[local]));
    uses.all(|it| as_update(b, it).is_some())
}

/// `visible` has the locals that earlier statements of the enclosing blocks assign.
fn find_variables(b: &mut Builder, all: &Definitions, block: &[Stmt], visible: &mut Locals) {
    for stmt in block {
        let strays = b.locals_in(&stmt.operands()).filter(|local| !visible.contains(local));
        b.variables.extend(strays);
        b.variables.extend(stmt.assigned().into_iter().filter(|&local| !all.is_stable(local)));
        visible.extend(stmt.assigned());
        stmt.blocks().into_iter().for_each(|inner| find_variables(b, all, inner, visible));
    }
    block.iter().flat_map(Stmt::assigned).for_each(|local| _ = visible.remove(&local));
}

struct Names<'a> {
    b: &'a mut Builder,
    /// The value that holds an operation on values, or what a variable now holds.
    known: FxHashMap<ExprId, ExprId>,
}

impl Names<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut out = Block::new();
        block.into_iter().for_each(|stmt| self.stmt(stmt, &mut out));
        out
    }

    /// An expression with no variable, whose float parts are values.
    fn operand(&mut self, id: ExprId, out: &mut Block) -> ExprId {
        let operation = self.operation(id, out);
        if self.b.ty(id).is_float() { self.value(operation, out) } else { operation }
    }

    /// The same, except that the outermost operation stays.
    fn operation(&mut self, id: ExprId, out: &mut Block) -> ExprId {
        if let Some(local) = self.b.as_local(id).filter(|it| self.b.variables.contains(it)) {
            return *self.known.entry(id).or_insert_with(|| self.b.copy(local, out));
        }
        let mut operands = self.b[id].operands();
        operands.iter_mut().for_each(|operand| *operand = self.operand(*operand, out));
        // A choice needs only its outcome in the reverse pass.
        if matches!(self.b[id], Expr::Select(..)) && self.b.ty(id).is_float() {
            operands[0] = self.value(operands[0], out);
        }
        let rebuilt = self.b.rebuild(id, &operands);
        *self.known.get(&rebuilt).unwrap_or(&rebuilt)
    }

    fn value(&mut self, operation: ExprId, out: &mut Block) -> ExprId {
        if self.b[operation].operands().is_empty() {
            return operation;
        }
        *self.known.entry(operation).or_insert_with(|| self.b.name("t", operation, out))
    }

    fn atom(&mut self, id: ExprId, out: &mut Block) -> ExprId {
        let operation = self.operation(id, out);
        self.value(operation, out)
    }

    fn forget(&mut self, locals: impl IntoIterator<Item = LocalId>) {
        for local in locals {
            self.known.remove(&self.b.read(local));
        }
    }

    /// The amounts of `local = local + a - b`, if that is what `value` makes.
    fn amounts(&self, local: LocalId, value: ExprId) -> Option<Vec<(BinaryOp, ExprId)>> {
        match self.b[value] {
            Expr::Local(own) if own == local => Some(Vec::new()),
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
                let is_swapped = op == BinaryOp::Add && self.b.reads(right, local);
                let (held, amount) = if is_swapped { (right, left) } else { (left, right) };
                let mut all = self.amounts(local, held).filter(|_| !self.b.reads(amount, local))?;
                all.push((op, amount));
                Some(all)
            }
            _ => None,
        }
    }

    fn assign_variable(&mut self, local: LocalId, value: ExprId, out: &mut Block) {
        let held = self.b.read(local);
        let Some(amounts) = self.amounts(local, value) else {
            let value = self.atom(value, out);
            out.push(self.b.assign(local, value));
            self.known.insert(held, value);
            return;
        };
        for (op, amount) in amounts {
            let amount = self.atom(amount, out);
            let value = self.b.binary(op, held, amount);
            out.push(self.b.assign(local, value));
        }
        self.forget([local]);
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        self.b.span = stmt.span;
        if let Some((local, value)) = stmt.as_assignment() {
            if self.b.variables.contains(&local) {
                return self.assign_variable(local, value, out);
            }
            let (operation, own) = (self.operation(value, out), self.b.read(local));
            out.push(self.b.assign(local, operation));
            // Later statements read the original of a copy, so that equal things look equal.
            let is_copy = self.b[operation].operands().is_empty();
            if !is_copy {
                self.known.insert(operation, own);
            } else if self.b.as_local(operation).is_some() {
                self.known.insert(own, operation);
            }
            return;
        }
        let is_control = !stmt.blocks().is_empty();
        for operand in stmt.operands_mut() {
            let is_atom = is_control || self.b.ty(*operand) == Scalar::U64;
            *operand = if is_atom { self.atom(*operand, out) } else { self.operand(*operand, out) };
        }
        if let Some(element) = stmt.element_mut().filter(|it| self.b.kernel.is_heap(it.array))
            && self.b.as_local(element.indices[0]).is_none()
        {
            let (kernel, span) = (&mut self.b.kernel, self.b.span);
            element.indices[0] =
                granum_passes::edit::name(kernel, "memory", element.indices[0], span, out);
        }
        if is_control {
            return self.control(stmt, out);
        }
        let variable = stmt.assigned_mut().filter(|local| self.b.variables.contains(local));
        let copy = variable.map(|local| {
            let value = self.b.kernel.copy_local(*local);
            (std::mem::replace(local, value), self.b.read(value))
        });
        out.push(stmt);
        copy.into_iter().for_each(|(local, value)| self.assign_variable(local, value, out));
    }

    fn control(&mut self, mut stmt: Stmt, out: &mut Block) {
        let assigned = assigned_locals(stmt.alone());
        if !matches!(stmt.kind, StmtKind::If { .. }) {
            self.forget(assigned.iter().copied());
            // Copying these here keeps them the same in each trip.
            for local in sorted(self.b.reads_of(stmt.alone())) {
                if self.b.variables.contains(&local) && assigned.binary_search(&local).is_err() {
                    let read = self.b.read(local);
                    self.operation(read, out);
                }
            }
        }
        for inner in stmt.blocks_mut() {
            let outer = self.known.clone();
            *inner = self.block(std::mem::take(inner));
            self.known = outer;
        }
        if let StmtKind::Nested(nested) = &mut stmt.kind {
            let given = granum_ir::accumulator_locals(&nested.accumulators);
            self.b.initialise(&mut nested.body, &given);
        }
        self.forget(assigned);
        out.push(stmt);
    }
}
