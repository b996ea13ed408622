//! Arrays that are not computed yet, because they are too long to write out or their shape is known
//! only at run time.
//!
//! One is a [`Rule`] for its elements, and operands. It becomes the loop of whatever consumes it, such
//! as a sum or a store, so a whole expression makes one loop and no temporary. That holds while
//! nothing is written meanwhile. Otherwise it is *forced* into memory of its own.

use granum_ir::BinaryOp::{Eq, Or};
use granum_ir::{Expr, ExprId, Scalar, Stmt, StmtKind, contains, flatten};

use crate::fault::{Outcome, Stop};
use crate::state::places::PlaceId;
use crate::translator::Translator;
use crate::value::{Axis, Kind, Num, Path, Store, Value, View};

/// An axis of a kernel's argument that is this short is fixed, and its arithmetic is written out.
const MAX_SHORT_EXTENT: usize = 16;
const MAX_WRITTEN_OUT: usize = 64;
/// The weight of an element that takes a loop of its own, as those of `m @ x` do.
pub const LOOP_WEIGHT: usize = 1 << 20;
/// Up to this weight, computing an element again costs no more than storing and loading it.
pub const CHEAP_WEIGHT: usize = 5;

pub enum Rule<'v> {
    /// A function of the operands' elements, which are broadcast.
    Map(&'v Value, PlaceId),
    /// A function of the index and the whole operands.
    Tabulate(&'v Value, PlaceId),
    /// The elements of the one operand that this view would select.
    Select(&'v View),
    /// The one operand, under a name.
    Name(usize),
}

/// The parts of a [`Kind::Deferred`].
pub struct Deferred<'v> {
    pub rule: Rule<'v>,
    /// A number of the elements' type.
    pub sample: &'v Value,
    pub shape: &'v [Value],
    pub operands: &'v [Value],
}

/// The length of an axis, and its value if that is known now.
pub type Length = (ExprId, Option<usize>);

impl Value {
    pub fn deferred(&self) -> Option<Deferred<'_>> {
        let [rule, sample, shape, operands @ ..] = self.parts(Kind::Deferred)? else { return None };
        let rule = match rule {
            Self::Group(Kind::Mapping(place), function) => Rule::Map(&function[0], *place),
            Self::Group(Kind::Tabulation(place), function) => Rule::Tabulate(&function[0], *place),
            Self::Group(Kind::Name(name), _) => Rule::Name(*name),
            Self::View(selection) => Rule::Select(selection),
            _ => return None,
        };
        Some(Deferred { rule, sample, shape: shape.parts(Kind::Tuple)?, operands })
    }

    fn holds_deferred(&self) -> bool {
        matches!(self, Self::Group(kind, parts) if *kind == Kind::Deferred || parts.iter().any(Self::holds_deferred))
    }

    /// Those of [`Self::views`] that a deferred array reads at other positions than its own.
    pub fn gathered_views(&self) -> Vec<&View> {
        let Some(Deferred { rule, operands, .. }) = self.deferred() else { return Vec::new() };
        match rule {
            Rule::Tabulate(..) | Rule::Select(_) => operands.iter().flat_map(Self::views).collect(),
            Rule::Name(_) => operands[0].gathered_views(),
            Rule::Map(function, _) => {
                let inner = operands.iter().flat_map(Self::gathered_views);
                function.views().into_iter().chain(inner).collect()
            }
        }
    }
}

/// Whether an array of this shape is small enough for each element to get code of its own.
pub fn is_written_out(shape: &[usize]) -> bool {
    let size = shape.iter().fold(1_usize, |size, &length| size.saturating_mul(length));
    (1..=MAX_WRITTEN_OUT).contains(&size)
}

pub fn deferred(rule: Value, sample: Value, shape: &[ExprId], operands: Vec<Value>) -> Value {
    let shape = Value::tuple(shape.iter().copied());
    Value::group(Kind::Deferred, [rule, sample, shape].into_iter().chain(operands))
}

