//! The adjoints of assignments, loads, stores and atomics.
//!
//! An adjoint that is zero must stay so, even times NaN. Testing that at each product would be slow.
//! So the test is made where an adjoint enters a block, and applied where it leaves.
//!
//! ```text
//! y = sqrt(x)              d = d_out@[i]; d_out@[i] = 0
//! z = y * c         =>     d_y = d * c
//! out@[i] = z              d_x += d_y * (0.5 / y) if d != 0 else 0
//! ```

use std::collections::BTreeMap;

use granum_ir::{AtomicOp, BinaryOp, Block, Element, ExprId, LocalId, Stmt, StmtKind, UnaryOp};

use super::Reverse;
use crate::analysis::Node;
use crate::normal::as_update;
use crate::product::Product;
use crate::rules::{self, Partial};

/// A part of an adjoint: `value` where `guard` holds, and zero elsewhere.
#[derive(Clone, Copy)]
pub struct Term {
    value: ExprId,
    guard: ExprId,
    /// Whether the value itself is zero where the guard is false.
    is_exact: bool,
}

/// By each value, the parts of its adjoint that the rest of its block has given.
#[derive(Default)]
pub struct Terms(BTreeMap<LocalId, Vec<Term>>);

impl Reverse<'_> {
    /// The adjoint of the function's result.
    pub(super) fn seed(&mut self, result: ExprId) -> Terms {
        let (ty, mut terms) = (self.b.ty(result), Terms::default());
        let one = Term { value: self.b.float(ty, 1.0), guard: self.b.bool(true), is_exact: true };
        self.give(&mut terms, result, one);
        terms
    }

    pub(super) fn adjoint_of(&mut self, local: LocalId) -> LocalId {
        *self.adjoints.entry(local).or_insert_with(|| {
            let adjoint = self.b.companion("d_", local, self.b.local_type(local));
            self.b.variables.insert(adjoint);
            adjoint
        })
    }

    fn active_local(&self, atom: ExprId) -> Option<LocalId> {
        self.b.as_local(atom).filter(|&local| self.facts.is_active(Node::Local(local)))
    }

    fn give(&mut self, terms: &mut Terms, atom: ExprId, term: Term) {
        self.active_local(atom)
            .into_iter()
            .for_each(|it| terms.0.entry(it).or_default().push(term));
    }

    fn term(&mut self, value: ExprId, out: &mut Block) -> Term {
        let value = self.b.name("d", value, out);
        let guard = self.b.with(BinaryOp::Ne, value, 0);
        Term { value, guard: self.b.name("is_used", guard, out), is_exact: true }
    }

    fn amount(&mut self, Term { value, guard, is_exact }: Term) -> ExprId {
        let ty = self.b.ty(value);
        let zero = self.b.zero(ty);
        if is_exact { value } else { self.b.select(guard, value, zero) }
    }

    fn sum(&mut self, parts: Vec<Term>, out: &mut Block) -> Option<Term> {
        let mut groups: Vec<Term> = Vec::new();
        for part in parts {
            match groups.iter_mut().find(|group| group.guard == part.guard) {
                Some(group) => {
                    let value = self.b.add(group.value, part.value);
                    group.value = self.b.name("d", value, out);
                    group.is_exact &= part.is_exact;
                }
                None => groups.push(part),
            }
        }
        groups.into_iter().reduce(|sum, part| {
            let [sum, part] = [sum, part].map(|term| self.amount(term));
            let total = self.b.add(sum, part);
            self.term(total, out)
        })
    }

    fn add_to_adjoint(&mut self, local: LocalId, term: Term, out: &mut Block) {
        let (adjoint, amount) = (self.adjoint_of(local), self.amount(term));
        out.push(self.b.increase(adjoint, amount));
    }

    /// Ends a reverse sweep. The terms that are left belong to values of the enclosing blocks.
    pub(super) fn hand_outwards(&mut self, terms: Terms, out: &mut Block) {
        for (local, parts) in terms.0 {
            self.sum(parts, out).into_iter().for_each(|term| self.add_to_adjoint(local, term, out));
        }
    }

    /// The whole adjoint of a value, once all the statements that read it are reversed.
    fn take(&mut self, terms: &mut Terms, local: LocalId, out: &mut Block) -> Option<Term> {
        let mut parts = terms.0.remove(&local).unwrap_or_default();
        if let Some(&sum) = self.adjoints.get(&local) {
            let sum = self.b.read(sum);
            parts.push(self.term(sum, out));
        }
        self.sum(parts, out)
    }

    /// For an active statement with no block.
    pub(super) fn adjoint(&mut self, stmt: &Stmt, terms: &mut Terms) -> Block {
        if let Some(product) = Product::of(stmt, &self.boundary.library) {
            return product.adjoint(self.b, self.facts, &self.shadows);
        }
        let mut out = Block::new();
        let element = stmt.element().filter(|it| self.facts.is_active_element(self.b, it));
        let is_shared = element.is_some_and(|element| self.is_shared(element));
        let shadow = element.map(|element| self.shadows.element(self.b, element));
        match (&stmt.kind, shadow) {
            (&StmtKind::Assign { local, value }, _) if self.b.variables.contains(&local) => {
                let (adjoint, update) = (self.adjoint_of(local), as_update(self.b, stmt));
                let held = self.b.read(adjoint);
                let term = self.term(held, &mut out);
                match update {
                    Some((op, amount)) => self.give_signed(terms, (op, amount), term),
                    None => {
                        out.push(self.b.clear(adjoint));
                        self.give(terms, value, term);
                    }
                }
            }
            (&StmtKind::Assign { local, value }, _) if !self.is_source(stmt) => {
                if let Some(term) = self.take(terms, local, &mut out) {
                    self.chain_rule(terms, (local, value), term, &mut out);
                }
            }
            (&StmtKind::Load { local, .. }, Some(element)) => {
                let Some(term) = self.take(terms, local, &mut out) else { return out };
                let (op, value) = (AtomicOp::Update(BinaryOp::Add), self.amount(term));
                match is_shared {
                    true => {
                        out.push(StmtKind::Atomic { op, element, value, old: None }.at(stmt.span))
                    }
                    false => self.b.add_to(element, value, &mut out),
                }
            }
            (&StmtKind::Store { value, .. }, Some(element)) => {
                let held = self.take_element(element, is_shared, &mut out);
                let term = self.term(held, &mut out);
                self.give(terms, value, term);
            }
            (&StmtKind::Atomic { op: AtomicOp::Update(op), value, .. }, Some(element)) => {
                let held = self.b.load(element, &mut out);
                let term = self.term(held, &mut out);
                self.give_signed(terms, (op, value), term);
            }
            _ => {}
        }
        out
    }

    fn give_signed(&mut self, terms: &mut Terms, (op, atom): (BinaryOp, ExprId), mut term: Term) {
        if op == BinaryOp::Sub {
            term.value = self.b.unary(UnaryOp::Neg, term.value);
        }
        self.give(terms, atom, term);
    }

    /// Reads an element of a shadow and clears it, since what a store overwrote had no effect.
    fn take_element(&mut self, element: Element, is_shared: bool, out: &mut Block) -> ExprId {
        let ty = self.b.kernel.arrays[element.array].element;
        let zero = self.b.zero(ty);
        if !is_shared {
            let held = self.b.load(element.clone(), out);
            out.push(self.b.store(element, zero));
            return held;
        }
        let (op, old) = (AtomicOp::Exchange, self.b.kernel.add_local("d", ty));
        out.push(StmtKind::Atomic { op, element, value: zero, old: Some(old) }.at(self.b.span));
        self.b.read(old)
    }

    fn chain_rule(
        &mut self,
        terms: &mut Terms,
        (local, operation): (LocalId, ExprId),
        term: Term,
        out: &mut Block,
    ) {
        let result = self.b.read(local);
        for Partial { operand, factor, condition } in rules::partials(self.b, operation, result) {
            let Some(source) = self.active_local(operand) else { continue };
            let (ty, b) = (self.b.local_type(source), &mut *self.b);
            let product = rules::scale(b, term.value, factor);
            let (value, guard) = (b.cast(product, ty), b.all([term.guard, condition]));
            let is_exact = term.is_exact && guard == term.guard && rules::is_finite(b, factor);
            let part = Term {
                value: b.name("d", value, out),
                guard: b.name("is_used", guard, out),
                is_exact,
            };
            match self.b.variables.contains(&source) {
                true => self.add_to_adjoint(source, part, out),
                false => self.give(terms, operand, part),
            }
        }
    }
}
