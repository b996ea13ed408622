//! Comprehensions, which are written out, and generator expressions, which become their consumer's loop.

use rustpython_parser::ast::{self, Ranged};

use super::iteration::Visit;
use crate::data::extents::MAX_FIXED_EXTENT;
use crate::data::layouts::Site;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::fault::Stop;
use crate::fault::{Code, Outcome};
use crate::source::bindings::Bindings;
use crate::state::frames::FrameId;
use crate::state::variables::CellId;
use crate::translator::Translator;
use crate::value::Kind;
use crate::value::Value;

/// A generator expression that was evaluated.
#[derive(Clone, Copy)]
pub struct Generator<'a> {
    syntax: &'a ast::ExprGeneratorExp,
    frame: FrameId,
    /// Holds the first iterable, which Python evaluates at once. The rest waits for a consumer.
    iterable: CellId,
}

impl<'a, 's> Translator<'a, 's> {
    pub fn generator(&mut self, syntax: &'a ast::ExprGeneratorExp) -> Outcome<Value> {
        let first = self.expr(&syntax.generators[0].iter)?;
        let first = self.force_for_user(&first)?;
        let iterable = self.variables.add("items");
        self.put(iterable, &first);
        let frame = self.frames.capture();
        self.generators.push(Generator { syntax, frame, iterable });
        Ok(Value::Generator(self.generators.len() - 1))
    }

    /// Visits the items of a generator, in loops that may have any length.
    pub(super) fn for_each_generated(
        &mut self,
        generator: usize,
        assigned: &[CellId],
        visit: Visit<'_, 'a, 's>,
    ) -> Outcome<()> {
        let (Generator { syntax, frame, iterable }, consumer) =
            (self.generators[generator], self.frames.current_id());
        let first = self.variables.get(iterable, || "this generator".to_owned())?;
        let mut pass_on = |this: &mut Self, item| this.in_frame(consumer, |this| visit(this, item));
        self.in_comprehension(frame, &syntax.generators, |this| {
            this.generate(Some(first), &syntax.generators, &syntax.elt, assigned, &mut pass_on)
        })
    }

    /// `first` is the first clause's iterable, if that has been evaluated.
    fn generate(
        &mut self,
        first: Option<Value>,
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
        let iterable = first.map_or_else(|| self.expr(&clause.iter), Ok)?;
        let iterable = self.force_for_user(&iterable)?;
        let mut bindings = Bindings::default();
        bindings.add_target(&clause.target);
        let changed = [assigned, &self.frames.cells_of(&bindings)].concat();
        self.for_each(&iterable, &changed, &mut |this, item| {
            this.assign_or_forget(&clause.target, item);
            let passes = this.all_hold(&clause.ifs, true)?;
            this.when(passes, &mut |this| this.generate(None, rest, element, assigned, visit))
        })
    }

    pub fn generated_items(&mut self, generator: usize) -> Outcome<Vec<Value>> {
        let Generator { syntax, frame, iterable } = self.generators[generator];
        let first = self.variables.get(iterable, || "this generator".to_owned())?;
        self.comprehension(frame, first, &syntax.generators, &syntax.elt, None)
    }

    pub fn list_comprehension(&mut self, list: &'a ast::ExprListComp) -> Outcome<Value> {
        // The comprehension's own variables do not hide others from its first iterable.
        let first = self.expr(&list.generators[0].iter)?;
        let (frame, site) = (self.frames.current_id(), self.site("comprehension"));
        if self.session.lessons.growing.contains(&site) {
            let (items, first) = (self.growing_list("list", &[])?, self.ir.keep_value(&first));
            let mut append = |this: &mut Self, item| {
                this.call_prelude("list_append", [items.clone(), item]).map(drop)
            };
            self.in_comprehension(frame, &list.generators, |this| {
                this.generate(Some(first), &list.generators, &list.elt, &[], &mut append)
            })?;
            return Ok(items);
        }
        let may_grow = self.is_whole() && self.frames.is_user_code();
        let items = self.comprehension(
            frame,
            first,
            &list.generators,
            &list.elt,
            may_grow.then_some(site),
        )?;
        self.sequence(Kind::List, items)
    }

    /// The items of a comprehension written in `frame`. Their number must be fixed, unless the next
    /// attempt can make a growing list at `site`.
    fn comprehension(
        &mut self,
        frame: FrameId,
        first: Value,
        clauses: &'a [ast::Comprehension],
        element: &'a ast::Expr,
        site: Option<Site>,
    ) -> Outcome<Vec<Value>> {
        let mut items = Vec::new();
        self.in_comprehension(frame, clauses, |this| {
            this.collect(Some(first), clauses, element, site, &mut items)
        })?;
        Ok(items)
    }

    fn collect(
        &mut self,
        first: Option<Value>,
        clauses: &'a [ast::Comprehension],
        element: &'a ast::Expr,
        site: Option<Site>,
        items: &mut Vec<Value>,
    ) -> Outcome<()> {
        let Some((clause, rest)) = clauses.split_first() else {
            let item = self.expr(element)?;
            let item = self.force_for_user(&item)?;
            items.push(self.ir.keep_value(&item));
            return if items.len() > MAX_ITEMS { Err(too_many_items()) } else { Ok(()) };
        };
        let iterable = first.map_or_else(|| self.expr(&clause.iter), Ok)?;
        let is_open = self.is_serial() || self.known_length(&iterable).is_none();
        if site.is_some() && is_open && self.is_long(&iterable) {
            // A list that grows keeps a parallel loop serial, so there a fixed length is better.
            if !self.is_serial()
                && clause.ifs.is_empty()
                && let Ok(length) = self.length(&iterable)
            {
                self.fix_extents(&[length], MAX_FIXED_EXTENT)?;
            }
            return Err(self.learn_long(site));
        }
        for item in self.at(clause.iter.range(), |this| this.items(&iterable))? {
            self.assign_or_forget(&clause.target, item);
            let passes = self.all_hold(&clause.ifs, true)?;
            match self.ir.as_int(passes) {
                Some(0) => {}
                Some(_) => self.collect(None, rest, element, site, items)?,
                None if site.is_some() => return Err(self.learn_long(site)),
                None => {
                    return Err(Code::NotConstant
                        .says("the length of this list depends on a condition that is not constant")
                        .help("pass a generator expression straight to `sum`, `min`, `max`, `any` or `all`, or write a loop"));
                }
            }
        }
        Ok(())
    }

    fn learn_long(&mut self, site: Option<Site>) -> Stop {
        self.session.lessons.growing.extend(site);
        self.diagnostics.postpone()
    }
}
