//! A kernel's expressions and addresses. One lowering of each operator serves scalars and vectors.

use granum_ir::low::{Divisor, Expr, Op, Type, Value};
use granum_ir::{
    self as ir, ArrayId, BinaryOp, BuiltinId, Element, ExprId, Scalar, Storage, TeamQuery, Typing,
    UnaryOp,
};

use super::builder::{Builder, Name};
use crate::parameters::Param;
use crate::parameters::Word;
use granum_passes::program::WorkBound;

impl Builder<'_> {
    /// An expression as a scalar.
    pub fn value(&mut self, id: ExprId) -> Expr {
        let ty = self.kernel.exprs.ty(id);
        match self.kernel.exprs[id] {
            ir::Expr::Const(value) => value.into(),
            ir::Expr::Local(local) => self.local(local).expr(),
            ir::Expr::Input(input) => {
                let is_narrowed = ty == Scalar::F32 && !self.target.has_float64;
                let word =
                    self.word(if is_narrowed { Word::Float32(input) } else { Word::Input(input) });
                from_stored(word.expr(), ty)
            }
            ir::Expr::Extent(array, axis) => self.extent(array, axis),
            ir::Expr::Team(TeamQuery::LeagueSize) => self.word(Word::Count(0)).expr(),
            ir::Expr::Team(TeamQuery::TeamRank) => self.get(Name::TeamRank).to(ty),
            ir::Expr::Team(TeamQuery::TeamSize) => self.get(Name::TeamSize).to(ty),
            ref node => {
                let operands: Vec<_> = node.operands().iter().map(|&it| self.value(it)).collect();
                self.operation(id, &operands, Scalar::Bool.into())
            }
        }
    }

    /// The operation of `id` on lowered operands. `truth` is the type of booleans: `bool`, or a
    /// mask, in which case all operands have as many lanes.
    pub fn operation(&mut self, id: ExprId, operands: &[Expr], truth: Type) -> Expr {
        let exprs = &self.kernel.exprs;
        let result = if exprs.ty(id) == Scalar::Bool { truth } else { truth.with(exprs.ty(id)) };
        match (&exprs[id], operands) {
            (&ir::Expr::Cast(from), [a]) => match (exprs.ty(from), exprs.ty(id)) {
                (_, Scalar::Bool) => a.differs(0).to(truth),
                (Scalar::Bool, _) if truth.is_vector() => a.select(Expr::of(result, 1), 0),
                (from, to) if from.is_float() && to.is_integer() => {
                    let wide = if to == Scalar::U64 { result } else { result.with(Scalar::I64) };
                    Expr::new(Op::Truncate, wide, [a.clone()]).to(result)
                }
                _ => a.to(result),
            },
            (ir::Expr::Unary(UnaryOp::Neg, _), [a]) if a.ty.scalar.is_float() => -a,
            (ir::Expr::Unary(UnaryOp::Neg, _), [a]) => {
                arithmetic(BinaryOp::Sub, &Expr::of(a.ty, 0), a)
            }
            (ir::Expr::Unary(UnaryOp::Not, _), [a]) => !a,
            (&ir::Expr::Binary(op, _, right), [a, b]) => {
                let power =
                    exprs.as_const(right).filter(|it| op == BinaryOp::Pow && it.ty().is_float());
                match [3, 5, -1, -3, -5]
                    .into_iter()
                    .find(|&it| power.is_some_and(|p| p.as_f64() == f64::from(it) / 2.0))
                {
                    Some(halves) => Expr::new(Op::HalfPow(halves), result, [a.clone()]),
                    None => arithmetic(op, a, b).to(result),
                }
            }
            (ir::Expr::Select(..), [condition, yes, no]) => condition.select(yes, no),
            (&ir::Expr::Call(builtin, _), [a, ..]) => {
                let ty =
                    if builtin.row().typing == Typing::Predicate { a.ty.truth() } else { result };
                Expr::new(Op::Builtin(builtin), ty, operands.iter().cloned()).to(result)
            }
            _ => self.value(id),
        }
    }

    pub fn extent(&mut self, array: ArrayId, axis: usize) -> Expr {
        match &self.kernel.arrays[array].storage {
            Storage::Input(position) => self.word(Word::Extent(*position, axis)).expr(),
            Storage::Private { shape } | Storage::Constant { shape, .. } => {
                Expr::of(Scalar::I64, shape[axis])
            }
            Storage::Temporary { length } => Expr::of(Scalar::I64, *length),
            Storage::Scratch { .. } | Storage::Bound { .. } | Storage::Heap => {
                self.get(Name::Extent(array, axis)).expr()
            }
            Storage::Work => {
                let end = self.param(Param::WorkStart)
                    + self.param(Param::WorkUnits) * WorkBound::ALIGNMENT;
                end / self.kernel.element_bytes(array)
            }
        }
    }

    /// The distance in elements between neighbours along an axis.
    pub fn stride(&mut self, array: ArrayId, axis: usize) -> Expr {
        let (one, later) = (Expr::of(Scalar::I64, 1), axis + 1..self.kernel.arrays[array].rank);
        match self.kernel.arrays[array].storage {
            _ if self.kernel.unit_axis(array) == Some(axis) => one,
            Storage::Input(position) => self.word(Word::Stride(position, axis)).expr(),
            Storage::Bound { .. } => self.get(Name::Stride(array, axis)).expr(),
            _ => later.fold(one, |product, axis| product * self.extent(array, axis)),
        }
    }

    /// The position of an element, counted from the one whose indices are all zero.
    pub fn offset(&mut self, element: &Element) -> Expr {
        let ty = if self.kernel.layout.is_narrow { Scalar::I32 } else { Scalar::I64 };
        let mut offset = Expr::of(ty, 0);
        for (axis, &index) in element.indices.iter().enumerate() {
            if self.kernel.exprs.as_int(index) != Some(0) {
                offset =
                    offset + self.value(index).to(ty) * self.stride(element.array, axis).to(ty);
            }
        }
        offset
    }

    pub fn address(&mut self, element: &Element) -> Expr {
        if self.kernel.is_heap(element.array) {
            return self.heap_address(element);
        }
        let (start, offset) = (self.array(element.array), self.offset(element));
        let is_work = self.kernel.arrays[element.array].storage == Storage::Work;
        start.at(if is_work { self.work_offset(offset) } else { offset })
    }

    /// The row-major number of the iteration whose indices are set.
    pub fn iteration_number(&mut self) -> Expr {
        let mut number = None;
        for (axis, index) in self.kernel.indices.clone().into_iter().enumerate() {
            let place = self.local(index) - self.word(Word::Begin(axis));
            number = Some(match number {
                Some(rows) => rows * self.word(Word::Count(axis)) + place,
                None => place,
            });
        }
        number.map_or(Expr::of(Scalar::U64, 0), |number: Expr| number.to(Scalar::U64))
    }
}

