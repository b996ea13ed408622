//! The IR as text, for snapshots and bug reports.

use std::fmt::{self, Write};

use crate::{
    Array, ArrayId, Descriptor, Element, Expr, ExprId, Kernel, LocalId, Stmt, StmtKind, Storage,
};

impl Kernel {
    pub fn show(&self, id: ExprId) -> String {
        let operands = self.list(&self.exprs[id].operands());
        let lower = |name: &dyn fmt::Debug| format!("{name:?}").to_lowercase();
        match &self.exprs[id] {
            Expr::Const(value) => value.to_string(),
            Expr::Local(local) => self.local_name(*local),
            Expr::Input(input) => self.inputs[*input].name.clone(),
            Expr::Extent(array, axis) => format!("{}.shape[{axis}]", self.arrays[*array].name),
            Expr::Team(query) => lower(query),
            Expr::Cast(_) => format!("{}({operands})", self.exprs.ty(id)),
            Expr::Unary(op, _) => format!("{}({operands})", lower(op)),
            Expr::Binary(op, ..) => format!("{}({operands})", lower(op)),
            Expr::Select(..) => format!("select({operands})"),
            Expr::Call(builtin, _) => format!("{}({operands})", builtin.row().name),
        }
    }

    pub fn show_block(&self, block: &[Stmt]) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = self.write_block(&mut text, block, 0);
        text
    }

    fn list(&self, ids: &[ExprId]) -> String {
        ids.iter().map(|&id| self.show(id)).collect::<Vec<_>>().join(", ")
    }

    fn local_name(&self, local: LocalId) -> String {
        format!("{}.{}", self.locals[local].name, local.index())
    }

    /// A temporary has the name of the array or local that it stands for, so it gets a number too.
    fn array_name(&self, array: ArrayId) -> String {
        let Array { name, storage, .. } = &self.arrays[array];
        match storage {
            Storage::Temporary { .. } => format!("{name}.{}", array.index()),
            _ => name.clone(),
        }
    }

    fn typed(&self, locals: impl IntoIterator<Item = LocalId>) -> String {
        let typed = |local| format!("{}: {}", self.local_name(local), self.locals[local].ty);
        locals.into_iter().map(typed).collect::<Vec<_>>().join(", ")
    }

    fn heading(&self, stmt: &Stmt) -> String {
        let operands = self.list(&stmt.operands());
        let assigned = self.typed(stmt.assigned());
        let place = |element: &Element| {
            let name = self.array_name(element.array);
            if !self.is_heap(element.array) {
                return format!("{name}[{}]", self.list(&element.indices));
            }
            let (descriptor, positions) = Descriptor::of(element);
            format!("{name}@{}[{}]", self.show(descriptor.memory), self.list(positions))
        };
        match &stmt.kind {
            StmtKind::Assign { .. } => format!("{assigned} = {operands}"),
            StmtKind::Index { .. } => format!("{assigned} = index({operands})"),
            StmtKind::Load { element, .. } => format!("{assigned} = {}", place(element)),
            StmtKind::Store { element, value } => {
                format!("{} = {}", place(element), self.show(*value))
            }
            StmtKind::Atomic { op, element, value, .. } => {
                format!(
                    "atomic {op:?} {} with {} -> ({assigned})",
                    place(element),
                    self.show(*value)
                )
            }
            StmtKind::Check { failure, .. } => {
                format!("check {operands} else {:?}", self.messages[*failure].kind)
            }
            StmtKind::Print { message, .. } => format!("print {message:?}({operands})"),
            StmtKind::If { .. } => format!("if {operands}:"),
            StmtKind::For { exit, .. } => format!("for {exit:?} {assigned} in range({operands}):"),
            StmtKind::Loop { exit, .. } => format!("loop {exit:?}:"),
            StmtKind::Scope { exit, .. } => format!("scope {exit:?}:"),
            StmtKind::Exit(exit) => format!("exit {exit:?}"),
            StmtKind::Nested(nested) => {
                format!("nested {:?} ({assigned}) over ({operands}):", nested.level)
            }
            StmtKind::Single { level, .. } => format!("single {level:?}:"),
            StmtKind::Call { service, result: None, .. } => format!("{service:?}({operands})"),
            StmtKind::Call { service, .. } => format!("{assigned} = {service:?}({operands})"),
            StmtKind::Barrier => "barrier".to_owned(),
            StmtKind::Scratch { array, .. } => {
                format!("scratch {}[{operands}]", self.arrays[*array].name)
            }
        }
    }

    fn write_block(&self, out: &mut impl Write, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in block {
            writeln!(out, "{indent}{}", self.heading(stmt))?;
            for (position, inner) in stmt.blocks().into_iter().enumerate() {
                if position > 0 && !inner.is_empty() {
                    writeln!(out, "{indent}else:")?;
                }
                self.write_block(out, inner, depth + 1)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indices = self.typed(self.indices.iter().copied().chain(self.final_pass));
        write!(f, "kernel {}({indices})", self.name)?;
        for acc in &self.accumulators {
            write!(f, " {:?}({})", acc.reducer, self.typed(acc.locals()))?;
        }
        writeln!(f, ":")?;
        self.write_block(f, &self.body, 1)
    }
}
