//! float16 and bfloat16, which are stored in 16 bits and computed in float32.
//!
//! The IR has no such types. To it an array of them holds uint16, and each load and store has a
//! conversion beside it.

use granum_ir::{ArrayId, AtomicOp, BinaryOp, Exit, ExprId, Scalar, StmtKind};

use crate::data::deferred::Rule;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::types::{Half, RealType, Type};
use crate::value::{Num, Value, View};

impl Translator<'_, '_> {
    /// What an array holds, if its uint16s stand for floats.
    pub fn half_in(&self, array: ArrayId) -> Option<Half> {
        self.halves.get(&array).copied()
    }

    /// As [`Self::half_in`], for a value that may be a view. In a whole function, a copy or a
    /// conversion has 16 bits too, since Python may get it.
    pub fn half_of(&self, value: &Value) -> Option<Half> {
        if let Value::View(view) = value {
            return self.half_in(*view.arrays().first()?);
        }
        let deferred = value.deferred().filter(|_| self.is_whole())?;
        match (deferred.rule, deferred.operands) {
            (Rule::Name(_) | Rule::Select(_), [whole]) => self.half_of(whole),
            (Rule::Map(Value::Known(function), _), [source, dtype])
                if &**function == "numpy.array" =>
            {
                match dtype {
                    Value::None => self.half_of(source),
                    Value::Known(name) | Value::Text(name) => {
                        match RealType::from_name(name.rsplit('.').next()?)? {
                            RealType::Half(half) => Some(half),
                            RealType::Scalar(_) => None,
                        }
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Records what a new array holds.
    pub fn note_element_type(&mut self, array: ArrayId, ty: RealType) {
        if let RealType::Half(half) = ty {
            self.halves.insert(array, half);
        }
    }

    /// The type that a load from an array gives.
    pub fn loaded_type(&self, array: ArrayId) -> Scalar {
        self.half_in(array).map_or(self.ir.kernel.arrays[array].element, |_| Scalar::F32)
    }

    /// The number that an array's element stands for.
    pub fn decoded(&mut self, array: ArrayId, element: ExprId) -> Outcome<ExprId> {
        self.half_in(array).map_or(Ok(element), |half| self.value_of_bits(half, element))
    }

    /// The element that a store of a number leaves in an array.
    pub fn encoded(&mut self, array: ArrayId, number: ExprId) -> Outcome<ExprId> {
        let number = match self.half_in(array) {
            Some(half) => self.nearest_bits(half, number)?,
            None => number,
        };
        Ok(self.cast(number, self.ir.kernel.arrays[array].element))
    }

    /// `np.float16(value)`, as a float32.
    pub fn rounded_to_half(&mut self, half: Half, value: &Value) -> Outcome<Value> {
        let number = self.number(value)?.expr;
        let bits = self.nearest_bits(half, number)?;
        Ok(Num::new(self.value_of_bits(half, bits)?, false).into())
    }

    fn value_of_bits(&mut self, half: Half, bits: ExprId) -> Outcome<ExprId> {
        let bits = self.cast(bits, Scalar::U32);
        self.builtin(&format!("from_{}", half.name()), &[bits])
    }

    /// A float64 is rounded only once, though it passes through float32.
    fn nearest_bits(&mut self, half: Half, mut number: ExprId) -> Outcome<ExprId> {
        let exprs = &self.ir.kernel.exprs;
        let is_float32 = (exprs.as_const(number))
            .is_some_and(|constant| constant.cast(Scalar::F32).as_f64() == constant.as_f64());
        if exprs.ty(number) == Scalar::F64 && !is_float32 {
            number = self.builtin("round_to_odd", &[number])?;
        }
        let number = self.retyped(Num::new(number, false), Type::strong(Scalar::F32)).expr;
        self.builtin(&format!("to_{}", half.name()), &[number])
    }

    /// An atomic with float32 operands on a 16-bit float. Gives the old value.
    ///
    /// It retries a compare-and-exchange of the bits, so that NaN and the zeros are no special cases.
    pub fn atomic_on_half(&mut self, view: &View, op: AtomicOp, value: ExprId) -> Outcome<Value> {
        let value = self.ir.keep(value);
        self.access(view, &mut |this, element| {
            let array = element.array;
            let (guess, zero) =
                (this.ir.kernel.add_local("old", Scalar::U16), this.ir.constant(Scalar::U16, 0));
            this.ir.emit(StmtKind::Assign { local: guess, value: zero });
            let expected = this.ir.kernel.read(guess);
            let old = this.decoded(array, expected)?;
            let new = match op {
                AtomicOp::Read => old,
                AtomicOp::Exchange => value,
                AtomicOp::Update(op) => this.ir.op(op, old, value),
                AtomicOp::CompareExchange { expected } => {
                    let is_expected = this.ir.op(BinaryOp::Eq, old, expected);
                    this.ir.exprs().select(is_expected, value, old)
                }
            };
            let (value, exit) = (this.encoded(array, new)?, this.ir.kernel.exits.push(Exit));
            let (body, ()) = this.capture(|this| {
                let op = AtomicOp::CompareExchange { expected };
                let seen = this.ir.define("seen", Scalar::U16, |seen| StmtKind::Atomic {
                    op,
                    element,
                    value,
                    old: Some(seen),
                });
                let condition = this.ir.op(BinaryOp::Eq, seen, expected);
                let (then, ()) = this.capture(|this| this.ir.emit(StmtKind::Exit(exit)));
                this.ir.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
                this.ir.emit(StmtKind::Assign { local: guess, value: seen });
            });
            this.ir.emit(StmtKind::Loop { exit, body });
            Ok(Num::new(this.ir.keep(old), false).into())
        })
    }
}
