//! Pure expressions. They are interned, and simplified as they are built.

use std::ops::Index;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::{Arena, ArrayId, BuiltinId, Const, Id, InputId, LocalId, Scalar, Typing};

pub type ExprId = Id<Expr>;

/// Walks remember the expressions with more nodes than this. Smaller ones are cheaper to repeat.
const LARGE_SIZE: u32 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Const(Const),
    /// The local's value when the enclosing statement starts.
    Local(LocalId),
    Input(InputId),
    /// The length of an axis of an input array, as an int64.
    Extent(ArrayId, usize),
    /// An int64.
    Team(TeamQuery),
    /// Conversion to the expression's own type, as [`Const::cast`] defines it.
    Cast(ExprId),
    Unary(UnaryOp, ExprId),
    /// Both operands have one type.
    Binary(BinaryOp, ExprId, ExprId),
    /// Condition, value if true, value if false.
    Select(ExprId, ExprId, ExprId),
    /// All arguments have one type.
    Call(BuiltinId, SmallVec<[ExprId; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TeamQuery {
    LeagueSize,
    TeamRank,
    TeamSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    /// Logical on a boolean, bitwise on an integer.
    Not,
}

/// [`Const::binary`] defines each operator. Integers wrap. Where Python raises, the operator
/// gives some value and a [`crate::StmtKind::Check`] before it does the raising.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Floats only.
    Div,
    FloorDiv,
    Mod,
    Pow,
    /// Python's `min`: the first operand unless the second is less.
    Min,
    /// Python's `max`: the first operand unless the second is greater.
    Max,
    /// `And`, `Or` and `Xor` take booleans or integers.
    And,
    Or,
    Xor,
    /// A count beyond the width shifts every bit out.
    Shl,
    Shr,
    Eq,
    Ne,
    /// `>` and `>=` are written by swapping the operands.
    Lt,
    Le,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    pub fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Eq | Self::Ne => true,
            Self::Div => ty.is_float(),
            Self::And | Self::Or | Self::Xor => !ty.is_float(),
            Self::Shl | Self::Shr => ty.is_integer(),
            _ => ty != Scalar::Bool,
        }
    }
}

impl Expr {
    pub fn operands(&self) -> SmallVec<[ExprId; 3]> {
        match *self {
            Self::Const(_) | Self::Local(_) | Self::Input(_) | Self::Extent(..) | Self::Team(_) => {
                SmallVec::new()
            }
            Self::Cast(a) | Self::Unary(_, a) => smallvec![a],
            Self::Binary(_, a, b) => smallvec![a, b],
            Self::Select(a, b, c) => smallvec![a, b, c],
            Self::Call(_, ref arguments) => arguments.clone(),
        }
    }
}

/// The expressions of one kernel. An operand's id is always lower than its user's.
///
/// Equal operands are shared, so an expression that is written out can be exponentially larger than
/// it is here. [`Self::walk`] and [`Self::rewrite`] take linear time all the same.
#[derive(Clone, Debug, Default)]
pub struct Exprs {
    nodes: Arena<Expr>,
    types: Vec<Scalar>,
    sizes: Vec<u32>,
    known: FxHashMap<(Expr, Scalar), ExprId>,
}

impl Index<ExprId> for Exprs {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.nodes[id]
    }
}

