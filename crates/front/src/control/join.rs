//! The value that a cell has where paths meet.
//!
//! Leaves that differ go to the cell's homes, in a type that holds both. Two different records or
//! local arrays become a copy that belongs to the join; `data::aliases` watches that nobody can tell.

use std::collections::BTreeSet;
use std::rc::Rc;

use granum_ir::{Block, ExprId, Scalar};

use crate::data::aliases::Thing;
use crate::data::deferred::is_written_out;
use crate::data::layouts::Layout;
use crate::state::builder::Source;
use crate::state::variables::{CellId, Changes, Home, Slot};
use crate::translator::Translator;
use crate::value::{Birth, Kind, Num, Store, Value, View};

/// Ends the walk of a record that refers to itself.
const MAX_RECORD_DEPTH: usize = 12;

#[derive(Default)]
pub struct Join {
    /// The records and arrays made for this join.
    pub copies: Vec<Thing>,
    /// Whether a field of one of them has become more general.
    has_widened: bool,
    /// Whether even equal values must move into homes, because some path has no value.
    must_move: bool,
    depth: usize,
}

/// A value, with the path on which its fields are to be read.
#[derive(Clone, Copy)]
struct On<'x>(&'x Value, &'x Changes);

impl Translator<'_, '_> {
    /// Makes the state general enough for all the paths, and returns the moves that end each one.
    pub fn merge(&mut self, paths: &[&Changes]) -> Vec<Block> {
        let changed = paths.iter().flat_map(|path| path.keys().copied());
        let cells: BTreeSet<_> = changed.filter(|&cell| !self.variables[cell].is_dead).collect();
        let mut join = Join::default();
        let mut merged = Changes::new();
        for cell in cells {
            let mut slot = self.variables.slot_on(paths[0], cell).clone();
            for path in &paths[1..] {
                slot = self.widen_slot(&mut join, cell, (slot, paths[0]), path);
            }
            merged.insert(cell, slot);
        }
        let moves = paths.iter().map(|path| self.moves(&join, path, &merged)).collect();
        merged.into_iter().for_each(|(cell, slot)| self.variables.set(cell, slot));
        moves
    }

    /// Makes the state at a loop's head hold what a trip leaves too. Tells whether that changed it.
    pub fn widen_head(&mut self, join: &mut Join, trip: &Changes, older_cells: usize) -> bool {
        join.has_widened = false;
        for &cell in trip.keys() {
            if cell.index() >= older_cells {
                self.variables.set(cell, Slot::Doubtful);
                continue;
            }
            let head = self.variables[cell].slot.clone();
            let slot = self.widen_slot(join, cell, (head, &Changes::new()), trip);
            self.update(join, cell, slot);
        }
        join.has_widened
    }

    fn update(&mut self, join: &mut Join, cell: CellId, slot: Slot) {
        if !slot.same_as(&self.variables[cell].slot) {
            self.variables.set(cell, slot);
            join.has_widened = true;
        }
    }

    fn widen_slot(
        &mut self,
        join: &mut Join,
        cell: CellId,
        (held, held_path): (Slot, &Changes),
        path: &Changes,
    ) -> Slot {
        let new = self.variables.slot_on(path, cell).clone();
        let is_tracked = self.variables[cell].is_assigned.is_some();
        let (a, b, spans) = match (&held, &new) {
            (Slot::Conflict(_) | Slot::Private(_), _) | (Slot::Unassigned, Slot::Unassigned) => {
                return held;
            }
            (_, Slot::Conflict(_) | Slot::Private(_)) => return new,
            (Slot::Assigned(a, first), Slot::Assigned(b, second)) => {
                (Some(On(a, held_path)), Some(On(b, path)), [*first, *second])
            }
            (Slot::Assigned(a, span), _) if is_tracked => {
                (Some(On(a, held_path)), None, [*span; 2])
            }
            (_, Slot::Assigned(b, span)) if is_tracked => (None, Some(On(b, path)), [*span; 2]),
            _ => return Slot::Doubtful,
        };
        match self.widen_partial(join, Home::of(cell), a, b) {
            Some(value) => Slot::Assigned(value, spans[0]),
            None => {
                let [a, b] = [a.or(b), b.or(a)]
                    .map(|side| side.map(|side| self.describe(side.0)).unwrap_or_default());
                Slot::Conflict(Rc::new([(a, spans[0]), (b, spans[1])]))
            }
        }
    }

