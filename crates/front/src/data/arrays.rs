//! Lists and arrays of a fixed shape.
//!
//! While one has no name it is only its elements, a nested [`Value::Group`]. It *settles* into
//! private memory when something could refer to it twice.

use granum_ir::{Array, ArrayId, Const, ExprId, MAX_RANK, Scalar, Storage};
use rustc_hash::FxHashMap;

use super::layouts::{Layout, Plan};
use super::pools::Pool;
use crate::data::extents::MAX_FIXED_EXTENT;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::fault::Outcome;
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Store, Value, View};

/// A longer run of equal elements is stored by a loop.
const MAX_REPEATED_STORES: usize = 32;
/// A kernel is compiled for each length of a local array up to this. A longer one is a work array.
const MAX_PRIVATE_EXTENT: usize = 32;
/// The most elements of a local array on a thread's stack.
const MAX_PRIVATE_SIZE: usize = 1024;

#[derive(Default)]
pub struct LocalArrays {
    pub plans: FxHashMap<ArrayId, Plan>,
    pub pools: Vec<Pool>,
    tables: FxHashMap<(Vec<usize>, Vec<Const>), ArrayId>,
}

/// Visits the numbers of nested groups in row-major order.
fn each_element<'v>(value: &'v Value, visit: &mut impl FnMut(&'v Value)) {
    match value {
        Value::Group(Kind::Tuple | Kind::List | Kind::Array, items) => {
            items.iter().for_each(|item| each_element(item, visit));
        }
        _ => visit(value),
    }
}

fn elements(value: &Value) -> Vec<&Value> {
    let mut all = Vec::new();
    each_element(value, &mut |element| all.push(element));
    all
}

pub fn require_small(shape: &[usize]) -> Outcome<()> {
    let size = shape.iter().try_fold(1_usize, |size, &length| size.checked_mul(length.max(1)));
    if size.is_none_or(|size| size > MAX_ITEMS) || shape.len() > MAX_RANK {
        return Err(too_many_items());
    }
    Ok(())
}

impl Translator<'_, '_> {
    pub fn is_private(&self, array: ArrayId) -> bool {
        matches!(self.ir.kernel.arrays[array].storage, Storage::Private { .. })
    }

    /// The shape of a view with fixed lengths, or of nested groups that hold only numbers.
    pub fn fixed_shape(&self, value: &Value) -> Option<Vec<usize>> {
        match value {
            Value::Num(_) | Value::Group(Kind::Complex, _) => Some(Vec::new()),
            Value::Group(Kind::Rows { pool, .. }, _) => Some(self.pool_shape(*pool).to_vec()),
            Value::View(view) => (view.axes.iter())
                .map(|axis| {
                    self.ir
                        .as_int(axis.length)
                        .map(|length| length as usize)
                        .or(axis.nominal.filter(|_| view.root.is_none()))
                })
                .collect(),
            Value::Group(kind @ (Kind::Tuple | Kind::List | Kind::Array), items) => {
                // A list that holds a view or a named list refers to it, and is no block of numbers.
                let shape = |item: &Value| match item {
                    Value::View(_) | Value::Group(Kind::Rows { .. } | Kind::Growing { .. }, _) => {
                        None
                    }
                    Value::Group(Kind::List | Kind::Array, _) if *kind == Kind::Tuple => None,
                    _ => self.fixed_shape(item),
                };
                let inner = shape(items.first()?)?;
                let is_regular = items[1..].iter().all(|item| shape(item).as_ref() == Some(&inner));
                (is_regular && inner.len() < MAX_RANK)
                    .then(|| [&[items.len()], &inner[..]].concat())
            }
            _ => None,
        }
    }

    /// The type that holds every number in a value, or for complex numbers their parts.
    pub fn element_type(&self, value: &Value) -> Option<Type> {
        match value {
            Value::Num(num) => Some(self.type_of(*num)),
            Value::Group(Kind::Deferred, _) => self.element_type(value.deferred()?.sample),
            Value::Group(Kind::Rows { .. }, _) => Some(self.plan_of(value)?.ty),
            Value::Group(Kind::Growing { list, .. }, _) => {
                match self.item_structure(*list).element()? {
                    Element::Number(ty) | Element::Complex(ty) => Some(ty),
                    _ => Some(Type::strong(Scalar::F32)),
                }
            }
            Value::View(view) => {
                Some(Type { scalar: self.loaded_type(*view.arrays().first()?), weak: view.weak })
            }
            Value::Group(Kind::Tuple | Kind::List | Kind::Array | Kind::Complex, items) => {
                let first = self.element_type(items.first()?)?;
                items[1..]
                    .iter()
                    .try_fold(first, |all, item| Some(all.join(self.element_type(item)?)))
            }
            _ => None,
        }
    }