impl Translator<'_, '_> {
    /// `function` of each element of the operands.
    pub fn map(&mut self, function: &Value, operands: &[Value]) -> Outcome<Value> {
        match self.defer(function, operands)? {
            Some(deferred) => Ok(deferred),
            None => self
                .broadcast(operands, &mut |this, items| this.call_with(function, items.to_vec())),
        }
    }

    /// The same, unless it is better written out.
    pub fn defer(&mut self, function: &Value, operands: &[Value]) -> Outcome<Option<Value>> {
        let rank = operands.iter().map(Value::rank).max().unwrap_or(0);
        let has_separate_items = |operand: &Value| {
            operand.rank() == rank
                && operand.deferred().is_none()
                && !matches!(operand, Value::View(_))
        };
        if rank == 0
            || operands.iter().any(Value::is_range)
            || (!self.is_whole() && operands.iter().any(has_separate_items))
        {
            return Ok(None);
        }
        let operands = operands.iter().map(|operand| self.as_operand(operand));
        let operands = operands.collect::<Outcome<Vec<_>>>()?;
        let axes: Vec<_> = operands.iter().map(|operand| self.axes_of(operand)).collect();
        if axes.iter().zip(&operands).any(|(own, operand)| own.len() != operand.rank()) {
            return Ok(None);
        }
        let (shape, known): (Vec<_>, Vec<_>) = self.common_shape(&axes, rank).into_iter().unzip();
        let is_certain = |axis: &Length| axis.1.is_some() || !self.is_whole();
        let is_short = axes.iter().flatten().all(is_certain)
            && known
                .iter()
                .copied()
                .collect::<Option<Vec<_>>>()
                .as_deref()
                .is_some_and(is_written_out);
        if is_short && operands.iter().all(|operand| self.weight(operand) < LOOP_WEIGHT) {
            return Ok(None);
        }
        self.fix_short_extents(&shape)?;
        self.require_broadcast(&axes, &shape);
        let mut kept = Vec::new();
        for (operand, own) in operands.iter().zip(&axes) {
            let is_stretched = own.len() < rank
                || own.iter().zip(&known).any(|(own, all)| own.1 == Some(1) && *all != Some(1));
            kept.push(if is_stretched {
                self.repeatable(operand)?
            } else {
                self.ir.share_value(operand)
            });
        }
        let sample = self.sample(|this| {
            let items = kept.iter().map(|operand| this.any_element(operand));
            let items = items.collect::<Outcome<Vec<_>>>()?;
            this.call_with(function, items)
        })?;
        let rule = Kind::Mapping(self.places.intern(self.failure_place()));
        Ok(Some(deferred(Value::group(rule, [function.clone()]), sample, &shape, kept)))
    }

    /// A list that can grow, as an array.
    pub fn as_operand(&mut self, value: &Value) -> Outcome<Value> {
        if value.is_growing() {
            self.call_prelude("array_of_list", [value.clone()])
        } else {
            Ok(value.clone())
        }
    }

    fn fix_short_extents(&mut self, shape: &[ExprId]) -> Outcome<()> {
        if self.session.lenient || self.is_whole() {
            Ok(())
        } else {
            self.fix_extents(shape, MAX_SHORT_EXTENT)
        }
    }

    /// The shape that NumPy's broadcasting gives, if the operands' shapes fit each other.
    fn common_shape(&mut self, axes: &[Vec<Length>], rank: usize) -> Vec<Length> {
        let mut shape = vec![(self.ir.int(1), Some(1)); rank];
        for own in axes {
            for (best, &axis) in shape.iter_mut().rev().zip(own.iter().rev()) {
                *best = match (best.1, axis.1) {
                    (_, Some(1)) => *best,
                    (Some(1), _) | (None, Some(_)) => axis,
                    (None, None) if self.is_whole() => {
                        let is_single = self.ir.op_with(Eq, best.0, 1);
                        let length = self.ir.exprs().select(is_single, axis.0, best.0);
                        (self.ir.share(length), None)
                    }
                    _ => *best,
                };
            }
        }
        shape
    }