    /// As [`Self::widen`], where one path may have no value.
    fn widen_partial(
        &mut self,
        join: &mut Join,
        home: Home,
        a: Option<On>,
        b: Option<On>,
    ) -> Option<Value> {
        let outer = join.must_move;
        join.must_move |= a.is_none() || b.is_none();
        let value = self.widen(join, home, a.or(b)?, b.or(a)?);
        join.must_move = outer;
        value
    }

    /// A value that can hold both, or `None` if they are too unlike.
    fn widen(&mut self, join: &mut Join, home: Home, a: On, b: On) -> Option<Value> {
        let is_optional =
            |value: &Value| matches!(value, Value::None | Value::Group(Kind::Optional, _));
        let has_parts =
            matches!(a.0, Value::Num(_) | Value::Group(..) | Value::View(_) | Value::Object(_));
        if self.spend(1).is_err() {
            return Some(Value::Unknown);
        }
        match (a.0, b.0) {
            _ if a.0 == b.0 && !(join.must_move && has_parts) => Some(a.0.clone()),
            (Value::Unknown, _) | (_, Value::Unknown) => Some(Value::Unknown),
            _ if self.learn_to_join(a.0, b.0) => {
                self.diagnostics.postpone();
                Some(Value::Unknown)
            }
            (
                Value::Group(Kind::Growing { list, .. }, x),
                Value::Group(Kind::Growing { list: other, .. }, y),
            ) => {
                self.unite_lists(*list, *other).then_some(())?;
                let header = self.widen(join, home.child(0), On(&x[0], a.1), On(&y[0], b.1))?;
                Some(a.0.with_parts([header].into()))
            }
            (Value::View(x), Value::View(y))
                if x.root.is_some() && y.root.is_some() && !x.arrays().is_empty() =>
            {
                self.widen_in_heap(home, x, y, join.must_move).map(Value::from)
            }
            (Value::Num(x), Value::Num(y)) => {
                let ty = self.type_of(*x).join(self.type_of(*y));
                if x.expr == y.expr && self.ir.is_fixed(x.expr) {
                    return Some(
                        Num { origins: x.origins | y.origins, ..Num::new(x.expr, ty.weak) }.into(),
                    );
                }
                let ty = self.holding(ty, &[a.0, b.0]);
                let local = self.home_local(home, ty.scalar);
                // The moves into a loop's head come too late for the joins in its body.
                for side in [x, y] {
                    self.ir.add_source(Source::Local(local), Source::Expr(side.expr));
                }
                Some(Num::new(self.ir.kernel.read(local), ty.weak).into())
            }
            _ if is_optional(a.0) || is_optional(b.0) => {
                let ((x_flag, x), (y_flag, y)) = (self.presence(a.0), self.presence(b.0));
                let flag = self.widen(join, home.child(0), On(&x_flag, a.1), On(&y_flag, b.1))?;
                let (x, y) = (x.map(|x| On(x, a.1)), y.map(|y| On(y, b.1)));
                let value = self.widen_partial(join, home.child(1), x, y)?;
                Some(Value::group(Kind::Optional, [flag, value]))
            }
            (
                Value::Text(_) | Value::Group(Kind::Label, _),
                Value::Text(_) | Value::Group(Kind::Label, _),
            ) => {
                let (x, y) = (self.label(a.0)?, self.label(b.0)?);
                let number = self.widen(join, home.child(0), On(&x, a.1), On(&y, b.1))?;
                Some(Value::group(Kind::Label, [number]))
            }
            (Value::Num(_), Value::Group(Kind::Complex, _))
            | (Value::Group(Kind::Complex, _), Value::Num(_)) => {
                let ty = self.element_type(a.0)?.join(self.element_type(b.0)?);
                let ty = self.holding(ty, &[a.0, b.0]);
                let part = |at| Num::new(self.read_home(home.child(at), ty.scalar), ty.weak).into();
                Some(Value::group(Kind::Complex, [0, 1].map(part)))
            }
            (Value::Group(kind, x), Value::Group(other, y))
                if kind == other && x.len() == y.len() =>
            {
                let parts = x.iter().zip(y.iter()).enumerate();
                let parts = parts
                    .map(|(at, (x, y))| self.widen(join, home.child(at), On(x, a.1), On(y, b.1)));
                Some(Value::Group(*kind, parts.collect::<Option<_>>()?))
            }
            (Value::View(x), Value::View(y)) if self.can_refer_to_both(join, x, y) => {
                Some(self.widen_view(join, home, x, y).into())
            }
            (Value::View(_) | Value::Group(Kind::Rows { .. }, _), _)
            | (_, Value::View(_) | Value::Group(Kind::Rows { .. }, _)) => {
                self.widen_array(join, home, a.0, b.0)
            }
            _ => self.widen_record(join, a, b),
        }
    }

