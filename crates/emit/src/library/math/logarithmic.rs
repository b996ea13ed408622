//! The logarithm, the functions that follow from it, powers and roots.

use super::Terms;
use super::tables::{EXP, LN_2, LOG, LOG_TAIL};

impl Terms {
    /// Statements that give `k` and `f` with `x = 2^k (1 + f)`, where `1 + f` lies between the
    /// roots of a half and two.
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

    /// A logarithm, given its `value` for a positive finite `a`.
    fn with_edges(value: &str) -> String {
        format!(
            "const $T result = {value};\n\
             return a > ($T)0 ? (a < ($T)INFINITY ? result : a) : a == ($T)0 ? ($T)-INFINITY : ($T)NAN;"
        )
    }

    /// Statements that give `k`, `f` and `s`, and what `log(1 + f)` falls short of `f` by.
    fn log_series(&self) -> (String, String) {
        let statements = self.split_log("a") + "const $T s = f / (f + ($T)2), z = s * s;\n";
        (statements, format!("s * (f - z * {})", self.polynomial(LOG, "z")))
    }

    pub fn log(&self) -> String {
        let ([ln2_high, ln2_low], (series, short)) = (self.ln_2(), self.log_series());
        series + &Self::with_edges(&format!("k * {ln2_high} + (f - ({short} - k * {ln2_low}))"))
    }

    pub fn log2(&self) -> String {
        let ((series, short), scale) = (self.log_series(), self.number(std::f64::consts::LOG2_E));
        series + &Self::with_edges(&format!("(f - {short}) * {scale} + k"))
    }

    /// In float64. It is rounded only once, so that a power of ten gives a whole number.
    pub fn double_log10(&self) -> String {
        let [high, low] =
            [std::f64::consts::LOG10_E, 1.098319650216765e-17].map(|it| self.number(it));
        let value = format!("fma(ln, {high}, (second - ln + rest) * {high} + ln * {low})");
        format!("const $T x = a;\n{}{}", self.long_log(), Self::with_edges(&value))
    }

    /// One step of Newton's method, on an exact residual, makes a cube's root exact.
    pub fn cbrt(&self, exp: &str, log: &str, far: &str) -> String {
        let least = self.number(self.pick((1e-280, 1e-28)));
        let is_extreme = format!("x != ($T)0 && !(x > {least} && x < ($T)INFINITY)");
        format!(
            "const $T x = fabs(a), y = {exp}({log}(x) * {}), square = y * y;\n\
             const $T excess = fma(square, y, -x) + fma(y, y, -square) * y;\n\
             $T result = x == ($T)0 ? a : copysign(y - excess / (($T)3 * square), a);\n{}\nreturn result;",
            self.number(1.0 / 3.0),
            self.fall_back(&is_extreme, far, &["a"]),
        )
    }

    /// `far` serves where a square would overflow or lose digits.
    pub fn hypot(&self, far: &str) -> String {
        let [least, most] = [(1e-140, 1e-14), (1e150, 1e18)].map(|it| self.number(self.pick(it)));
        let is_extreme = format!("size != ($T)0 && !(size > {least} && size < {most})");
        format!(
            "const $T size = fabs(a) + fabs(b);\n$T result = sqrt(a * a + b * b);\n{}\nreturn result;",
            self.fall_back(&is_extreme, far, &["a", "b"]),
        )
    }

    /// The second term makes up for the rounding of `1 + a`.
    pub fn log1p(&self, log: &str) -> String {
        format!(
            "const $T sum = a + ($T)1, rough = {log}(sum);\n\
             return a == ($T)0 ? a : fabs(rough) < ($T)32 ? rough + (a - (sum - ($T)1)) / sum : rough;"
        )
    }

    /// The inverse hyperbolic sine or cosine of `x`, which is `log1p(near)` unless squares
    /// overflow.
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

    /// Statements that give `ln = log(x)` in float64, and its unrounded value as `second + rest`.
    /// Each value on the way comes with the error of its rounding, as `_low`.
    fn long_log(&self) -> String {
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
             const $T ln = second + rest;\n",
            self.split_log("x"),
            self.polynomial(LOG_TAIL, "z"),
        )
    }

    /// Statements that give `size`, which is `x` to the power `b`, in float64.
    ///
    /// The exponential magnifies the logarithm's error up to 700 times, so that is carried along.
    /// Then a power that a float can hold comes out exactly.
    pub fn double_power(&self) -> String {
        let [ln2_high, ln2_low] = self.ln_2();
        format!(
            "{}const $T y = b * ln;\n\
             const $T y_low = fabs(y) < ($T)800 ? fma(b, ln, -y) + b * (second - ln + rest) : ($T)0;\n\
             {}const $T head = r - n * {ln2_high}, tail = y_low - n * {ln2_low};\n\
             r = head + tail;\n\
             const $T r_low = head - r + tail, sum = r + ($T)1;\n\
             const $T size = {};\n",
            self.long_log(),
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
