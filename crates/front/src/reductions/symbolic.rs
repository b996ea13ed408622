//! Runs a block on symbols, to get each local's final value as one expression.
//!
//! In that expression a local stands for its value before the block. Branches become selects. What
//! an expression cannot say, such as a load or a local at the head of a loop, is a new [`Symbol`].
//!
//! ```text
//! t = x[i]
//! if t > acc: acc = t        acc: select(acc < load, load, acc)
//! ```

use std::ops::Range;

use granum_ir::{
    ArrayId, BinaryOp, ExitId, Expr, ExprId, Exprs, Kernel, LocalId, Scalar, Stmt, StmtKind,
    Storage, UnaryOp,
};
use rustc_hash::FxHashMap;

pub enum Symbol {
    /// Some function of these values.
    Opaque(Vec<ExprId>),
    /// A local at the head of a loop: its value before the loop, or after a trip. `trips` stands
    /// for all that decides how many trips there are.
    Carried { values: [ExprId; 2], trips: ExprId },
}

/// Loops of at most this many trips are run trip by trip, up to a total for the block.
const SHORT_LOOP: usize = 16;
const MAX_TRIPS: usize = 256;

type Values = FxHashMap<LocalId, ExprId>;

/// An `Exit` whose target is still open. It is taken if its condition holds and no earlier one is.
struct Jump {
    to: ExitId,
    condition: ExprId,
    values: Values,
}

pub struct Symbolic {
    types: Vec<Scalar>,
    pub exprs: Exprs,
    pub symbols: FxHashMap<ExprId, Symbol>,
    /// What reaches memory, output or a check, and the conditions of branches that lead there.
    pub observed: Vec<ExprId>,
    /// `None` where no path leads.
    values: Option<Values>,
    jumps: Vec<Jump>,
    /// Earlier loads and indices by their operands, so that `x[i]` twice is one value.
    known: FxHashMap<(Option<ArrayId>, Vec<ExprId>), ExprId>,
    /// For each local array, a symbol for all that is stored in it.
    contents: FxHashMap<ArrayId, ExprId>,
    /// The elements of local arrays at constant indices, which are followed as if they were locals.
    elements: FxHashMap<(ArrayId, Vec<ExprId>), LocalId>,
    trips: usize,
}

impl Symbolic {
    pub fn run(kernel: &Kernel, block: &[Stmt]) -> Self {
        let types = kernel.locals.iter().map(|(_, local)| local.ty).collect();
        let (symbols, observed, jumps, known, contents, elements, trips) = Default::default();
        let (exprs, values) = (kernel.exprs.clone(), Some(Values::default()));
        let mut this = Self {
            types,
            exprs,
            symbols,
            observed,
            values,
            jumps,
            known,
            contents,
            elements,
            trips,
        };
        for (id, array) in kernel.arrays.iter() {
            if matches!(array.storage, Storage::Private { .. }) {
                let symbol = this.opaque(Scalar::Bool, Vec::new());
                this.contents.insert(id, symbol);
            }
        }
        this.block(block);
        this
    }

    /// The value of a local before the block.
    pub fn before(&mut self, local: LocalId) -> ExprId {
        self.exprs.intern(Expr::Local(local), self.types[local.index()])
    }

    /// The value of a local after the statements that have run.
    pub fn after(&mut self, local: LocalId) -> ExprId {
        let assigned = self.values.as_ref().and_then(|values| values.get(&local).copied());
        assigned.unwrap_or_else(|| self.before(local))
    }

    fn evaluate(&mut self, id: ExprId) -> ExprId {
        if let Some(local) = self.exprs.as_local(id) {
            return self.after(local);
        }
        let operands: Vec<_> =
            self.exprs[id].operands().into_iter().map(|operand| self.evaluate(operand)).collect();
        self.exprs.rebuild(id, &operands)
    }

    fn opaque(&mut self, ty: Scalar, inputs: Vec<ExprId>) -> ExprId {
        let unused = LocalId::new(self.types.len());
        self.types.push(ty);
        let symbol = self.exprs.intern(Expr::Local(unused), ty);
        self.symbols.insert(symbol, Symbol::Opaque(inputs));
        symbol
    }

    fn add_inputs(&mut self, symbol: ExprId, more: impl IntoIterator<Item = ExprId>) {
        if let Some(Symbol::Opaque(inputs)) = self.symbols.get_mut(&symbol) {
            inputs.extend(more);
        }
    }

