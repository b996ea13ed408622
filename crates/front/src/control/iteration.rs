//! Loops.
//!
//! Anything iterable has a length and an item at each position. A loop over it is an IR loop,
//! unless its items are separate values, as a tuple's are: then the body is repeated for each.

use granum_ir::{Exit, ExprId, Scalar, StmtKind};
use rustpython_parser::ast::{self, Ranged};

use crate::data::sequences::range_bounds;
use crate::fault::{Outcome, Stop};
use crate::source::bindings::Bindings;
use crate::state::paths::{Flow, Role};
use crate::state::variables::{CellId, Home};
use crate::translator::Translator;
use crate::value::{Kind, Value};

/// A longer range or table of numbers gets a real loop.
const MAX_REPEATED: usize = 32;

pub(super) type Visit<'v, 'a, 's> =
    &'v mut dyn FnMut(&mut Translator<'a, 's>, Value) -> Outcome<()>;

impl<'a, 's> Translator<'a, 's> {
    pub fn for_statement(&mut self, stmt: &'a ast::StmtFor) -> Outcome<()> {
        let iterable = self.expr(&stmt.iter).and_then(|iterable| self.force_for_user(&iterable));
        let iterable = self.recover(iterable)?;
        let mut bindings = Bindings::of(&stmt.body);
        bindings.add_target(&stmt.target);
        let assigned = self.frames.cells_of(&bindings);
        self.scope(Role::Break, |this, target| {
            let mut body = |this: &mut Self, item| {
                this.assign_or_forget(&stmt.target, item);
                this.scope(Role::Continue, |this, _| this.statements(&stmt.body));
                this.paths.reached()
            };
            let outcome = this.at(stmt.iter.range(), |this| {
                this.maybe_parallel(stmt, &assigned, |this| {
                    this.for_each(&iterable, &assigned, &mut body)
                })
            });
            if let Err(Stop::Silent) = outcome {
                // The body may have faults of its own.
                this.for_each(&Value::Unknown, &assigned, &mut body).ok();
            }
            this.paths.hide(target);
            this.statements(&stmt.orelse);
        });
        Ok(())
    }

    pub fn while_statement(&mut self, stmt: &'a ast::StmtWhile) -> Outcome<()> {
        let assigned = self.frames.cells_of(&Bindings::of(&stmt.body));
        self.loosen(&assigned);
        let mut outcome = Ok(());
        self.scope(Role::Break, |this, broken| {
            if stmt.orelse.is_empty() {
                outcome = this.while_loop(stmt, broken);
            } else {
                this.scope(Role::Hidden, |this, ended| outcome = this.while_loop(stmt, ended));
                this.paths.hide(broken);
                this.statements(&stmt.orelse);
            }
        });
        outcome
    }

    fn while_loop(&mut self, stmt: &'a ast::StmtWhile, ended: usize) -> Outcome<()> {
        let body = self.repeat_loop(&mut |this| {
            let Ok(holds) = this.condition_or_unknown(&stmt.test) else { return };
            let is_over = this.ir.exprs().not(holds);
            let mut end = |this: &mut Self| {
                this.leave(ended);
                Ok(())
            };
            if this.when(is_over, &mut end).is_ok() {
                this.scope(Role::Continue, |this, _| this.statements(&stmt.body));
            }
        })?;
        let exit = self.ir.kernel.exits.push(Exit);
        self.ir.emit(StmtKind::Loop { exit, body });
        self.paths.resume(Flow::Left);
        Ok(())
    }

