//! Builds low expressions with Rust's own operators, as in `x.at(first + 1).load()`.
//!
//! A Rust number takes the type of the operand beside it. Adding zero, multiplying by one and
//! arithmetic on constants are folded, which keeps the generated code readable.

use super::{Access, AtomicOp, Expr, Node, Op, Order, Query, Type, Var};
use crate::{Const, Scalar};

/// What can stand beside an expression: another one, or a Rust number.
pub trait Operand {
    /// The expression, which has type `ty` if it has none of its own.
    fn typed(self, ty: Type) -> Expr;
}

impl Expr {
    pub fn new(op: Op, ty: impl Into<Type>, operands: impl IntoIterator<Item = Self>) -> Self {
        Self { ty: ty.into(), node: Node::Op(op, operands.into_iter().collect()) }
    }

    /// A number of any type, given as a Rust integer or as an expression.
    pub fn of(ty: impl Into<Type>, value: impl Operand) -> Self {
        value.typed(ty.into())
    }

    pub fn bool(value: bool) -> Self {
        Self::of(Scalar::Bool, value)
    }

    /// A uint32.
    pub fn uint(value: impl Operand) -> Self {
        Self::of(Scalar::U32, value)
    }

    pub fn query(query: Query) -> Self {
        Self::new(Op::Query(query), Scalar::U64, [])
    }

    /// A vector whose lanes are given by `lane`.
    pub fn compose<T: Operand>(ty: Type, mut lane: impl FnMut(usize) -> T) -> Self {
        Self::new(Op::Compose, ty, (0..ty.lanes).map(|number| lane(number).typed(ty.lane())))
    }
}

impl From<Const> for Expr {
    fn from(value: Const) -> Self {
        Self { ty: value.ty().into(), node: Node::Const(value) }
    }
}

/// The operations of variables and expressions.
pub trait Value {
    fn expr(&self) -> Expr;

    fn binary(&self, op: Op, other: impl Operand) -> Expr {
        let a = self.expr();
        let is_shift = matches!(op, Op::Shl | Op::Shr | Op::WrappingShl);
        let b = other.typed(if is_shift { Scalar::I32.into() } else { a.ty });
        match (op, a.as_int(), b.as_int()) {
            (Op::Add | Op::Sub | Op::Shl | Op::Shr, _, Some(0)) => a,
            (Op::Mul | Op::Div | Op::AndThen, _, Some(1)) | (Op::OrElse, _, Some(0)) => a,
            (Op::Add | Op::OrElse, Some(0), _) | (Op::Mul | Op::AndThen, Some(1), _) => b,
            (Op::Add, Some(x), Some(y)) => Expr::of(a.ty, x + y),
            (Op::Div, Some(x), Some(y @ 1..)) => Expr::of(a.ty, x / y),
            (Op::Rem, Some(x), Some(y @ 1..)) => Expr::of(a.ty, x % y),
            (Op::Mul, Some(x), Some(y)) => Expr::of(a.ty, x.wrapping_mul(y)),
            (Op::Eq | Op::Ne | Op::Lt | Op::Le, ..) => Expr::new(op, a.ty.truth(), [a, b]),
            _ => Expr::new(op, a.ty, [a, b]),
        }
    }

    fn equals(&self, other: impl Operand) -> Expr {
        self.binary(Op::Eq, other)
    }

    fn differs(&self, other: impl Operand) -> Expr {
        self.binary(Op::Ne, other)
    }

    fn lt(&self, other: impl Operand) -> Expr {
        self.binary(Op::Lt, other)
    }

    fn le(&self, other: impl Operand) -> Expr {
        self.binary(Op::Le, other)
    }

    fn gt(&self, other: impl Operand) -> Expr {
        other.typed(self.expr().ty).lt(self.expr())
    }

    fn ge(&self, other: impl Operand) -> Expr {
        other.typed(self.expr().ty).le(self.expr())
    }

    fn min(&self, other: impl Operand) -> Expr {
        self.binary(Op::Min, other)
    }

    fn max(&self, other: impl Operand) -> Expr {
        self.binary(Op::Max, other)
    }

    /// C's `&&`.
    fn and(&self, other: impl Operand) -> Expr {
        self.binary(Op::AndThen, other)
    }

    /// C's `||`.
    fn or(&self, other: impl Operand) -> Expr {
        self.binary(Op::OrElse, other)
    }

    fn rare(&self) -> Expr {
        Expr::new(Op::Rare, Scalar::Bool, [self.expr()])
    }

    /// `yes` where this holds, and `no` elsewhere. A mask may have any width.
    fn select(&self, yes: impl Value, no: impl Operand) -> Expr {
        let ty = yes.expr().ty;
        Expr::new(Op::Select, ty, [self.to(ty.truth()), yes.expr(), no.typed(ty)])
    }

