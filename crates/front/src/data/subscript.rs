//! Subscripts: Python's indices and slices, turned into positions that are in range.

use granum_ir::{BinaryOp::*, Expr, ExprId, Scalar, StmtKind};
use rustc_hash::FxHashMap;

use crate::data::advanced::is_advanced;
use crate::fault::{Code, Outcome, Stop, count};
use crate::translator::Translator;
use crate::value::{Axis, Kind, Value, View};

/// The positions that a slice selects.
struct Selection {
    start: ExprId,
    step: ExprId,
    length: ExprId,
    nominal: Option<usize>,
}

pub fn immutable() -> Stop {
    Code::ReadOnly.says("the items of this sequence cannot be replaced").help(
        "only arrays, and lists of numbers that the kernel made, can change; `list(...)` makes one",
    )
}

impl Translator<'_, '_> {
    /// `base[key]`.
    pub fn subscript(&mut self, base: &Value, key: &Value) -> Outcome<Value> {
        let is_slice = key.parts(Kind::Slice).is_some();
        if is_advanced(base, key) {
            return self.read_advanced(base, key);
        }
        if let Some(launch) = self.short_launch(base, key) {
            return Ok(launch);
        }
        match base {
            Value::Known(_) => Ok(Value::group(Kind::Generic, [base.clone(), key.clone()])),
            Value::Group(Kind::Deferred, _) => {
                self.select_part(base, |this, all| this.locate(&all.clone().into(), key))
            }
            Value::Group(Kind::Growing { .. }, _) if is_slice => {
                let length = self.length(base)?;
                let positions = self.selected_range(key, length)?;
                self.call_prelude("list_slice", [base.clone(), positions])
            }
            Value::View(view) => {
                let part = self.locate(base, key)?;
                if is_slice
                    && view.kind == Kind::List
                    && self.is_serial()
                    && self.is_long(&part.clone().into())
                {
                    return self.call_prelude("list_of", [part.into()]);
                }
                if is_slice && view.kind != Kind::Array {
                    return Ok(Value::group(view.kind, self.items(&part.into())?));
                }
                self.read(part)
            }
            // NumPy's functions index lists as they do arrays.
            Value::Group(Kind::Rows { .. }, _) if key.parts(Kind::Tuple).is_some() => {
                let array = self.call_with(&Value::known("numpy.array"), [base.clone()])?;
                self.subscript(&array, key)
            }
            Value::Group(Kind::Rows { .. }, _) => {
                let (rows, pool) = self.item_rows(base)?;
                let part = self.locate(&rows, key)?;
                let rows =
                    if is_slice { self.items(&part.into())? } else { vec![self.read(part)?] };
                let mut items: Vec<_> =
                    rows.iter().map(|row| self.pooled(pool, row.leaves()[0])).collect();
                Ok(if is_slice { Value::group(Kind::List, items) } else { items.remove(0) })
            }
            Value::Group(Kind::Array, _)
                if !matches!(key, Value::Num(_)) && self.fixed_shape(base).is_some() =>
            {
                let array = self.in_memory(base)?;
                self.subscript(&array, key)
            }
            Value::Group(kind @ (Kind::Tuple | Kind::List), items) if is_slice => {
                let bounds = key.parts(Kind::Slice).unwrap_or_default();
                for bound in bounds.iter().filter(|bound| **bound != Value::None) {
                    self.constant_integer(bound, "a slice of a tuple")?;
                }
                let extent = self.ir.int(items.len() as i64);
                let Selection { start, step, length, .. } = self.selection(bounds, extent)?;
                let [start, step, length] =
                    [start, step, length].map(|part| self.ir.as_int(part).unwrap_or(0));
                Ok(Value::group(
                    *kind,
                    (0..length).filter_map(|at| items.get((start + at * step) as usize).cloned()),
                ))
            }
            Value::Group(
                Kind::Tuple | Kind::List | Kind::Array | Kind::Growing { .. } | Kind::Range,
                _,
            ) => {
                let (index, length) = (self.index(key)?, self.length(base)?);
                if let (Some(index), Some(length)) = (self.ir.as_int(index), self.ir.as_int(length))
                    && !(-length..length).contains(&index)
                {
                    let text = format!("index {index} is out of range for {}", self.describe(base));
                    if self.paths.is_always_reached() {
                        return Err(Code::BadIndex.says(text));
                    }
                    let never = self.ir.exprs().bool(false);
                    self.require(never, "IndexError", &text, &[]);
                    return Err(self.paths.diverge());
                }
                if self.fixed_shape(base).is_none() {
                    self.learn_to_unroll(index);
                }
                let position = self.position(
                    index,
                    length,
                    "index {} is out of range for a sequence of length {}",
                );
                self.item_at(base, position)
            }
            _ => self.subscript_record(base, key),
        }
    }