    fn set(&mut self, local: LocalId, value: ExprId) {
        if let Some(values) = &mut self.values {
            values.insert(local, value);
        }
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            if self.values.is_some() {
                self.stmt(stmt);
            }
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let operands: Vec<_> = stmt.operands().into_iter().map(|id| self.evaluate(id)).collect();
        match &stmt.kind {
            StmtKind::Assign { local, .. } => self.set(*local, operands[0]),
            StmtKind::Index { local, .. } => match self.exprs.as_int(operands[0]) {
                Some(0..) => self.set(*local, operands[0]),
                _ => self.look_up(*local, None, operands),
            },
            StmtKind::Load { local, element } => {
                match self.element(element.array, &operands, self.types[local.index()]) {
                    Some(element) => {
                        let value = self.after(element);
                        self.set(*local, value);
                    }
                    None => self.look_up(*local, Some(element.array), operands),
                }
            }
            StmtKind::Store { element, .. } => {
                let (indices, value) = operands.split_at(element.indices.len());
                match self.element(element.array, indices, self.exprs.ty(value[0])) {
                    Some(own) => {
                        self.known.retain(|(array, _), _| *array != Some(element.array));
                        self.add_inputs(self.contents[&element.array], [value[0]]);
                        self.set(own, value[0]);
                    }
                    None => self.effect(stmt, operands),
                }
            }
            StmtKind::For { exit, counter, body, .. } if self.short_range(&operands).is_some() => {
                let (first, range) = (self.jumps.len(), self.short_range(&operands));
                for trip in range.into_iter().flatten() {
                    self.trips += 1;
                    let trip = self.exprs.int(trip);
                    self.set(*counter, trip);
                    self.block(body);
                }
                self.land(*exit, first);
            }
            StmtKind::If { then, otherwise, .. } => self.branch(operands[0], then, otherwise),
            StmtKind::Scope { exit, body } => {
                let first = self.jumps.len();
                self.block(body);
                self.land(*exit, first);
            }
            StmtKind::Exit(to) => {
                let (condition, values) = (self.exprs.bool(true), self.values.take());
                self.jumps.extend(values.map(|values| Jump { to: *to, condition, values }));
            }
            StmtKind::For { .. }
            | StmtKind::Loop { .. }
            | StmtKind::Nested(_)
            | StmtKind::Single { .. } => self.repeat(stmt, operands),
            StmtKind::Atomic { .. }
            | StmtKind::Check { .. }
            | StmtKind::Print { .. }
            | StmtKind::Scratch { .. }
            | StmtKind::Call { .. }
            | StmtKind::Barrier => self.effect(stmt, operands),
        }
    }

    fn short_range(&self, bounds: &[ExprId]) -> Option<Range<i64>> {
        let [start, stop, step] = [0, 1, 2].map(|at| self.exprs.as_int(bounds[at]));
        let is_short = step? == 1 && stop? - start? <= SHORT_LOOP as i128 && self.trips < MAX_TRIPS;
        is_short.then_some(start? as i64..stop? as i64)
    }

    fn element(&mut self, array: ArrayId, indices: &[ExprId], ty: Scalar) -> Option<LocalId> {
        let contents = *self.contents.get(&array)?;
        if indices.iter().any(|&index| self.exprs.as_const(index).is_none()) {
            return None;
        }
        let key = (array, indices.to_vec());
        if !self.elements.contains_key(&key) {
            let unknown = self.opaque(ty, vec![contents]);
            self.elements.insert(key.clone(), self.exprs.as_local(unknown)?);
        }
        Some(self.elements[&key])
    }

    fn look_up(&mut self, local: LocalId, array: Option<ArrayId>, operands: Vec<ExprId>) {
        let key = (array, operands);
        let value = self.known.get(&key).copied().unwrap_or_else(|| {
            let contents = array.and_then(|array| self.contents.get(&array).copied());
            let inputs = key.1.iter().copied().chain(contents).collect();
            self.opaque(self.types[local.index()], inputs)
        });
        self.known.insert(key, value);
        self.set(local, value);
    }

    fn effect(&mut self, stmt: &Stmt, operands: Vec<ExprId>) {
        self.forget_loads(stmt);
        if let Some(&contents) =
            stmt.written().and_then(|element| self.contents.get(&element.array))
        {
            self.add_inputs(contents, operands.clone());
        }
        self.assign_opaque(stmt, &operands);
        self.observed.extend(operands);
    }

    fn assign_opaque(&mut self, stmt: &Stmt, inputs: &[ExprId]) {
        for local in stmt.assigned() {
            let value = self.opaque(self.types[local.index()], inputs.to_vec());
            self.set(local, value);
        }
    }