    pub fn holds_complex(&self, value: &Value) -> bool {
        let is_complex = |element: &&Value| match element {
            Value::View(view) => matches!(view.store, Store::Complex(_)),
            Value::Group(Kind::Rows { .. }, _) => {
                self.plan_of(element).is_some_and(|plan| plan.is_complex)
            }
            Value::Group(Kind::Growing { list, .. }, _) => {
                matches!(self.item_structure(*list).element(), Some(Element::Complex(_)))
            }
            _ => element.deferred().map_or(*element, |deferred| deferred.sample).is_complex(),
        };
        elements(value).iter().any(is_complex)
    }

    /// A new array: in private memory if it is in a kernel, small, and of a shape that is or can be
    /// fixed, and otherwise in the heap.
    pub fn new_array(
        &mut self,
        name: &str,
        element: Element,
        lengths: &[ExprId],
        is_zeroed: bool,
    ) -> Outcome<View> {
        let Some(shape) = self.private_shape(lengths)? else {
            return self.heap_array(name, element, lengths, is_zeroed);
        };
        let array = match element {
            Element::Number(ty) | Element::Complex(ty) => {
                self.allocate(name, &shape, ty, element == Element::Complex(ty))
            }
            _ => self.allocate(name, &shape, Type::strong(Scalar::F32), false),
        };
        let zero = Value::weak(self.ir.int(0));
        if is_zeroed {
            self.write_everywhere(&array, &zero)?;
        }
        Ok(array)
    }

    fn has_only_work_arrays(&self) -> bool {
        self.session.lessons.needs_work_arrays && !self.ir.kernel.has_teams
    }

    /// The shape of a new array, if that belongs in private memory.
    pub fn private_shape(&mut self, lengths: &[ExprId]) -> Outcome<Option<Vec<usize>>> {
        // Teams have no work arrays.
        let has_teams = self.ir.kernel.has_teams;
        if self.has_only_work_arrays() {
            return Ok(None);
        }
        if !self.is_whole() {
            self.fix_extents(
                lengths,
                if has_teams { MAX_FIXED_EXTENT } else { MAX_PRIVATE_EXTENT },
            )?;
        }
        let constant = |&length| usize::try_from(self.ir.as_int(length)?).ok();
        let shape =
            lengths.iter().map(constant).collect::<Option<Vec<_>>>().filter(|_| !self.is_serial());
        let size =
            shape.iter().flatten().fold(1_usize, |size, &length| size.saturating_mul(length));
        if has_teams {
            shape.as_deref().map(require_small).transpose()?;
        }
        Ok(shape.filter(|shape| {
            (1..=MAX_PRIVATE_SIZE).contains(&size) && shape.len() <= MAX_RANK || has_teams
        }))
    }

    /// A new local array.
    pub fn allocate(&mut self, name: &str, shape: &[usize], ty: Type, is_complex: bool) -> View {
        let layout =
            Layout { ty: Some(ty), kinds: vec![Kind::Array; shape.len()], ..Layout::default() };
        self.allocate_as(name, shape, self.plan(name, layout, None, is_complex))
    }

    /// New private memory, in one block.
    pub fn allocate_as(&mut self, name: &str, shape: &[usize], plan: Plan) -> View {
        let mut view = self.private_array(name, plan.ty.scalar, shape);
        if plan.is_complex {
            let imag = self.private_array(&format!("{name}.imag"), plan.ty.scalar, shape);
            view.store = Store::Complex([view.arrays()[0], imag.arrays()[0]]);
        }
        let view = View { kind: plan.kind(shape.len()), weak: plan.ty.weak, ..view };
        self.local_arrays.plans.insert(view.arrays()[0], plan);
        view
    }

    pub fn private_array(&mut self, name: &str, element: Scalar, shape: &[usize]) -> View {
        self.fixed_array(name, element, shape, Storage::Private { shape: shape.to_vec() })
    }

