//! Loops over whole arrays: stores and reductions. In serial code each is a parallel loop.

use granum_ir::BinaryOp::{Add, And, Lt, Max, Min, Mul, Ne, Or};
use granum_ir::{
    Accumulator, Descriptor, Exit, ExprId, Launching, Level, Nested, NestedAxis, Reducer, Scalar,
    StmtKind,
};

use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, Num, Value, View};

/// A last axis that is this short becomes a loop inside each iteration, where it is unrolled.
const MOST_INNER_TRIPS: i128 = 8;
/// A reduction of so few elements is written out.
const MOST_WRITTEN_OUT: i128 = 16;

type Visit<'v, 'a, 's> = &'v mut dyn FnMut(&mut Translator<'a, 's>, &[ExprId]) -> Outcome<()>;

impl<'a, 's> Translator<'a, 's> {
    /// Visits each index of a shape, in any order. The visits assign no variable.
    pub fn each_index(
        &mut self,
        shape: &[ExprId],
        accumulators: &[Accumulator],
        visit: Visit<'_, 'a, 's>,
    ) -> Outcome<()> {
        let locals: Vec<_> =
            shape.iter().map(|_| self.ir.kernel.add_local("k", Scalar::I64)).collect();
        let index: Vec<_> = locals.iter().map(|&local| self.ir.kernel.read(local)).collect();
        let is_short =
            |length: &&ExprId| self.ir.as_int(**length).is_some_and(|it| it <= MOST_INNER_TRIPS);
        let long = shape.len() - shape.iter().rev().take_while(is_short).count();
        let mut outcome = Ok(());
        let mut trip =
            |this: &mut Self| outcome = visit(this, &index).map_err(|stop| this.record(stop));
        let mut body = self.in_launch(|this| this.repeat(&mut trip))?;
        let is_on_gpu = self.function.as_ref().is_some_and(|function| function.is_on_gpu);
        let parallel = match self.is_serial() {
            true if is_on_gpu || granum_ir::contains(&body, &granum_ir::Stmt::is_loop) => {
                long.max(shape.len().min(1))
            }
            true => long,
            false => 0,
        };
        let (start, step) = (self.ir.int(0), self.ir.int(1));
        for (&counter, &stop) in locals.iter().zip(shape).skip(parallel).rev() {
            let exit = self.ir.kernel.exits.push(Exit);
            body = vec![StmtKind::For { exit, counter, start, stop, step, body }.at(self.ir.span)];
        }
        if parallel == 0 {
            accumulators.iter().for_each(|accumulator| self.start_at_identity(accumulator));
            self.ir.append(body);
        } else {
            let axis = |(&index, &end)| NestedAxis { index, begin: start, end };
            self.ir.emit(StmtKind::Nested(Nested {
                level: Level::Launch(self.statement_kind()),
                axes: locals.iter().zip(shape).take(parallel).map(axis).collect(),
                accumulators: accumulators.to_vec(),
                final_pass: None,
                body,
            }));
        }
        // An element that is sure to fail may be one of none.
        if matches!(outcome, Err(crate::fault::Stop::Diverged)) { Ok(()) } else { outcome }
    }

    fn start_at_identity(&mut self, accumulator: &Accumulator) {
        let identity = accumulator.reducer.identity(self.ir.kernel.locals[accumulator.value].ty);
        for (local, part) in accumulator.locals().into_iter().zip(identity) {
            let value = self.ir.exprs().constant(part);
            self.ir.emit(StmtKind::Assign { local, value });
        }
    }

