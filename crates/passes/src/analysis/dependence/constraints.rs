//! States in linear arithmetic that two iterations meet at one element.
//!
//! Each iteration has its own variable for a value that varies, and they share the rest. A function
//! here gives `None` if a number grows too large.

use granum_ir::{BinaryOp, Expr, ExprId, Scalar, TeamQuery, UnaryOp};
use rustc_hash::FxHashMap;

use super::{Access, Axes, Doubt, Memory, Symbol, Symbols, Test};
use crate::analysis::omega::{Formula, Linear};

/// A product with a larger factor is likely meant to overflow, as in a hash.
const LARGEST_FACTOR: u128 = 1 << 31;
/// A larger constant is likely a seed or a sentinel, next to which a sum can overflow.
const LARGEST_CONSTANT: u128 = 1 << 48;
/// The most values in one question. It also bounds the depth of the recursion.
const MOST_VALUES: usize = 600;

/// An expression in the first iteration (0) or in the second (1).
type Key = (ExprId, usize);

pub(super) struct Constraints<'a> {
    test: &'a Test<'a>,
    symbols: &'a Symbols,
    /// Whether to ask for a meeting that is sure to happen, and not for any that might.
    wants_witness: bool,
    variables: usize,
    visits: usize,
    values: FxHashMap<Key, Linear>,
    truths: FxHashMap<(Key, bool), Formula>,
    /// A variable that is positive where an unknown condition holds, or where an index is negative.
    flags: FxHashMap<Key, Linear>,
    parts: Vec<Formula>,
    doubt: Option<Doubt>,
}

impl<'a> Constraints<'a> {
    /// The formula, and the doubt that a solution leaves.
    pub fn of(
        test: &'a Test<'a>,
        axes: Axes,
        pair: [&Access; 2],
        wants_witness: bool,
    ) -> Option<(Formula, Option<Doubt>)> {
        let mut all = Self {
            test,
            symbols: &test.accesses.symbols,
            wants_witness,
            variables: 0,
            visits: 0,
            values: FxHashMap::default(),
            truths: FxHashMap::default(),
            flags: FxHashMap::default(),
            parts: Vec::new(),
            doubt: None,
        };
        all.same_element(pair)?;
        all.different_iterations(axes)?;
        for (side, access) in pair.into_iter().enumerate() {
            all.require(access.guard, side)?;
            if wants_witness {
                all.require(access.witness, side)?;
            }
        }
        Some((Formula::all(all.parts), all.doubt))
    }

    fn same_element(&mut self, pair: [&Access; 2]) -> Option<()> {
        let (first, second) = (self.subscripts(pair[0], 0)?, self.subscripts(pair[1], 1)?);
        let Some([a, b]) = self.test.overlap(pair[0].array, pair[1].array) else {
            for (first, second) in first.iter().zip(&second) {
                self.parts.push(Formula::equal(first, second)?);
            }
            return Some(());
        };
        let address = |memory: Memory, subscripts: &[Linear]| {
            let start = Linear::constant(memory.address as i128 - a.address as i128);
            let mut terms = memory.strides.iter().zip(subscripts);
            terms.try_fold(start, |sum, (&stride, subscript)| sum.plus(stride.into(), subscript))
        };
        let (first, second) = (address(a, &first)?, address(b, &second)?);
        self.parts.push(Formula::less(&first, &second.offset(b.element_bytes as i128)?)?);
        self.parts.push(Formula::less(&second, &first.offset(a.element_bytes as i128)?)?);
        Some(())
    }

    fn subscripts(&mut self, access: &Access, side: usize) -> Option<Vec<Linear>> {
        let subscript = |&id: &ExprId| {
            let value = self.value(id, side)?;
            if let Some(Symbol::Position { extent, .. }) = self.symbols.symbol(id) {
                let extent = self.value(extent, side)?;
                self.parts.push(Formula::below(&value, &extent)?);
            }
            Some(value)
        };
        access.subscripts.iter().map(subscript).collect()
    }