    fn forget_loads(&mut self, stmt: &Stmt) {
        if let Some(element) = stmt.written() {
            self.known.retain(|(array, _), _| *array != Some(element.array));
            self.elements.retain(|(array, _), _| *array != element.array);
        }
    }

    fn branch(&mut self, condition: ExprId, then: &[Stmt], otherwise: &[Stmt]) {
        let (entry, observed) = (self.values.clone(), self.observed.len());
        let sides = [(then, condition), (otherwise, self.exprs.not(condition))];
        let [then, otherwise] = sides.map(|(block, holds)| {
            let first = self.jumps.len();
            self.values.clone_from(&entry);
            self.block(block);
            self.guard_jumps(first, holds);
            self.values.take()
        });
        if self.observed.len() > observed {
            self.observed.push(condition);
        }
        self.values = match then {
            Some(then) => Some(self.merge(condition, then, otherwise)),
            None => otherwise,
        };
    }

    fn guard_jumps(&mut self, first: usize, holds: ExprId) {
        for jump in &mut self.jumps[first..] {
            jump.condition = self.exprs.binary(BinaryOp::And, holds, jump.condition);
        }
    }

    fn merge(&mut self, condition: ExprId, mut then: Values, otherwise: Option<Values>) -> Values {
        let Some(otherwise) = otherwise else { return then };
        for &local in otherwise.keys() {
            then.entry(local).or_insert_with(|| self.before(local));
        }
        for (&local, value) in &mut then {
            let other = otherwise.get(&local).copied().unwrap_or_else(|| self.before(local));
            *value = self.select(condition, *value, other);
        }
        then
    }

    /// A select, without the sides that its own condition rules out.
    fn select(&mut self, condition: ExprId, a: ExprId, b: ExprId) -> ExprId {
        if let Expr::Unary(UnaryOp::Not, opposite) = self.exprs[condition] {
            return self.select(opposite, b, a);
        }
        let [a, b] = [(a, true), (b, false)].map(|(side, holds)| match self.exprs[side] {
            Expr::Select(same, a, b) if same == condition => {
                if holds {
                    a
                } else {
                    b
                }
            }
            _ => side,
        });
        match (self.exprs.ty(a), self.exprs.as_int(a), self.exprs.as_int(b)) {
            (Scalar::Bool, Some(0), Some(1)) => self.exprs.not(condition),
            _ => self.exprs.select(condition, a, b),
        }
    }

    /// Joins the jumps to `exit`, among those from `first` on, with the path that goes straight on.
    fn land(&mut self, exit: ExitId, first: usize) {
        for jump in self.jumps.split_off(first).into_iter().rev() {
            if jump.to == exit {
                let not_taken = self.exprs.not(jump.condition);
                self.guard_jumps(first, not_taken);
                let later = self.values.take();
                self.values = Some(self.merge(jump.condition, jump.values, later));
            } else {
                self.jumps.insert(first, jump);
            }
        }
    }

    /// A statement whose body runs any number of times.
    fn repeat(&mut self, stmt: &Stmt, bounds: Vec<ExprId>) {
        let (body, first) = (stmt.blocks()[0], self.jumps.len());
        let trips = self.opaque(Scalar::Bool, bounds);
        self.assign_opaque(stmt, &[trips]);
        let mut assigned = Vec::new();
        granum_ir::walk(body, &mut |inner| {
            assigned.extend(inner.assigned());
            self.forget_loads(inner);
        });
        assigned.sort_unstable_by_key(|local| local.index());
        assigned.dedup();
        let mut carried = Vec::new();
        for local in assigned {
            let entry = self.after(local);
            let head = self.opaque(self.types[local.index()], Vec::new());
            self.set(local, head);
            carried.push((local, entry, head));
        }
        let at_head = self.values.clone();
        self.block(body);
        for (local, entry, head) in carried {
            let next = if self.values.is_some() { self.after(local) } else { head };
            self.symbols.insert(head, Symbol::Carried { values: [entry, next], trips });
        }
        let ends: Vec<_> = self.jumps[first..].iter().map(|jump| jump.condition).collect();
        self.add_inputs(trips, ends);
        self.guard_jumps(first, trips);
        granum_ir::walk(body, &mut |inner| self.forget_loads(inner));
        self.values = at_head.filter(|_| !matches!(stmt.kind, StmtKind::Loop { .. }));
        if let Some(exit) = stmt.exit() {
            self.land(exit, first);
        }
    }
}