    /// Joins all the elements of a real array. A reducer with a location gives that alone, counted
    /// in row-major order.
    pub fn reduce(&mut self, reducer: Reducer, array: &Value) -> Outcome<Value> {
        let own =
            self.element_type(array).ok_or_else(|| self.mismatch(array, "an array of numbers"))?;
        let ty = if own.scalar == Scalar::Bool { Scalar::I32 } else { own.scalar };
        let accumulator = self.new_locals("total", reducer, ty);
        let shape = self.lengths_of(array);
        let mut join = |this: &mut Self, index: &[ExprId]| {
            let element = this.element(array, index)?;
            let element = this.number(&element)?.expr;
            let element = this.cast(element, ty);
            let mut parts =
                vec![if reducer == Reducer::Sum { element } else { this.ir.share(element) }];
            if accumulator.location.is_some() {
                let place =
                    index.iter().zip(&shape).fold(this.ir.int(0), |before, (&at, &length)| {
                        let rows = this.ir.op(Mul, before, length);
                        this.ir.op(Add, rows, at)
                    });
                parts.push(this.ir.share(place));
            }
            this.join_parts(accumulator, &parts);
            Ok(())
        };
        let size = shape.iter().try_fold(1_i128, |size, &it| size.checked_mul(self.ir.as_int(it)?));
        let is_light = self.weight(array) < super::deferred::LOOP_WEIGHT;
        match size.filter(|&size| is_light && size <= MOST_WRITTEN_OUT) {
            Some(size) => {
                self.start_at_identity(&accumulator);
                for mut place in 0..size {
                    let mut index = shape.clone();
                    for at in index.iter_mut().rev() {
                        let length = self.ir.as_int(*at).unwrap_or(1);
                        (*at, place) = (self.ir.int((place % length) as i64), place / length);
                    }
                    join(self, &index)?;
                }
            }
            None => self.each_index(&shape, &[accumulator], &mut join)?,
        }
        let total = self.ir.kernel.read(accumulator.location.unwrap_or(accumulator.value));
        let total =
            if accumulator.location.is_some() { total } else { self.cast(total, own.scalar) };
        Ok(Num::new(total, false).into())
    }

    /// `target[...] = source` for a target in the heap. As in NumPy, the source may overlap it.
    pub fn store_in_heap(&mut self, target: &View, source: &Value) -> Outcome<()> {
        let mut source = self.as_operand(source)?;
        if source.is_range() || self.axes_of(&source).len() != source.rank() {
            source = self.call_with(&Value::known("numpy.array"), [source])?;
        }
        while source.rank() > target.axes.len() {
            if target.axes.is_empty()
                || self.known_length(&source).is_some_and(|length| length != 1)
            {
                let (source, rank) = (self.describe(&source), target.axes.len());
                let place =
                    if rank == 0 { "one element".to_owned() } else { format!("a {rank}-D array") };
                return Err(Code::Shape.says(format!("{source} cannot be stored in {place}")));
            }
            self.expect_length(&source, 1)?;
            let first = self.ir.int(0);
            source = self.item_at(&source, first)?;
        }
        let (shape, axes) = (target.lengths(), self.axes_of(&source));
        self.require_broadcast(&[axes], &shape);
        let source = match source.rank() < shape.len() {
            true => self.repeatable(&source)?,
            false => self.ir.share_value(&source),
        };
        let (is_safe, is_likely_safe) = self.is_safe_to_store(target, &source);
        let mut side = |this: &mut Self, is_safe| {
            let through_copy = |this: &mut Self| {
                let copy = this.new_copy(&source)?;
                this.store_each(target, &copy.into())
            };
            match (is_safe, is_likely_safe) {
                (true, _) => this.store_each(target, &source),
                (false, true) => this.launching_as(Launching::RareStatement, through_copy),
                (false, false) => through_copy(this),
            }?;
            Ok(Value::None)
        };
        self.branch(is_safe, &mut side).map(drop)
    }

    /// Stores the elements in any order. The source fits the target's shape.
    fn store_each(&mut self, target: &View, source: &Value) -> Outcome<()> {
        let shape = target.lengths();
        self.each_index(&shape, &[], &mut |this, index| {
            let element = this.broadcast_element(source, index, &shape)?;
            let place = index.iter().fold(target.clone(), |part, &at| this.fix_axis(&part, 0, at));
            this.write(&place, &element)
        })
    }

    /// An array's elements in new memory, which nothing can overlap.
    pub fn new_copy(&mut self, array: &Value) -> Outcome<View> {
        let (lengths, element) = (self.lengths_of(array), self.numpy_element(array));
        let copy = self.new_array("array", element, &lengths, false)?;
        if copy.root.is_none() || self.is_stored_by_element(&copy.clone().into(), array) {
            self.copy_elements(&copy, array)?;
            return Ok(copy);
        }
        self.each_index(&copy.lengths(), &[], &mut |this, index| {
            let element = this.element(array, index)?;
            let place = index.iter().fold(copy.clone(), |part, &at| this.fix_axis(&part, 0, at));
            this.write(&place, &element)
        })?;
        Ok(copy)
    }

