//! Changes to a list that other references can see: replacing its items, and `+=`.
//!
//! Copying numbers into the old item's place is right only if nothing else refers to the old item
//! or to the new one. Otherwise the next attempt gives the list real references (`data::pools`).

use std::rc::Rc;

use super::aliases::Thing;
use super::layouts::{Layout, Plan};
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, Num, Path, Value, View};

impl Translator<'_, '_> {
    /// `list[key] = value`, for a list that has memory.
    pub fn replace_items(&mut self, list: &Value, key: &Value, value: &Value) -> Outcome<()> {
        let is_slice = key.parts(Kind::Slice).is_some();
        let value = &self.as_tuple(value).unwrap_or_else(|| value.clone());
        let (slots, pool) = match list {
            Value::View(_) => (list.clone(), None),
            _ => self.item_rows(list).map(|(rows, pool)| (rows, Some(pool)))?,
        };
        let part = self.locate(&slots, key)?;
        let rank = list.rank() - 1;
        if value.rank() != rank + usize::from(is_slice) && *value != Value::Unknown {
            return Err(Code::Shape
                .says(format!("{} does not fit in this place of the list", self.describe(value)))
                .help("a list in a kernel keeps its shape"));
        }
        if let Some(axis) = part.axes.first() {
            let length = self.length(value)?;
            let constants = [axis.length, length].map(|length| self.ir.as_int(length));
            match constants {
                [Some(expected), Some(_)] => self.expect_length(value, expected as usize)?,
                _ => self.require_same_length(axis.length, length),
            }
        }
        let Some(plan) = self.plan_of(list).filter(|_| rank > 0).cloned() else {
            return self.store(&part.into(), value);
        };
        let mut needed = self.layout_of(value);
        needed.kinds.truncate(rank);
        self.learn_layout(&plan, needed);
        self.learn_list_type(list, value);
        let Some(container) = self.thing_of(list) else { return Ok(()) };
        self.note_change(container)?;
        self.share_items(&plan, list, value, pool);
        let Some(pool) = pool else {
            self.protect_old_items(&plan, list, &part)?;
            return self.copy_elements(&part, value);
        };
        let row = |this: &mut Self, item: &Value| this.row_for(pool, item).map(Value::weak);
        let rows = if is_slice {
            let items = self.items(value)?;
            items.iter().for_each(|item| self.hold(item));
            Value::Group(Kind::List, items.iter().map(|it| row(self, it)).collect::<Outcome<_>>()?)
        } else {
            row(self, value)?
        };
        self.copy_elements(&part, &rows)
    }

    /// Sees to it that `list` shares the named lists and arrays in `value`, or that no one can tell.
    fn share_items(&mut self, plan: &Plan, list: &Value, value: &Value, pool: Option<usize>) {
        if let Value::Group(Kind::List | Kind::Tuple, items) = value {
            return items.iter().for_each(|item| self.share_items(plan, list, item, pool));
        }
        let (Some(source), Some(kind @ (Kind::List | Kind::Array))) =
            (self.thing_of(value), value.sequence_kind())
        else {
            return;
        };
        // In a store to a slice, the items are shared and the list that had them is not.
        let rank = value.rank().min(list.rank() - 1);
        let own = self.row_of(value).map(|(own, _)| own);
        if let (Some(pool), Some(own)) = (pool, own) {
            let is_below = |a, b| self.pools_from(a).any(|below| below == b);
            if self.whole_row(value).is_some() && (is_below(pool, own) || is_below(own, pool)) {
                return;
            }
        }
        let other = self.plan_of(value).cloned();
        let kind = other.as_ref().map_or(kind, |other| other.kind(rank));
        if kind == Kind::Tuple {
            return;
        }
        let is_poolable =
            |other: &Plan| kind == plan.kind(rank) && (kind == Kind::List || other.ty == plan.ty);
        if other.as_ref().is_some_and(is_poolable) {
            self.pool_together(plan, [list, value]);
        }
        if let Some(container) = self.thing_of(list) {
            self.aliases.link_item(container, source);
        }
    }