    fn fixed_array(
        &mut self,
        name: &str,
        element: Scalar,
        shape: &[usize],
        storage: Storage,
    ) -> View {
        let array = self.ir.kernel.arrays.push(Array {
            name: name.to_owned(),
            element,
            rank: shape.len(),
            storage,
        });
        self.whole_of_shape(array, shape)
    }

    fn whole_of_shape(&mut self, array: ArrayId, shape: &[usize]) -> View {
        let extents: Vec<_> = shape.iter().map(|&length| self.ir.int(length as i64)).collect();
        self.whole(array, &extents)
    }

    /// Lets the next attempt give a list a type that holds this value too.
    pub fn learn_list_type(&mut self, list: &Value, value: &Value) {
        if let Some(&Plan { site, ty: held, is_typed: false, .. }) = self.plan_of(list)
            && let Some(new) = self.element_type(value)
        {
            let learnt = self.session.lessons.lists.type_at(site).unwrap_or(held);
            let values = [list, value];
            if self.holding(held.join(new), &values) != held {
                let learnt = self.holding(learnt.join(new), &values);
                self.session.lessons.lists.set_type(site, learnt);
            }
            // The type of a list is a join, so unlike an array it must not wrap a uint64.
            let always = self.ir.exprs().bool(true);
            for element in elements(value) {
                if let Value::Num(num) = element {
                    self.cast_for_join(num.expr, held.scalar, always);
                }
            }
        }
    }

    pub fn settle(&mut self, value: &Value, name: &str) -> Outcome<Value> {
        self.settle_as(value, name, None)
    }

    /// Gives each unnamed list and array in a value its memory. `declared` is a list's element type.
    pub fn settle_as(
        &mut self,
        value: &Value,
        name: &str,
        declared: Option<Type>,
    ) -> Outcome<Value> {
        match value {
            Value::Group(Kind::Deferred | Kind::Array, _)
                if self.is_serial() || self.is_whole() && value.deferred().is_some() =>
            {
                if self.frames.is_user_code() {
                    self.name_array(value, name)
                } else {
                    Ok(value.clone())
                }
            }
            Value::Group(Kind::Deferred, _) => self.force_for_user(value),
            Value::Group(Kind::Array, _) if self.has_only_work_arrays() => {
                self.new_copy(value).map(Value::from)
            }
            Value::View(_) if self.frames.is_user_code() => Ok(self.renamed(value.clone(), name)),
            Value::Group(Kind::List, items)
                if self.should_grow(value, name) && self.can_grow(items) =>
            {
                self.growing_list(name, items)
            }
            Value::Group(Kind::List | Kind::Array, _) if self.fixed_shape(value).is_some() => {
                self.place(value, name, declared)
            }
            Value::Group(kind, parts)
                if *kind == Kind::List
                    || parts.iter().any(|part| matches!(part, Value::Group(..))) =>
            {
                self.spend(parts.len())?;
                let parts = parts.iter().map(|part| self.settle(part, name));
                let settled = value.with_parts(parts.collect::<Outcome<_>>()?);
                let items = settled.parts(Kind::List).unwrap_or_default();
                Ok(self.list_of_pooled(name, items)?.unwrap_or(settled))
            }
            _ => Ok(value.clone()),
        }
    }

    /// Whether a list that is getting a name must be one that can grow.
    fn should_grow(&self, list: &Value, name: &str) -> bool {
        let site = self.plan(name, Layout::default(), None, false).site;
        // One that grows keeps a parallel loop serial, so there it must be sure to.
        let is_likely = match self.is_serial() {
            true => {
                self.fixed_shape(list).is_none()
                    || self.layout_of(list).kinds.contains(&Kind::Array)
            }
            false => {
                self.frames.is_user_code() && list.parts(Kind::List).is_some_and(<[_]>::is_empty)
            }
        };
        is_likely || self.session.lessons.growing.contains(&site)
    }

