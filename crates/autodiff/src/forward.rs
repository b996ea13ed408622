//! Forward mode: each active statement is followed by the same for its tangent. Loops and launches
//! stay as they are.
//!
//! ```text
//! x = a@[i]              x = a@[i];    d_x = d_a@[i]
//! y = sin(x)      =>     y = sin(x);   d_y = d_x * cos(x)
//! s = s + y              s = s + y;    d_s = d_s + d_y
//! ```

use granum_front::Structure;
use granum_ir::{Accumulator, BinaryOp, Block, Expr, ExprId, LocalId, Stmt, StmtKind};
use granum_passes::edit;
use rustc_hash::FxHashMap;

use crate::analysis::{Facts, Node};
use crate::boundary::{Boundary, float_type, is_return};
use crate::build::Builder;
use crate::product::Product;
use crate::rules::{self, Partial};
use crate::shadows::Shadows;

/// Takes a body in normal form, with its shadows.
pub fn differentiate(
    b: &mut Builder,
    facts: &Facts,
    shadows: Shadows,
    boundary: &mut Boundary,
    mut body: Block,
) -> Block {
    let mut pass = Forward { b, facts, shadows, tangents: FxHashMap::default() };
    let mut seeds = pass.seeds(boundary);
    edit::replace_each(&mut body, &mut |stmt, out| {
        pass.b.span = stmt.span;
        if is_return(&stmt) {
            let (mut words, own) = (stmt.operands().to_vec(), stmt.operands());
            let tangent = pass.result(&boundary.result, &mut &own[..], &mut words);
            return out.push(boundary.return_pair(pass.b, tangent, words));
        }
        if let Some(product) = Product::of(&stmt, &boundary.library) {
            return out.extend([stmt].into_iter().chain(product.tangent(
                pass.b,
                facts,
                &pass.shadows,
            )));
        }
        match stmt.assigned().first().and_then(|local| seeds.remove(local)) {
            Some(seed) => out.extend([stmt].into_iter().chain(seed)),
            None => pass.stmt(stmt, out),
        }
    });
    body
}

struct Forward<'a> {
    b: &'a mut Builder,
    facts: &'a Facts,
    shadows: Shadows,
    tangents: FxHashMap<LocalId, LocalId>,
}

impl Forward<'_> {
    /// By each source and each source's shadow, what takes its tangent from the caller.
    fn seeds(&mut self, boundary: &mut Boundary) -> FxHashMap<LocalId, Block> {
        let mut seeds = FxHashMap::default();
        for source in boundary.wanted.clone() {
            let Some(ty) = float_type(&source.structure) else { continue };
            let Some(array) = source.locals.first().and_then(|&it| boundary.array_at(it)).cloned()
            else {
                let given = boundary.take_number(self.b, "tangent", ty);
                for local in source.locals {
                    let (ty, tangent) = (self.b.local_type(local), self.tangent(local));
                    let given = self.b.cast(given, ty);
                    seeds.insert(local, vec![self.b.assign(tangent, given)]);
                }
                continue;
            };
            let (b, shadow, mut seed) =
                (&mut *self.b, self.shadows.addresses[&array.address], Block::new());
            let (mut own, name) = (array.descriptor, b.heap("tangent", ty));
            let described =
                boundary.described.iter().find(|it| b[own.memory] == Expr::Input(it.first));
            let owner = format!("its argument `{}`", described.map_or("", |it| &it.name));
            let given = boundary.take_array_like(b, ("tangent", &owner), (&own, ty), &mut seed);
            own.memory = b.read(shadow);
            let copy = b.launch(&own.extents, &mut |b, at, out| {
                let value = b.load(given.element(name, at), out);
                out.push(b.store(own.element(name, at), value));
            });
            seed.push(b.nested(copy));
            seeds.insert(shadow, seed);
        }
        seeds
    }

    fn tangent(&mut self, local: LocalId) -> LocalId {
        let ty = self.b.local_type(local);
        *self.tangents.entry(local).or_insert_with(|| self.b.companion("d_", local, ty))
    }

    fn is_active(&self, local: LocalId) -> bool {
        self.facts.is_active(Node::Local(local))
    }

    /// The tangent of a value or a constant, unless it is sure to be zero.
    fn of(&mut self, atom: ExprId) -> Option<ExprId> {
        let local = self.b.as_local(atom).filter(|&local| self.is_active(local))?;
        let tangent = self.tangent(local);
        Some(self.b.read(tangent))
    }

    fn or_zero(&mut self, atom: ExprId) -> ExprId {
        let ty = self.b.ty(atom);
        self.of(atom).unwrap_or_else(|| self.b.zero(ty))
    }

    fn chain_rule(&mut self, local: LocalId, operation: ExprId) -> ExprId {
        let (ty, result, mut sum) = (self.b.ty(operation), self.b.read(local), None);
        let zero = self.b.zero(ty);
        for Partial { operand, factor, mut condition } in rules::partials(self.b, operation, result)
        {
            let Some(tangent) = self.of(operand) else { continue };
            let b = &mut *self.b;
            let tangent = b.cast(tangent, ty);
            if !rules::is_finite(b, factor) {
                let changes = b.binary(BinaryOp::Ne, tangent, zero);
                condition = b.all([condition, changes]);
            }
            let product = rules::scale(b, tangent, factor);
            let term = b.select(condition, product, zero);
            sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
        }
        sum.unwrap_or(zero)
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        let element = stmt.element().filter(|it| self.facts.is_active_element(self.b, it));
        let shadow = element.map(|element| self.shadows.element(self.b, element));
        let twin = match (&mut stmt.kind, shadow) {
            (&mut StmtKind::Assign { local, value }, _) if self.is_active(local) => {
                Some(StmtKind::Assign {
                    local: self.tangent(local),
                    value: self.chain_rule(local, value),
                })
            }
            (&mut StmtKind::Load { local, .. }, Some(element)) if self.is_active(local) => {
                Some(StmtKind::Load { local: self.tangent(local), element })
            }
            (&mut StmtKind::Store { value, .. }, Some(element)) => {
                Some(StmtKind::Store { element, value: self.or_zero(value) })
            }
            (&mut StmtKind::Atomic { op, value, .. }, Some(element)) => {
                self.of(value).map(|value| StmtKind::Atomic { op, element, value, old: None })
            }
            (StmtKind::Nested(nested), _) => {
                for sum in nested.accumulators.clone() {
                    if self.is_active(sum.value) {
                        nested
                            .accumulators
                            .push(Accumulator { value: self.tangent(sum.value), ..sum });
                    }
                }
                None
            }
            _ => None,
        };
        out.push(stmt);
        out.extend(twin.map(|twin| twin.at(self.b.span)));
    }

    /// Takes the words of a result from `own`, and adds those of its tangent to `words`.
    fn result(
        &mut self,
        structure: &Structure,
        own: &mut &[ExprId],
        words: &mut Vec<ExprId>,
    ) -> Structure {
        let mut each =
            |items: &[Structure]| items.iter().map(|it| self.result(it, own, words)).collect();
        match structure {
            Structure::Tuple(items) => return Structure::Tuple(each(items)),
            Structure::FixedList(items) => return Structure::FixedList(each(items)),
            _ => {}
        }
        match own.split_off(..structure.word_count()).filter(|_| float_type(structure).is_some()) {
            Some(&[number]) => words.push(self.or_zero(number)),
            Some([memory, rest @ ..]) => {
                words.extend([&[self.shadows.address(self.b, *memory)], rest].concat())
            }
            _ => return Structure::None,
        }
        structure.clone()
    }
}
