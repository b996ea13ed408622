//! Symbolic execution: runs one iteration on symbols, and lists its accesses.
//!
//! Both arms of a branch run, and their values join in a `Select`. A loop's body runs once, with a
//! symbol for the trip and for each local that one trip hands to the next.

use granum_ir::{
    ArrayId, AtomicOp, BinaryOp, Element, ExitId, Expr, ExprId, Kernel, LocalId, NestedAxis,
    Scalar, Span, Stmt, StmtKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses::Subscripts;
use super::{Access, AccessKind, Accesses, Axes, Origin, Symbol, Symbols};
use crate::analysis::{Definitions, assigned_locals, outer_exits, written_arrays};

impl Accesses {
    /// Of the kernel's range. For teams the iterations are the league's, each with all its threads.
    pub fn of_range(kernel: &Kernel) -> Self {
        let mut run = Run::new(kernel, &kernel.body, &kernel.accumulator_locals(), true);
        run.add_counters(&kernel.indices);
        if let Some(flag) = kernel.final_pass {
            run.forget(flag, Origin::DATA);
        }
        run.block(&kernel.body);
        run.found
    }

    /// Of a loop with a step of one, inside one iteration. `carried` are the locals that one trip
    /// hands to the next.
    pub fn of_loop(kernel: &Kernel, axis: NestedAxis, body: &[Stmt], carried: &[LocalId]) -> Self {
        let mut run = Run::new(kernel, body, carried, false);
        let [begin, end] = [axis.begin, axis.end].map(|bound| run.value(bound));
        // The bounds were evaluated before the first trip, which may have changed what they read.
        run.values.retain(|&local, _| !run.definitions.is_assigned(local));
        run.add_counters(&[axis.index]);
        let counter = run.found.counters[0];
        run.assume(BinaryOp::Le, begin, counter);
        run.assume(BinaryOp::Lt, counter, end);
        run.block(body);
        run.found
    }
}

struct Run<'a> {
    kernel: &'a Kernel,
    definitions: Definitions,
    written: FxHashSet<ArrayId>,
    found: Accesses,
    values: FxHashMap<LocalId, ExprId>,
    /// The origins of all that each local has been given, and the influences on each array.
    histories: FxHashMap<LocalId, Origin>,
    stored: FxHashMap<ArrayId, Axes>,
    /// What was loaded from the arrays that do not change.
    loads: FxHashMap<(ArrayId, Subscripts), ExprId>,
    guard: ExprId,
    witness: ExprId,
    /// The jumps whose targets are still open, with their guards.
    jumps: Vec<(ExitId, ExprId)>,
}

impl<'a> Run<'a> {
    fn new(kernel: &'a Kernel, body: &[Stmt], carried: &[LocalId], is_range: bool) -> Self {
        let mut symbols = Symbols::default();
        let always = symbols.build(|exprs| exprs.bool(true));
        let mut positions = vec![None; kernel.arrays.len()];
        kernel.input_arrays().for_each(|(array, at)| positions[array.index()] = Some(at));
        let (list, counters) = (Vec::new(), Vec::new());
        Self {
            kernel,
            definitions: Definitions::of(&kernel.exprs, body, carried),
            written: written_arrays(body),
            found: Accesses { list, symbols, counters, is_range, positions },
            values: FxHashMap::default(),
            histories: FxHashMap::default(),
            stored: FxHashMap::default(),
            loads: FxHashMap::default(),
            guard: always,
            witness: always,
            jumps: Vec::new(),
        }
    }

    fn symbols(&mut self) -> &mut Symbols {
        &mut self.found.symbols
    }

    fn origin(&self, id: ExprId) -> Origin {
        self.found.symbols.origin(id)
    }

    fn ticket(&self) -> Origin {
        Origin::ticket(self.found.all_axes())
    }

    fn add_counters(&mut self, indices: &[LocalId]) {
        for (axis, &index) in indices.iter().enumerate() {
            let counter = self.symbols().add(Symbol::Free, Scalar::I64, Origin::counter(1 << axis));
            self.found.counters.push(counter);
            self.values.insert(index, counter);
        }
    }

    fn read(&mut self, local: LocalId) -> ExprId {
        if let Some(&value) = self.values.get(&local) {
            return value;
        }
        let (symbol, origin) = match self.definitions.is_assigned(local) {
            true => (Symbol::Unknown, self.ticket()),
            false => (Symbol::Free, Origin::default()),
        };
        let value = self.found.symbols.add(symbol, self.kernel.locals[local].ty, origin);
        self.values.insert(local, value);
        value
    }