    pub(super) fn place(
        &mut self,
        value: &Value,
        name: &str,
        declared: Option<Type>,
    ) -> Outcome<Value> {
        let (Some(shape), Some(ty)) = (self.fixed_shape(value), self.element_type(value)) else {
            return Err(self.mismatch(value, "a list of numbers"));
        };
        let (ty, is_complex) = (self.holding(ty, &[value]), self.holds_complex(value));
        let layout = Layout { ty: Some(ty), ..self.layout_of(value) };
        let plan = self.plan(name, layout, declared, is_complex);
        if plan.layout.is_pooled {
            let pool = self.pool_for(name, &plan, &shape)?;
            let row = self.row_for(pool, value)?;
            return Ok(self.pooled(pool, row));
        }
        let array = self.allocate_as(name, &shape, plan).into();
        self.learn_list_type(&array, value);
        self.fill(&array, value)?;
        Ok(array)
    }

    /// Nested groups of numbers in memory, where a run-time index can reach them.
    pub fn table(&mut self, value: &Value) -> Outcome<Value> {
        let kind = value.sequence_kind().unwrap_or(Kind::Tuple);
        // A table's rows are of its own kind.
        if self.layout_of(value).kinds.iter().any(|&inner| inner != kind) {
            return self.place(value, "table", None);
        }
        let constant = |element: &Value| match element {
            Value::Num(num) => self.ir.kernel.exprs.as_const(num.expr),
            _ => None,
        };
        let constants: Option<Vec<_>> = elements(value).into_iter().map(constant).collect();
        let (Some(values), Some(shape), Some(ty)) =
            (constants, self.fixed_shape(value), self.element_type(value))
        else {
            return self.place(value, "table", None);
        };
        self.spend(values.len() / 8)?;
        let ty = self.holding(ty, &[value]);
        let key =
            (shape.clone(), values.iter().map(|value| value.cast(ty.scalar)).collect::<Vec<_>>());
        let view = match self.local_arrays.tables.get(&key) {
            Some(&array) => self.whole_of_shape(array, &shape),
            None => {
                let storage = Storage::Constant { shape: shape.clone(), values: key.1.clone() };
                let view = self.fixed_array("table", ty.scalar, &shape, storage);
                self.local_arrays.tables.insert(key, view.arrays()[0]);
                view
            }
        };
        Ok(View { kind, weak: ty.weak, ..view }.into())
    }

    /// One of several tuples of numbers whose lengths differ, as part of a table of them all.
    pub fn ragged_row(&mut self, rows: &[Value], position: ExprId) -> Outcome<Option<Value>> {
        let Some(rows) = rows.iter().map(|row| row.parts(Kind::Tuple)).collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        let numbers = rows.concat();
        if numbers.is_empty() || !numbers.iter().all(|item| matches!(item, Value::Num(_))) {
            return Ok(None);
        }
        let Value::View(all) = self.table(&Value::group(Kind::Tuple, numbers))? else {
            return Ok(None);
        };
        let mut start = 0;
        let place = |row: &&[Value]| {
            start += row.len();
            Value::group(
                Kind::Tuple,
                [start - row.len(), row.len()].map(|n| Value::weak(self.ir.int(n as i64))),
            )
        };
        let places = Value::group(Kind::Tuple, rows.iter().map(place));
        let place = self.item_at(&places, position)?;
        let (place, mut row) = (self.items(&place)?, View::clone(&all));
        (row.origin[0], row.axes[0].length) = (self.integer(&place[0])?, self.integer(&place[1])?);
        Ok(Some(row.into()))
    }

    /// Stores nested groups into a view of their shape.
    pub fn fill(&mut self, array: &Value, source: &Value) -> Outcome<()> {
        let Value::View(view) = array else { return Ok(()) };
        let all = elements(source);
        self.spend(all.len() / 8)?;
        if view.axes.is_empty() {
            return self.write(view, source);
        }
        if all.len() > MAX_REPEATED_STORES && all.iter().all(|element| *element == all[0]) {
            return self.write_everywhere(view, all[0]);
        }
        let Value::Group(_, items) = source else { return self.write_everywhere(view, source) };
        for (position, item) in items.iter().enumerate() {
            let position = self.ir.int(position as i64);
            let part = self.fix_axis(view, 0, position);
            self.fill(&part.into(), item)?;
        }
        Ok(())
    }

    /// An unnamed array with one value everywhere.
    pub fn filled(&mut self, shape: &[usize], element: &Value) -> Outcome<Value> {
        require_small(shape)?;
        let element = self.ir.share_value(element);
        shape
            .iter()
            .rev()
            .try_fold(element, |inner, &length| self.sequence(Kind::Array, vec![inner; length]))
    }
}
