//! The statements that carry one path's values into those that a join chose.

use granum_ir::{Block, ExprId, LocalId};
use rustc_hash::FxHashSet;

use super::join::Join;
use crate::fault::{Outcome, Stop};
use crate::state::variables::Changes;
use crate::translator::Translator;
use crate::value::{Kind, Value, View};

/// Everything is read before any of these happens.
#[derive(Default)]
struct Moves {
    locals: Vec<(LocalId, ExprId)>,
    /// Each array with its new elements.
    arrays: Vec<(Value, Value)>,
    /// Each array that is too long for that, with a copy of its new elements.
    long_arrays: Vec<(View, View)>,
}

impl Translator<'_, '_> {
    /// The moves from a path into the state at a loop's head, which is the current one.
    pub fn moves_to_head(&mut self, join: &Join, path: &Changes) -> Block {
        let head = path.keys().map(|&cell| (cell, self.variables[cell].slot.clone())).collect();
        self.moves(join, path, &head)
    }

    pub fn moves(&mut self, join: &Join, path: &Changes, merged: &Changes) -> Block {
        // A stale array may be copied, since its copy is stale too.
        let aliases = std::mem::take(&mut self.aliases);
        let (block, outcome) = self.capture(|this| {
            let mut moves = Moves::default();
            for (&cell, slot) in merged {
                let from = this.variables.slot_on(path, cell).value().cloned();
                if let Some(to) = slot.value()
                    && (from.is_some() || this.variables[cell].is_assigned.is_some())
                {
                    this.transfer(join, path, from.as_ref(), to, &mut moves)?;
                }
            }
            // The first move into a local wins: a copied record as a whole comes before its fields.
            let mut seen = FxHashSet::default();
            moves.locals.retain(|(local, _)| seen.insert(*local));
            for (array, elements) in moves.arrays {
                this.fill(&array, &elements)?;
            }
            for (array, saved) in moves.long_arrays {
                this.copy_elements(&array, &saved.into())?;
            }
            this.ir.assign_at_once(moves.locals);
            Ok(())
        });
        self.aliases = aliases;
        if let Err(stop) = outcome {
            self.record(stop);
        }
        block
    }

    /// With no `from`, the value is never used, and its locals are zeroed.
    fn transfer(
        &mut self,
        join: &Join,
        path: &Changes,
        from: Option<&Value>,
        to: &Value,
        moves: &mut Moves,
    ) -> Outcome<()> {
        match (from, to) {
            _ if from == Some(to) => {}
            (Some(Value::Num(from)), Value::Num(to)) => {
                self.transfer_leaf(Some(from.expr), to.expr, moves)
            }
            (_, Value::Num(to)) => self.transfer_leaf(None, to.expr, moves),
            (Some(from), Value::Group(Kind::Optional, parts)) => {
                let (flag, value) = self.presence(from);
                self.transfer(join, path, Some(&flag), &parts[0], moves)?;
                self.transfer(join, path, value, &parts[1], moves)?;
            }
            (Some(from), Value::Group(Kind::Label, parts)) => {
                let number = self.label(from);
                self.transfer(join, path, number.as_ref(), &parts[0], moves)?;
            }
            (_, Value::Group(_, parts)) => {
                let sources = match from {
                    Some(Value::Group(_, sources)) => sources,
                    // A real number is the first part of a complex one.
                    _ => from.map_or(&[][..], std::slice::from_ref),
                };
                for (at, part) in parts.iter().enumerate() {
                    self.transfer(join, path, sources.get(at), part, moves)?;
                }
            }
            (Some(from @ Value::View(_)), Value::View(view))
                if join.owns(view)
                    && self.fixed_shape(from) == self.fixed_shape(to)
                    && self.is_copied_by_loops(to, from) =>
            {
                let shape = self.fixed_shape(to).unwrap_or_default();
                let ty = self.element_type(to).ok_or(Stop::Silent)?;
                let saved = self.allocate("saved", &shape, ty, self.holds_complex(to));
                self.copy_elements(&saved, from)?;
                moves.long_arrays.push(((**view).clone(), saved));
            }
            (_, Value::View(view)) if join.owns(view) => {
                let zero = Value::weak(self.ir.int(0));
                let elements = self.conform(from.unwrap_or(&zero), to)?;
                moves.arrays.push((to.clone(), elements));
            }
            (_, Value::View(view)) => {
                let sources = match from {
                    Some(Value::View(from))
                        if view.root.as_ref().is_some_and(|root| root.is_rebased) =>
                    {
                        self.rebased(from).leaves()
                    }
                    _ => from.map(Value::leaves).unwrap_or_default(),
                };
                for (at, leaf) in view.leaves().into_iter().enumerate() {
                    self.transfer_leaf(sources.get(at).copied(), leaf, moves);
                }
            }
            (_, Value::Object(_)) => {
                for name in self.field_names(to) {
                    if let Some(field) = self.field_on(to, &name, &Changes::new()) {
                        let source = from.and_then(|from| self.field_on(from, &name, path));
                        self.transfer(join, path, source.as_ref(), &field, moves)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn transfer_leaf(&mut self, from: Option<ExprId>, to: ExprId, moves: &mut Moves) {
        if let Some(local) = self.ir.as_local(to).filter(|_| from != Some(to)) {
            let scalar = self.ir.ty(to);
            let value = from.unwrap_or_else(|| self.ir.constant(scalar, 0));
            let always = self.ir.exprs().bool(true);
            moves.locals.push((local, self.cast_for_join(value, scalar, always)));
        }
    }
}