    /// Checks that shapes can be stretched to `shape`. In a kernel, only a length that is known to be
    /// 1 stretches.
    pub fn require_broadcast(&mut self, axes: &[Vec<Length>], shape: &[ExprId]) {
        for own in axes {
            for (&length, &(own, known)) in shape.iter().rev().zip(own.iter().rev()) {
                if self.is_whole() {
                    let (is_same, is_single) =
                        (self.ir.op(Eq, own, length), self.ir.op_with(Eq, own, 1));
                    let fits = self.ir.op(Or, is_same, is_single);
                    let text =
                        "operands could not be broadcast together: the lengths {} and {} differ";
                    self.require(fits, "ValueError", text, &[length, own]);
                } else {
                    // A slice of one element is empty if the array ends first.
                    let length = if known == Some(1) { self.ir.int(1) } else { length };
                    self.require_same_length(own, length);
                }
            }
        }
    }

    pub fn require_same_length(&mut self, a: ExprId, b: ExprId) {
        let are_equal = self.ir.op(Eq, a, b);
        self.require(are_equal, "ValueError", "the lengths {} and {} differ", &[a, b]);
    }

    /// The array of the numbers `function(index, *operands)`.
    pub fn tabulate(
        &mut self,
        function: &Value,
        shape: &[ExprId],
        operands: &[Value],
    ) -> Outcome<Value> {
        let shape: Vec<_> = shape.iter().map(|&length| self.ir.share(length)).collect();
        let operands: Vec<_> =
            operands.iter().map(|operand| self.ir.share_value(operand)).collect();
        let at = |this: &mut Self, index: &[ExprId]| {
            let index = Value::tuple(index.iter().copied());
            let element = this.call_with(function, [index].into_iter().chain(operands.clone()))?;
            this.array(&element, &Value::None)
        };
        if shape.is_empty() {
            return at(self, &[]);
        }
        self.fix_short_extents(&shape)?;
        let index: Vec<_> = shape.iter().map(|_| self.any_number(Scalar::I64)).collect();
        let sample = self.sample(|this| at(this, &index))?;
        let rule = Kind::Tabulation(self.places.intern(self.failure_place()));
        let array = deferred(Value::group(rule, [function.clone()]), sample, &shape, operands);
        let size = shape.iter().try_fold(1_i128, |size, &it| size.checked_mul(self.ir.as_int(it)?));
        // A loop for each of many elements would be slow to build.
        let most =
            if self.weight(&array) < LOOP_WEIGHT { MAX_WRITTEN_OUT } else { MAX_SHORT_EXTENT };
        let most = if self.is_serial() { most / 4 } else { most };
        match size {
            Some(size) if (1..=most as i128).contains(&size) => self.array(&array, &Value::None),
            _ => Ok(array),
        }
    }

    /// The part of a deferred array that `select` makes of a view of all of it.
    pub fn select_part(
        &mut self,
        array: &Value,
        select: impl FnOnce(&mut Self, &View) -> Outcome<View>,
    ) -> Outcome<Value> {
        let Some(Deferred { sample, .. }) = array.deferred() else { return Err(Stop::Silent) };
        let (zero, step, lengths) = (self.ir.int(0), self.ir.int(1), self.lengths_of(array));
        let axis = |(along, &length)| Axis { along, step, length, nominal: None, held: None };
        let whole = View {
            name: "array".into(),
            store: Store::Numbers { arrays: Vec::new(), which: zero },
            root: None,
            origin: vec![zero; lengths.len()],
            axes: lengths.iter().enumerate().map(axis).collect(),
            kind: Kind::Array,
            weak: false,
            atomic: false,
            origins: 0,
        };
        let part = select(self, &whole)?;
        if part.axes.is_empty() {
            return self.element(array, &part.origin);
        }
        let shape = part.lengths();
        Ok(deferred(part.into(), sample.clone(), &shape, vec![array.clone()]))
    }

    /// A value whose elements are cheap to read many times.
    pub fn repeatable(&mut self, value: &Value) -> Outcome<Value> {
        let most = if self.is_whole() { CHEAP_WEIGHT } else { LOOP_WEIGHT - 1 };
        if self.weight(value) > most { self.force(value) } else { Ok(self.ir.share_value(value)) }
    }

