//! Branches, loops and jumps. Each takes a closure that builds its inside.

use granum_ir::low::{Expr, Label, Loop, Operand, StmtKind, Unroll, Value, Var};

use super::builder::Builder;

/// The head of a loop, which has no end unless it is given a condition.
pub(crate) struct Header {
    label: Option<Label>,
    counter: Option<(Var, Expr)>,
    condition: Option<Expr>,
    steps: Vec<(Var, Expr)>,
    unroll: Unroll,
}

impl Header {
    pub fn new(unroll: Unroll) -> Self {
        Self { label: None, counter: None, condition: None, steps: Vec::new(), unroll }
    }

    /// Takes a variable from its present value up to `stop`.
    pub fn up_to(counter: Var, stop: impl Operand, unroll: Unroll) -> Self {
        Self::new(unroll).condition(counter.lt(stop)).step(counter, counter + 1)
    }

    pub fn labelled(self, label: Label) -> Self {
        Self { label: Some(label), ..self }
    }

    /// Declares a variable from [`Builder::variable`], for the loop alone.
    pub fn counter(self, var: Var, first: impl Operand) -> Self {
        Self { counter: Some((var, first.typed(var.ty))), ..self }
    }

    pub fn condition(self, condition: impl Value) -> Self {
        Self { condition: Some(condition.expr()), ..self }
    }

    pub fn step(mut self, var: Var, value: Expr) -> Self {
        self.steps.push((var, value));
        self
    }
}

impl Builder<'_> {
    pub fn when(&mut self, condition: impl Value, build: impl FnOnce(&mut Self)) {
        let (condition, mut then) = (condition.expr(), self.nested(build));
        match condition.as_int() {
            Some(1) => self.block.append(&mut then),
            _ => self.push(StmtKind::If { condition, then, otherwise: Vec::new() }),
        }
    }

    /// An `if` and its `else`. `build` is told which of the two it builds.
    pub fn branch(&mut self, condition: impl Value, mut build: impl FnMut(&mut Self, bool)) {
        let [then, otherwise] = [true, false].map(|holds| self.nested(|b| build(b, holds)));
        self.push(StmtKind::If { condition: condition.expr(), then, otherwise });
    }

    pub fn assign_if(&mut self, condition: impl Value, var: Var, value: impl Operand) {
        self.when(condition, |b| b.assign(var, value));
    }

    pub fn label(&mut self, name: &'static str) -> Label {
        self.label_count += 1;
        Label { number: self.label_count, name }
    }

    /// Statements that may jump to their own end. If none does, they get no braces.
    pub fn scope(&mut self, label: Label, build: impl FnOnce(&mut Self)) {
        let mut body = self.nested(build);
        match self.jumped_to.remove(&label) {
            true => self.push(StmtKind::Scope { label, body }),
            false => self.block.append(&mut body),
        }
    }

    /// Statements whose bindings end with them.
    pub fn apart(&mut self, build: impl FnOnce(&mut Self)) {
        let mut body = self.nested(build);
        self.block.append(&mut body);
    }

    pub fn repeat(&mut self, header: Header, build: impl FnOnce(&mut Self)) {
        let Header { label, counter, condition, steps, unroll } = header;
        let label = label.unwrap_or_else(|| self.label("done"));
        self.loops.push(label);
        let body = self.nested(build);
        self.loops.pop();
        self.push(StmtKind::Loop(Loop { label, counter, condition, steps, unroll, body }));
    }

    /// A loop over `range(start, stop, step)`, with a counter of the type of `start`.
    pub fn count(
        &mut self,
        name: &str,
        (start, stop, step): (impl Value, impl Operand, impl Operand),
        unroll: Unroll,
        build: impl FnOnce(&mut Self, Var),
    ) {
        let counter = self.variable(name, start.expr().ty);
        let header = Header::new(unroll).counter(counter, start.expr()).condition(counter.lt(stop));
        self.repeat(header.step(counter, counter + step), |b| build(b, counter));
    }

    /// The same over `range(count)`, in a uint32.
    pub fn times(
        &mut self,
        name: &str,
        count: impl Operand,
        unroll: Unroll,
        build: impl FnOnce(&mut Self, Var),
    ) {
        self.count(name, (Expr::uint(0), count, 1), unroll, build);
    }

    /// A loop that goes on until it is left.
    pub fn forever(&mut self, build: impl FnOnce(&mut Self)) {
        self.repeat(Header::new(Unroll::Freely), build);
    }

    pub fn repeat_while(&mut self, condition: impl Value, build: impl FnOnce(&mut Self)) {
        self.repeat(Header::new(Unroll::Freely).condition(condition), build);
    }

    pub fn jump(&mut self, label: Label) {
        self.jumped_to.insert(label);
        self.push(StmtKind::Break(label));
    }

    /// Leaves the innermost loop.
    pub fn break_if(&mut self, condition: impl Value) {
        let label = *self.loops.last().expect("an enclosing loop");
        self.when(condition, |b| b.jump(label));
    }

    pub fn continue_if(&mut self, condition: impl Value) {
        self.when(condition, |b| b.push(StmtKind::Continue));
    }
}
