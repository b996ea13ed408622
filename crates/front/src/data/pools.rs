//! Lists of references, for the few nested lists that one block of numbers cannot stand for.
//!
//! Lists of one shape are the rows of a private array, their *pool*, and an outer list holds the
//! row numbers of its items. So `a[i], a[j] = a[j], a[i]` swaps two integers, and
//! `a[0] = row` shares `row`. A new list takes a row that nothing refers to, which a mark phase
//! finds as in a garbage collector. The references are known at translation, so the size of the
//! pool is too.

use granum_ir::{
    ArrayId, BinaryOp, Block, Element, Exit, ExprId, LocalId, Scalar, StmtKind, Storage,
};

use super::arrays::require_small;
use super::layouts::Plan;
use crate::fault::{Outcome, Stop};
use crate::translator::Translator;
use crate::value::{Kind, Value, View};

pub struct Pool {
    pub plan: Plan,
    /// Of each list, nested ones included.
    shape: Vec<usize>,
    /// Row 0: numbers, or row numbers in the pool `items`.
    first: View,
    items: Option<usize>,
    marks: ArrayId,
}

impl Translator<'_, '_> {
    /// The pool for the lists of a plan that have this shape.
    pub fn pool_for(&mut self, name: &str, plan: &Plan, shape: &[usize]) -> Outcome<usize> {
        let key = |plan: &Plan| (plan.site, plan.ty, plan.is_complex, plan.kind(shape.len()));
        let fits = |pool: &Pool| key(&pool.plan) == key(plan) && pool.shape == shape;
        if let Some(found) = self.local_arrays.pools.iter().position(fits) {
            return Ok(found);
        }
        let (kind, inner) = (plan.kind(shape.len()), &shape[1..]);
        let is_outer =
            kind == Kind::List && !inner.is_empty() && plan.kind(inner.len()) != Kind::Tuple;
        let items = is_outer.then(|| self.pool_for(name, plan, inner)).transpose()?;
        let mut first = if is_outer {
            self.private_array(name, Scalar::I64, &[1, shape[0]])
        } else {
            let shape = [&[1], shape].concat();
            require_small(&shape)?;
            View { kind, ..self.allocate_as(name, &shape, plan.clone()) }
        };
        first.axes.remove(0);
        let marks = self.private_array("is_used", Scalar::Bool, &[1]).arrays()[0];
        let pools = &mut self.local_arrays.pools;
        pools.push(Pool { plan: plan.clone(), shape: shape.to_vec(), first, items, marks });
        Ok(pools.len() - 1)
    }

    /// The pool and the row that a value is, or is part of.
    pub fn row_of(&self, value: &Value) -> Option<(usize, ExprId)> {
        match value {
            Value::Group(Kind::Rows { pool, .. }, _) => Some((*pool, value.leaves()[0])),
            Value::View(view) => {
                let holds = |pool: &Pool| pool.first.store == view.store;
                Some((self.local_arrays.pools.iter().position(holds)?, view.origin[0]))
            }
            _ => None,
        }
    }

    /// As [`Self::row_of`], for a value that is all of its row.
    pub fn whole_row(&self, value: &Value) -> Option<(usize, ExprId)> {
        let (pool, row) = self.row_of(value)?;
        let first = &self.local_arrays.pools[pool].first;
        match value {
            Value::View(view)
                if view.axes != first.axes || view.origin[1..] != first.origin[1..] =>
            {
                None
            }
            _ => Some((pool, row)),
        }
    }

    pub fn pool_shape(&self, pool: usize) -> &[usize] {
        &self.local_arrays.pools[pool].shape
    }

