//! `pk.prange`. Its loop is translated as any other, which settles the types of its variables, and
//! then made a parallel one.
//!
//! A variable that a trip may read before assigning it must be a reduction. Any other that the loop
//! assigns belongs to one trip, and cannot be read afterwards.

use granum_ir::BinaryOp::{Add, Mul};
use granum_ir::{
    Accumulator, Block, ExprId, Launching, Level, LocalId, Nested, NestedAxis, Reducer, Scalar,
    Span, Stmt, StmtKind, exposed_locals, flatten,
};
use rustc_hash::FxHashSet;
use rustpython_parser::ast::{self, Ranged};

use crate::fault::{Code, Outcome, Stop};
use crate::reductions::forms::Forms;
use crate::reductions::symbolic::Symbolic;
use crate::state::variables::{CellId, Slot};
use crate::translator::Translator;
use crate::value::Value;

const REDUCERS: [Reducer; 7] = {
    use Reducer::*;
    [Sum, Prod, Min, Max, Or, And, Xor]
};

impl<'a> Translator<'a, '_> {
    pub fn note_prange(&mut self) {
        let is_wanted = self.calls.decoration().is_none_or(|decoration| decoration.is_parallel);
        if let Some(function) = self.function.as_mut().filter(|_| is_wanted) {
            function.last_prange = Some(self.ir.span);
        }
    }

    /// Whether this is an array that the open `prange` loop found under a name that it updates.
    pub fn is_shared_by_trips(&self, array: &Value) -> bool {
        self.function.as_ref().is_some_and(|function| function.shared.contains(array))
    }

    /// Translates a `for` loop with `translate`, and makes it parallel if it is over `prange`.
    pub fn maybe_parallel(
        &mut self,
        stmt: &'a ast::StmtFor,
        assigned: &[CellId],
        translate: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let (span, is_serial) = (self.span_of(stmt.iter.range()), self.is_serial());
        let shared = assigned
            .iter()
            .filter_map(|&cell| self.variables[cell].slot.value().cloned())
            .collect();
        let Some(function) = self.function.as_mut().filter(|it| it.last_prange == Some(span))
        else {
            return translate(self);
        };
        function.last_prange = None;
        if let Some((_, why)) = self.session.lessons.serial_loops.iter().find(|it| it.0 == span) {
            self.ir.kernel.remark(span, "launched", Err(why.clone()));
            return translate(self);
        }
        if is_serial {
            function.shared = shared;
        }
        let (start, jumps) = (self.ir.position(), self.paths.jump_counts());
        let outcome = self.in_launch(translate);
        let mut emitted = self.ir.split_off(start);
        let last =
            emitted.pop_if(|last| last.span == span && matches!(last.kind, StmtKind::For { .. }));
        self.ir.append(emitted);
        // Numba runs an inner `prange` in order, and its users rely on that.
        let may_merge = !self.is_numbas();
        let function = self.function.as_mut().ok_or(Stop::Silent)?;
        function.shared.retain(|_| !is_serial);
        let Some(last) = last else { return outcome };
        if !is_serial {
            function.inner_pranges.extend(last.assigned().into_iter().filter(|_| may_merge));
            self.ir.append([last]);
        } else if self.paths.jump_counts() != jumps {
            self.keep_serial(span, "it can end early".to_owned());
        } else {
            outcome?;
            return self.launch_loop(last, assigned);
        }
        outcome
    }

    pub fn keep_serial(&mut self, span: Span, why: String) {
        self.session.lessons.serial_loops.push((span, why));
    }

    fn launch_loop(&mut self, stmt: Stmt, assigned: &[CellId]) -> Outcome<()> {
        let (span, mut axes, mut body) = (stmt.span, Vec::new(), vec![stmt]);
        let inner = self
            .function
            .as_mut()
            .map(|it| std::mem::take(&mut it.inner_pranges))
            .unwrap_or_default();
        body = self.add_axis(&mut axes, body, 0);
        while let Some(position) = self.perfectly_nested(&axes, &body, &inner) {
            body = self.add_axis(&mut axes, body, position);
        }
        let carried = self.end_trips(&body, &[], span);
        let mut forms = Forms::new(Symbolic::run(&self.ir.kernel, &body), &carried);
        let reducers: Vec<_> = carried
            .iter()
            .map(|&it| REDUCERS.into_iter().find(|&reducer| forms.folds(it, reducer)))
            .collect();
        let unfit = reducers.iter().position(Option::is_none).or(forms.is_observed().then_some(0));
        if let Some(&local) = unfit.and_then(|position| carried.get(position)) {
            return self.refuse_carried(span, local, &body);
        }
        for &cell in assigned {
            if let Slot::Doubtful = self.variables[cell].slot {
                self.variables.set(cell, Slot::Private(span));
            }
        }
        let each = carried.iter().zip(reducers.into_iter().flatten());
        let accumulators: Vec<_> =
            each.map(|(&local, reducer)| self.accumulator_for(local, reducer, &mut body)).collect();
        let held: Vec<_> = carried.iter().map(|&local| self.ir.kernel.read(local)).collect();
        let before: Vec<_> = held.iter().map(|&value| self.ir.keep(value)).collect();
        for axis in &mut axes {
            (axis.begin, axis.end) = (self.ir.keep(axis.begin), self.ir.keep(axis.end));
        }
        let level = Level::Launch(Launching::Loop);
        let nested =
            Nested { level, axes, accumulators: accumulators.clone(), final_pass: None, body };
        self.ir.append([StmtKind::Nested(nested).at(span)]);
        for ((accumulator, before), local) in accumulators.iter().zip(before).zip(carried) {
            let total = self.ir.kernel.read(accumulator.value);
            let total = self.cast(total, self.ir.ty(before));
            let value = accumulator.reducer.join(self.ir.exprs(), &[before], &[total])[0];
            self.ir.emit(StmtKind::Assign { local, value });
        }
        Ok(())
    }

    /// Gives the locals that each trip of a parallel loop takes from the one before, apart from its
    /// `own`. Variables that hold any other local that it assigns become unreadable.
    pub fn end_trips(&mut self, body: &[Stmt], own: &[LocalId], span: Span) -> Vec<LocalId> {
        let mut changed: FxHashSet<_> =
            flatten(body).into_iter().flat_map(Stmt::assigned).collect();
        changed.retain(|local| !own.contains(local));
        let mut carried = exposed_locals(&self.ir.kernel, body);
        carried.retain(|local| changed.remove(local));
        let is_changed =
            |leaf: &ExprId| self.ir.as_local(*leaf).is_some_and(|it| changed.contains(&it));
        let private =
            self.variables.live().filter(|(_, value)| value.leaves().iter().any(is_changed));
        for cell in Vec::from_iter(private.map(|(cell, _)| cell)) {
            self.variables.set(cell, Slot::Private(span));
        }
        carried
    }

    /// An accumulator holds a number, so a boolean goes through one at both ends of each trip.
    fn accumulator_for(
        &mut self,
        local: LocalId,
        reducer: Reducer,
        body: &mut Block,
    ) -> Accumulator {
        if self.ir.kernel.locals[local].ty != Scalar::Bool {
            return Accumulator { reducer, value: local, location: None };
        }
        let is_any = matches!(reducer, Reducer::Sum | Reducer::Max | Reducer::Or);
        let reducer = if reducer == Reducer::Xor {
            reducer
        } else if is_any {
            Reducer::Or
        } else {
            Reducer::And
        };
        let accumulator = self.new_locals("flag", reducer, Scalar::I32);
        let [flag, number] = [local, accumulator.value].map(|it| self.ir.kernel.read(it));
        let (first, last) = (self.cast(number, Scalar::Bool), self.cast(flag, Scalar::I32));
        body.insert(0, StmtKind::Assign { local, value: first }.at(self.ir.span));
        body.push(StmtKind::Assign { local: accumulator.value, value: last }.at(self.ir.span));
        accumulator
    }

    /// Makes the `For` at a position an axis, and gives the block with its body in its place.
    fn add_axis(&mut self, axes: &mut Vec<NestedAxis>, mut block: Block, position: usize) -> Block {
        let Stmt { kind: StmtKind::For { counter, start, stop, step, body, .. }, span } =
            block.remove(position)
        else {
            return block;
        };
        if self.ir.as_int(step) == Some(1) {
            axes.push(NestedAxis { index: counter, begin: start, end: stop });
        } else {
            let index = self.ir.kernel.add_local("index", Scalar::I64);
            axes.push(NestedAxis {
                index,
                begin: self.ir.int(0),
                end: self.range_length(start, stop, step),
            });
            let trip = self.ir.kernel.read(index);
            let distance = self.ir.op(Mul, trip, step);
            block.push(
                StmtKind::Assign { local: counter, value: self.ir.op(Add, start, distance) }
                    .at(span),
            );
        }
        block.extend(body);
        block
    }

    /// The position of an inner `prange` whose bounds are the same in each trip, if the rest of the
    /// body only copies and computes numbers that it may compute again.
    fn perfectly_nested(
        &self,
        axes: &[NestedAxis],
        body: &[Stmt],
        inner: &[LocalId],
    ) -> Option<usize> {
        let (last, before) = body.split_last()?;
        let StmtKind::For { exit, counter, body: trip, .. } = &last.kind else { return None };
        let kernel = &self.ir.kernel;
        let (changed, carried) = (flatten(body), exposed_locals(kernel, body));
        let changed: Vec<_> = changed
            .into_iter()
            .flat_map(Stmt::assigned)
            .chain(axes.iter().map(|it| it.index))
            .collect();
        let in_trip = Vec::from_iter(flatten(trip).into_iter().flat_map(Stmt::assigned));
        let from_before = exposed_locals(kernel, trip);
        let is_repeatable = |stmt: &Stmt| match stmt.kind {
            StmtKind::Assign { local, .. } => {
                !(carried.contains(&local)
                    || in_trip.contains(&local) && from_before.contains(&local))
            }
            _ => false,
        };
        let is_fixed =
            |&bound: &ExprId| changed.iter().all(|&local| !kernel.exprs.reads(bound, local));
        let is_left = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Exit(target) if target == *exit);
        let is_perfect = inner.contains(counter)
            && axes.len() < 3
            && before.iter().all(is_repeatable)
            && last.operands().iter().all(is_fixed)
            && !granum_ir::contains(trip, &is_left);
        is_perfect.then_some(before.len())
    }

    pub fn refuse_carried(&mut self, span: Span, local: LocalId, body: &[Stmt]) -> Outcome<()> {
        let name = self.ir.kernel.locals[local].name.clone();
        if self.is_numbas() {
            self.keep_serial(span, format!("each trip needs `{name}` from the one before"));
            return Ok(());
        }
        let assignment = flatten(body).into_iter().rfind(|stmt| stmt.assigned().contains(&local));
        let outer = std::mem::replace(&mut self.ir.span, assignment.map_or(span, |stmt| stmt.span));
        let fault = Code::Accumulator
            .says(format!("each trip of this `prange` would need `{name}` from the one before"))
            .also(span, "its trips run at the same time")
            .help("only update it, with `+=`, `-=`, `*=`, `min` or `max`, and read it after the loop; or use `range`");
        self.record(fault);
        self.ir.span = outer;
        Ok(())
    }
}
