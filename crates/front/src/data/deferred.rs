//! Element-wise results that are too long to write out, or whose length only a launch knows.
//!
//! One is only a function and its operands, and becomes the loop of whatever consumes it: a sum,
//! say, or a store. That holds while it has no name and nothing is written meanwhile. Otherwise it
//! is *forced* into a local array, which needs a constant shape.

use granum_ir::{BinaryOp, ExprId, Scalar, Stmt, StmtKind, contains};

use super::extents::MAX_FIXED_EXTENT;
use crate::fault::{Code, Outcome, Stop};
use crate::translator::Translator;
use crate::value::{Kind, Path, Value};

/// An axis of an argument that is this short is fixed, and its arithmetic is written out.
const MAX_SHORT_EXTENT: usize = 16;
const MAX_WRITTEN_OUT: usize = 64;

/// The parts of a [`Kind::Deferred`].
pub struct Deferred<'v> {
    pub function: &'v Value,
    /// A number of the elements' type.
    pub sample: &'v Value,
    pub shape: &'v [Value],
    pub operands: &'v [Value],
}

impl Value {
    pub fn deferred(&self) -> Option<Deferred<'_>> {
        let [function, sample, shape, operands @ ..] = self.parts(Kind::Deferred)? else {
            return None;
        };
        Some(Deferred { function, sample, shape: shape.parts(Kind::Tuple)?, operands })
    }

    /// Whether each element of a deferred array takes a loop of its own, as those of `m @ x` do.
    fn is_tabulated(&self) -> bool {
        let is_tabulated = |operand: &Self| operand.is_range() || operand.is_tabulated();
        self.deferred().is_some_and(|deferred| deferred.operands.iter().any(is_tabulated))
    }

    fn holds_deferred(&self) -> bool {
        matches!(self, Self::Group(kind, parts) if *kind == Kind::Deferred || parts.iter().any(Self::holds_deferred))
    }
}

/// Whether an array of this shape is small enough for each element to get code of its own.
pub fn is_written_out(shape: &[usize]) -> bool {
    shape.iter().fold(1_usize, |size, &length| size.saturating_mul(length)) <= MAX_WRITTEN_OUT
}

fn deferred(function: Value, sample: Value, shape: Vec<ExprId>, operands: Vec<Value>) -> Value {
    let shape = Value::group(Kind::Tuple, shape.into_iter().map(Value::weak));
    Value::group(Kind::Deferred, [function, sample, shape].into_iter().chain(operands))
}

impl Translator<'_, '_> {
    /// `function` of each element of the operands, unless that is better written out.
    pub fn defer(&mut self, function: &Value, operands: &[Value]) -> Outcome<Option<Value>> {
        let rank = operands.iter().map(Value::rank).max().unwrap_or(0);
        let has_separate_items = |operand: &Value| {
            operand.rank() == rank
                && operand.deferred().is_none()
                && !matches!(operand, Value::View(_))
        };
        if rank == 0
            || operands.iter().any(|operand| operand.is_range() || has_separate_items(operand))
        {
            return Ok(None);
        }
        let mut shape: Vec<Option<(ExprId, Option<usize>)>> = vec![None; rank];
        let axes: Vec<_> = operands.iter().map(|operand| self.axes_of(operand)).collect();
        for own in &axes {
            for (best, &axis) in shape.iter_mut().rev().zip(own.iter().rev()) {
                let is_weak = |(_, known): (_, Option<usize>)| {
                    known == Some(1) || (known.is_none() && axis.1.is_some_and(|own| own != 1))
                };
                *best = best.filter(|&best| !is_weak(best)).or(Some(axis));
            }
        }
        let (shape, known): (Vec<_>, Vec<_>) = shape.into_iter().flatten().unzip();
        let known: Option<Vec<_>> = known.into_iter().collect();
        if known.as_deref().is_some_and(is_written_out) && !operands.iter().any(Value::is_tabulated)
        {
            return Ok(None);
        }
        if known.is_none() && !self.session.lenient {
            self.fix_extents(&shape, MAX_SHORT_EXTENT)?;
        }
        for own in &axes {
            for (&length, &(own, known)) in shape.iter().rev().zip(own.iter().rev()) {
                // A slice of one element is empty if the array ends first.
                let length = if known == Some(1) { self.ir.int(1) } else { length };
                self.require_same_length(own, length);
            }
        }
        let operand = |operand: &Value| match operand.rank() < rank {
            true => self.repeatable(operand),
            false => Ok(self.ir.share_value(operand)),
        };
        let operands = operands.iter().map(operand).collect::<Outcome<Vec<_>>>()?;
        let sample = self.capture(|this| this.sample(function, &operands)).1?;
        Ok(Some(deferred(function.clone(), sample, shape, operands)))
    }

    /// The array of the numbers `function(*arguments, k)` for each `k` of a range from zero.
    pub fn tabulate(
        &mut self,
        function: &Value,
        arguments: &[Value],
        range: &Value,
    ) -> Outcome<Value> {
        let arguments = arguments.iter().map(|argument| self.repeatable(argument));
        let arguments = Value::Group(Kind::Tuple, arguments.collect::<Outcome<_>>()?);
        let function = Value::group(Kind::Partial, [function.clone(), arguments]);
        let (range, known) = (self.ir.share_value(range), self.known_length(range));
        if known.is_some_and(|length| length <= MAX_SHORT_EXTENT) {
            let positions = self.items(&range)?.into_iter();
            let items = positions.map(|position| self.call_with(&function, [position]));
            let items = Value::Group(Kind::List, items.collect::<Outcome<_>>()?);
            return self.call_with(&Value::known("numpy.array"), [items]);
        }
        let length = range.leaves()[1];
        if !self.session.lenient {
            self.fix_extents(&[length], MAX_SHORT_EXTENT)?;
        }
        let position = self.ir.kernel.add_local("sample", Scalar::I64);
        let position = Value::weak(self.ir.kernel.read(position));
        let sample = self.capture(|this| this.sample(&function, &[position])).1?;
        Ok(deferred(function, sample, vec![length], vec![range]))
    }

