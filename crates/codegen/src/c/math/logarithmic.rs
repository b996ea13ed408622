//! The logarithm, the functions that follow from it, and powers.

use super::Terms;
use super::tables::{EXP, LN_2, LOG, LOG_TAIL};

impl Terms {
    /// Statements that give `k` and `f` with `x = 2^k (1 + f)`, where `1 + f` lies between the roots
    /// of a half and two.
    fn split_log(&self, x: &str) -> String {
        let (rounder, bits) = (self.rounder(), self.fraction_bits());
        let least = self.number(self.pick((f64::MIN_POSITIVE, f32::MIN_POSITIVE.into())));
        format!(
            "const $T normal = {x} < {least} ? {x} * {} : {x};\n\
             const $U power = as_$U(as_$I(as_$U(normal) - as_$U({})) >> {bits});\n\
             const $T k = as_$T(as_$U({rounder}) + power) - ({x} < {least} ? {rounder} + ($T)64 : {rounder});\n\
             const $T f = as_$T(as_$U(normal) - (power << {bits})) - ($T)1;\n",
            self.number(2_f64.powi(64)),
            self.number(std::f64::consts::FRAC_1_SQRT_2),
        )
    }

    fn ln_2(&self) -> [String; 2] {
        [0, 1].map(|part| self.number(self.pick(LN_2)[part]))
    }

    pub fn log(&self) -> String {
        let [ln2_high, ln2_low] = self.ln_2();
        format!(
            "{}const $T s = f / (f + ($T)2), z = s * s;\n\
             const $T result = k * {ln2_high} + (f - (s * (f - z * {}) - k * {ln2_low}));\n\
             return a > ($T)0 ? (a < ($T)INFINITY ? result : a) : a == ($T)0 ? ($T)-INFINITY : ($T)NAN;",
            self.split_log("a"),
            self.polynomial(LOG, "z"),
        )
    }

    /// The second term makes up for the rounding of `1 + a`.
    pub fn log1p(&self, log: &str) -> String {
        format!(
            "const $T sum = a + ($T)1, rough = {log}(sum);\n\
             return a == ($T)0 ? a : fabs(rough) < ($T)32 ? rough + (a - (sum - ($T)1)) / sum : rough;"
        )
    }

    /// The inverse hyperbolic sine or cosine of `x`, which is `log1p(near)` unless squares overflow.
    fn area(&self, log1p: &str, near: &str) -> String {
        let (limit, ln_2) = (self.number(2_f64.powi(60)), self.number(std::f64::consts::LN_2));
        format!("{log1p}(x > {limit} ? x : {near}) + (x > {limit} ? {ln_2} : ($T)0)")
    }

    pub fn asinh(&self, log1p: &str) -> String {
        let area = self.area(log1p, "x + x * x / (($T)1 + sqrt(($T)1 + x * x))");
        format!("const $T x = fabs(a);\nreturn copysign({area}, a);")
    }

    pub fn acosh(&self, log1p: &str) -> String {
        let area = self.area(log1p, "x + sqrt(x * x + (x + x))");
        format!("const $T x = a - ($T)1;\nreturn x < ($T)0 ? ($T)NAN : {area};")
    }

    pub fn atanh(&self, log1p: &str) -> String {
        format!(
            "const $T x = fabs(a);\nreturn copysign(($T)0.5f * {log1p}((x + x) / (($T)1 - x)), a);"
        )
    }

    /// Statements that give `size`, which is `x` to the power `b`, in float64.
    ///
    /// Each value comes with the error of its rounding, as `_low`, since the exponential magnifies
    /// it up to 700 times. So a power that a float can hold comes out exactly.
    pub fn double_power(&self) -> String {
        let [ln2_high, ln2_low] = self.ln_2();
        let two_thirds = 2.0 / 3.0;
        let [third, third_low] =
            [two_thirds, f64::mul_add(-two_thirds, 3.0, 2.0) / 3.0].map(|part| self.number(part));
        format!(
            "{}const $T d = f + ($T)2, inverse = ($T)1 / d, s = f * inverse;\n\
             const $T s_low = (fma(-s, d, f) - s * (f - (d - ($T)2))) * inverse;\n\
             const $T z = s * s, cube = z * s, term = cube * {third};\n\
             const $T cube_low = fma(z, s, -cube) + fma(s, s, -z) * s + ($T)3 * z * s_low;\n\
             const $T term_low = fma(cube, {third}, -term) + cube_low * {third} + cube * {third_low};\n\
             const $T twos = k * {ln2_high}, first = twos + (s + s), second = first + term;\n\
             const $T rest = cube * z * {} + (term_low + (s_low + s_low) + k * {ln2_low})\n\
             + (twos - first + (s + s) + (first - second + term));\n\
             const $T ln = second + rest, y = b * ln;\n\
             const $T y_low = fabs(y) < ($T)800 ? fma(b, ln, -y) + b * (second - ln + rest) : ($T)0;\n\
             {}const $T head = r - n * {ln2_high}, tail = y_low - n * {ln2_low};\n\
             r = head + tail;\n\
             const $T r_low = head - r + tail, sum = r + ($T)1;\n\
             const $T size = {};\n",
            self.split_log("x"),
            self.polynomial(LOG_TAIL, "z"),
            self.split_exp("y"),
            self.scaled(&format!(
                "sum + ({} * (r * r) + (r_low * sum + (($T)1 - sum + r)))",
                self.polynomial(EXP, "r")
            )),
        )
    }

    /// `size` holds the statements that give the result's size from `x = |a|`.
    pub fn pow(&self, size: &str, far: &str) -> String {
        let is_usual = "x < ($T)INFINITY && fabs(b) < ($T)INFINITY && (x > ($T)0 || b > ($T)0)";
        format!(
            "const $T x = fabs(a);\n{size}\
             const $T halved = b * ($T)0.5f, positive = x == ($T)0 ? x : size;\n\
             $T result = rint(b) != b ? (a < ($T)0 ? ($T)NAN : positive)\n\
             : rint(halved) != halved ? copysign(positive, a) : positive;\n{}\nreturn result;",
            self.fall_back(&format!("!({is_usual})"), far, &["a", "b"]),
        )
    }
}
