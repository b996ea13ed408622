//! granum's own versions of the commonest math functions, for CPUs.
//!
//! Drivers' vector versions are calls at best and a loop over lanes at worst, and round differently
//! from their scalar ones. These inline, have no branch on the common path, and give the same bits
//! in a lane as in scalar code. They are right with or without fused multiply-add.
//!
//! Each polynomial is a weighted least-squares fit at Chebyshev nodes, computed in 90 digits. Its
//! comment names the function and the interval; its error is under a third of the type's epsilon.

use granum_ir::{Const, Scalar};

use super::{CType, Printer, literal};

/// A list of numbers for float64, and one for float32.
type Table = (&'static [f64], &'static [f64]);

/// `(exp(r) - 1 - r) / r²` for `|r| ≤ ln(2) / 2`.
#[rustfmt::skip]
const EXP: Table = (
    &[0.5000000000000013, 0.16666666666666685, 0.04166666666651065, 0.008333333333316192, 0.0013888888948140666,
      0.00019841269898232815, 2.4801488859101368e-5, 2.7557233186138298e-6, 2.7631647037968626e-7, 2.5112575199224824e-8],
    &[0.5, 0.16666515, 0.04166626, 0.008369223, 0.0013946561],
);
/// `(2 atanh(s) / s - 2) / s²` in `s²`, for `s² ≤ 0.02944`.
#[rustfmt::skip]
const LOG: Table = (
    &[0.6666666666666736, 0.39999999999404734, 0.28571428744221256, 0.22222198410073607, 0.18183571891070066,
      0.15313874267980657, 0.14797580678663666],
    &[0.66666776, 0.39977342, 0.2987622],
);
/// `(sin(r) / r - 1) / r²` in `r²`, for `r² ≤ 2.47`.
#[rustfmt::skip]
const SIN: Table = (
    &[-0.16666666666666666, 0.008333333333333208, -0.00019841269841214184, 2.7557319211959088e-6, -2.5052106945341552e-8,
      1.605894321928052e-10, -7.643079609062675e-13, 2.7220697360510733e-15],
    &[-0.1666666, 0.008333083, -0.00019810809, 2.6083028e-6],
);
/// `erf(x) / x` in `x²`, for `|x| ≤ 1`.
#[rustfmt::skip]
const ERF: Table = (
    &[std::f64::consts::FRAC_2_SQRT_PI, -0.37612638903183543, 0.1128379167094513, -0.026866170643256995, 0.005223977607269946,
      -0.0008548325982543225, 0.00012055295112667001, -1.4924740785377576e-5, 1.6447471190594618e-6,
      -1.6208829856810202e-7, 1.3721520406351094e-8, -7.798543850549947e-10],
    &[std::f64::consts::FRAC_2_SQRT_PI, -0.3761235, 0.112803645, -0.026716385, 0.0049232775, -0.0005654106],
);
/// `erfc(x) exp(x²)` in `1 / (x + 2) - 0.2`, for `1 ≤ x ≤ 6`.
#[rustfmt::skip]
const ERFC: Table = (
    &[0.17900115118138646, 1.3593065001802431, 3.131199473979919, 4.696452414032559, 2.549570921530467, -5.337071139886029,
      -8.402655542287741, 10.683820383539095, 23.71166893517882, -38.97819620589308, -67.48239550009535,
      239.04670114080434, -212.30809713943927],
    &[0.17900121, 1.3592955, 3.131839, 4.679084, 2.8037755, -7.3909874],
);
/// `(tanh(x) / x - 1) / x²` in `x²`, for `|x| ≤ 0.5`.
#[rustfmt::skip]
const TANH: Table = (
    &[-0.3333333333333316, 0.13333333333299915, -0.05396825394575727, 0.021869487783081135, -0.00886322099055298,
      0.003591953638215406, -0.0014544883916415392, 0.0005832996872409513, -0.00021783079014437703, 5.6801393819045294e-5],
    &[-0.3333314, 0.13325822, -0.053042207, 0.017235477],
);
/// Constants as sums whose leading parts are short, so that their small multiples are exact.
const LN_2: Table =
    (&[0.6931471806019545, -4.2009150726810846e-11], &[0.693145751953125, 1.4286068203094173e-6]);
const PI: Table = (
    &[3.1415926534682512, 1.2154201012607932e-10, 4.044532497422333e-21, 1.69568553207378e-31],
    &[3.1416015625, -8.907169103622437e-6, -1.7412276065442711e-9, 1.2446744343793227e-13],
);

