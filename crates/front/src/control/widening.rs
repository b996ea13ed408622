//! The type of a place that holds a Python number on one path and a NumPy number on another.
//!
//! Usually that is NumPy's type, so that `s = 0.0; s += x[k]` stays in float32. But a float32 cannot
//! hold 1e300, nor a uint64 -1. Where such a number may arrive, the place is a float64 or an `int`.
//! To find out, the IR builder records where each local and list gets its values.

use granum_ir::{BinaryOp, Const, Expr, ExprId, Scalar, Storage};
use rustc_hash::FxHashSet;

use crate::state::builder::Source;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::Value;

/// Whether a float would overflow a float32 or lose digits to underflow, or an integer is negative.
fn is_out_of_range(number: Const) -> bool {
    number.as_int().map_or(number.exceeds_float32(), |integer| integer < 0)
}

impl Translator<'_, '_> {
    /// `ty`, unless a Python number among `values` may lie outside its range.
    pub fn holding(&mut self, ty: Type, values: &[&Value]) -> Type {
        let (python, wider) = match ty.scalar {
            Scalar::F32 => (Scalar::F64, Type::strong(Scalar::F64)),
            Scalar::U64 => (Scalar::I64, Type::INT),
            _ => return ty,
        };
        let mut sources = Vec::new();
        values.iter().for_each(|value| self.add_sources(value, python, &mut sources));
        if self.may_be_out_of_range(sources, python) { wider } else { ty }
    }

    fn add_sources(&self, value: &Value, scalar: Scalar, sources: &mut Vec<Source>) {
        match value {
            Value::Num(num) if self.ir.ty(num.expr) == scalar => {
                sources.push(Source::Expr(num.expr));
            }
            Value::View(view) if view.weak => {
                sources.extend(view.arrays().iter().copied().map(Source::Array));
            }
            Value::Group(_, parts) if value.deferred().is_none() => {
                parts.iter().for_each(|part| self.add_sources(part, scalar, sources));
            }
            _ => {}
        }
    }

    /// Follows floats through arithmetic, to constants and arguments. An integer must be a copy of
    /// a constant: any other negative one may be a hash that has wrapped, and means its 64 bits.
    fn may_be_out_of_range(&mut self, mut pending: Vec<Source>, scalar: Scalar) -> bool {
        let is_outlier = |number: &Const| number.ty() == scalar && is_out_of_range(*number);
        let mut seen = FxHashSet::default();
        while let Some(source) = pending.pop() {
            if !seen.insert(source) {
                continue;
            }
            pending.extend(self.ir.sources_of(source));
            let expr = match source {
                Source::Expr(expr) if self.ir.ty(expr) == scalar => expr,
                Source::Array(array) => match &self.ir.kernel.arrays[array].storage {
                    Storage::Constant { values, .. } if values.iter().any(is_outlier) => {
                        return true;
                    }
                    _ => continue,
                },
                _ => continue,
            };
            match &self.ir.kernel.exprs[expr] {
                Expr::Const(number) if is_outlier(number) => return true,
                Expr::Local(local) => pending.push(Source::Local(*local)),
                Expr::Input(input) if scalar.is_float() => {
                    let number = self.inputs.number_at(input.index());
                    if number.is_some_and(|number| self.host.resolver().exceeds_float32(number)) {
                        return true;
                    }
                }
                other if scalar.is_float() || matches!(other, Expr::Select(..)) => {
                    pending.extend(other.operands().into_iter().map(Source::Expr));
                }
                _ => {}
            }
        }
        false
    }

    /// Converts a number to the type of a join, on the paths where `is_taken`.
    pub fn cast_for_join(&mut self, number: ExprId, scalar: Scalar, is_taken: ExprId) -> ExprId {
        if (self.ir.ty(number), scalar) == (Scalar::U64, Scalar::I64) {
            let fits = self.ir.op_with(BinaryOp::Le, number, i64::MAX.into());
            let is_skipped = self.ir.exprs().not(is_taken);
            let holds = self.ir.op(BinaryOp::Or, is_skipped, fits);
            let text = "no integer type holds both this uint64 and a negative number; \
                        in place of -1, write np.uint64(2**64 - 1)";
            self.require(holds, "OverflowError", text, &[]);
        }
        self.cast(number, scalar)
    }
}
