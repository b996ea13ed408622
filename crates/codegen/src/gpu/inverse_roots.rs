//! With `fastmath`, dividing by a square root needs no division at all.

use granum_ir::{BinaryOp, Block, BuiltinId, Expr, ExprId, Exprs, Kernel};
use granum_passes::Definitions;

use super::accumulator_locals;
use super::quotients::radicand;

/// Rewrites each division by a product of a square root and its square, in any number.
pub(super) fn replace_divisions(kernel: &mut Kernel, body: &mut Block) {
    let Some(rsqrt) = BuiltinId::named("rsqrt") else { return };
    let definitions = Definitions::of(body, &accumulator_locals(&kernel.accumulators));
    granum_passes::rewrite(kernel, body, &mut |exprs, id| {
        let Expr::Binary(BinaryOp::Div, mut result, divisor) = exprs[id] else { return id };
        let mut factors = Vec::new();
        list_factors(exprs, &definitions, divisor, &mut factors);
        let Some(square) = factors.iter().find_map(|&factor| radicand(exprs, factor)) else {
            return id;
        };
        let inverse = exprs.call(rsqrt, &[square]);
        for factor in factors {
            let (op, operand) = match radicand(exprs, factor) {
                Some(same) if same == square => (BinaryOp::Mul, inverse),
                _ if factor == square => {
                    (BinaryOp::Mul, exprs.binary(BinaryOp::Mul, inverse, inverse))
                }
                _ => return id,
            };
            result = exprs.binary(op, result, operand);
        }
        result
    });
}

fn list_factors(exprs: &Exprs, definitions: &Definitions, id: ExprId, all: &mut Vec<ExprId>) {
    const MOST_FACTORS: usize = 8;
    let value = exprs.as_local(id).and_then(|local| definitions.value(exprs, local)).unwrap_or(id);
    match exprs[value] {
        Expr::Binary(BinaryOp::Mul, a, b) if all.len() < MOST_FACTORS => {
            [a, b].into_iter().for_each(|part| list_factors(exprs, definitions, part, all));
        }
        _ => all.push(if radicand(exprs, value).is_some() { value } else { id }),
    }
}
