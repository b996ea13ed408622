//! The low IR as text, for snapshots and bug reports.

use std::fmt;

use super::{
    Access, Effect, Expr, Label, Loop, Module, Node, Op, Order, Stmt, StmtKind, Unroll, Var,
};

/// `WrappingAdd` as `wrapping_add`, and `Load(Volatile)` as `load_volatile`.
fn snake_case(name: impl fmt::Debug) -> String {
    let mut text = String::new();
    for letter in format!("{name:?}").chars().filter(|&it| it.is_alphanumeric() || it == '-') {
        text.extend((letter.is_uppercase() && !text.is_empty()).then_some('_'));
        text.extend(letter.to_lowercase());
    }
    text
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.number)
    }
}

impl Module {
    pub fn show(&self, expr: &Expr) -> String {
        let (op, operands) = match &expr.node {
            Node::Const(value) => return value.to_string(),
            Node::Var(var) => return self.name_of(*var),
            Node::Op(op, operands) => (*op, self.list(operands.iter())),
        };
        let name = match op {
            Op::Builtin(builtin) => builtin.row().name.to_owned(),
            Op::Convert | Op::Bitcast | Op::Truncate => format!("{}<{}>", snake_case(op), expr.ty),
            Op::Load(Access::Plain) => "load".to_owned(),
            Op::Atomic(op, Order::Relaxed) => format!("atomic_{}", snake_case(op)),
            Op::Query(query) => snake_case(query),
            _ => snake_case(op),
        };
        format!("{name}({operands})")
    }

    fn list<'a>(&self, all: impl Iterator<Item = &'a Expr>) -> String {
        all.map(|expr| self.show(expr)).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn name_of(&self, var: Var) -> String {
        format!("{}.{}", self.variables[var.id].name, var.id.index())
    }

    fn heading(&self, stmt: &Stmt) -> String {
        let assignment = |var: Var, value| format!("{} = {}", self.name_of(var), self.show(value));
        let operands = self.list(stmt.operands().into_iter());
        match &stmt.kind {
            StmtKind::Declare(var, _) => format!("{}: {} = {operands}", self.name_of(*var), var.ty),
            StmtKind::DeclareArray { var, length, is_zeroed } => {
                let filling = if *is_zeroed { "zeros" } else { "array" };
                format!("{}: {} = {filling}({length})", self.name_of(*var), var.ty)
            }
            StmtKind::Assign(var, value) => assignment(*var, value),
            StmtKind::AssignLane { var, .. } => {
                format!("set_lane({}, {operands})", self.name_of(*var))
            }
            StmtKind::Effect(Effect::Store(Access::Plain), _) => format!("store({operands})"),
            StmtKind::Effect(effect, _) => format!("{}({operands})", snake_case(effect)),
            StmtKind::If { .. } => format!("if {operands}:"),
            StmtKind::Loop(Loop { label, counter, condition, steps, unroll, .. }) => {
                let mut text = format!("loop {label}");
                text.extend(counter.iter().map(|it| format!(" from {}", assignment(it.0, &it.1))));
                text.extend(condition.iter().map(|it| format!(" while {}", self.show(it))));
                text.extend(steps.iter().map(|it| format!(" then {}", assignment(it.0, &it.1))));
                text.extend(
                    (*unroll != Unroll::Freely).then(|| format!(" [{}]", snake_case(unroll))),
                );
                text + ":"
            }
            StmtKind::Scope { label, .. } => format!("scope {label}:"),
            StmtKind::Break(label) => format!("break {label}"),
            StmtKind::Continue => "continue".to_owned(),
            StmtKind::Comment(text) => format!("# {text}"),
        }
    }

    fn write_block(&self, f: &mut fmt::Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in block {
            writeln!(f, "{indent}{}", self.heading(stmt))?;
            for (position, inner) in stmt.blocks().into_iter().enumerate() {
                if position > 0 && !inner.is_empty() {
                    writeln!(f, "{indent}else:")?;
                }
                self.write_block(f, inner, depth + 1)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for function in &self.functions {
            writeln!(f, "function {} in groups of {}:", function.role, function.group_size)?;
            self.write_block(f, &function.body, 1)?;
        }
        Ok(())
    }
}