    /// Visits each item. `assigned` are variables that the visit is known to change.
    pub(super) fn for_each(
        &mut self,
        iterable: &Value,
        assigned: &[CellId],
        visit: Visit<'_, 'a, 's>,
    ) -> Outcome<()> {
        if let Value::Generator(position) = *iterable {
            return self.nested_in(|this| this.for_each_generated(position, assigned, visit));
        }
        if let Some(items) = self.own_items(iterable)? {
            return self.nested_in(|this| this.for_each(&items, assigned, visit));
        }
        if iterable.is_growing() {
            return self.for_each_in_growing(iterable, assigned, visit);
        }
        let is_range = iterable.is_range();
        let is_short =
            is_range && self.known_length(iterable).is_some_and(|length| length <= MAX_REPEATED);
        if self.has_separate_items(iterable)
            || (is_short && self.session.lessons.unrolled.contains(&self.ir.span))
        {
            let iterable = self.ir.keep_value(iterable);
            let iterable = self.settle(&iterable, "items")?;
            self.hold(&iterable);
            for position in 0..self.fixed_length(&iterable)? {
                let position = self.ir.int(position as i64);
                let item = self.item_at(&iterable, position)?;
                visit(self, item)?;
            }
            return Ok(());
        }
        let (iterable, [start, stop, step]) = match iterable {
            Value::Unknown => (Value::Unknown, [self.ir.int(0); 3]),
            _ if is_range => (Value::None, range_bounds(iterable)),
            _ => {
                let iterable = self.ir.keep_value(iterable);
                let bounds = [self.ir.int(0), self.length(&iterable)?, self.ir.int(1)];
                (iterable, bounds)
            }
        };
        let name = assigned.last().map_or("k".into(), |&cell| self.variables[cell].name.clone());
        let counter = self.ir.kernel.add_local(if is_range { &name } else { "k" }, Scalar::I64);
        let position = self.ir.kernel.read(counter);
        self.loosen(assigned);
        let open = self.short_loops.len();
        if let Some(&variable) = assigned.last().filter(|_| is_short) {
            let local = self.home_local(Home::of(variable), Scalar::I64);
            self.short_loops.push((self.ir.span, local));
        }
        let body = self.repeat_loop(&mut |this| {
            let item = match iterable {
                Value::Unknown => Ok(Value::Unknown),
                _ if is_range => Ok(Value::weak(position)),
                _ => this.item_at(&iterable, position),
            };
            if let Err(stop) = this.recover(item).and_then(|item| visit(this, item)) {
                this.record(stop);
            }
        });
        self.short_loops.truncate(open);
        let exit = self.ir.kernel.exits.push(Exit);
        self.ir.emit(StmtKind::For { exit, counter, start, stop, step, body: body? });
        Ok(())
    }

    /// As in Python, this also visits the items that the visits append.
    fn for_each_in_growing(
        &mut self,
        list: &Value,
        assigned: &[CellId],
        visit: Visit<'_, 'a, 's>,
    ) -> Outcome<()> {
        let (list, mut outcome) = (self.ir.keep_value(list), Ok(()));
        let positions = Value::group(
            Kind::Range,
            [0, i64::MAX, 1].map(|bound| Value::weak(self.ir.int(bound))),
        );
        self.scope(Role::Hidden, |this, ended| {
            outcome = this.for_each(&positions, assigned, &mut |this, position| {
                let (position, length) = (this.integer(&position)?, this.list_length(&list)?);
                let is_over = this.ir.op(granum_ir::BinaryOp::Le, length, position);
                this.when(is_over, &mut |this| {
                    this.leave(ended);
                    Ok(())
                })?;
                let item = this.list_item(&list, position)?;
                visit(this, item)
            });
        });
        outcome
    }

    /// As [`Self::repeat`], for a loop that may be the user's.
    pub fn repeat_loop(&mut self, body: &mut dyn FnMut(&mut Self)) -> Outcome<granum_ir::Block> {
        let depth = self.naming.loop_depth;
        self.naming.loop_depth += usize::from(self.frames.is_user_code());
        let block = self.repeat(body);
        self.naming.loop_depth = depth;
        block
    }

    /// Lets the next attempt write out the short loops whose variables an index reads. It then
    /// names each record or function itself, rather than a copy of whichever it is.
    pub fn learn_to_unroll(&mut self, index: ExprId) {
        let unrolled = &mut self.session.lessons.unrolled;
        self.ir.kernel.exprs.locals(index, &mut |read| {
            let found = self.short_loops.iter().rfind(|(_, local)| *local == read);
            unrolled.extend(found.map(|(span, _)| *span).filter(|span| !unrolled.contains(span)));
        });
    }

    fn has_separate_items(&mut self, iterable: &Value) -> bool {
        match iterable {
            Value::Group(Kind::Enumerate | Kind::Reversed, parts) => {
                self.has_separate_items(&parts[0])
            }
            Value::Group(Kind::Zip, parts) => {
                parts.iter().any(|part| self.has_separate_items(part))
                    && parts.iter().all(|part| self.known_length(part).is_some())
            }
            Value::Group(Kind::Tuple | Kind::List | Kind::Array, items) => {
                items.len() <= MAX_REPEATED || self.fixed_shape(iterable).is_none()
            }
            _ => self.as_tuple(iterable).is_some(),
        }
    }
}
