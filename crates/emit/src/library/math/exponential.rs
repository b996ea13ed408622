//! The exponential, and the functions that follow from it.

use super::Terms;
use super::tables::{ERF, ERFC, ERFC_SCALED, EXP, LN_2, TANH};

impl Terms {
    /// Statements that give `r` and `n` with `exp(x) = 2^n exp(r)`, and `biased`, which is `n` and
    /// twice the exponent's bias. Below `low`, `x` counts as `low`.
    fn split_exponent(&self, x: &str, low: (f64, f64)) -> String {
        let [low, high] = [low, (710.0, 89.0)].map(|limit| self.number(self.pick(limit)));
        let (rounder, bias) = (self.rounder(), self.pick((1023, 127)));
        format!(
            "$T r = {low} > {x} ? {low} : {x};\nr = {high} < r ? {high} : r;\n\
             const $T whole = r * {} + {rounder}, n = whole - {rounder};\n\
             const $U biased = as_$U(whole) - as_$U({rounder}) + 2 * {bias};\n",
            self.number(std::f64::consts::LOG2_E),
        )
    }

    /// As `split_exponent`, for every result that is not zero.
    pub fn split_exp(&self, x: &str) -> String {
        self.split_exponent(x, (-746.0, -104.0))
    }

    /// `value * 2^n`, in two halves, so that subnormal and infinite results round properly.
    pub fn scaled(&self, value: &str) -> String {
        let bits = self.fraction_bits();
        format!(
            "({value}) * as_$T(biased >> 1 << {bits}) * as_$T((biased - (biased >> 1)) << {bits})"
        )
    }

    pub fn exp(&self) -> String {
        let near_one = format!("{} * (r * r) + r + ($T)1", self.polynomial(EXP, "r"));
        format!("{}{}return {};", self.split_exp("a"), self.reduce(LN_2), self.scaled(&near_one))
    }

    pub fn exp2(&self) -> String {
        let [low, high] = [(-1076.0, -151.0), (1025.0, 129.0)].map(|it| self.number(self.pick(it)));
        let (rounder, bias) = (self.rounder(), self.pick((1023, 127)));
        format!(
            "$T x = {low} > a ? {low} : a;\nx = {high} < x ? {high} : x;\n\
             const $T whole = x + {rounder}, r = (x - (whole - {rounder})) * {};\n\
             const $U biased = as_$U(whole) - as_$U({rounder}) + 2 * {bias};\nreturn {};",
            self.number(std::f64::consts::LN_2),
            self.scaled(&format!("{} * (r * r) + r + ($T)1", self.polynomial(EXP, "r"))),
        )
    }

    /// `2^n` itself may overflow where the result does not.
    pub fn expm1(&self) -> String {
        format!(
            "{}{}const $T near = {} * (r * r) + r, scale = as_$T((biased - {}) << {});\n\
             return a == ($T)0 ? a : n == ($T)0 ? near : (scale * near + (scale - ($T)0.5f)) * ($T)2;",
            self.split_exponent("a", (-40.0, -20.0)),
            self.reduce(LN_2),
            self.polynomial(EXP, "r"),
            self.pick((1024, 128)),
            self.fraction_bits(),
        )
    }

    /// `near` gives the result from `e = function(|a|)`. Where that would overflow, the result is
    /// half the square of the same at half the argument.
    fn hyperbolic(&self, function: &str, near: &str) -> String {
        let limit = self.number(self.pick((700.0, 80.0)));
        format!(
            "const $T x = fabs(a), e = {function}(x > {limit} ? x * ($T)0.5f : x);\n\
             const $T result = x > {limit} ? ($T)0.5f * e * e : ($T)0.5f * ({near});\n"
        )
    }

    pub fn sinh(&self, expm1: &str) -> String {
        self.hyperbolic(expm1, "e + e / (e + ($T)1)") + "return copysign(result, a);"
    }

    pub fn cosh(&self, exp: &str) -> String {
        self.hyperbolic(exp, "e + ($T)1 / e") + "return result;"
    }

    pub fn erf(&self, exp: &str) -> String {
        format!(
            "const $T x = ($T)6 < fabs(a) ? ($T)6 : fabs(a), z = x * x, t = ($T)1 / (x + ($T)2) - {};\n\
             return copysign(x < ($T)1 ? x * {} : ($T)1 - {exp}(-z) * {}, a);",
            self.number(0.2),
            self.polynomial(ERF, "z"),
            self.polynomial(ERFC, "t"),
        )
    }

    /// The exponential would magnify the rounding of `x²`, so that is taken out again.
    pub fn erfc(&self, exp: &str) -> String {
        let limit = self.number(27.3);
        format!(
            "const $T x = {limit} < fabs(a) ? {limit} : fabs(a), z = x * x, t = (x - ($T)4) / (x + ($T)4);\n\
             const $T scaled = {} / (x + x + ($T)1);\n\
             const $T tail = (scaled - scaled * fma(x, x, -z)) * {exp}(-z);\n\
             return a == ($T)0 ? ($T)1 : a < ($T)0 ? ($T)2 - tail : tail;",
            self.polynomial(ERFC_SCALED, "t"),
        )
    }

    pub fn tanh(&self, exp: &str) -> String {
        format!(
            "const $T x = fabs(a), z = x * x;\n\
             return copysign(x < ($T)0.5f ? x * z * {} + x : ($T)1 - ($T)2 / ({exp}(x + x) + ($T)1), a);",
            self.polynomial(TANH, "z"),
        )
    }
}