    /// Lets the next attempt put these lists, and all that a join copied them from, in a plan's pools.
    fn pool_together<'v>(&mut self, plan: &Plan, lists: impl IntoIterator<Item = &'v Value>) {
        for list in lists {
            for other in self.thing_of(list).map(|list| self.source_plans(list)).unwrap_or_default()
            {
                self.session.lessons.lists.unite(plan, &other);
            }
        }
    }

    /// As [`Self::pool_together`], for a copy that a join made, if it is a list.
    pub fn pool_with_sources(&mut self, copy: Thing) {
        let plans = self.source_plans(copy);
        if plans.len() > 1 && plans.iter().all(|plan| plan.layout.kinds.contains(&Kind::List)) {
            plans.iter().for_each(|plan| self.session.lessons.lists.unite(&plans[0], plan));
        }
    }

    /// The plans of a list and of all that a join copied it from.
    fn source_plans(&self, list: Thing) -> Vec<Plan> {
        let plan = |thing| match thing {
            Thing::Array(array) => self.plan_of_array(array).cloned(),
            Thing::Object(_) => None,
        };
        self.aliases.with_sources(list).into_iter().filter_map(plan).collect()
    }

    /// Before `part` is overwritten, makes sure that no reference to an old item would see that.
    fn protect_old_items(&mut self, plan: &Plan, list: &Value, part: &View) -> Outcome<()> {
        let is_item = |(value, _): &(Value, _)| matches!(value, Value::View(view) if view.store == part.store && view.axes.len() < list.rank());
        if !self.references()?.iter().any(is_item) {
            return Ok(());
        }
        if plan.kind(list.rank() - 1) == Kind::Tuple {
            self.learn_layout(plan, Layout { copies_tuples: true, ..Layout::default() });
        } else {
            self.pool_together(plan, [list]);
        }
        Err(Code::Aliasing
            .says("this replaces an item that another name refers to, in a list that depends on the path taken")
            .help("make the list in one place, or keep a `.copy()` of the item"))
    }

    /// Lets the next attempt accept a store that this one finds to be into an unchangeable sequence.
    pub fn learn_to_change(&mut self, sequence: &Value) {
        match sequence {
            // A list of the running program is a tuple here, and so is a copy of it.
            Value::View(view) => {
                let plan =
                    self.plan_of_view(view).filter(|plan| plan.layout.kinds.contains(&Kind::List));
                if let Some(plan) = plan.cloned() {
                    let mut kinds = plan.layout.kinds.clone();
                    kinds
                        .iter_mut()
                        .skip(view.axes.len().saturating_sub(1))
                        .for_each(|kind| *kind = Kind::List);
                    self.learn_layout(&plan, Layout { kinds, ..Layout::default() });
                }
            }
            Value::Group(Kind::List, items)
                if items.iter().all(|item| item.sequence_kind() == Some(Kind::Tuple)) =>
            {
                let plans: Vec<_> =
                    items.iter().filter_map(|item| self.plan_of(item).cloned()).collect();
                for plan in plans {
                    self.learn_layout(&plan, Layout { copies_tuples: true, ..Layout::default() });
                }
            }
            Value::Group(Kind::List, items) => {
                let plans: Option<Vec<_>> = items.iter().map(|item| self.plan_of(item)).collect();
                let key = |plan: &Plan, item: &Value| {
                    (item.sequence_kind(), item.rank(), Some(plan.ty).filter(|_| plan.is_typed))
                };
                if let Some(plans @ [first, ..]) = plans.as_deref()
                    && plans
                        .iter()
                        .zip(&items[..])
                        .all(|(plan, item)| key(plan, item) == key(first, &items[0]))
                {
                    self.pool_together(&Plan::clone(first), &items[..]);
                }
            }
            _ => {}
        }
    }

    /// A list of references, if the items are lists of one pool.
    pub fn list_of_pooled(&mut self, name: &str, items: &[Value]) -> Outcome<Option<Value>> {
        let pool_of = |item| self.whole_row(item).map(|(pool, _)| pool);
        let Some(inner) = items.first().and_then(pool_of) else { return Ok(None) };
        if items.iter().any(|item| pool_of(item) != Some(inner)) {
            return Ok(None);
        }
        let shape = [&[items.len()], self.pool_shape(inner)].concat();
        let mut plan = self.local_arrays.pools[inner].plan.clone();
        plan.layout.kinds.truncate(shape.len() - 1);
        plan.layout.kinds.push(Kind::List);
        let pool = self.pool_for(name, &plan, &shape)?;
        let row = self.row_for(pool, &Value::group(Kind::List, items.to_vec()))?;
        Ok(Some(self.pooled(pool, row)))
    }

    /// A tuple in a list, as it is now, if that differs from a view of its place.
    pub fn copied_tuple(&mut self, view: &View) -> Outcome<Option<Value>> {
        let plan = self.plan_of_view(view).filter(|_| view.kind == Kind::Tuple);
        let Some(Plan { layout, ty, is_typed, is_complex, .. }) = plan else { return Ok(None) };
        let has_columns = view.axes.len() == 1
            && !(*is_typed || *is_complex)
            && self.ir.as_int(view.axes[0].length) == Some(layout.columns.len() as i128)
            && layout.columns.iter().any(|own| own.scalar.is_float() != ty.scalar.is_float());
        if !(has_columns || layout.copies_tuples) {
            return Ok(None);
        }
        let columns = if has_columns { layout.columns.clone() } else { Vec::new() };
        let mut items = self.items(&view.clone().into())?;
        for (item, ty) in items.iter_mut().zip(columns).filter(|(_, ty)| !ty.scalar.is_float()) {
            *item = Num::new(self.cast(item.leaves()[0], ty.scalar), ty.weak).into();
        }
        self.sequence(Kind::Tuple, items).map(Some)
    }

    /// Refuses an operator on an item that may be a list or an array, which take it differently.
    pub fn require_one_kind(&self, value: &Value) -> Outcome<()> {
        let is_item = |plan: &Plan| plan.layout.is_mixed && value.rank() < plan.layout.kinds.len();
        if self.frames.is_user_code() && self.plan_of(value).is_some_and(is_item) {
            return Err(Code::TypeConflict
                .says("this item may be a list or an array, since its list holds both")
                .help("make all the items arrays, with `np.array(...)`"));
        }
        Ok(())
    }

    /// Does `old += ...` or `old *= ...`, whose result is `new`, for every name of the list.
    ///
    /// A list keeps its length, so the names move to the new one.
    pub fn resize_list(&mut self, old: &Value, new: &Value, is_item: bool) -> Outcome<Value> {
        let unclear = || {
            Code::Aliasing
                .says("this changes the length of a list that something else may refer to")
                .help("write `a = a + ...` to make a new list, or make it at its full length")
        };
        let thing = self.thing_of(old);
        let zero = self.ir.int(0);
        let outline = |value: &Value| value.map_leaves(Path::default(), &mut |_, _| zero);
        let is_same = |value: &Value| match (old, value) {
            (Value::Group(Kind::List, a), Value::Group(_, b)) => Rc::ptr_eq(a, b),
            _ => value == old,
        };
        let is_part = matches!(old, Value::View(view) if view.axes.len() < view.origin.len());
        let is_shared = is_item || (is_part && self.row_of(old).is_none());
        // Numbers that are computed at run time hide which list a value is.
        let has_leaves = old.leaves().iter().any(|&leaf| !self.ir.is_fixed(leaf));
        let (cells, old_outline) = (self.live_cells()?, outline(old));
        let may_be_same = |this: &Self, value: &Value| match (thing, this.thing_of(value)) {
            (Some(a), Some(b)) => {
                value != old
                    && (a == b && has_leaves && value.rank() >= old.rank()
                        || this.aliases.are_linked(a, b))
            }
            _ => has_leaves && value != old && outline(value) == old_outline,
        };
        if is_shared
            || self.held.iter().any(is_same)
            || cells.iter().any(|(_, value)| value.any(&|part| may_be_same(self, part)))
        {
            return Err(unclear());
        }
        let names: Vec<_> = cells.iter().filter(|(_, value)| value.any(&is_same)).collect();
        if matches!(names[..], [(_, only)] if is_same(only)) {
            return Ok(new.clone());
        }
        let new = self.settle(new, "list")?;
        let new = self.ir.keep_value(&new);
        for (cell, value) in names {
            self.put(*cell, &value.replaced(&is_same, &new));
        }
        Ok(new)
    }
}

impl Value {
    /// Whether this value, or one that it consists of, passes the test.
    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || matches!(self, Self::Group(_, parts) if parts.iter().any(|part| part.any(test)))
    }

    fn replaced(&self, is_old: &impl Fn(&Self) -> bool, new: &Self) -> Self {
        match self {
            _ if is_old(self) => new.clone(),
            Self::Group(kind, parts) if self.any(is_old) => {
                Self::group(*kind, parts.iter().map(|part| part.replaced(is_old, new)))
            }
            _ => self.clone(),
        }
    }
}