impl Exprs {
    pub fn ty(&self, id: ExprId) -> Scalar {
        self.types[id.index()]
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    pub fn as_const(&self, id: ExprId) -> Option<Const> {
        match self[id] {
            Expr::Const(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_int(&self, id: ExprId) -> Option<i128> {
        self.as_const(id)?.as_int()
    }

    pub fn as_local(&self, id: ExprId) -> Option<LocalId> {
        match self[id] {
            Expr::Local(local) => Some(local),
            _ => None,
        }
    }

    /// The number of nodes that the expression has when it is written out, held at `u32::MAX`.
    pub fn size(&self, id: ExprId) -> u32 {
        self.sizes[id.index()]
    }

    /// Whether the expression is too large to visit, or to print, once for each use.
    pub fn is_large(&self, id: ExprId) -> bool {
        self.size(id) > LARGE_SIZE
    }

    /// Visits `id` and everything under it, users before operands. A small part is visited at each
    /// use, and a [large](Self::is_large) one only at its first.
    pub fn walk(&self, id: ExprId, visit: &mut impl FnMut(ExprId)) {
        self.walk_unseen(id, &mut FxHashSet::default(), visit);
    }

    fn walk_unseen(
        &self,
        id: ExprId,
        seen: &mut FxHashSet<ExprId>,
        visit: &mut impl FnMut(ExprId),
    ) {
        if self.is_large(id) && !seen.insert(id) {
            return;
        }
        visit(id);
        for operand in self[id].operands() {
            self.walk_unseen(operand, seen, visit);
        }
    }

    /// Visits each read of a local in `id`.
    pub fn locals(&self, id: ExprId, visit: &mut impl FnMut(LocalId)) {
        self.walk(id, &mut |part| self.as_local(part).into_iter().for_each(&mut *visit));
    }

    /// Whether `id` or anything under it passes `test`.
    pub fn any(&self, id: ExprId, test: impl Fn(ExprId) -> bool) -> bool {
        let mut is_found = false;
        self.walk(id, &mut |part| is_found = is_found || test(part));
        is_found
    }

    /// Whether `id` reads a local that passes `test`.
    pub fn reads_any(&self, id: ExprId, test: impl Fn(LocalId) -> bool) -> bool {
        self.any(id, |part| self.as_local(part).is_some_and(&test))
    }

    pub fn reads(&self, id: ExprId, local: LocalId) -> bool {
        self.reads_any(id, |other| other == local)
    }

    /// All that [`Self::walk`] visits, for each of some expressions.
    pub fn parts(&self, ids: &[ExprId]) -> impl Iterator<Item = ExprId> + use<> {
        let mut parts = Vec::new();
        ids.iter().for_each(|&id| self.walk(id, &mut |part| parts.push(part)));
        parts.into_iter()
    }

    /// Each read of a local in some expressions.
    pub fn locals_in(&self, ids: &[ExprId]) -> impl Iterator<Item = LocalId> + use<> {
        let mut locals = SmallVec::<[LocalId; 8]>::new();
        ids.iter().for_each(|&id| self.locals(id, &mut |local| locals.push(local)));
        locals.into_iter()
    }

    /// The id of a node, if it has ever been built.
    pub fn find(&self, expr: Expr, ty: Scalar) -> Option<ExprId> {
        self.known.get(&(expr, ty)).copied()
    }

    /// Adds a node as it is. The methods below also simplify.
    pub fn intern(&mut self, expr: Expr, ty: Scalar) -> ExprId {
        *self.known.entry((expr, ty)).or_insert_with_key(|(expr, _)| {
            let sizes = expr.operands().into_iter().map(|operand| self.sizes[operand.index()]);
            self.sizes.push(sizes.fold(1, u32::saturating_add));
            self.types.push(ty);
            self.nodes.push(expr.clone())
        })
    }

    pub fn constant(&mut self, value: Const) -> ExprId {
        self.intern(Expr::Const(value), value.ty())
    }

    /// An int64 constant.
    pub fn int(&mut self, value: i64) -> ExprId {
        self.constant(Const::int(Scalar::I64, value.into()))
    }

    pub fn int_of(&mut self, ty: Scalar, value: impl Into<i128>) -> ExprId {
        self.constant(Const::int(ty, value.into()))
    }

    pub fn zero(&mut self, ty: Scalar) -> ExprId {
        self.constant(Const::int(ty, 0))
    }

    pub fn extent(&mut self, array: ArrayId, axis: usize) -> ExprId {
        self.intern(Expr::Extent(array, axis), Scalar::I64)
    }

    /// Whether all of some conditions hold.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = ExprId>) -> ExprId {
        let none = self.bool(true);
        conditions.into_iter().fold(none, |all, next| self.binary(BinaryOp::And, all, next))
    }

    /// `value + constant`, for an int64.
    pub fn plus(&mut self, value: ExprId, constant: i64) -> ExprId {
        let constant = self.int(constant);
        self.binary(BinaryOp::Add, value, constant)
    }

    pub fn bool(&mut self, value: bool) -> ExprId {
        self.constant(Const::bool(value))
    }

    pub fn cast(&mut self, value: ExprId, ty: Scalar) -> ExprId {
        let from = self.ty(value);
        match self[value] {
            _ if from == ty => value,
            Expr::Const(constant) => self.constant(constant.cast(ty)),
            Expr::Cast(inner) if is_lossless(self.ty(inner), from) => self.cast(inner, ty),
            _ => self.intern(Expr::Cast(value), ty),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, value: ExprId) -> ExprId {
        match self[value] {
            Expr::Const(constant) => self.constant(constant.unary(op)),
            Expr::Unary(inner_op, inner) if inner_op == op => inner,
            _ => self.intern(Expr::Unary(op, value), self.ty(value)),
        }
    }

    pub fn not(&mut self, value: ExprId) -> ExprId {
        self.unary(UnaryOp::Not, value)
    }

    pub fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        use BinaryOp::*;
        if let (Some(a), Some(b)) = (self.as_const(a), self.as_const(b)) {
            return self.constant(a.binary(op, b));
        }
        let ty = self.ty(a);
        let is_bool = ty == Scalar::Bool;
        match (op, self.as_int(a), self.as_int(b)) {
            (Add | Sub | Or | Xor | Shl | Shr, _, Some(0)) | (Mul | FloorDiv, _, Some(1)) => a,
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) => b,
            (Mul | And, Some(0), _) => a,
            (Mul | And, _, Some(0)) => b,
            (And, _, Some(1)) | (Or, Some(1), _) if is_bool => a,
            (And, Some(1), _) | (Or, _, Some(1)) if is_bool => b,
            (Eq | Ne | Lt | Le, ..) if a == b && !ty.is_float() => self.bool(matches!(op, Eq | Le)),
            _ if op.is_comparison() => self.intern(Expr::Binary(op, a, b), Scalar::Bool),
            _ => self.intern(Expr::Binary(op, a, b), ty),
        }
    }

    pub fn add(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.binary(BinaryOp::Add, a, b)
    }

    pub fn sub(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.binary(BinaryOp::Sub, a, b)
    }

    pub fn mul(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.binary(BinaryOp::Mul, a, b)
    }

    pub fn lt(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.binary(BinaryOp::Lt, a, b)
    }

    pub fn le(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.binary(BinaryOp::Le, a, b)
    }

    pub fn select(&mut self, condition: ExprId, a: ExprId, b: ExprId) -> ExprId {
        let is_bool = self.ty(a) == Scalar::Bool;
        match (self.as_int(condition), self.as_int(a), self.as_int(b)) {
            (Some(0), ..) => b,
            (Some(_), ..) => a,
            _ if a == b => a,
            (_, _, Some(0)) if is_bool => self.binary(BinaryOp::And, condition, a),
            (_, Some(1), _) if is_bool => self.binary(BinaryOp::Or, condition, b),
            _ => self.intern(Expr::Select(condition, a, b), self.ty(a)),
        }
    }

    pub fn call(&mut self, builtin: BuiltinId, arguments: &[ExprId]) -> ExprId {
        let ty = match builtin.row().typing {
            Typing::Predicate => Scalar::Bool,
            Typing::Conversion(_, to) => to,
            _ => self.ty(arguments[0]),
        };
        self.intern(Expr::Call(builtin, arguments.into()), ty)
    }

    /// The operation of `id` on other operands, simplified.
    pub fn rebuild(&mut self, id: ExprId, operands: &[ExprId]) -> ExprId {
        if operands.is_empty() { id } else { self.build(&self[id].clone(), self.ty(id), operands) }
    }

    /// The same for a node of this type, which may be another kernel's.
    pub fn build(&mut self, node: &Expr, ty: Scalar, operands: &[ExprId]) -> ExprId {
        match *node {
            Expr::Const(_) | Expr::Local(_) | Expr::Input(_) | Expr::Extent(..) | Expr::Team(_) => {
                self.intern(node.clone(), ty)
            }
            Expr::Cast(_) => self.cast(operands[0], ty),
            Expr::Unary(op, _) => self.unary(op, operands[0]),
            Expr::Binary(op, ..) => self.binary(op, operands[0], operands[1]),
            Expr::Select(..) => self.select(operands[0], operands[1], operands[2]),
            Expr::Call(builtin, _) => self.call(builtin, operands),
        }
    }

    /// `id` with each local for which `value` gives an expression replaced by that.
    pub fn substitute(&mut self, id: ExprId, value: &impl Fn(LocalId) -> Option<ExprId>) -> ExprId {
        self.rewrite(id, &mut |exprs, part| exprs.as_local(part).and_then(value).unwrap_or(part))
    }

    /// Rebuilds `id` from the leaves up, passing each rebuilt node through `replace`.
    pub fn rewrite(
        &mut self,
        id: ExprId,
        replace: &mut impl FnMut(&mut Self, ExprId) -> ExprId,
    ) -> ExprId {
        self.rewrite_unseen(id, &mut FxHashMap::default(), replace)
    }

    fn rewrite_unseen(
        &mut self,
        id: ExprId,
        seen: &mut FxHashMap<ExprId, ExprId>,
        replace: &mut impl FnMut(&mut Self, ExprId) -> ExprId,
    ) -> ExprId {
        if let Some(&known) = seen.get(&id) {
            return known;
        }
        let mut operands = self[id].operands();
        for operand in &mut operands {
            *operand = self.rewrite_unseen(*operand, seen, replace);
        }
        let rebuilt = self.rebuild(id, &operands);
        let result = replace(self, rebuilt);
        if self.is_large(id) {
            seen.insert(id, result);
        }
        result
    }
}

/// Whether every value of `from` survives conversion to `to`.
fn is_lossless(from: Scalar, to: Scalar) -> bool {
    match (from.is_float(), to.is_float()) {
        (true, true) => from.bytes() <= to.bytes(),
        (true, false) => false,
        (false, true) => from.bytes() < to.bytes(),
        (false, false) => to.range().0 <= from.range().0 && from.range().1 <= to.range().1,
    }
}