    /// The present value of one of the kernel's expressions.
    fn value(&mut self, id: ExprId) -> ExprId {
        let (node, ty) = (&self.kernel.exprs[id], self.kernel.exprs.ty(id));
        if let Expr::Local(local) = *node {
            return self.read(local);
        }
        let parts: Subscripts = node.operands().iter().map(|&part| self.value(part)).collect();
        self.found.symbols.build(|exprs| match *node {
            Expr::Cast(_) => exprs.cast(parts[0], ty),
            Expr::Unary(op, _) => exprs.unary(op, parts[0]),
            Expr::Binary(op, ..) => exprs.binary(op, parts[0], parts[1]),
            Expr::Select(..) => exprs.select(parts[0], parts[1], parts[2]),
            Expr::Call(builtin, _) => exprs.call(builtin, &parts),
            _ => exprs.intern(node.clone(), ty),
        })
    }

    fn assign(&mut self, local: LocalId, value: ExprId) {
        let value = self.symbols().bounded(value);
        let influences = self.origin(self.guard).influences;
        let origin = self.origin(value).and(Origin { influences, ..Origin::default() });
        self.histories.entry(local).and_modify(|all| *all = all.and(origin)).or_insert(origin);
        self.values.insert(local, value);
    }

    /// Gives a local a value of which only the origin is known.
    fn forget(&mut self, local: LocalId, origin: Origin) {
        let history = self.histories.get(&local).copied().unwrap_or_default();
        let origin = Origin { has_counter: false, is_curved: false, ..origin.and(history) };
        let value = self.found.symbols.add(Symbol::Unknown, self.kernel.locals[local].ty, origin);
        self.values.insert(local, value);
    }

    fn require(&mut self, condition: ExprId) {
        let both = self.found.symbols.binary(BinaryOp::And, self.guard, condition);
        self.guard = self.symbols().bounded(both);
    }

    fn assume(&mut self, op: BinaryOp, a: ExprId, b: ExprId) {
        let condition = self.symbols().binary(op, a, b);
        self.require(condition);
    }

    fn require_unknown(&mut self, origin: Origin) {
        let condition = self.symbols().add(Symbol::Unknown, Scalar::Bool, origin);
        self.require(condition);
    }

    fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.stmt(stmt));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt.kind {
            StmtKind::Assign { local, value } => {
                let value = self.value(value);
                self.assign(local, value);
            }
            StmtKind::Index { local, index, extent, .. } => {
                let [index, extent] = [index, extent].map(|id| self.value(id));
                let position = self.symbols().position(index, extent);
                self.assign(local, position);
            }
            StmtKind::Load { local, ref element } => self.load(local, element, stmt.span),
            StmtKind::Store { ref element, value } => {
                let value = self.value(value);
                *self.stored.entry(element.array).or_default() |= self.origin(value).influences;
                self.record(element, AccessKind::Store(value), stmt.span);
            }
            StmtKind::Atomic { op, ref element, old, .. } => {
                let kind = AccessKind::Atomic { writes: op != AtomicOp::Read };
                self.record(element, kind, stmt.span);
                old.into_iter().for_each(|old| self.forget(old, self.ticket()));
            }
            StmtKind::If { condition, ref then, ref otherwise } => {
                self.branch(stmt, condition, [then, otherwise])
            }
            StmtKind::Exit(exit) => {
                self.jumps.push((exit, self.guard));
                self.guard = self.symbols().build(|exprs| exprs.bool(false));
            }
            StmtKind::For { ref body, .. }
            | StmtKind::Loop { ref body, .. }
            | StmtKind::Scope { ref body, .. }
            | StmtKind::Single { ref body, .. }
            | StmtKind::Nested(granum_ir::Nested { ref body, .. }) => self.region(stmt, body),
            StmtKind::Call { result, .. } => {
                result.into_iter().for_each(|it| self.forget(it, self.ticket()))
            }
            StmtKind::Check { .. }
            | StmtKind::Print { .. }
            | StmtKind::Barrier
            | StmtKind::Scratch { .. } => {}
        }
    }

    /// Lists an access, unless each iteration has the array to itself. Gives its subscripts.
    fn record(&mut self, element: &Element, kind: AccessKind, span: Span) -> Subscripts {
        let array = element.array;
        let subscripts: Subscripts = element.indices.iter().map(|&id| self.value(id)).collect();
        if self.found.is_range && !self.kernel.is_input(array) {
            return subscripts;
        }
        let Accesses { list, symbols, .. } = &mut self.found;
        let mut witness = self.witness;
        if let AccessKind::Store(value) = kind
            && let Some(Symbol::Loaded(source)) = symbols.symbol(value)
            && list[source].array == array
        {
            witness = symbols.build(|exprs| {
                let mut moves = exprs.bool(false);
                for (&from, &to) in list[source].subscripts.iter().zip(&subscripts) {
                    let differ = exprs.binary(BinaryOp::Ne, from, to);
                    moves = exprs.binary(BinaryOp::Or, moves, differ);
                }
                exprs.binary(BinaryOp::And, witness, moves)
            });
        }
        let guard = self.guard;
        list.push(Access { array, subscripts: subscripts.clone(), kind, span, guard, witness });
        subscripts
    }

    fn load(&mut self, local: LocalId, element: &Element, span: Span) {
        let number = self.found.list.len();
        let subscripts = self.record(element, AccessKind::Load, span);
        let place = self.found.symbols.joint_origin(&subscripts);
        let changes = self.written.contains(&element.array);
        let key = (element.array, subscripts);
        let value = self.loads.get(&key).copied().unwrap_or_else(|| {
            let origin = Origin {
                varies: place.varies || changes,
                influences: place.influences | self.stored.get(&element.array).unwrap_or(&0),
                ..Origin::DATA
            };
            let symbol =
                self.found.list.get(number).map_or(Symbol::Unknown, |_| Symbol::Loaded(number));
            self.found.symbols.add(symbol, self.kernel.locals[local].ty, origin)
        });
        if !changes {
            self.loads.insert(key, value);
        }
        self.assign(local, value);
    }

    /// The locals that a statement assigns and that may have had a value before.
    fn reassigned(&self, stmt: &Stmt) -> Vec<LocalId> {
        let mut locals = assigned_locals(stmt.alone());
        locals.retain(|&local| !self.definitions.is_stable(local));
        locals
    }

    fn branch(&mut self, stmt: &Stmt, condition: ExprId, arms: [&[Stmt]; 2]) {
        let (condition, entry, locals) = (self.value(condition), self.guard, self.reassigned(stmt));
        let before: Vec<_> = locals.iter().map(|&local| (local, self.read(local))).collect();
        let opposite = self.symbols().build(|exprs| exprs.not(condition));
        let mut all_go_on = true;
        let [(then_guard, then), (other_guard, other)] =
            [(condition, arms[0]), (opposite, arms[1])].map(|(condition, arm)| {
                self.values.extend(before.iter().copied());
                self.guard = entry;
                self.require(condition);
                let start = self.guard;
                self.block(arm);
                all_go_on &= self.guard == start;
                (self.guard, locals.iter().map(|&local| self.read(local)).collect::<Vec<_>>())
            });
        self.guard = match all_go_on {
            true => entry,
            false => self.symbols().binary(BinaryOp::Or, then_guard, other_guard),
        };
        for ((&local, then), other) in locals.iter().zip(then).zip(other) {
            let value = self.symbols().build(|exprs| {
                match [then_guard, other_guard].map(|guard| exprs.as_int(guard)) {
                    [Some(0), _] => other,
                    [_, Some(0)] => then,
                    _ => exprs.select(condition, then, other),
                }
            });
            let value = self.symbols().bounded(value);
            self.values.insert(local, value);
        }
    }

    /// Runs the body of a loop once for all its trips, or that of a scope.
    fn region(&mut self, stmt: &Stmt, body: &[Stmt]) {
        let (guard, witness, earlier_jumps) = (self.guard, self.witness, self.jumps.len());
        let repeats = stmt.is_loop() || matches!(stmt.kind, StmtKind::Nested(_));
        let (running, axes) = (self.running_locals(body), self.found.all_axes());
        let origin_of = |local| Origin::running(if running.contains(&local) { axes } else { 0 });
        if repeats {
            self.enter_loop(stmt, body, &origin_of);
        }
        self.block(body);
        (self.guard, self.witness) = (guard, witness);

        let changed = match repeats {
            true => assigned_locals(stmt.alone()),
            false => self.reassigned(stmt),
        };
        changed.into_iter().for_each(|local| self.forget(local, origin_of(local)));
        let mut jumps = self.jumps.split_off(earlier_jumps);
        jumps.retain(|jump| Some(jump.0) != stmt.exit());
        // A loop around an atomic may be waiting for a lock.
        let takes_ticket = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Atomic { old: Some(_), .. });
        if jumps.iter().any(|jump| !self.origin(jump.1).is_data)
            || (matches!(stmt.kind, StmtKind::Loop { .. })
                && granum_ir::contains(body, &takes_ticket))
        {
            self.require_unknown(self.ticket());
        } else if !jumps.is_empty() {
            self.require_unknown(Origin::DATA);
        }
        self.jumps.append(&mut jumps);
    }

    /// The locals that a block computes from their own earlier values.
    fn running_locals(&self, block: &[Stmt]) -> FxHashSet<LocalId> {
        let assignments = granum_ir::statements(block).filter_map(Stmt::as_assignment);
        let is_running = |&(local, value): &_| {
            !self.definitions.is_stable(local) && self.kernel.exprs.reads(value, local)
        };
        assignments.filter(is_running).map(|(local, _)| local).collect()
    }

    /// Sets the guard and the locals to what they are at the top of any trip.
    fn enter_loop(&mut self, stmt: &Stmt, body: &[Stmt], origin_of: &dyn Fn(LocalId) -> Origin) {
        let one = self.symbols().build(|exprs| exprs.int(1));
        let ranges: Vec<_> = match stmt.kind {
            StmtKind::For { counter, start, stop, step, .. } => {
                vec![(counter, [start, stop, step].map(|id| self.value(id)))]
            }
            StmtKind::Nested(ref nested) => (nested.axes.iter())
                .map(|axis| (axis.index, [self.value(axis.begin), self.value(axis.end), one]))
                .collect(),
            _ => Vec::new(),
        };
        let entries: Vec<_> =
            self.reassigned(stmt).into_iter().map(|it| (it, self.read(it))).collect();
        let mut is_first = self.symbols().build(|exprs| exprs.bool(true));
        let mut may_end_early = !outer_exits(body).is_empty();
        stmt.assigned().into_iter().for_each(|local| self.forget(local, Origin::DATA));
        for (counter, range) in ranges {
            may_end_early |= self.found.symbols.joint_origin(&range).is_data;
            let starts = self.count(counter, range);
            is_first = self.symbols().binary(BinaryOp::And, is_first, starts);
        }
        if may_end_early {
            self.witness = self.found.symbols.binary(BinaryOp::And, self.witness, is_first);
        }
        for (local, entry) in entries.into_iter().filter(|it| !stmt.assigned().contains(&it.0)) {
            let origin = self.origin(entry).and(origin_of(local));
            let (symbol, ty) = (Symbol::Carried { entry, is_first }, self.kernel.locals[local].ty);
            let value = self.symbols().add(symbol, ty, origin);
            self.values.insert(local, value);
        }
    }

    /// Gives a counter its value in any trip, and returns the condition that this is the first.
    fn count(&mut self, counter: LocalId, range: [ExprId; 3]) -> ExprId {
        let (bounds, [start, stop, step]) = (self.found.symbols.joint_origin(&range), range);
        let mut origin = Origin { influences: bounds.influences, ..Origin::counter(0) };
        if bounds.is_data {
            origin.distinguishes = self.found.all_axes();
        }
        let trip = self.symbols().add(Symbol::Free, Scalar::I64, origin);
        let zero = self.symbols().build(|exprs| exprs.int(0));
        let travelled = self.symbols().binary(BinaryOp::Mul, trip, step);
        let value = self.symbols().binary(BinaryOp::Add, start, travelled);
        self.assign(counter, value);
        self.assume(BinaryOp::Le, zero, trip);
        if bounds.is_data {
            self.require_unknown(Origin::DATA);
        } else {
            let goes_on = self.symbols().build(|exprs| {
                let [ascends, below, above] =
                    [(zero, step), (value, stop), (stop, value)].map(|(a, b)| exprs.lt(a, b));
                exprs.select(ascends, below, above)
            });
            self.require(goes_on);
        }
        self.symbols().binary(BinaryOp::Eq, trip, zero)
    }
}