    fn subscript_record(&mut self, base: &Value, key: &Value) -> Outcome<Value> {
        if let Some(method) = self.special_method(base, "__getitem__") {
            return self.call_with(&method, [key.clone()]);
        }
        // A member of an enum, or a field of a structured element that was taken on the host.
        if let (Value::Host(_), Value::Text(name)) = (base, key)
            && (self.as_class(base).is_some() || self.class_of(base).is_some())
        {
            return self.attribute(base, name);
        }
        match self.as_tuple(base) {
            Some(tuple) => self.subscript(&tuple, key),
            None => Err(self.mismatch(base, "an array, a list or a tuple")),
        }
    }

    /// `base[key] = value`.
    pub fn store_item(&mut self, base: &Value, key: &Value, value: &Value) -> Outcome<()> {
        if let Some(method) = self.special_method(base, "__setitem__") {
            return self.call_with(&method, [key.clone(), value.clone()]).map(drop);
        }
        if is_advanced(base, key) {
            let base = self.in_memory(base)?;
            return self.store_advanced(&base, key, value);
        }
        if base.is_array() && !matches!(base, Value::View(_)) {
            let base = self.in_memory(base)?;
            return self.store_item(&base, key, value);
        }
        if base.is_growing() {
            let length = self.length(base)?;
            if key.parts(Kind::Slice).is_some() {
                let positions = self.selected_range(key, length)?;
                return self
                    .call_prelude("list_replace", [base.clone(), positions, value.clone()])
                    .map(drop);
            }
            let index = self.index(key)?;
            let position =
                self.position(index, length, "index {} is out of range for a list of length {}");
            return self.store_in_list(base, position, value);
        }
        if base.sequence_kind() == Some(Kind::List)
            && base.parts(Kind::List).is_none()
            && key.parts(Kind::Tuple).is_none()
        {
            return self.replace_items(base, key, value);
        }
        if !matches!(base, Value::View(_))
            && (base.sequence_kind().is_some() || self.as_tuple(base).is_some())
        {
            self.learn_to_change(base);
            return Err(immutable());
        }
        let part = self.locate(base, key)?;
        self.store(&part.into(), value)
    }

    /// The part of a view that a key selects.
    pub fn locate(&mut self, base: &Value, key: &Value) -> Outcome<View> {
        let Value::View(view) = base else {
            return Err(self.mismatch(base, "an array or a list"));
        };
        if let Value::Text(field) = key {
            return self.field_view(view, field);
        }
        let keys = key.parts(Kind::Tuple).unwrap_or(std::slice::from_ref(key));
        let ellipsis = Value::known("builtins.Ellipsis");
        let given = keys.iter().filter(|key| **key != ellipsis && **key != Value::None).count();
        let Some(mut skipped) = view.axes.len().checked_sub(given) else {
            let (axes, given) =
                (count(view.axes.len(), "axis", "axes"), count(given, "index", "indices"));
            return Err(
                Code::BadIndex.says(format!("`{}` has {axes}, but this gives {given}", view.name))
            );
        };
        let (mut part, mut axis) = (View::clone(view), 0);
        for key in keys {
            if *key == ellipsis {
                axis += std::mem::take(&mut skipped);
            } else if *key == Value::None && view.kind == Kind::Array {
                let (step, length) = (self.ir.int(0), self.ir.int(1));
                part.axes.insert(axis, Axis { along: 0, step, length, nominal: None, held: None });
                axis += 1;
            } else if let Some(bounds) = key.parts(Kind::Slice) {
                self.narrow(&mut part, axis, bounds)?;
                axis += 1;
            } else {
                let index = self.index(key)?;
                let Axis { along, length, held, .. } = part.axes[axis];
                let name = part.name_in_failure();
                let text = format!(
                    "index {{}} is out of bounds for axis {along} of `{name}` with extent {{}}"
                );
                let position =
                    if held.is_some() { index } else { self.position(index, length, &text) };
                part = self.fix_axis(&part, axis, position);
            }
        }
        Ok(part)
    }