    /// Whether the next attempt will make either value in a form that suits a join.
    fn learn_to_join(&mut self, a: &Value, b: &Value) -> bool {
        let mut has_learnt = self.learn_to_compute(a) | self.learn_to_compute(b);
        let are_lists = [a, b].iter().all(|it| it.sequence_kind() == Some(Kind::List));
        if are_lists
            && (a.is_growing() || b.is_growing() || self.fixed_shape(a) != self.fixed_shape(b))
        {
            has_learnt |= self.learn_to_grow(a) | self.learn_to_grow(b);
        }
        // Two local arrays meet in a copy, but two work arrays only exchange their addresses.
        let is_long = |it: &Value| {
            it.sequence_kind() == Some(Kind::Array)
                && self.plan_of(it).is_some()
                && self.fixed_shape(it).is_some_and(|shape| !is_written_out(&shape))
        };
        let are_long = is_long(a) && is_long(b) && self.thing_of(a) != self.thing_of(b);
        if are_long || self.may_differ_in_shape(a, b) || self.may_differ_in_shape(b, a) {
            has_learnt |= !std::mem::replace(&mut self.session.lessons.needs_work_arrays, true);
        }
        // A work array and another can only meet in a copy, which needs a constant shape.
        if let (Value::View(x), Value::View(y)) = (a, b)
            && x.root.is_some() != y.root.is_some()
            && self.fixed_shape(a).or(self.fixed_shape(b)).is_none()
        {
            has_learnt |=
                self.fix_extents(&x.lengths(), crate::data::extents::MAX_FIXED_EXTENT).is_err();
        }
        has_learnt
    }

    /// Whether an array of a fixed shape outside the heap meets a new one that may have another.
    fn may_differ_in_shape(&self, fixed: &Value, other: &Value) -> bool {
        let is_in_heap = |it: &Value| matches!(it, Value::View(view) if view.root.is_some());
        let is_new = |it: &Value| match it {
            Value::View(view) => matches!(view.birth(), Birth::Allocation(_)),
            _ => true,
        };
        let shape = self.fixed_shape(other);
        [fixed, other].iter().all(|it| it.sequence_kind() == Some(Kind::Array))
            && fixed.rank() == other.rank()
            && !is_in_heap(fixed)
            && self.fixed_shape(fixed).is_some_and(|own| Some(own) != shape)
            && (shape.is_some() || is_in_heap(other) && is_new(other))
    }

    fn read_home(&mut self, home: Home, scalar: Scalar) -> ExprId {
        let local = self.home_local(home, scalar);
        self.ir.kernel.read(local)
    }

