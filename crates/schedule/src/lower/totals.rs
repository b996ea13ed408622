//! Accumulators as variables, and as rows of 8-byte words in memory.

use granum_ir::low::{Access, Expr, Operand, Type, Value, Var};
use granum_ir::{Accumulator, Reducer, Scalar};
use granum_launch::Parameter;

use super::builder::{Builder, Name};

/// The variables of some accumulators.
#[derive(Clone)]
pub(crate) struct Totals {
    pub reducers: Vec<Reducer>,
    /// For each accumulator in turn, its value and then any location.
    pub parts: Vec<Var>,
}

impl Totals {
    /// Sets accumulators to their identities, and declares those that have no variables yet.
    pub fn start(b: &mut Builder, accumulators: &[Accumulator]) -> Self {
        let mut parts = Vec::new();
        for accumulator in accumulators {
            let identity = accumulator.reducer.identity(b.kernel.locals[accumulator.value].ty);
            let set = |(local, part): (_, granum_ir::Const)| b.set(local, Expr::from(part));
            parts.extend(accumulator.locals().into_iter().zip(identity).map(set));
        }
        Self { reducers: accumulators.iter().map(|it| it.reducer).collect(), parts }
    }

    /// The same for the kernel's own.
    pub fn of_kernel(b: &mut Builder) -> Self {
        Self::start(b, &b.kernel.accumulators.clone())
    }

    /// Declares new totals of the same kinds, at their identities.
    pub fn twin(&self, b: &mut Builder, name: &str) -> Self {
        let parts = self.identities().into_iter().map(|part| b.declare(name, part)).collect();
        Self { reducers: self.reducers.clone(), parts }
    }

    /// The table at the start of the workspace, with a row for each partial result.
    pub fn in_workspace(&self, b: &mut Builder) -> Table {
        Table::new(b.buffer(Parameter::Workspace), &self.parts)
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Each accumulator on its own.
    pub fn each(&self) -> Vec<Self> {
        let mut parts = self.parts.iter().copied();
        let one = |&reducer: &Reducer| {
            let count = if matches!(reducer, Reducer::MinLoc | Reducer::MaxLoc) { 2 } else { 1 };
            Self { reducers: vec![reducer], parts: parts.by_ref().take(count).collect() }
        };
        self.reducers.iter().map(one).collect()
    }

    pub fn values(&self) -> Vec<Expr> {
        self.parts.iter().map(Var::expr).collect()
    }

    pub fn identities(&self) -> Vec<Expr> {
        let identity = |one: Self| one.reducers[0].identity(one.parts[0].ty.scalar);
        self.each().into_iter().flat_map(identity).map(Expr::from).collect()
    }

    pub fn assign(&self, b: &mut Builder, values: Vec<Expr>) {
        self.parts.iter().zip(values).for_each(|(&part, value)| b.assign(part, value));
    }

    pub fn reset(&self, b: &mut Builder) {
        self.assign(b, self.identities());
    }

    /// Joins in other values of the same parts, each of which is evaluated once.
    pub fn join(&self, b: &mut Builder, values: Vec<Expr>) {
        let others: Vec<_> = values.into_iter().map(|value| b.keep("other", value)).collect();
        let others = Self { reducers: self.reducers.clone(), parts: others };
        for (own, other) in self.each().into_iter().zip(others.each()) {
            // The reducer is defined on the kernel's expressions, so each variable gets a local.
            let [held, new] = [&own, &other].map(|side| {
                let read = |&var: &Var| {
                    let local = b.kernel.add_local("part", var.ty.scalar);
                    b.bind(Name::Local(local), var);
                    b.kernel.read(local)
                };
                side.parts.iter().map(read).collect::<Vec<_>>()
            });
            let joined = own.reducers[0].join(&mut b.kernel.exprs, &held, &new);
            let mut joined: Vec<_> = joined.into_iter().map(|part| b.value(part)).collect();
            // The value is assigned first, and the location must be chosen by the old one.
            if let [_, location] = &mut joined[..] {
                *location = b.declare("location", &*location).expr();
            }
            own.assign(b, joined);
        }
    }
}

/// Words in memory that hold one row of values for each worker, work-item or work-group.
#[derive(Clone)]
pub(crate) struct Table {
    start: Expr,
    types: Vec<Type>,
    /// The words from one row to the next, and from one value of a row to the next.
    steps: [usize; 2],
    access: Access,
}

impl Table {
    /// Row after row, for values like `parts`.
    pub fn new(start: impl Value, parts: &[Var]) -> Self {
        let types = parts.iter().map(|part| part.ty).collect();
        Self { start: start.expr(), types, steps: [parts.len(), 1], access: Access::Plain }
    }

    /// Column after column instead, for this many rows.
    pub fn transposed(self, rows: usize) -> Self {
        Self { steps: [1, rows], ..self }
    }

    pub fn volatile(self) -> Self {
        Self { access: Access::Volatile, ..self }
    }

    pub fn load(&self, row: impl Operand) -> Vec<Expr> {
        let value = |(address, &ty): (Expr, &Type)| address.load_as(self.access).word_as(ty);
        self.addresses(row).into_iter().zip(&self.types).map(value).collect()
    }

    /// Assigns the values of a row to variables.
    pub fn take(&self, b: &mut Builder, row: impl Operand, parts: &[Var]) {
        parts.iter().zip(self.load(row)).for_each(|(&part, value)| b.assign(part, value));
    }

    pub fn store(&self, b: &mut Builder, row: impl Operand, parts: &[Var]) {
        for (address, part) in self.addresses(row).into_iter().zip(parts) {
            b.store_as(self.access, address, part.to_word());
        }
    }

    fn addresses(&self, row: impl Operand) -> Vec<Expr> {
        let first = row.typed(Scalar::I32.into()) * self.steps[0];
        (0..self.types.len()).map(|part| self.start.at(&first + part * self.steps[1])).collect()
    }
}