    fn index(&mut self, key: &Value) -> Outcome<ExprId> {
        match key {
            // Wrapping would make a huge index count from the end.
            Value::Num(num) if self.type_of(*num).scalar == Scalar::U64 => {
                let held = self.ir.op_with(Min, num.expr, i64::MAX.into());
                Ok(self.cast(held, Scalar::I64))
            }
            _ if key.sequence_kind().is_some() || *key == Value::None => Err(self
                .mismatch(key, "an integer")
                .help("only an array can be indexed by an array, a mask or `None`")),
            _ => self.integer(key),
        }
    }

    /// The position that an index means. `failure` shows the index and the extent.
    fn position(&mut self, index: ExprId, extent: ExprId, failure: &str) -> ExprId {
        if let (Some(index), Some(extent)) = (self.ir.as_int(index), self.ir.as_int(extent))
            && (-extent..extent).contains(&index)
        {
            return self.ir.int(index.rem_euclid(extent) as i64);
        }
        let failure =
            self.ir.kernel.options.check_bounds.then(|| self.implied("IndexError", failure));
        self.ir.define("at", Scalar::I64, |local| StmtKind::Index { local, index, extent, failure })
    }

    fn narrow(&mut self, view: &mut View, axis: usize, bounds: &[Value]) -> Outcome<()> {
        if bounds.iter().all(|bound| *bound == Value::None) {
            return Ok(());
        }
        if view.axes[axis].held.is_some() {
            return Err(Code::BadIndex
                .says(format!("`{}` is distributed, so it cannot be sliced", view.name))
                .help("loop over the indices instead"));
        }
        let Selection { start, step, length, nominal } =
            self.selection(bounds, view.axes[axis].length)?;
        self.advance(view, axis, start);
        let Axis { along, step: outer_step, .. } = view.axes[axis];
        let step = self.ir.op(Mul, outer_step, step);
        view.axes[axis] = Axis { along, step, length, nominal, held: None };
        for bound in bounds {
            view.origins |= if let Value::Num(num) = bound { num.origins } else { 0 };
        }
        if !view.name.ends_with("[...]") {
            view.name = format!("{}[...]", view.name).into();
        }
        Ok(())
    }

    /// The positions that a slice selects, as a range.
    fn selected_range(&mut self, slice: &Value, extent: ExprId) -> Outcome<Value> {
        let Selection { start, step, length, .. } =
            self.selection(slice.parts(Kind::Slice).unwrap_or_default(), extent)?;
        let distance = self.ir.op(Mul, length, step);
        Ok(Value::group(
            Kind::Range,
            [start, self.ir.op(Add, start, distance), step].map(Value::weak),
        ))
    }

    /// Trims a constant number of items from each end, as in `a[1:-1]`. Two such slices that trim as
    /// many get the same expression for their length.
    fn trimmed(
        &mut self,
        [first, end, step]: [Option<ExprId>; 3],
        extent: ExprId,
    ) -> Option<Selection> {
        let constant =
            |bound: Option<ExprId>, default| bound.map_or(Some(default), |it| self.ir.as_int(it));
        let before = constant(first, 0).filter(|it| (0..1 << 32).contains(it))?;
        let after = constant(end, 0).filter(|it| (-1 << 32..0).contains(it) || end.is_none())?;
        constant(step, 1).filter(|&step| step == 1)?;
        let rest = self.ir.op_with(Sub, extent, before - after);
        let length = self.ir.op_with(Max, rest, 0);
        Some(Selection {
            start: self.ir.int(before as i64),
            step: self.ir.int(1),
            length: self.ir.share(length),
            nominal: None,
        })
    }

