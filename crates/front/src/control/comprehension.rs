//! Comprehensions, which are written out, and generator expressions, which become their consumer's loop.

use rustpython_parser::ast::{self, Ranged};

use super::iteration::Visit;
use super::state::CellId;
use crate::bindings::Bindings;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::Value;

impl<'a, 's> Translator<'a, 's> {
    /// Visits the items of a generator expression, in loops that may have any length.
    pub(super) fn generate(
        &mut self,
        clauses: &'a [ast::Comprehension],
        element: &'a ast::Expr,
        assigned: &[CellId],
        visit: Visit<'_, 'a, 's>,
    ) -> Outcome<()> {
        let Some((clause, rest)) = clauses.split_first() else {
            let item = self.expr(element);
            let item = self.recover(item)?;
            return visit(self, item);
        };
        let iterable = self.expr(&clause.iter)?;
        let iterable = self.force_for_user(&iterable)?;
        let mut bindings = Bindings::default();
        bindings.add_target(&clause.target);
        let changed = [assigned, &self.cells_of(&bindings)].concat();
        self.for_each(&iterable, &changed, &mut |this, item| {
            this.assign_or_forget(&clause.target, item);
            let passes = this.all_hold(&clause.ifs, true)?;
            this.when(passes, &mut |this| this.generate(rest, element, assigned, visit))
        })
    }

    /// The items of a comprehension written in `frame`. Their number must be fixed.
    pub fn comprehension(
        &mut self,
        frame: usize,
        clauses: &'a [ast::Comprehension],
        element: &'a ast::Expr,
    ) -> Outcome<Vec<Value>> {
        let mut items = Vec::new();
        self.in_comprehension(frame, clauses, |this| this.collect(clauses, element, &mut items))?;
        Ok(items)
    }

    fn collect(
        &mut self,
        clauses: &'a [ast::Comprehension],
        element: &'a ast::Expr,
        items: &mut Vec<Value>,
    ) -> Outcome<()> {
        let Some((clause, rest)) = clauses.split_first() else {
            let item = self.expr(element)?;
            let item = self.force_for_user(&item)?;
            items.push(self.keep_value(&item));
            return if items.len() > MAX_ITEMS { Err(too_many_items()) } else { Ok(()) };
        };
        let iterable = self.expr(&clause.iter)?;
        for item in self.at(clause.iter.range(), |this| this.items(&iterable))? {
            self.assign_or_forget(&clause.target, item);
            let passes = self.all_hold(&clause.ifs, true)?;
            match self.kernel.exprs.as_int(passes) {
                Some(0) => {}
                Some(_) => self.collect(rest, element, items)?,
                None => {
                    return Err(Code::NotConstant
                        .says("the length of this list depends on a condition that is not constant")
                        .help("pass a generator expression straight to `sum`, `min`, `max`, `any` or `all`, or write a loop"));
                }
            }
        }
        Ok(())
    }
}