/// A value of type `ty`, given what memory holds for it. Any byte but zero is true.
pub(crate) fn from_stored(stored: Expr, ty: Scalar) -> Expr {
    if ty == Scalar::Bool { stored.differs(0) } else { stored }
}

/// Python's `a op b`, in the cheapest operation that has that meaning.
pub(crate) fn arithmetic(op: BinaryOp, a: &Expr, b: &Expr) -> Expr {
    let constant = b.as_int();
    let power_of_two = constant.filter(|&value| value > 0 && value.count_ones() == 1);
    let count = constant.filter(|count| (0..a.ty.scalar.bits().into()).contains(count));
    let divisor = match constant {
        Some(1..) => Divisor::PositiveConstant,
        Some(_) => Divisor::Constant,
        None => Divisor::Unknown,
    };
    let by_kind = |integer, float| if a.ty.is_integer() { integer } else { float };
    let op = match (op, power_of_two, count) {
        (BinaryOp::FloorDiv, Some(value), _) => return a >> value.ilog2(),
        (BinaryOp::Mod, Some(value), _) => return a & (value - 1),
        (BinaryOp::Shr, _, Some(count)) => return a >> count,
        (BinaryOp::Shl, _, Some(count)) => return a.binary(Op::WrappingShl, count),
        (BinaryOp::Add, ..) => by_kind(Op::WrappingAdd, Op::Add),
        (BinaryOp::Sub, ..) => by_kind(Op::WrappingSub, Op::Sub),
        (BinaryOp::Mul, ..) => by_kind(Op::WrappingMul, Op::Mul),
        (BinaryOp::Div, ..) => Op::Div,
        (BinaryOp::FloorDiv, ..) => Op::FloorDiv(divisor),
        (BinaryOp::Mod, ..) => Op::Mod(divisor),
        (BinaryOp::Pow, ..) => Op::Pow,
        (BinaryOp::Min, ..) => Op::Lesser,
        (BinaryOp::Max, ..) => Op::Greater,
        (BinaryOp::And, ..) => Op::And,
        (BinaryOp::Or, ..) => Op::Or,
        (BinaryOp::Xor, ..) => Op::Xor,
        (BinaryOp::Shl, ..) => Op::UnboundedShl,
        (BinaryOp::Shr, ..) => Op::UnboundedShr,
        (BinaryOp::Eq, ..) => Op::Eq,
        (BinaryOp::Ne, ..) => Op::Ne,
        (BinaryOp::Lt, ..) => Op::Lt,
        (BinaryOp::Le, ..) => Op::Le,
    };
    a.binary(op, b)
}

/// The upper half of a product.
pub(crate) fn mul_hi(a: Expr, b: Expr) -> Expr {
    Expr::new(Op::Builtin(BuiltinId::named("mul_hi").expect("a built-in")), a.ty, [a, b])
}