    fn selection(&mut self, bounds: &[Value], extent: ExprId) -> Outcome<Selection> {
        let mut given = [None; 3];
        for (slot, bound) in
            given.iter_mut().zip(bounds).filter(|(_, bound)| **bound != Value::None)
        {
            *slot = Some(self.index(bound)?);
        }
        if let Some(selection) = self.trimmed(given, extent) {
            return Ok(selection);
        }
        let step = given[2].unwrap_or_else(|| self.ir.int(1));
        let step = self.nonzero_step(step, "slice step cannot be zero");
        let is_backward = self.ir.op_with(Lt, step, 0);
        let is_forward = self.ir.exprs().not(is_backward);
        let [zero, before_first] = [0, -1].map(|position| self.ir.int(position));
        let nominal = self.nominal_length(given[0].unwrap_or(zero), given[1], step);
        let [first, end] =
            [given[0], given[1]].map(|bound| bound.map(|bound| self.ir.share(bound)));
        let last = self.ir.op_with(Sub, extent, 1);
        let [low, high] = [(before_first, zero), (last, extent)]
            .map(|(a, b)| self.ir.exprs().select(is_backward, a, b));
        // A bound beyond the end is held there only if it is the upper one: otherwise nothing is selected.
        let mut clamped = |bound: Option<ExprId>, is_upper: ExprId| {
            let Some(bound) = bound else { return self.ir.exprs().select(is_upper, high, low) };
            let (is_negative, from_end) =
                (self.ir.op_with(Lt, bound, 0), self.ir.op(Add, bound, extent));
            let (from_end, held) = (self.ir.op(Max, from_end, low), self.ir.op(Min, bound, high));
            let from_start = self.ir.exprs().select(is_upper, held, bound);
            let position = self.ir.exprs().select(is_negative, from_end, from_start);
            self.ir.share(position)
        };
        let start = clamped(first, is_backward);
        let stop = clamped(end, is_forward);
        let mut length = self.range_length(start, stop, step);
        if let (Some(nominal), Some(first), Some(end)) = (nominal, first, end) {
            // The same length, in a form that the bounds proof can follow.
            let (starts_inside, ends_inside) =
                (self.ir.op(Le, zero, first), self.ir.op(Le, end, extent));
            let has_not_wrapped = self.ir.op(Le, zero, end);
            let starts_inside = self.ir.op(And, starts_inside, has_not_wrapped);
            let (is_inside, nominal) =
                (self.ir.op(And, starts_inside, ends_inside), self.ir.int(nominal as i64));
            length = self.ir.exprs().select(is_inside, nominal, length);
        }
        Ok(Selection { start, step, length: self.ir.share(length), nominal })
    }

    pub fn nonzero_step(&mut self, step: ExprId, failure: &str) -> ExprId {
        let step = self.ir.share(step);
        let holds = self.ir.op_with(Ne, step, 0);
        self.require(holds, "ValueError", failure, &[]);
        if self.ir.as_int(step) == Some(0) { self.ir.int(1) } else { step }
    }

    /// The length of a forward slice whose bounds are a constant apart, such as `3 * i:3 * (i + 1)`.
    fn nominal_length(
        &mut self,
        start: ExprId,
        stop: Option<ExprId>,
        step: ExprId,
    ) -> Option<usize> {
        let exprs = &self.ir.kernel.exprs;
        let step = exprs.as_int(step).filter(|&step| step > 0)?;
        let is_from_end = |bound| exprs.as_int(bound).is_some_and(|bound| bound < 0);
        if is_from_end(start) != stop.is_none_or(is_from_end) {
            return None;
        }
        let (mut distance, mut terms) = (0_i128, FxHashMap::<ExprId, i128>::default());
        let mut pending: Vec<_> =
            [(start, -1_i128)].into_iter().chain(stop.map(|stop| (stop, 1))).collect();
        while let Some((expr, factor)) = pending.pop() {
            match exprs[expr] {
                Expr::Const(constant) => {
                    distance = distance.checked_add(factor.checked_mul(constant.as_int()?)?)?
                }
                Expr::Binary(op @ (Add | Sub), a, b) => {
                    pending.extend([(a, factor), (b, if op == Add { factor } else { -factor })])
                }
                Expr::Binary(Mul, a, b) if exprs.as_int(a).is_some() => {
                    pending.push((b, factor.checked_mul(exprs.as_int(a)?)?))
                }
                Expr::Binary(Mul, a, b) if exprs.as_int(b).is_some() => {
                    pending.push((a, factor.checked_mul(exprs.as_int(b)?)?))
                }
                _ => {
                    let term = terms.entry(expr).or_default();
                    *term = term.checked_add(factor)?;
                }
            }
        }
        let distance =
            usize::try_from(distance).ok().filter(|_| terms.values().all(|&factor| factor == 0))?;
        Some(distance.div_ceil(step as usize))
    }
}
