//! Whether a lane gets the bits that scalar code gets, and how to make it so where it must.

use granum_ir::{Expr, Stmt};

use super::helpers::PARAMETERS;
use super::{CType, MOST_STANDARD_LANES, Printer};
use crate::Schedule;

/// Where a driver's versions for scalars and for each width of vector may round differently. The
/// other functions are exact, or granum's own.
const UNSTEADY: [&str; 3] = ["lgamma", "logaddexp2", "tgamma"];

impl Printer<'_> {
    fn is_unsteady(&self, function: &str) -> bool {
        let needs_float64 = function == "log10" && !self.target.has_float64;
        self.target.has_vector_math && (needs_float64 || UNSTEADY.contains(&function))
    }

    /// Whether a block gives the same bits in a lane as in scalar code.
    pub fn is_steady(&self, block: &[Stmt]) -> bool {
        let (exprs, mut is_steady) = (&self.kernel.exprs, !self.kernel.options.fastmath);
        granum_ir::walk(block, &mut |stmt| {
            for operand in stmt.operands() {
                exprs.walk(operand, &mut |part| {
                    if let Expr::Call(builtin, _) = exprs[part] {
                        is_steady &= !self.is_unsteady(builtin.row().name);
                    }
                });
            }
        });
        is_steady
    }

    /// The lanes that a function must be called with. Without contraction, a result may not depend
    /// on how its loop was vectorised, so the driver's functions always get one full register.
    pub(super) fn lanes_for(&self, stem: &str, ty: CType) -> usize {
        let is_fixed = !self.kernel.options.contract
            && self.variant.schedule == Schedule::Cpu
            && self.is_unsteady(stem);
        match is_fixed {
            true => (self.target.vector_bytes / ty.scalar.bytes()).clamp(2, MOST_STANDARD_LANES),
            false => ty.lanes,
        }
    }

    /// Defines a function on `ty` from `full`, its version for more `lanes`.
    pub(super) fn by_padding(
        &mut self,
        stem: &str,
        full: &str,
        ty: CType,
        lanes: usize,
        arity: usize,
    ) -> String {
        let padded = |name| {
            format!("({})({})", CType { lanes, ..ty }, vec![name; lanes / ty.lanes].join(", "))
        };
        let arguments: Vec<_> = PARAMETERS[..arity].iter().copied().map(padded).collect();
        let first: String = (0..ty.lanes).map(|lane| format!("{lane:x}")).collect();
        self.function(
            stem,
            ty,
            ty,
            arity,
            &format!("return {full}({}).s{first};", arguments.join(", ")),
        )
    }
}