    /// Whether a store can take its elements in any order, and whether it probably can.
    fn is_safe_to_store(&mut self, target: &View, source: &Value) -> (ExprId, bool) {
        let (mut is_safe, mut is_likely) = (self.ir.exprs().bool(true), true);
        let (Some(own), gathered) = (&target.root, source.gathered_views()) else {
            return (is_safe, true);
        };
        let mut seen = Vec::new();
        for view in source.views() {
            let Some(root) = view.root.as_ref().filter(|root| root.birth.may_be(own.birth)) else {
                continue;
            };
            if seen.contains(&view) {
                continue;
            }
            seen.push(view);
            let is_other = self.ir.op(Ne, root.descriptor.memory, own.descriptor.memory);
            let is_aligned = !gathered.contains(&view);
            let is_harmless =
                self.is_harmless((target, &own.descriptor), (view, &root.descriptor), is_aligned);
            let either = self.ir.op(Or, is_other, is_harmless);
            let all = self.ir.op(And, is_safe, either);
            is_safe = self.ir.share(all);
            is_likely &= view.arrays() != target.arrays() || view.axes.len() < target.axes.len();
        }
        (is_safe, is_likely)
    }

    /// For two views of one memory: whether they have no element in common, or `is_aligned` and each
    /// common one is at the same index in both.
    fn is_harmless(
        &mut self,
        (target, own): (&View, &Descriptor),
        (source, other): (&View, &Descriptor),
        is_aligned: bool,
    ) -> ExprId {
        let never = self.ir.exprs().bool(false);
        let element = |view: &View| self.array_element(&view.clone().into());
        if target.origin.len() != source.origin.len() || element(target) != element(source) {
            return never;
        }
        let (mut harmless, pairs) = (never, || target.axes.iter().zip(&source.axes));
        if is_aligned
            && target.axes.len() == source.axes.len()
            && pairs().all(|(a, b)| a.along == b.along)
        {
            let first =
                |view: &View, along: usize| view.origin.get(along).copied().unwrap_or(own.offset);
            harmless = self.all_equal(pairs().flat_map(|(a, b)| {
                [
                    (a.step, b.step),
                    (a.length, b.length),
                    (first(target, a.along), first(source, a.along)),
                ]
            }));
        }
        for along in 0..target.origin.len() {
            let [(low, high), (other_low, other_high)] =
                [target, source].map(|view| self.reach(view, along));
            for (end, start) in [(high, other_low), (other_high, low)] {
                let is_apart = self.ir.op(Lt, end, start);
                harmless = self.ir.op(Or, harmless, is_apart);
            }
        }
        let strides = own.strides.iter().copied().zip(other.strides.iter().copied());
        let is_same_array = self.all_equal(strides.chain([(own.offset, other.offset)]));
        self.ir.op(And, is_same_array, harmless)
    }

    /// The least and greatest position that a view with elements has along an axis of its store.
    fn reach(&mut self, view: &View, along: usize) -> (ExprId, ExprId) {
        let (mut low, mut high) = (view.origin[along], view.origin[along]);
        for axis in view.axes.iter().filter(|axis| axis.along == along) {
            let last = self.ir.op_with(Add, axis.length, -1);
            let distance = self.ir.op(Mul, last, axis.step);
            let (back, ahead) =
                (self.ir.op_with(Min, distance, 0), self.ir.op_with(Max, distance, 0));
            if self.ir.as_int(axis.step).is_none_or(|step| step < 0) {
                low = self.ir.op(Add, low, back);
            }
            high = self.ir.op(Add, high, ahead);
        }
        (low, high)
    }

    /// `target op= operand` for an array that all the iterations of a parallel loop update.
    pub fn update_atomically(
        &mut self,
        target: &View,
        op: rustpython_parser::ast::Operator,
        operand: &Value,
    ) -> Outcome<()> {
        let operand = self.as_operand(operand)?;
        let (shape, axes) = (target.lengths(), self.axes_of(&operand));
        if axes.len() > shape.len() || target.kind != Kind::Array {
            return Err(self.mismatch(&operand, "an operand with no more axes than the array"));
        }
        self.require_broadcast(&[axes], &shape);
        self.require_writable(target)?;
        self.each_index(&shape, &[], &mut |this, index| {
            let element = this.broadcast_element(&operand, index, &shape)?;
            let place = index.iter().fold(target.clone(), |part, &at| this.fix_axis(&part, 0, at));
            this.atomic_update(&place, op, &element, false).map(drop)
        })
    }
}