/// Writes the pieces of a function for one float type.
struct Terms(CType);

impl Terms {
    fn pick<T>(&self, (double, single): (T, T)) -> T {
        if self.0.scalar == Scalar::F64 { double } else { single }
    }

    fn number(&self, value: f64) -> String {
        format!("($T){}", literal(Const::float(self.0.scalar, value)))
    }

    fn fraction_bits(&self) -> i32 {
        self.pick((52, 23))
    }

    /// Adding this rounds to a whole number, which then stands in the low bits.
    fn rounder(&self) -> String {
        self.number(1.5 * 2_f64.powi(self.fraction_bits()))
    }

    /// Even and odd powers go in two chains, which halves the latency.
    fn polynomial(&self, table: Table, x: &str) -> String {
        let chain = |start: usize| {
            let terms =
                self.pick(table).iter().skip(start).step_by(2).rev().map(|&term| self.number(term));
            terms
                .reduce(|inner, term| format!("({inner} * ({x} * {x}) + {term})"))
                .unwrap_or_default()
        };
        format!("({} * {x} + {})", chain(1), chain(0))
    }

    /// Statements that take `n` times a constant from `r`.
    fn reduce(&self, constant: Table) -> String {
        self.pick(constant)
            .iter()
            .map(|&part| format!("r = r - n * {};\n", self.number(part)))
            .collect()
    }

    /// Statements that replace `result` by a call of `far` wherever `condition` holds.
    fn fall_back(&self, condition: &str, far: &str, arguments: &[&str]) -> String {
        if !self.0.is_vector() {
            return format!("if (RARE({condition})) result = {far}({});", arguments.join(", "));
        }
        format!(
            "const $I is_far = {condition};\nif (RARE(any(is_far))) {{\n#pragma unroll 1\n\
         for (int lane = 0; lane < {}; lane++) {{\n\
         if (is_far[lane]) result[lane] = {far}({}[lane]);\n}}\n}}",
            self.0.lanes,
            arguments.join("[lane], "),
        )
    }

    /// In PoCL 3.1's vector `fmod` one lane can spoil another's result, or never end.
    fn fmod(&self, far: &str) -> String {
        let limit = self.number(2_f64.powi(self.fraction_bits() - 1));
        let fallback =
            self.fall_back(&format!("!(quotient < {limit} && y < ($T)INFINITY)"), far, &["a", "b"]);
        format!(
            "const $T x = fabs(a), y = fabs(b), quotient = trunc(x / y), rest = fma(-quotient, y, x);\n\
         $T result = copysign(rest < ($T)0 ? rest + y : rest >= y ? rest - y : rest, a);\n\
         {fallback}\nreturn result;"
        )
    }

    fn exp(&self) -> String {
        let [low, high] =
            self.pick(([-746.0, 710.0], [-104.0, 89.0])).map(|limit| self.number(limit));
        let (rounder, bits, bias) = (self.rounder(), self.fraction_bits(), self.pick((1023, 127)));
        // The scale comes in two halves, so that subnormal and infinite results round properly.
        format!(
            "$T r = {low} > a ? {low} : a;\nr = {high} < r ? {high} : r;\n\
             const $T whole = r * {} + {rounder}, n = whole - {rounder};\n{}\
             const $U biased = as_$U(whole) - as_$U({rounder}) + 2 * {bias}, part = biased >> 1;\n\
             return ({} * (r * r) + r + ($T)1) * as_$T(part << {bits}) * as_$T((biased - part) << {bits});",
            self.number(std::f64::consts::LOG2_E),
            self.reduce(LN_2),
            self.polynomial(EXP, "r"),
        )
    }