    fn to(&self, ty: impl Into<Type>) -> Expr {
        let (value, ty) = (self.expr(), ty.into());
        match value.as_int() {
            _ if value.ty == ty => value,
            Some(number) => Expr::of(ty, number),
            None => Expr::new(Op::Convert, ty, [value]),
        }
    }

    fn bitcast(&self, ty: impl Into<Type>) -> Expr {
        let (value, ty) = (self.expr(), ty.into());
        if value.ty == ty { value } else { Expr::new(Op::Bitcast, ty, [value]) }
    }

    /// The representation of a scalar, in the low bytes of a uint64.
    fn to_word(&self) -> Expr {
        let value = self.expr();
        let bits =
            if value.ty.scalar.is_float() { value.bitcast(value.ty.unsigned()) } else { value };
        bits.to(Scalar::U64)
    }

    /// The scalar of type `ty` that [`Self::to_word`] was given.
    fn word_as(&self, ty: Type) -> Expr {
        if ty.scalar.is_float() { self.to(ty.unsigned()).bitcast(ty) } else { self.to(ty) }
    }

    fn splat(&self, lanes: usize) -> Expr {
        let value = self.expr();
        let ty = value.ty.with_lanes(lanes);
        match value.node {
            Node::Const(_) => Expr { ty, ..value },
            _ => Expr::new(Op::Splat, ty, [value]),
        }
    }

    fn lane(&self, number: impl Operand) -> Expr {
        let vector = self.expr();
        Expr::new(Op::Lane, vector.ty.lane(), [vector, number.typed(Scalar::I32.into())])
    }

    fn slice(&self, first: usize, lanes: usize) -> Expr {
        let vector = self.expr();
        Expr::new(Op::Slice(first), vector.ty.with_lanes(lanes), [vector])
    }

    fn any(&self) -> Expr {
        Expr::new(Op::Any, Scalar::Bool, [self.expr()])
    }

    /// The address that is `index` elements after this one.
    fn at(&self, index: impl Operand) -> Expr {
        let (address, index) = (self.expr(), index.typed(Scalar::I32.into()));
        match index.as_int() {
            Some(0) => address,
            _ => Expr::new(Op::Offset, address.ty, [address, index]),
        }
    }

    /// The same address, as that of another type.
    fn pointing_to(&self, ty: impl Into<Type>) -> Expr {
        self.to(Type { space: self.expr().ty.space, ..ty.into() })
    }

    fn load(&self) -> Expr {
        self.load_as(Access::Plain)
    }

    fn load_as(&self, access: Access) -> Expr {
        let address = self.expr();
        Expr::new(Op::Load(access), address.ty.pointee(), [address])
    }

    fn atomic(&self, op: AtomicOp, value: impl Operand) -> Expr {
        self.ordered_atomic(op, Order::Relaxed, value)
    }

    fn ordered_atomic(&self, op: AtomicOp, order: Order, value: impl Operand) -> Expr {
        let address = self.expr();
        let ty = address.ty.pointee();
        Expr::new(Op::Atomic(op, order), ty, [address, value.typed(ty)])
    }

    fn compare_exchange(&self, expected: impl Operand, new: impl Operand) -> Expr {
        let (address, op) = (self.expr(), Op::Atomic(AtomicOp::CompareExchange, Order::Relaxed));
        let ty = address.ty.pointee();
        Expr::new(op, ty, [address, expected.typed(ty), new.typed(ty)])
    }
}

impl Value for Var {
    fn expr(&self) -> Expr {
        Expr { ty: self.ty, node: Node::Var(*self) }
    }
}

impl Value for Query {
    fn expr(&self) -> Expr {
        Expr::query(*self)
    }
}

impl Value for Expr {
    fn expr(&self) -> Expr {
        self.clone()
    }
}

impl Value for &Expr {
    fn expr(&self) -> Expr {
        (*self).clone()
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            fn typed(self, ty: Type) -> Expr {
                Expr { ty, node: Node::Const(Const::int(ty.scalar, self as i128)) }
            }
        }
    )*};
}
numbers!(bool, i32, i64, i128, u32, u64, usize);

macro_rules! operators {
    ($($value:ty),*) => {$(
        impl Operand for $value {
            fn typed(self, _: Type) -> Expr {
                self.expr()
            }
        }
        operators!(@unary $value: Neg neg, Not not);
        operators!(@binary $value: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
        operators!(@binary $value: Shl shl Shl, Shr shr Shr);
        operators!(@binary $value: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
    )*};
    (@unary $value:ty: $($op:ident $method:ident),*) => {$(
        impl std::ops::$op for $value {
            type Output = Expr;

            fn $method(self) -> Expr {
                Expr::new(Op::$op, self.ty, [self.expr()])
            }
        }
    )*};
    (@binary $value:ty: $($name:ident $method:ident $op:ident),*) => {$(
        impl<T: Operand> std::ops::$name<T> for $value {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Op::$op, other)
            }
        }
    )*};
}
operators!(Var, Expr, &Expr);