    /// Roughly the operations that one element of a deferred array takes.
    pub fn weight(&mut self, array: &Value) -> usize {
        if array.deferred().is_none() {
            return 0;
        }
        let index: Vec<_> = (0..array.rank()).map(|_| self.any_number(Scalar::I64)).collect();
        let (block, element) = self.on_trial(|this| this.element(array, &index));
        let (stmts, exprs) = (flatten(&block), &self.ir.kernel.exprs);
        let assigned = stmts.iter().filter_map(|stmt| match stmt.kind {
            StmtKind::Assign { value, .. } => Some(value),
            _ => None,
        });
        let mut weight = stmts.iter().filter(|stmt| stmt.is_load()).count();
        for value in assigned.chain(element.iter().flat_map(Value::leaves)) {
            exprs.walk(value, &mut |part| {
                weight += match exprs[part] {
                    Expr::Call(..) => 8,
                    Expr::Binary(op, ..) if exprs.ty(part).is_float() => {
                        use granum_ir::BinaryOp::{Div, FloorDiv, Mod, Pow};
                        if matches!(op, Div | FloorDiv | Mod | Pow) { 4 } else { 1 }
                    }
                    _ => 0,
                }
            });
        }
        if stmts.iter().any(|stmt| stmt.is_loop()) {
            LOOP_WEIGHT
        } else {
            weight + stmts.len() / 32
        }
    }

