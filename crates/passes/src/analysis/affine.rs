//! Integer expressions as sums of multiples.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, LocalId, UnaryOp};

/// `constant + Σ factor * term`, wrapping, where no term is a sum or a constant multiple.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    /// Sorted, with no factor of zero.
    pub terms: Vec<(ExprId, i64)>,
    pub constant: i64,
}

impl Affine {
    pub fn of(exprs: &Exprs, id: ExprId) -> Self {
        let mut sum = Self::default();
        sum.add(exprs, id, 1);
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    fn add(&mut self, exprs: &Exprs, id: ExprId, factor: i64) {
        let scaled =
            |constant: ExprId| exprs.as_int(constant).map(|k| factor.wrapping_mul(k as i64));
        match exprs[id] {
            Expr::Const(_) => self.constant = self.constant.wrapping_add(scaled(id).unwrap_or(0)),
            Expr::Unary(UnaryOp::Neg, a) => self.add(exprs, a, factor.wrapping_neg()),
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) => {
                let signed = if op == BinaryOp::Add { factor } else { factor.wrapping_neg() };
                self.add(exprs, a, factor);
                self.add(exprs, b, signed);
            }
            Expr::Binary(BinaryOp::Mul, a, b) => match (scaled(a), scaled(b)) {
                (_, Some(factor)) => self.add(exprs, a, factor),
                (Some(factor), None) => self.add(exprs, b, factor),
                (None, None) => self.add_term(id, factor),
            },
            _ => self.add_term(id, factor),
        }
    }

    fn add_term(&mut self, id: ExprId, factor: i64) {
        match self.terms.binary_search_by_key(&id, |term| term.0) {
            Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
            Err(at) => self.terms.insert(at, (id, factor)),
        }
    }

    /// The constant that `id` adds to `local`, if that is all it does.
    pub fn increment(exprs: &Exprs, id: ExprId, local: LocalId) -> Option<i64> {
        let Self { terms, constant } = Self::of(exprs, id);
        matches!(terms[..], [(term, 1)] if exprs.as_local(term) == Some(local)).then_some(constant)
    }

    /// Whether two expressions are a constant apart, which is not zero.
    pub fn always_differ(exprs: &Exprs, a: ExprId, b: ExprId) -> bool {
        let (a, b) = (Self::of(exprs, a), Self::of(exprs, b));
        a.terms == b.terms && a.constant != b.constant
    }

    /// How much the sum grows when `local` grows by one, unless a term hides it.
    pub fn slope(&self, exprs: &Exprs, local: LocalId) -> Option<i64> {
        let mut mentions = self.terms.iter().filter(|term| exprs.reads(term.0, local));
        mentions.try_fold(0, |_, &(term, factor)| exprs.as_local(term).map(|_| factor))
    }
}