    fn different_iterations(&mut self, axes: Axes) -> Option<()> {
        let mut differences = Vec::new();
        for (axis, &counter) in self.test.accesses.counters.iter().enumerate() {
            let indices = [self.value(counter, 0)?, self.value(counter, 1)?];
            if let Some((begin, end)) = self.test.bounds(axis) {
                for index in &indices {
                    self.parts.push(Formula::at_most(&Linear::constant(begin.into()), index)?);
                    if let Some(end) = end {
                        self.parts.push(Formula::less(index, &Linear::constant(end.into()))?);
                    }
                }
            }
            if axes & (1 << axis) != 0 {
                differences.push(Formula::less(&indices[0], &indices[1])?);
                differences.push(Formula::less(&indices[1], &indices[0])?);
            }
        }
        self.parts.push(Formula::any(differences));
        Some(())
    }

    fn require(&mut self, condition: ExprId, side: usize) -> Option<()> {
        let formula = self.truth(condition, side, true)?;
        self.parts.push(formula);
        Some(())
    }

    fn key(&self, id: ExprId, side: usize) -> Key {
        (id, if self.symbols.origin(id).varies { side } else { 0 })
    }

    fn variable(&mut self) -> Linear {
        self.variables += 1;
        Linear::variable(self.variables)
    }

    fn unknown(&mut self) -> Linear {
        self.doubt = self.doubt.max(Some(Doubt::Subscript));
        self.variable()
    }

    fn flag(&mut self, key: Key, is_set: bool) -> Option<Formula> {
        let flag = self.flags.get(&key).cloned().unwrap_or_else(|| self.variable());
        self.flags.insert(key, flag.clone());
        let zero = Linear::default();
        if is_set { Formula::less(&zero, &flag) } else { Formula::at_most(&flag, &zero) }
    }

    /// A variable that is `yes` under the first condition and `no` under the second.
    fn either(&mut self, conditions: [Formula; 2], yes: &Linear, no: &Linear) -> Option<Linear> {
        let (value, [holds, fails]) = (self.variable(), conditions);
        self.parts.push(Formula::any([
            Formula::all([holds, Formula::equal(&value, yes)?]),
            Formula::all([fails, Formula::equal(&value, no)?]),
        ]));
        Some(value)
    }

    fn visit(&mut self) -> Option<()> {
        self.visits += 1;
        (self.visits <= MOST_VALUES).then_some(())
    }

    /// An integer or boolean expression as a sum of variables.
    fn value(&mut self, id: ExprId, side: usize) -> Option<Linear> {
        let key = self.key(id, side);
        if let Some(known) = self.values.get(&key) {
            return Some(known.clone());
        }
        self.visit()?;
        let value = match self.test.constants[id.index()].and_then(|value| value.as_int()) {
            Some(value) if value.unsigned_abs() <= LARGEST_CONSTANT => Linear::constant(value),
            Some(_) => self.unknown(),
            None => self.operation(id, side)?,
        };
        self.values.insert(key, value.clone());
        Some(value)
    }