    fn log(&self) -> String {
        let (rounder, bits) = (self.rounder(), self.fraction_bits());
        let least = self.number(self.pick((f64::MIN_POSITIVE, f32::MIN_POSITIVE.into())));
        let [ln2_high, ln2_low] = [0, 1].map(|part| self.number(self.pick(LN_2)[part]));
        // a = 2^n * (1 + f), with 1 + f between the roots of a half and two.
        format!(
            "const $T x = a < {least} ? a * {} : a;\n\
             const $U power = as_$U(as_$I(as_$U(x) - as_$U({})) >> {bits});\n\
             const $T n = as_$T(as_$U({rounder}) + power) - (a < {least} ? {rounder} + ($T)64 : {rounder});\n\
             const $T f = as_$T(as_$U(x) - (power << {bits})) - ($T)1, s = f / (f + ($T)2), z = s * s;\n\
             const $T result = n * {ln2_high} + (f - (s * (f - z * {}) - n * {ln2_low}));\n\
             return a > ($T)0 ? (a < ($T)INFINITY ? result : a) : a == ($T)0 ? ($T)-INFINITY : ($T)NAN;",
            self.number(2_f64.powi(64)),
            self.number(std::f64::consts::FRAC_1_SQRT_2),
            self.polynomial(LOG, "z"),
        )
    }

    /// `far` is the driver's scalar function, for arguments too large to reduce here.
    fn sine(&self, is_cosine: bool, far: &str) -> String {
        let (rounder, limit) = (self.rounder(), self.number(self.pick((1e6, 3e3))));
        let sign_bit = self.0.scalar.bits() - 1;
        let turns = format!("a * {}", self.number(std::f64::consts::FRAC_1_PI));
        let (whole, n) = match is_cosine {
            true => {
                (format!("{turns} + ($T)0.5f + {rounder}"), format!("whole - {rounder} - ($T)0.5f"))
            }
            false => (format!("{turns} + {rounder}"), format!("whole - {rounder}")),
        };
        let fallback = self.fall_back(&format!("fabs(a) > {limit}"), far, &["a"]);
        format!(
            "const $T whole = {whole}, n = {n};\n$T r = a;\n{}\
             const $T z = r * r, near = r * z * {} + r;\n\
             $T result = as_$T(as_$U(r == ($T)0 ? a : near) ^ as_$U(whole) << {sign_bit});\n{fallback}\nreturn result;",
            self.reduce(PI),
            self.polynomial(SIN, "z"),
        )
    }

    fn erf(&self, exp: &str) -> String {
        format!(
            "const $T x = ($T)6 < fabs(a) ? ($T)6 : fabs(a), z = x * x, t = ($T)1 / (x + ($T)2) - {};\n\
             return copysign(x < ($T)1 ? x * {} : ($T)1 - {exp}(-z) * {}, a);",
            self.number(0.2),
            self.polynomial(ERF, "z"),
            self.polynomial(ERFC, "t"),
        )
    }

    fn tanh(&self, exp: &str) -> String {
        format!(
            "const $T x = fabs(a), z = x * x;\n\
             return copysign(x < ($T)0.5f ? x * z * {} + x : ($T)1 - ($T)2 / ({exp}(x + x) + ($T)1), a);",
            self.polynomial(TANH, "z"),
        )
    }
}

impl Printer<'_> {
    /// The name of granum's own version of one of OpenCL's functions, if it is to be used.
    pub(super) fn own_math(&mut self, name: &str, ty: CType) -> Option<String> {
        if name == "fmod" && self.variant.schedule == crate::Schedule::Cpu {
            let far = self.far(name, ty, 2);
            return Some(self.function("exact_fmod", ty, ty, 2, &Terms(ty).fmod(&far)));
        }
        // Fast math would reorder the sums that reduce the argument.
        if self.variant.schedule != crate::Schedule::Cpu || self.kernel.options.fastmath {
            return None;
        }
        let terms = Terms(ty);
        let body = match name {
            "exp" => terms.exp(),
            "log" => terms.log(),
            "erf" => terms.erf(&self.own_math("exp", ty)?),
            "tanh" => terms.tanh(&self.own_math("exp", ty)?),
            "sin" | "cos" => terms.sine(name == "cos", &self.far(name, ty, 1)),
            _ => return None,
        };
        Some(self.function(name, ty, ty, 1, &format!("#pragma OPENCL FP_CONTRACT ON\n{body}")))
    }

    /// The driver's scalar function, kept out of line.
    fn far(&mut self, name: &str, ty: CType, arity: usize) -> String {
        let (lane, far) = (ty.lane(), format!("far_{name}_{}", ty.lane()));
        let names = &super::helpers::PARAMETERS[..arity];
        let parameters: Vec<_> = names.iter().map(|name| format!("{lane} {name}")).collect();
        self.define(&far, || {
            format!(
                "static __attribute__((noinline)) {lane} {far}({}) {{\nreturn {name}({});\n}}",
                parameters.join(", "),
                names.join(", ")
            )
        });
        far
    }
}
