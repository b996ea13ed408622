//! Python's operators, where C has none or a slower or undefined one.

use granum_ir::Scalar;
use granum_ir::low::{Divisor, Op};

use super::Code::{self, Body, Native, ScalarBody};

/// The name and code of a power that a square root gives far sooner than `pow` does.
pub(super) fn half_power(halves: i8) -> (&'static str, Code) {
    macro_rules! of_root {
        ($value:literal) => {
            // A power of -inf or -0 is that of inf or 0.
            Body(concat!("a = a == ($T)-INFINITY ? -a : a + ($T)0;\nreturn ", $value, ";"))
        };
    }
    match halves {
        3 => ("three_halves", of_root!("a * sqrt(a)")),
        5 => ("five_halves", of_root!("a * a * sqrt(a)")),
        -1 => ("over_half", of_root!("($T)1 / sqrt(a)")),
        -3 => ("over_three_halves", of_root!("($T)1 / (a * sqrt(a))")),
        _ => ("over_five_halves", of_root!("($T)1 / (a * a * sqrt(a))")),
    }
}

/// The name and code of an operator that C lacks or leaves undefined for some operands.
pub(super) fn operator(op: Op, ty: Scalar) -> Option<(&'static str, Code)> {
    Some(match op {
        Op::Lesser => ("lesser", Body("return b < a ? b : a;")),
        Op::Greater => ("greater", Body("return b > a ? b : a;")),
        Op::Pow if ty.is_float() => ("pow", Native("pow")),
        Op::Pow => ("power", ScalarBody(POWER)),
        Op::Mod(_) if ty.is_float() => ("modulo", Body(FLOAT_MODULO)),
        Op::Mod(Divisor::PositiveConstant) => ("modulo_positive", Body(POSITIVE_MODULO)),
        Op::Mod(_) if ty.is_unsigned() => ("modulo", ScalarBody("return b ? a % b : 0;")),
        Op::Mod(Divisor::Constant) => ("modulo_constant", ScalarBody(CONSTANT_MODULO)),
        Op::Mod(_) => ("modulo", ScalarBody(MODULO)),
        Op::FloorDiv(_) if ty.is_float() => ("floor_divide", Body(FLOAT_QUOTIENT)),
        Op::FloorDiv(Divisor::PositiveConstant) => {
            ("floor_divide_positive", Body(POSITIVE_QUOTIENT))
        }
        Op::FloorDiv(_) if ty.is_unsigned() => {
            ("floor_divide", ScalarBody("return b ? a / b : 0;"))
        }
        Op::FloorDiv(_) => ("floor_divide", ScalarBody(QUOTIENT)),
        Op::UnboundedShl => ("shift_left", Body(SHIFT_LEFT)),
        Op::UnboundedShr => ("shift_right", Body(SHIFT_RIGHT)),
        _ => return None,
    })
}

const POWER: &str = "\
ulong result = 1, base = a;
for (; b > 0; b >>= 1, base *= base) {\nif (b & 1) result *= base;\n}
return result;";

const FLOAT_MODULO: &str = "\
$T rest = fmod(a, b);
return rest == ($T)0 ? copysign(($T)0, b) : (rest < ($T)0) != (b < ($T)0) ? rest + b : rest;";

const FLOAT_QUOTIENT: &str = "\
$T rest = fmod(a, b), quotient = (a - rest) / b;
quotient = rint(rest != ($T)0 && (rest < ($T)0) != (b < ($T)0) ? quotient - ($T)1 : quotient);
return b == ($T)0 ? a / b : quotient == ($T)0 ? copysign(($T)0, a / b) : quotient;";

// A compiler multiplies in place of dividing by a constant, in lanes too.
const POSITIVE_MODULO: &str = "$T rest = a % b;\nreturn rest < ($T)0 ? ($T)(rest + b) : rest;";
const POSITIVE_QUOTIENT: &str =
    "$T sign = a < ($T)0 ? ($T)-1 : ($T)0;\nreturn ($T)(a ^ sign) / b ^ sign;";

const CONSTANT_MODULO: &str = "\
$T rest = b == 0 || b == -1 ? 0 : a % b;
return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;";

/// A periodic index is nearly always within one period of its range, and needs no division.
const MODULO: &str = "\
if (b > 0 && a >= 0 && a - b < b) return a < b ? a : a - b;
$T rest = b == 0 || b == -1 ? 0 : a % b;
return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;";

const QUOTIENT: &str = "\
if (b == 0 || b == -1) return b ? -($U)a : 0;
return a / b - (a % b != 0 && (a < 0) != (b < 0));";

const SHIFT_LEFT: &str =
    "return as_$U(b) < ($U)(8 * sizeof($S)) ? as_$T(($U)(as_$U(a) << as_$U(b))) : ($T)0;";
const SHIFT_RIGHT: &str =
    "return as_$U(b) < ($U)(8 * sizeof($S)) ? ($T)(a >> b) : a < ($T)0 ? ($T)-1 : ($T)0;";
