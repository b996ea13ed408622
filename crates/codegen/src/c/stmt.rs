//! Statements as scalar C.

use granum_ir::{Accumulator, ExitId, ExprId, LocalId, MessageId, Scalar, Stmt, StmtKind};

use super::{CType, Printer, emit, literal};

/// A schedule's own way of printing some statements.
pub(crate) trait Lowering {
    /// Prints `stmt` and returns true, or leaves it to the plain printer. Statements of teams must
    /// be printed here.
    fn stmt(&mut self, printer: &mut Printer, stmt: &Stmt) -> bool;

    /// The C type of a local.
    fn local_type(&self, printer: &Printer, local: LocalId) -> CType {
        CType::of(printer.kernel.locals[local].ty)
    }
}

/// Leaves everything to the plain printer.
pub(crate) struct Plain;

impl Lowering for Plain {
    fn stmt(&mut self, _: &mut Printer, _: &Stmt) -> bool {
        false
    }
}

impl Printer<'_> {
    /// Prints statements whose loops all step by one, inside braces that the caller writes.
    /// Each local that is not declared yet is declared in the innermost block with all its uses.
    pub fn block(&mut self, block: &[Stmt], lowering: &mut dyn Lowering) {
        let outer_span = self.out.span;
        let outer_count = self.declared.len();
        let declarations = self.declarations(block);
        for (stmt, locals) in block.iter().zip(&declarations) {
            self.out.span = Some(stmt.span);
            let own =
                if stmt.blocks().is_empty() { stmt.assigned().first().copied() } else { None };
            for &local in locals.iter().filter(|&&local| Some(local) != own) {
                let ty = lowering.local_type(self, local);
                self.assign(local, ty, "0");
            }
            if !lowering.stmt(self, stmt) {
                self.stmt(stmt, lowering);
            }
        }
        if self.declared.len() > outer_count {
            declarations.iter().flatten().for_each(|&local| self.forget(local));
        }
        self.out.span = outer_span;
    }

    /// Sets an accumulator to its identity.
    pub fn reset(&mut self, accumulator: &Accumulator) {
        let identity = accumulator.reducer.identity(self.kernel.locals[accumulator.value].ty);
        for (local, part) in accumulator.locals().into_iter().zip(identity) {
            self.set(local, &literal(part));
        }
    }

    /// Joins the scalar C expressions `parts` into an accumulator.
    pub fn join(&mut self, accumulator: &Accumulator, parts: &[String]) {
        emit!(self, "{{");
        let locals = accumulator.locals();
        let (mut held, mut new) = (Vec::new(), Vec::new());
        for (&local, part) in locals.iter().zip(parts) {
            let other = self.kernel.add_local("other", self.kernel.locals[local].ty);
            self.set(other, part);
            held.push(self.kernel.read(local));
            new.push(self.kernel.read(other));
        }
        let joined = accumulator.reducer.join(&mut self.kernel.exprs, &held, &new);
        for (part, &value) in joined.iter().enumerate() {
            let ty = CType::of(self.kernel.exprs.ty(value));
            emit!(self, "{ty} joined{part} = {};", self.bare(value));
        }
        for (part, &local) in locals.iter().enumerate() {
            self.set(local, &format!("joined{part}"));
        }
        emit!(self, "}}");
    }

    /// Prints one statement plainly, and the statements inside it with `lowering`.
    pub fn stmt(&mut self, stmt: &Stmt, lowering: &mut dyn Lowering) {
        match &stmt.kind {
            StmtKind::Assign { local, value } => {
                let value = self.expr(*value);
                self.set(*local, &value);
            }
            StmtKind::Index { local, index, extent, failure } => {
                let position = self.position(*index, *extent, *failure);
                self.set(*local, &position);
            }
            StmtKind::Load { local, element } => {
                let is_bool = self.kernel.locals[*local].ty == Scalar::Bool;
                let value =
                    format!("{}{}", self.place(element), if is_bool { " != 0" } else { "" });
                self.set(*local, &value);
            }
            StmtKind::Store { element, value } => {
                emit!(self, "{} = {};", self.place(element), self.bare(*value));
            }
            StmtKind::Atomic { op, element, value, old } => {
                let address = format!("&{}", self.place(element));
                let call = self.atomic(*op, element.array, &address, *value, &mut Self::expr);
                match old {
                    Some(old) => self.set(*old, &call),
                    None => emit!(self, "{call};"),
                }
            }
            StmtKind::Check { holds, failure, values } => {
                emit!(self, "if (RARE(!{})) {{", self.expr(*holds));
                self.fail(*failure, values);
                emit!(self, "}}");
            }
            StmtKind::Print { message, values } => self.print(*message, values),
            StmtKind::If { condition, then, otherwise } => {
                emit!(self, "if ({}) {{", self.bare(*condition));
                self.block(then, lowering);
                if !otherwise.is_empty() {
                    emit!(self, "}} else {{");
                    self.block(otherwise, lowering);
                }
                emit!(self, "}}");
            }
            StmtKind::For { exit, counter, start, stop, body, .. } => {
                let (name, end) = (self.local_name(*counter), self.fresh("stop"));
                emit!(self, "const long {end} = {};", self.bare(*stop));
                let start = self.bare(*start);
                if self.keeps_order {
                    emit!(self, "IN_ORDER");
                }
                emit!(self, "for ({name} = {start}; {name} < {end}; {name}++) {{");
                self.close(*exit, body, lowering);
            }
            StmtKind::Loop { exit, body } => {
                emit!(self, "{}for (;;) {{", if self.keeps_order { "IN_ORDER\n" } else { "" });
                self.close(*exit, body, lowering);
            }
            StmtKind::Scope { exit, body } => {
                emit!(self, "{{");
                self.close(*exit, body, lowering);
            }
            StmtKind::Exit(exit) => emit!(self, "goto {};", self.exit_label(*exit)),
            StmtKind::Nested(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier
            | StmtKind::Scratch { .. } => {
                emit!(self, "#error the schedule did not lower this statement");
            }
        }
    }

    /// Declares the position for an index, checks it if there is a `failure`, and gives its name.
    fn position(&mut self, index: ExprId, extent: ExprId, failure: Option<MessageId>) -> String {
        let Some(failure) = failure else { return self.wrapped_index(index, extent).0 };
        if !self.keeps_order {
            let (position, length) = self.wrapped_index(index, extent);
            emit!(self, "if (RARE((ulong){position} >= (ulong){length})) {{");
            self.fail(failure, &[index, extent]);
            emit!(self, "}}");
            return position;
        }
        // A CPU predicts one branch for less than it computes the wrapped index.
        let (position, length) = (self.fresh("at"), self.expr(extent));
        emit!(self, "long {position} = {};", self.bare(index));
        emit!(self, "if (RARE((ulong){position} >= (ulong){length})) {{");
        emit!(self, "if ({position} >= 0 || {position} < -{length}) {{");
        self.fail(failure, &[index, extent]);
        emit!(self, "}}\n{position} += {length};\n}}");
        position
    }

    /// Declares an index with a negative one counted from the end. Gives its name and the extent.
    pub fn wrapped_index(&mut self, index: ExprId, extent: ExprId) -> (String, String) {
        let (position, index, extent) = (self.fresh("at"), self.bare(index), self.expr(extent));
        emit!(self, "long {position} = {index};\nif ({position} < 0) {position} += {extent};");
        (position, extent)
    }

    fn close(&mut self, exit: ExitId, body: &[Stmt], lowering: &mut dyn Lowering) {
        self.block(body, lowering);
        emit!(self, "}}");
        self.land(exit);
    }

    /// The label at which [`Self::land`] will receive jumps out of a statement.
    fn exit_label(&mut self, exit: ExitId) -> String {
        if !self.exit_labels.contains_key(&exit) {
            let label = self.fresh("done");
            self.exit_labels.insert(exit, label);
        }
        self.exit_labels[&exit].clone()
    }

    /// Ends a statement, with a label if anything jumped out of it.
    pub fn land(&mut self, exit: ExitId) {
        if let Some(label) = self.exit_labels.remove(&exit) {
            emit!(self, "{label}:;");
        }
    }
}