    fn operation(&mut self, id: ExprId, side: usize) -> Option<Linear> {
        let exprs = &self.symbols.exprs;
        let ty = exprs.ty(id);
        let exact = match exprs[id] {
            _ if ty == Scalar::Bool => {
                let conditions = self.both_truths(id, side)?;
                return self.either(conditions, &Linear::constant(1), &Linear::constant(0));
            }
            Expr::Local(_) => return self.symbol(id, side),
            Expr::Team(TeamQuery::TeamRank) => return self.team_rank(),
            Expr::Input(_) | Expr::Extent(..) | Expr::Team(_) if self.test.arguments.is_none() => {
                return Some(self.variable());
            }
            Expr::Select(condition, a, b) => {
                let conditions = self.both_truths(condition, side)?;
                let (yes, no) = (self.value(a, side)?, self.value(b, side)?);
                return self.either(conditions, &yes, &no);
            }
            _ if ty == Scalar::U64 => return Some(self.unknown()),
            Expr::Cast(a) if !exprs.ty(a).is_float() && exprs.ty(a) != Scalar::U64 => {
                self.value(a, side)?
            }
            Expr::Unary(UnaryOp::Neg, a) => self.value(a, side)?.times(-1)?,
            Expr::Unary(UnaryOp::Not, a) => self.value(a, side)?.times(-1)?.offset(-1)?,
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.value(a, side)?, self.value(b, side)?);
                self.binary(op, &a, &b)?
            }
            Expr::Call(builtin, ref arguments) if builtin.row().name == "abs" => {
                let a = self.value(arguments[0], side)?;
                self.binary(BinaryOp::Max, &a, &a.times(-1)?)?
            }
            _ => return Some(self.unknown()),
        };
        if ty == Scalar::I64 {
            return Some(exact);
        }
        let least = ty.range().0;
        self.divide(&exact.offset(-least)?, 1 << ty.bits())?.1.offset(least)
    }

    fn binary(&mut self, op: BinaryOp, a: &Linear, b: &Linear) -> Option<Linear> {
        use BinaryOp::*;
        let factor =
            |it: &Linear| it.as_constant().filter(|it| it.unsigned_abs() <= LARGEST_FACTOR);
        let is_mask = |mask: i128| mask >= 0 && (mask + 1).count_ones() == 1;
        match (op, factor(a), factor(b)) {
            (Add, ..) => a.plus(1, b),
            (Sub, ..) => a.plus(-1, b),
            (Mul, _, Some(factor)) => a.times(factor),
            (Mul, Some(factor), _) => b.times(factor),
            (Shl, _, Some(count @ 0..32)) => a.times(1 << count),
            (Shr, _, Some(count @ 0..32)) => Some(self.divide(a, 1 << count)?.0),
            (FloorDiv, _, Some(divisor @ 1..)) => Some(self.divide(a, divisor)?.0),
            (Mod, _, Some(divisor @ 1..)) => Some(self.divide(a, divisor)?.1),
            (And, _, Some(mask)) if is_mask(mask) => Some(self.divide(a, mask + 1)?.1),
            (And, Some(mask), _) if is_mask(mask) => Some(self.divide(b, mask + 1)?.1),
            (Min, ..) => self.either([Formula::at_most(a, b)?, Formula::less(b, a)?], a, b),
            (Max, ..) => self.either([Formula::at_most(b, a)?, Formula::less(a, b)?], a, b),
            _ => Some(self.unknown()),
        }
    }

    /// The quotient and the remainder, for a positive divisor.
    fn divide(&mut self, dividend: &Linear, divisor: i128) -> Option<(Linear, Linear)> {
        let quotient = self.variable();
        let remainder = dividend.plus(-divisor, &quotient)?;
        self.parts.push(Formula::below(&remainder, &Linear::constant(divisor))?);
        Some((quotient, remainder))
    }

    fn symbol(&mut self, id: ExprId, side: usize) -> Option<Linear> {
        match self.symbols.symbol(id)? {
            Symbol::Free => Some(self.variable()),
            Symbol::Position { index, extent } => {
                let keeps_sign =
                    self.test.keeps_signs && self.test.accesses.axis_of_line(index).is_some();
                let key = if keeps_sign { (id, 0) } else { self.key(id, side) };
                let (index, extent) = (self.value(index, side)?, self.value(extent, side)?);
                let zero = Linear::default();
                let conditions = [
                    Formula::all([Formula::at_most(&zero, &index)?, self.flag(key, false)?]),
                    Formula::all([Formula::less(&index, &zero)?, self.flag(key, true)?]),
                ];
                self.either(conditions, &index, &index.plus(1, &extent)?)
            }
            Symbol::Carried { entry, is_first } if self.wants_witness => {
                self.require(is_first, side)?;
                self.value(entry, side)
            }
            Symbol::Carried { .. } | Symbol::Loaded(_) | Symbol::Unknown => Some(self.unknown()),
        }
    }

    fn team_rank(&mut self) -> Option<Linear> {
        let threads = self.test.arguments.and_then(|arguments| arguments.space.team?.threads);
        let (rank, size) = match threads {
            Some(threads) => (self.variable(), Linear::constant(threads.into())),
            None if self.wants_witness => return Some(Linear::default()),
            None => (self.unknown(), self.variable()),
        };
        self.parts.push(Formula::below(&rank, &size)?);
        Some(rank)
    }

    fn both_truths(&mut self, condition: ExprId, side: usize) -> Option<[Formula; 2]> {
        // A value that data chooses is itself data, and no mere guard.
        if self.symbols.origin(condition).is_data {
            self.doubt = self.doubt.max(Some(Doubt::Subscript));
        }
        Some([self.truth(condition, side, true)?, self.truth(condition, side, false)?])
    }

    /// The formula for a condition being `wanted`.
    fn truth(&mut self, id: ExprId, side: usize, wanted: bool) -> Option<Formula> {
        let key = (self.key(id, side), wanted);
        if let Some(known) = self.truths.get(&key) {
            return Some(known.clone());
        }
        self.visit()?;
        let formula = match self.test.constants[id.index()] {
            Some(known) if known.is_true() == wanted => Formula::all([]),
            Some(_) => Formula::any([]),
            None => self.condition(id, side, wanted)?,
        };
        self.truths.insert(key, formula.clone());
        Some(formula)
    }

    fn condition(&mut self, id: ExprId, side: usize, wanted: bool) -> Option<Formula> {
        let (exprs, origin) = (&self.symbols.exprs, self.symbols.origin(id));
        let is_about_data = origin.is_data && !origin.has_counter && origin.distinguishes == 0;
        let doubt = match exprs[id] {
            Expr::Unary(UnaryOp::Not, a) => return self.truth(a, side, !wanted),
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                let parts = [self.truth(a, side, wanted)?, self.truth(b, side, wanted)?];
                let needs_both = (op == BinaryOp::And) == wanted;
                return Some(if needs_both { Formula::all(parts) } else { Formula::any(parts) });
            }
            Expr::Select(condition, a, b) => {
                let mut arm = |is_taken, value| {
                    let taken = self.truth(condition, side, is_taken)?;
                    Some(Formula::all([taken, self.truth(value, side, wanted)?]))
                };
                return Some(Formula::any([arm(true, a)?, arm(false, b)?]));
            }
            _ if is_about_data => Doubt::Guard,
            Expr::Binary(BinaryOp::Lt | BinaryOp::Le, a, _)
                if exprs.ty(a).is_float() || origin.is_curved =>
            {
                Doubt::Guard
            }
            Expr::Binary(op, a, b) if !exprs.ty(a).is_float() => {
                let (a, b) = (self.value(a, side)?, self.value(b, side)?);
                return comparison(op, &a, &b, wanted);
            }
            Expr::Cast(a) if exprs.ty(a).is_integer() => {
                return comparison(BinaryOp::Ne, &self.value(a, side)?, &Linear::default(), wanted);
            }
            _ => Doubt::Subscript,
        };
        self.doubt = self.doubt.max(Some(doubt));
        self.flag(self.key(id, side), wanted)
    }
}

/// `op` is a comparison, or the `Xor` of two booleans.
fn comparison(op: BinaryOp, a: &Linear, b: &Linear, wanted: bool) -> Option<Formula> {
    match (op, wanted) {
        (BinaryOp::Lt, true) => Formula::less(a, b),
        (BinaryOp::Lt, false) => Formula::at_most(b, a),
        (BinaryOp::Le, true) => Formula::at_most(a, b),
        (BinaryOp::Le, false) => Formula::less(b, a),
        _ if (op == BinaryOp::Eq) == wanted => Formula::equal(a, b),
        _ => Formula::different(a, b),
    }
}