    /// Whether a value is not `None`, and what it then is.
    pub fn presence<'v>(&mut self, value: &'v Value) -> (Value, Option<&'v Value>) {
        match value {
            Value::None => (self.ir.boolean(false), None),
            Value::Group(Kind::Optional, parts) => (parts[0].clone(), Some(&parts[1])),
            _ => (self.ir.boolean(true), Some(value)),
        }
    }

    fn can_refer_to_both(&self, join: &Join, a: &View, b: &View) -> bool {
        let layout = |view: &View| {
            let axes: Vec<_> =
                view.axes.iter().map(|axis| (axis.along, axis.held.is_some())).collect();
            (axes, view.origin.len(), view.kind, view.weak, view.atomic)
        };
        let stores_fit = match (&a.store, &b.store) {
            _ if a.store == b.store => true,
            (Store::Numbers { arrays: x, .. }, Store::Numbers { arrays: y, .. }) => {
                self.ir.kernel.arrays[x[0]].element == self.ir.kernel.arrays[y[0]].element
                    && self.half_in(x[0]) == self.half_in(y[0])
                    && !self.is_private(x[0])
                    && !self.is_private(y[0])
            }
            _ => false,
        };
        stores_fit
            && a.root.is_some() == b.root.is_some()
            && layout(a) == layout(b)
            && !join.owns(a)
    }

    fn widen_view(&mut self, join: &Join, home: Home, a: &View, b: &View) -> View {
        let mut view = a.clone();
        if let Store::Numbers { arrays, .. } = &mut view.store {
            arrays.extend(b.arrays().iter().filter(|array| !a.arrays().contains(array)));
        }
        for (axis, other) in view.axes.iter_mut().zip(&b.axes) {
            axis.nominal = axis.nominal.filter(|_| axis.nominal == other.nominal);
        }
        for (at, (leaf, other)) in view.leaves_mut().zip(b.leaves()).enumerate() {
            if *leaf != other || (join.must_move && !self.ir.is_fixed(other)) {
                *leaf = self.read_home(home.child(at), self.ir.ty(other));
            }
        }
        view
    }

    fn widen_array(&mut self, join: &mut Join, home: Home, a: &Value, b: &Value) -> Option<Value> {
        a.sequence_kind().filter(|_| a.sequence_kind() == b.sequence_kind())?;
        let shape = match (self.fixed_shape(a), self.fixed_shape(b)) {
            (Some(x), Some(y)) => (x == y).then_some(x)?,
            (x, y) => x.or(y).filter(|_| a.rank() == b.rank())?,
        };
        let ty = self.element_type(a)?.join(self.element_type(b)?);
        let ty = self.holding(ty, &[a, b]);
        let is_complex = self.holds_complex(a) || self.holds_complex(b);
        if matches!(a, Value::View(view) if join.owns(view))
            && (self.element_type(a), self.holds_complex(a)) == (Some(ty), is_complex)
        {
            return Some(a.clone());
        }
        let name = self.variables[home.0].name.clone();
        let layout = Layout { ty: Some(ty), ..self.layout_of(a).join(&self.layout_of(b)) };
        let copy = self.allocate_as(&name, &shape, self.plan(&name, layout, None, is_complex));
        join.adopt(self, Thing::Array(copy.arrays()[0]), [a, b]);
        Some(copy.into())
    }

    fn widen_record(&mut self, join: &mut Join, a: On, b: On) -> Option<Value> {
        let class = self.class_of(a.0)?;
        if !class.is(&self.class_of(b.0)?) || join.depth >= MAX_RECORD_DEPTH {
            return None;
        }
        let names = match b.0 {
            Value::Object(_) if !matches!(a.0, Value::Object(_)) => self.field_names(b.0),
            _ => self.field_names(a.0),
        };
        let copy = match *a.0 {
            Value::Object(object) if join.copies.contains(&Thing::Object(object)) => object,
            _ => {
                let object = self.new_object(class);
                join.adopt(self, Thing::Object(object), [a.0, b.0]);
                object
            }
        };
        join.depth += 1;
        for name in names {
            let cell = self.field_cell(copy, &name);
            if let Value::Object(source) = *a.0 {
                let source = self.field_cell(source, &name);
                self.variables.declare_initially(cell, self.variables[source].declared);
            }
            let slot = match (self.field_on(a.0, &name, a.1), self.field_on(b.0, &name, b.1)) {
                (Some(x), Some(y)) => {
                    match self.widen(join, Home::of(cell), On(&x, a.1), On(&y, b.1)) {
                        Some(value) => Slot::Assigned(value, self.ir.span),
                        None => Slot::Conflict(Rc::new(
                            [x, y].map(|side| (self.describe(&side), self.ir.span)),
                        )),
                    }
                }
                _ if matches!(self.variables[cell].slot, Slot::Conflict(_)) => continue,
                _ => Slot::Doubtful,
            };
            self.update(join, cell, slot);
        }
        join.depth -= 1;
        Some(Value::Object(copy))
    }
}

impl Join {
    pub fn owns(&self, view: &View) -> bool {
        view.arrays().first().is_some_and(|&array| self.copies.contains(&Thing::Array(array)))
    }

    fn adopt(&mut self, translator: &mut Translator, copy: Thing, sources: [&Value; 2]) {
        self.copies.push(copy);
        let parts = sources.into_iter().flat_map(|source| match source {
            Value::Object(_) => vec![source],
            _ => source.lists(),
        });
        for source in parts.filter_map(|part| translator.thing_of(part)).collect::<Vec<_>>() {
            translator.aliases.link(copy, source);
        }
    }
}