    pub fn axes_of(&mut self, value: &Value) -> Vec<Length> {
        let axes: Vec<_> = match (value, value.deferred()) {
            (Value::View(view), _) => {
                let nominal = |axis: &Axis| axis.nominal.filter(|_| !self.is_whole());
                view.axes.iter().map(|axis| (axis.length, nominal(axis))).collect()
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

    pub fn lengths_of(&mut self, value: &Value) -> Vec<ExprId> {
        self.axes_of(value).into_iter().map(|(length, _)| length).collect()
    }

    pub fn any_number(&mut self, ty: Scalar) -> ExprId {
        let unknown = self.ir.kernel.add_local("sample", ty);
        self.ir.kernel.read(unknown)
    }

    /// A stand-in for the elements of an operand.
    pub fn any_element(&mut self, operand: &Value) -> Outcome<Value> {
        let zero = self.ir.int(0);
        let mut element = match operand.deferred() {
            Some(deferred) => deferred.sample.clone(),
            None => self.element(operand, &vec![zero; operand.rank()])?,
        };
        // A constant could be a divisor of zero.
        if let Value::Num(num) = &mut element
            && (!num.weak || operand.rank() > 0)
        {
            *num = Num::new(self.any_number(self.ir.ty(num.expr)), num.weak);
        }
        Ok(element)
    }

    /// Tries the code for one element, which finds its faults and its type.
    fn sample(&mut self, element: impl FnOnce(&mut Self) -> Outcome<Value>) -> Outcome<Value> {
        let result = self.on_trial(element).1?;
        if result.rank() > 0 || self.element_type(&result).is_none() {
            return Err(self.mismatch(&result, "a number for each element"));
        }
        Ok(result.map_leaves(Path::default(), &mut |_, leaf| self.ir.constant(self.ir.ty(leaf), 1)))
    }

    /// The element or the part at an index that is known to be in range.
    pub fn element(&mut self, array: &Value, index: &[ExprId]) -> Outcome<Value> {
        let Some(Deferred { rule, shape, operands, .. }) = array.deferred() else {
            return index.iter().try_fold(array.clone(), |part, &at| self.item_at(&part, at));
        };
        if index.len() < shape.len() {
            return self.select_part(array, |this, whole| {
                Ok(index.iter().fold(whole.clone(), |part, &at| this.fix_axis(&part, 0, at)))
            });
        }
        self.nested_in(|this| match rule {
            Rule::Map(function, place) => {
                let shape: Vec<_> = shape.iter().flat_map(Value::leaves).collect();
                let mut items = Vec::new();
                for (position, operand) in operands.iter().enumerate() {
                    // Without this, each `t = t * t` would double the code.
                    items.push(match operands[..position].iter().position(|it| it == operand) {
                        Some(earlier) => Value::clone(&items[earlier]),
                        None => this.broadcast_element(operand, index, &shape)?,
                    });
                }
                this.call_at(place, function, items)
            }
            Rule::Tabulate(function, place) => {
                let index = Value::tuple(index.iter().copied());
                let element = this.call_at(place, function, [&[index], operands].concat())?;
                this.array(&element, &Value::None)
            }
            Rule::Select(selection) => {
                let part =
                    index.iter().fold(selection.clone(), |part, &at| this.fix_axis(&part, 0, at));
                this.element(&operands[0], &part.origin)
            }
            Rule::Name(name) => {
                this.note_consumption(name, &operands[0]);
                this.element(&operands[0], index)
            }
        })
    }

    fn call_at(
        &mut self,
        place: PlaceId,
        function: &Value,
        arguments: Vec<Value>,
    ) -> Outcome<Value> {
        let outer = self.places.open.replace((self.ir.span, place));
        let result = self.call_with(function, arguments);
        self.places.open = outer;
        result
    }

    /// The element that an operand has at an index of the `shape` to which it is stretched.
    pub fn broadcast_element(
        &mut self,
        operand: &Value,
        index: &[ExprId],
        shape: &[ExprId],
    ) -> Outcome<Value> {
        let (own, zero) = (self.axes_of(operand), self.ir.int(0));
        let skipped = shape.len().saturating_sub(own.len());
        let outer = index[skipped..].iter().zip(&shape[skipped..]);
        let position = |(&(own, known), (&at, &length)): (&Length, _)| match known {
            Some(1) => zero,
            // Passes know this form, and make a version of the loop for each value of the condition.
            None if self.is_whole() => {
                let is_whole = self.ir.op(Eq, own, length);
                self.ir.exprs().select(is_whole, at, zero)
            }
            _ => at,
        };
        let index: Vec<_> = own.iter().zip(outer).map(position).collect();
        self.element(operand, &index)
    }

    /// Computes each deferred array in a value. In serial code, every new array gets its memory.
    pub fn force(&mut self, value: &Value) -> Outcome<Value> {
        let Value::Group(kind, parts) = value else { return Ok(value.clone()) };
        if *kind == Kind::Deferred || (*kind == Kind::Array && self.is_serial()) {
            self.learn_to_compute(value);
            self.inputs.pin(value);
            return self.new_copy(value).map(Value::from);
        }
        if self.is_serial() && *kind == Kind::List && parts.is_empty() {
            return self.growing_list("list", &[]);
        }
        if !(value.holds_deferred() || self.is_serial() && *kind == Kind::Tuple) {
            return Ok(value.clone());
        }
        let parts = parts.iter().map(|part| self.force(part));
        Ok(Value::Group(*kind, parts.collect::<Outcome<_>>()?))
    }

    /// As [`Self::force`], except in the prelude, which writes nothing while it holds one.
    pub fn force_for_user(&mut self, value: &Value) -> Outcome<Value> {
        if self.frames.is_user_code() && value.holds_deferred() {
            self.force(value)
        } else {
            Ok(value.clone())
        }
    }

    /// Forces the `earlier` values at `position` of the open block, if what follows could change them.
    /// `time` is that of `data::naming` there.
    pub fn force_before_writes(
        &mut self,
        earlier: &mut [Value],
        position: usize,
        time: super::naming::Time,
    ) {
        let views: Vec<_> =
            earlier.iter().filter(|value| value.holds_deferred()).flat_map(Value::views).collect();
        let writes = |stmt: &Stmt| {
            stmt.written().is_some_and(|element| {
                views.iter().any(|view| view.arrays().contains(&element.array))
                    || !self.is_private(element.array)
            })
        };
        let is_at_risk = match self.is_whole() {
            true => self.naming.has_written(time, &views),
            false => !views.is_empty() && contains(self.ir.since(position), &writes),
        };
        if is_at_risk {
            let later = self.ir.split_off(position);
            for value in earlier.iter_mut().filter(|value| value.holds_deferred()) {
                let forced = self.force(value);
                *value = self.recover(forced).unwrap_or(Value::Unknown);
            }
            self.ir.append(later);
        }
    }
}
