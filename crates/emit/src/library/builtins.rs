//! The C for the built-ins that OpenCL lacks, or has with another meaning.

use granum_ir::{BuiltinId, Scalar};
use granum_launch::Target;

use super::Code::{self, Body, Native, ScalarBody};

/// OpenCL's integer `abs` is avoided: PoCL takes it to be undefined for the least value.
pub(super) fn code(builtin: BuiltinId, ty: Scalar) -> Code {
    match (builtin.row().name, ty.is_float()) {
        ("abs", true) => Body("return fabs(a);"),
        ("abs", false) => Body("return a < ($T)0 ? as_$T(($U)-as_$U(a)) : a;"),
        ("ceil" | "floor" | "trunc", false) => Body("return a;"),
        ("fmax", false) => Body("return max(a, b);"),
        ("fmin", false) => Body("return min(a, b);"),
        ("fmod", false) => {
            Body("return a % (b == ($T)0 || (b < ($T)0 && b == ($T)-1) ? ($T)1 : b);")
        }
        ("float_fmod", _) => Native("fmod"),
        ("remainder", _) => ScalarBody("return remainder(a, b);"),
        ("maximum", _) => Body("return a > b || a != a ? a : b;"),
        ("minimum", _) => Body("return a < b || a != a ? a : b;"),
        ("sign", _) => Body("return a > ($T)0 ? ($T)1 : a < ($T)0 ? ($T)-1 : a == a ? ($T)0 : a;"),
        ("heaviside", _) => Body("return a > ($T)0 ? ($T)1 : a < ($T)0 ? ($T)0 : a == a ? b : a;"),
        ("logaddexp", _) => Body("return fmax(a, b) + log1p(a == b ? ($T)1 : exp(-fabs(a - b)));"),
        ("logaddexp2", _) => {
            Body("return fmax(a, b) + (a == b ? ($T)1 : log1p(exp2(-fabs(a - b))) / log(($T)2));")
        }
        ("gcd", _) => ScalarBody(
            "$U x = a < 0 ? -($U)a : a, y = b < 0 ? -($U)b : b;\n\
             while (y) { $U r = x % y; x = y; y = r; }\nreturn x;",
        ),
        ("bit_count", _) => Body("return popcount(($T)(a < ($T)0 ? as_$T(($U)-as_$U(a)) : a));"),
        ("from_float16", _) => Body(FROM_FLOAT16),
        ("to_float16", _) => Body(TO_FLOAT16),
        ("from_bfloat16", _) => Body("return as_$F(a << 16);"),
        ("to_bfloat16", _) => Body(TO_BFLOAT16),
        ("round_to_odd", _) => Body(ROUND_TO_ODD),
        ("stop_gradient", _) => Body("return a;"),
        (name, _) => Native(name),
    }
}

/// Whether a CPU gives a built-in the same bits in a scalar and in every width of vector. A
/// driver's own versions may round differently; the other functions are exact, or granum's own.
pub fn is_reproducible(name: &str, target: &Target) -> bool {
    let is_the_drivers = ["lgamma", "logaddexp2", "tgamma"].contains(&name)
        || (name == "log10" && !target.has_float64);
    !(target.has_vector_math && is_the_drivers)
}

/// The value of a float16's bits. No step has a subnormal float32, which a device may flush to
/// zero.
const FROM_FLOAT16: &str = "\
const $T rebiased = ((a & 0x7fffu) << 13) + 0x38000000u;
const $T subnormal = as_$T(as_$F(rebiased + 0x800000u) - 0x1p-14f);
const $T finite = rebiased < 0x38800000u ? subnormal : rebiased;
return as_$F((rebiased < 0x47800000u ? finite : rebiased + 0x38000000u) | (a & 0x8000u) << 16);";

/// The bits of the nearest float16, ties to even. A NaN keeps the top of its payload.
///
/// Floats near 0.5 are as far apart as subnormal float16s, so adding 0.5 rounds to one of those.
const TO_FLOAT16: &str = "\
const $U size = as_$U(a) & 0x7fffffffu, top = size >> 13;
const $U subnormal = as_$U(as_$T(size) + 0.5f) - 0x3f000000u;
const $U normal = (size - 0x38000000u + 0xfffu + (top & 1u)) >> 13;
const $U finite = size < 0x38800000u ? subnormal : min(normal, ($U)0x7c00u);
return (size > 0x7f800000u ? max(top & 0x7fffu, ($U)0x7c01u) : finite) | (as_$U(a) >> 16 & 0x8000u);";

/// As [`TO_FLOAT16`], for a bfloat16, which is the upper half of a float32.
const TO_BFLOAT16: &str = "\
const $U bits = as_$U(a), top = bits >> 16;
const $U quiet = (top & 0x7fu) == 0u ? top | 0x40u : top;
return (bits & 0x7fffffffu) > 0x7f800000u ? quiet : (bits + 0x7fffu + (top & 1u)) >> 16;";

/// Cuts a float64 to 13 binary digits, and sets the last one if any were lost. Rounding the result
/// to at most 11 digits then gives what rounding the argument would (Boldo and Melquiond, 2008). So
/// few digits fit even the subnormal float32s in bfloat16's range. A float32 stays as it is.
const ROUND_TO_ODD: &str = "\
const $U bits = as_$U(a), lost = ($U)(sizeof($S) == 8 ? 0xffffffffffUL : 0);
return as_$T((bits | ((bits & lost) + lost)) & ~lost);";
