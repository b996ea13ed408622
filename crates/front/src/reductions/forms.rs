//! Which reducer an iteration applies to an accumulator.
//!
//! An iteration *folds* with an operator if it turns `acc` into `acc op term`, where the term does
//! not depend on any accumulator. Then parts of the range can run apart and be joined by `op`.

use granum_ir::{BinaryOp, Const, Expr, ExprId, Exprs, LocalId, Reducer, Scalar, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::symbolic::{Symbol, Symbolic};

/// How many cases one guarded update may have before the search gives up.
const MAX_CASES: usize = 256;
/// How many values a flag, or something that it is computed from, may have.
const MAX_VALUES: usize = 4;

pub struct Forms {
    run: Symbolic,
    /// Each accumulator's value before the iteration.
    incoming: Vec<ExprId>,
    /// For each expression, a bit for each accumulator that it depends on. The 64th is shared.
    dependences: Vec<u64>,
}

/// The proof that one accumulator folds with one reducer.
struct Proof {
    reducer: Reducer,
    incoming: ExprId,
    /// What has been proved or is being proved, which ends the search around a loop.
    assumed: FxHashSet<ExprId>,
}

/// The two sides of a comparison such as `x[i] > acc`.
#[derive(Clone, Copy)]
struct Contest {
    held: ExprId,
    term: ExprId,
}

/// The values that something may have. `None` is any.
type Possible = Option<Vec<Const>>;

impl Forms {
    pub fn new(mut run: Symbolic, accumulators: &[LocalId]) -> Self {
        let incoming = accumulators.iter().map(|&local| run.before(local)).collect();
        let mut this = Self { run, incoming, dependences: Vec::new() };
        // A loop's symbols depend on later expressions, so sweep until nothing changes.
        while this.sweep(0) {}
        this
    }

    fn sweep(&mut self, first: usize) -> bool {
        self.dependences.resize(self.run.exprs.count(), 0);
        let mut has_changed = false;
        for id in (first..self.dependences.len()).map(ExprId::new) {
            let bit = |input: &ExprId| self.dependences[input.index()];
            let own = self.incoming.iter().position(|&incoming| incoming == id);
            let inputs = match self.run.symbols.get(&id) {
                Some(Symbol::Opaque(inputs)) => inputs.clone(),
                Some(&Symbol::Carried { values: [entry, next], trips }) => vec![entry, next, trips],
                None => self.run.exprs[id].operands().to_vec(),
            };
            let bits =
                inputs.iter().map(bit).fold(own.map_or(0, |at| 1 << at.min(63)), |a, b| a | b);
            has_changed |= std::mem::replace(&mut self.dependences[id.index()], bits) != bits;
        }
        has_changed
    }

    fn dependence(&mut self, id: ExprId) -> u64 {
        self.sweep(self.dependences.len());
        self.dependences[id.index()]
    }

    fn is_free(&mut self, id: ExprId) -> bool {
        self.dependence(id) == 0
    }

    /// Whether an accumulator's value matters to anything but the accumulators.
    pub fn is_observed(&mut self) -> bool {
        self.run.observed.clone().into_iter().any(|id| !self.is_free(id))
    }

    pub fn folds(&mut self, accumulator: LocalId, reducer: Reducer) -> bool {
        let (incoming, outgoing) = (self.run.before(accumulator), self.run.after(accumulator));
        self.is_fold(&mut Proof { reducer, incoming, assumed: FxHashSet::default() }, outgoing)
    }

    fn is_fold(&mut self, proof: &mut Proof, id: ExprId) -> bool {
        if id == proof.incoming || !proof.assumed.insert(id) {
            return true;
        }
        let is_extreme = matches!(proof.reducer, Reducer::Min | Reducer::Max);
        if let Some((a, b, commutes)) = self.operation(proof.reducer, id) {
            return match (self.is_free(a), self.is_free(b)) {
                (false, true) => self.is_fold(proof, a),
                (true, false) => commutes && self.is_fold(proof, b),
                _ => false,
            };
        }
        match self.run.exprs[id].clone() {
            Expr::Local(_) => match self.run.symbols.get(&id) {
                Some(&Symbol::Carried { values, trips }) => {
                    self.is_free(trips) && values.iter().all(|&value| self.is_fold(proof, value))
                }
                _ => false,
            },
            Expr::Cast(inner) => {
                let (ty, own) = (self.run.exprs.ty(id), self.run.exprs.ty(proof.incoming));
                // An extreme starts at the end of its type, which a narrower integer would wrap.
                // The parts of a sum or product would wrap, or lose a fraction, each on its own.
                let is_arithmetic = matches!(proof.reducer, Reducer::Sum | Reducer::Prod);
                let narrows = ty.is_integer() && ty.bits() < 64 && ty != own;
                let wraps = narrows && (is_extreme || (is_arithmetic && ty.bits() < own.bits()));
                let truncates = is_arithmetic && ty.is_integer() && !self.is_whole(inner);
                ty != Scalar::Bool && !wraps && !truncates && self.is_fold(proof, inner)
            }
            Expr::Select(condition, a, b) if self.is_free(condition) => {
                self.is_fold(proof, a) && self.is_fold(proof, b)
            }
            Expr::Select(condition, ..) => is_extreme && self.keeps_winner(proof, id, condition),
            _ => false,
        }
    }

    /// Whether a number has no fraction, given that the accumulators start with none.
    fn is_whole(&mut self, id: ExprId) -> bool {
        self.sweep(self.dependences.len());
        has_no_fraction(&self.run.exprs, id, &|local| self.dependences[local.index()] != 0)
    }

    /// If `id` applies the reducer's operator or its inverse: the operands, and whether they commute.
    fn operation(&self, reducer: Reducer, id: ExprId) -> Option<(ExprId, ExprId, bool)> {
        use {BinaryOp as Op, Reducer::*};
        match (reducer, &self.run.exprs[id]) {
            (Sum, &Expr::Binary(Op::Sub, a, b)) | (Prod, &Expr::Binary(Op::Div, a, b)) => {
                Some((a, b, false))
            }
            (Sum, &Expr::Binary(Op::Add, a, b))
            | (Prod, &Expr::Binary(Op::Mul, a, b))
            | (Min, &Expr::Binary(Op::Min, a, b))
            | (Max, &Expr::Binary(Op::Max, a, b))
            | (And, &Expr::Binary(Op::And, a, b))
            | (Or, &Expr::Binary(Op::Or, a, b))
            | (Xor, &Expr::Binary(Op::Xor, a, b)) => Some((a, b, true)),
            (_, Expr::Call(builtin, arguments)) => match (reducer, builtin.row().name) {
                (Min, "minimum" | "fmin") | (Max, "maximum" | "fmax") => {
                    Some((arguments[0], arguments[1], true))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether a choice that compares the accumulator with a term gives the better of the two.
    fn keeps_winner(&mut self, proof: &mut Proof, choice: ExprId, condition: ExprId) -> bool {
        let test = self.first_test(condition);
        let Expr::Binary(BinaryOp::Lt | BinaryOp::Le, low, high) = self.run.exprs[test] else {
            return false;
        };
        let (contest, term_is_high) = match (self.is_free(low), self.is_free(high)) {
            (false, true) => (Contest { held: low, term: high }, true),
            (true, false) => (Contest { held: high, term: low }, false),
            _ => return false,
        };
        let wins = term_is_high == (proof.reducer == Reducer::Max);
        let outcomes = [wins, !wins].map(|holds| self.assume(choice, test, holds, contest));
        self.are_winners(proof, outcomes, contest, &mut 0)
    }

    /// `won` is the choice if the term wins and `lost` if it loses. Other tests may remain in both.
    fn are_winners(
        &mut self,
        proof: &mut Proof,
        [won, lost]: [ExprId; 2],
        contest: Contest,
        cases: &mut usize,
    ) -> bool {
        let [plain_won, plain_lost, held, term] =
            [won, lost, contest.held, contest.term].map(|id| self.uncast(id));
        let joins_both = self.operation(proof.reducer, plain_won).is_some_and(|(a, b, _)| {
            let pair = [self.uncast(a), self.uncast(b)];
            pair == [held, term] || pair == [term, held]
        });
        if (plain_won == term || joins_both) && plain_lost == held {
            return self.is_fold(proof, contest.held);
        }
        if won == lost {
            return self.is_fold(proof, won);
        }
        let mut others =
            [plain_won, plain_lost].into_iter().filter(|id| ![held, term].contains(id));
        let condition = others.find_map(|id| match self.run.exprs[id] {
            Expr::Select(condition, ..) => Some(condition),
            _ => None,
        });
        let Some(test) = condition.map(|condition| self.first_test(condition)) else {
            return false;
        };
        *cases += 1;
        if *cases > MAX_CASES || !self.is_free(test) {
            return false;
        }
        [false, true].into_iter().all(|holds| {
            let outcomes = [won, lost].map(|id| self.assume(id, test, holds, contest));
            // NaN wins a join, so a body may let it win too.
            let takes_nan = holds
                && self.is_nan_test(test, term)
                && outcomes.iter().all(|&id| self.uncast(id) == term);
            takes_nan || self.are_winners(proof, outcomes, contest, cases)
        })
    }

    fn is_nan_test(&self, test: ExprId, value: ExprId) -> bool {
        let is_test = match &self.run.exprs[test] {
            Expr::Binary(BinaryOp::Ne, ..) => true,
            Expr::Call(builtin, _) => builtin.row().name == "isnan",
            _ => false,
        };
        is_test && self.run.exprs[test].operands().iter().all(|&id| self.uncast(id) == value)
    }

    fn uncast(&self, id: ExprId) -> ExprId {
        match self.run.exprs[id] {
            Expr::Cast(inner) => self.uncast(inner),
            _ => id,
        }
    }

    /// One test within a compound condition: if there is one, a test of an accumulator.
    fn first_test(&mut self, condition: ExprId) -> ExprId {
        match self.run.exprs[condition] {
            Expr::Unary(UnaryOp::Not, _)
            | Expr::Binary(BinaryOp::And | BinaryOp::Or, ..)
            | Expr::Select(..) => {
                let mut parts = self.run.exprs[condition].operands();
                parts.retain(|part| self.run.exprs.as_const(*part).is_none());
                let dependent = parts.iter().copied().find(|&part| !self.is_free(part));
                self.first_test(dependent.unwrap_or(parts[0]))
            }
            _ => condition,
        }
    }

    /// `id` where `test` is known. The sides of the contest stay as they are.
    fn assume(&mut self, id: ExprId, test: ExprId, holds: bool, contest: Contest) -> ExprId {
        let kept = [contest.held, contest.term].map(|side| self.uncast(side));
        let mut replaced: FxHashMap<_, _> = kept.into_iter().map(|side| (side, side)).collect();
        replaced.insert(test, self.run.exprs.bool(holds));
        self.replace(id, test, &mut replaced)
    }

    fn replace(
        &mut self,
        id: ExprId,
        test: ExprId,
        replaced: &mut FxHashMap<ExprId, ExprId>,
    ) -> ExprId {
        // An expression that is older than the test cannot contain it.
        if id.index() < test.index() {
            return id;
        }
        if let Some(&known) = replaced.get(&id) {
            return known;
        }
        let mut operands = self.run.exprs[id].operands();
        operands.iter_mut().for_each(|operand| *operand = self.replace(*operand, test, replaced));
        let rebuilt = self.run.exprs.rebuild(id, &operands);
        replaced.insert(id, rebuilt);
        rebuilt
    }

    /// Whether iterations can change `unset` to only one value, which later ones then keep.
    pub fn is_flag(&mut self, accumulator: LocalId, unset: Const) -> bool {
        let (incoming, outgoing) = (self.run.before(accumulator), self.run.after(accumulator));
        if self.dependence(outgoing) & !self.dependence(incoming) != 0 || unset.as_f64().is_nan() {
            return false;
        }
        let Some(mut changed) = self.outcomes(incoming, unset, outgoing) else { return false };
        changed.retain(|&value| value != unset);
        match changed[..] {
            [] => true,
            [set] => self.outcomes(incoming, set, outgoing) == Some(changed),
            _ => false,
        }
    }

    /// The values that `outgoing` may have if `incoming` is `start`.
    fn outcomes(&self, incoming: ExprId, start: Const, outgoing: ExprId) -> Possible {
        let mut possible: Vec<Possible> = vec![Some(Vec::new()); self.run.exprs.count()];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for id in (0..possible.len()).map(ExprId::new) {
                let found =
                    if id == incoming { Some(vec![start]) } else { self.step(id, &possible) };
                let all = union([&possible[id.index()], &found]);
                has_changed |= possible[id.index()] != all;
                possible[id.index()] = all;
            }
        }
        possible.swap_remove(outgoing.index())
    }

    /// The values of an expression, from those found so far for its operands.
    fn step(&self, id: ExprId, possible: &[Possible]) -> Possible {
        let of = |operand: ExprId| &possible[operand.index()];
        let each = |operand, apply: &dyn Fn(Const) -> Const| {
            Some(of(operand).as_ref()?.iter().map(|&value| apply(value)).collect())
        };
        let ty = self.run.exprs.ty(id);
        let found = match (&self.run.exprs[id], self.run.symbols.get(&id)) {
            (&Expr::Const(value), _) => Some(vec![value]),
            (_, Some(Symbol::Carried { values, .. })) => union(values.map(of)),
            (&Expr::Cast(a), _) => each(a, &|value| value.cast(ty)),
            (&Expr::Unary(op, a), _) => each(a, &|value| value.unary(op)),
            (&Expr::Binary(op, a, b), _) => of(a).as_ref().zip(of(b).as_ref()).map(|(a, b)| {
                a.iter().flat_map(|a| b.iter().map(move |&b| a.binary(op, b))).collect()
            }),
            (&Expr::Select(condition, a, b), _) => {
                let sides = of(condition).iter().flatten();
                union(sides.map(|holds| of(if holds.is_true() { a } else { b })))
            }
            _ => None,
        };
        found.or_else(|| (ty == Scalar::Bool).then(|| [false, true].map(Const::bool).to_vec()))
    }
}

/// Whether a number surely has no fraction. `is_whole_local` decides for the read of a float local.
pub fn has_no_fraction(exprs: &Exprs, id: ExprId, is_whole_local: &dyn Fn(ExprId) -> bool) -> bool {
    let (mut seen, mut waiting) = (FxHashSet::default(), vec![id]);
    while let Some(id) = waiting.pop() {
        let is_whole = match &exprs[id] {
            _ if !exprs.ty(id).is_float() || !seen.insert(id) => true,
            Expr::Const(value) => value.as_f64().trunc() == value.as_f64(),
            Expr::Binary(BinaryOp::FloorDiv, ..) => true,
            Expr::Binary(BinaryOp::Div | BinaryOp::Pow, ..) | Expr::Input(_) => false,
            Expr::Local(_) => is_whole_local(id),
            Expr::Call(builtin, _) => {
                ["floor", "ceil", "trunc", "rint", "sign"].contains(&builtin.row().name)
            }
            node => {
                waiting.extend(node.operands());
                true
            }
        };
        if !is_whole {
            return false;
        }
    }
    true
}

fn union<'p>(parts: impl IntoIterator<Item = &'p Possible>) -> Possible {
    let mut all = Vec::new();
    for part in parts {
        for value in part.as_ref()? {
            if !all.contains(value) {
                all.push(*value);
            }
        }
    }
    (all.len() <= MAX_VALUES).then_some(all)
}