    /// A value whose elements are cheap to read many times.
    fn repeatable(&mut self, value: &Value) -> Outcome<Value> {
        if value.is_tabulated() { self.force(value) } else { Ok(self.ir.share_value(value)) }
    }

    pub fn require_same_length(&mut self, a: ExprId, b: ExprId) {
        if a != b {
            let are_equal = self.ir.op(BinaryOp::Eq, a, b);
            self.require(are_equal, "ValueError", "the lengths {} and {} differ", &[a, b]);
        }
    }

    /// The length of each axis, and its value if that is known now.
    fn axes_of(&mut self, value: &Value) -> Vec<(ExprId, Option<usize>)> {
        let axes: Vec<_> = match (value, value.deferred()) {
            (Value::View(view), _) => {
                view.axes.iter().map(|axis| (axis.length, axis.nominal)).collect()
            }
            (_, Some(deferred)) => {
                deferred.shape.iter().flat_map(Value::leaves).map(|length| (length, None)).collect()
            }
            _ => (self.fixed_shape(value).unwrap_or_default().into_iter())
                .map(|length| (self.ir.int(length as i64), None))
                .collect(),
        };
        let constant = |length| self.ir.as_int(length).map(|length| length as usize);
        axes.into_iter().map(|(length, nominal)| (length, constant(length).or(nominal))).collect()
    }

    /// Tries the function on one element of each operand, which also finds its faults.
    fn sample(&mut self, function: &Value, operands: &[Value]) -> Outcome<Value> {
        let (first, mut elements) = (self.ir.int(0), operands.to_vec());
        for element in &mut elements {
            while element.rank() > 0 {
                *element = match element.deferred() {
                    Some(deferred) => deferred.sample.clone(),
                    None => self.item_at(element, first)?,
                };
            }
            // A constant could be a divisor of zero.
            if let Value::Num(num) = element
                && !num.weak
            {
                let unknown = self.ir.kernel.add_local("sample", self.ir.ty(num.expr));
                num.expr = self.ir.kernel.read(unknown);
            }
        }
        let result = self.call_with(function, elements)?;
        Ok(result.map_leaves(Path::default(), &mut |_, leaf| self.ir.constant(self.ir.ty(leaf), 1)))
    }

    /// The item at a position that is known to be in range.
    pub fn deferred_item(&mut self, deferred: &Deferred, position: ExprId) -> Outcome<Value> {
        let mut items = deferred.operands.to_vec();
        let runs_along = |item: &&mut Value| item.is_range() || item.rank() == deferred.shape.len();
        for item in items.iter_mut().filter(runs_along) {
            let at = if self.known_length(item) == Some(1) { self.ir.int(0) } else { position };
            *item = self.item_at(item, at)?;
        }
        self.call_with(deferred.function, items)
    }

    /// Computes each deferred array in a value.
    pub fn force(&mut self, value: &Value) -> Outcome<Value> {
        let Value::Group(kind, parts) = value else { return Ok(value.clone()) };
        let Some(deferred) = value.deferred() else {
            if !value.holds_deferred() {
                return Ok(value.clone());
            }
            let parts = parts.iter().map(|part| self.force(part));
            return Ok(Value::Group(*kind, parts.collect::<Outcome<_>>()?));
        };
        let lengths: Vec<_> = deferred.shape.iter().flat_map(Value::leaves).collect();
        self.fix_extents(&lengths, MAX_FIXED_EXTENT)?;
        let constant = |&length| self.ir.as_int(length).map(|length| length as usize);
        let Some(shape) = lengths.iter().map(constant).collect::<Option<Vec<_>>>() else {
            return Err(Code::NotConstant
                .says("to keep this array, its length must be known before the kernel runs")
                .help(format!("only a whole row of at most {MAX_FIXED_EXTENT} can be kept; sum or store it at once, or write a loop")));
        };
        self.inputs.pin(value);
        super::arrays::require_small(&shape)?;
        let ty = self.element_type(deferred.sample).ok_or(Stop::Silent)?;
        let array = self.allocate("array", &shape, ty, deferred.sample.is_complex());
        self.copy_by_loops(&array, value)?;
        Ok(array.into())
    }

    /// As [`Self::force`], except in the prelude, which writes nothing while it holds one.
    pub fn force_for_user(&mut self, value: &Value) -> Outcome<Value> {
        if self.frames.is_user_code() { self.force(value) } else { Ok(value.clone()) }
    }

    /// Forces the `earlier` values at `position` of the open block, if what follows could change them.
    pub fn force_before_writes(&mut self, earlier: &mut [Value], position: usize) {
        let arrays: Vec<_> = (earlier.iter().filter(|value| value.holds_deferred()))
            .flat_map(Value::views)
            .flat_map(|view| view.arrays().to_vec())
            .collect();
        let writes = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Store { element, .. } | StmtKind::Atomic { element, .. } => {
                arrays.contains(&element.array) || !self.is_private(element.array)
            }
            _ => false,
        };
        if !arrays.is_empty() && contains(self.ir.since(position), &writes) {
            let later = self.ir.split_off(position);
            for value in earlier {
                let forced = self.force(value);
                *value = self.recover(forced).unwrap_or(Value::Unknown);
            }
            self.ir.append(later);
        }
    }
}