    /// The pool itself, then those of its items, of their items, and so on.
    pub fn pools_from(&self, pool: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(pool), |&pool| self.local_arrays.pools[pool].items)
    }

    /// The view that the numbers of a pool's lists lie in.
    pub fn pool_numbers(&self, pool: usize) -> &View {
        &self.local_arrays.pools[self.pools_from(pool).last().unwrap_or(pool)].first
    }

    fn row_view(&self, pool: usize, row: ExprId) -> View {
        let mut view = self.local_arrays.pools[pool].first.clone();
        view.origin[0] = row;
        view
    }

    /// The list in a row of a pool.
    pub fn pooled(&self, pool: usize, row: ExprId) -> Value {
        match &self.local_arrays.pools[pool] {
            Pool { items: None, .. } => self.row_view(pool, row).into(),
            Pool { shape, .. } => {
                Value::group(Kind::Rows { pool, rank: shape.len() }, [Value::weak(row)])
            }
        }
    }

    /// For a [`Kind::Rows`], the row numbers of its items and their pool.
    pub fn item_rows(&self, list: &Value) -> Outcome<(Value, usize)> {
        let (pool, row) = self.row_of(list).ok_or(Stop::Silent)?;
        let items = self.local_arrays.pools[pool].items.ok_or(Stop::Silent)?;
        Ok((self.row_view(pool, row).into(), items))
    }

    /// The row that `value` is in a pool. If it is not there yet, it is copied to a free one.
    pub fn row_for(&mut self, pool: usize, value: &Value) -> Outcome<ExprId> {
        if let Some((_, row)) = self.whole_row(value).filter(|(own, _)| *own == pool) {
            return Ok(row);
        }
        self.hold(value);
        let (mut cursors, mut count) = (Vec::new(), 1);
        for pool in self.pools_from(pool).collect::<Vec<_>>() {
            cursors.push(self.mark_rows_in_use(pool, count)?);
            count *= self.pool_shape(pool)[0];
        }
        let row = self.copy_to_free_row(pool, value, &cursors)?;
        self.hold(&self.pooled(pool, row));
        Ok(row)
    }

    /// `cursors` has the last row taken from this pool and from each one below it.
    fn copy_to_free_row(
        &mut self,
        pool: usize,
        value: &Value,
        cursors: &[LocalId],
    ) -> Outcome<ExprId> {
        if let Some((_, row)) = self.whole_row(value).filter(|(own, _)| *own == pool) {
            return Ok(row);
        }
        let row = self.next_free_row(pool, cursors[0]);
        let view = self.row_view(pool, row);
        self.expect_length(value, self.pool_shape(pool)[0])?;
        match self.local_arrays.pools[pool].items {
            None => self.copy_elements(&view, value)?,
            Some(items) => {
                let all = self.first_items(value, self.pool_shape(pool)[0])?;
                self.copy_items(&view, items, &all, &cursors[1..])?;
            }
        }
        Ok(row)
    }

    /// Copies lists to free rows of `pool`, and stores the numbers of those rows in `numbers`.
    fn copy_items(
        &mut self,
        numbers: &View,
        pool: usize,
        items: &[Value],
        cursors: &[LocalId],
    ) -> Outcome<()> {
        if let [first, _, _, _, _, ..] = items
            && items.iter().all(|item| item == first)
        {
            // A loop keeps the code short for a large `[[0] * n for _ in range(n)]`.
            let count = self.ir.int(items.len() as i64);
            return self.count_up_to(count, |this, position| {
                let row = this.copy_to_free_row(pool, first, cursors)?;
                let place = this.fix_axis(numbers, 0, position);
                this.write(&place, &Value::weak(row))
            });
        }
        let rows = items.iter().map(|item| self.copy_to_free_row(pool, item, cursors));
        let rows = rows.map(|row| row.map(Value::weak)).collect::<Outcome<_>>()?;
        self.fill(&numbers.clone().into(), &Value::Group(Kind::List, rows))
    }

    fn next_free_row(&mut self, pool: usize, cursor: LocalId) -> ExprId {
        let (array, exit) = (self.local_arrays.pools[pool].marks, self.ir.kernel.exits.push(Exit));
        let row = self.ir.kernel.read(cursor);
        let (body, ()) = self.capture(|this| {
            let value = this.ir.op_with(BinaryOp::Add, row, 1);
            this.ir.emit(StmtKind::Assign { local: cursor, value });
            let element = Element { array, indices: [row][..].into() };
            let is_used =
                this.ir.define("is_used", Scalar::Bool, |local| StmtKind::Load { local, element });
            let condition = this.ir.exprs().not(is_used);
            let (then, ()) = this.capture(|this| this.ir.emit(StmtKind::Exit(exit)));
            this.ir.emit(StmtKind::If { condition, then, otherwise: Block::new() });
        });
        self.ir.emit(StmtKind::Loop { exit, body });
        self.ir.keep(row)
    }

    /// Marks the rows that something refers to, and leaves room for `count` more. Returns a cursor
    /// for [`Self::next_free_row`].
    fn mark_rows_in_use(&mut self, pool: usize, count: usize) -> Outcome<LocalId> {
        let (mut roots, mut limit) = (Vec::new(), count);
        for (value, exists) in self.references()? {
            let Some((own, row)) = self.row_of(&value) else { continue };
            if self.pools_from(own).any(|below| below == pool)
                && !roots.contains(&(own, row, exists))
            {
                let above = self.pools_from(own).take_while(|&above| above != pool);
                limit += above.map(|above| self.pool_shape(above)[0]).product::<usize>();
                roots.push((own, row, exists));
            }
        }
        // Enough of the first `limit` rows are free. One more mark stands for all later rows.
        let Pool { marks, first, .. } = &self.local_arrays.pools[pool];
        let marks = *marks;
        let sizes = first.arrays().iter().map(|&array| (array, limit)).chain([(marks, limit + 1)]);
        for (array, rows) in sizes {
            if let Storage::Private { shape } = &mut self.ir.kernel.arrays[array].storage {
                shape[0] = shape[0].max(rows);
                require_small(&[shape[0]])?;
            }
        }
        let (limit, no) = (self.ir.int(limit as i64), self.ir.boolean(false));
        let marks = self.whole(marks, &[limit]);
        self.write_everywhere(&marks, &no)?;
        for (own, row, condition) in roots {
            let (then, outcome) = self.capture(|this| this.mark(&marks, pool, own, row));
            self.ir.emit(StmtKind::If { condition, then, otherwise: Block::new() });
            outcome?;
        }
        let (local, value) = (self.ir.kernel.add_local("row", Scalar::I64), self.ir.int(-1));
        self.ir.emit(StmtKind::Assign { local, value });
        Ok(local)
    }

    /// Marks the rows of `pool` that a row of the pool `own` leads to.
    fn mark(&mut self, marks: &View, pool: usize, own: usize, row: ExprId) -> Outcome<()> {
        if own == pool {
            let at = self.ir.op(BinaryOp::Min, row, marks.axes[0].length);
            let (mark, yes) = (self.fix_axis(marks, 0, at), self.ir.boolean(true));
            return self.write(&mark, &yes);
        }
        let (rows, items) = self.item_rows(&self.pooled(own, row))?;
        let length = self.length(&rows)?;
        self.count_up_to(length, |this, position| {
            let row = this.item_at(&rows, position)?;
            this.mark(marks, pool, items, row.leaves()[0])
        })
    }
}
