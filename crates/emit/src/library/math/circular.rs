//! Sine, cosine and tangent, and their inverses.

use std::f64::consts::{FRAC_PI_4, SQRT_2};

use granum_ir::Scalar;

use super::Terms;
use super::tables::{ASIN, ATAN, PI, SIN};

impl Terms {
    /// Beyond this, `reduce` would lose digits.
    fn is_far_from_zero(&self) -> String {
        format!("fabs(a) > {}", self.number(self.pick((1e6, 3e3))))
    }

    /// `far` is the driver's scalar function, for arguments too large to reduce here.
    pub fn sine(&self, is_cosine: bool, far: &str) -> String {
        let rounder = self.rounder();
        let sign_bit = self.0.scalar.bits() - 1;
        let turns = format!("a * {}", self.number(std::f64::consts::FRAC_1_PI));
        let (whole, n) = match is_cosine {
            true => {
                (format!("{turns} + ($T)0.5f + {rounder}"), format!("whole - {rounder} - ($T)0.5f"))
            }
            false => (format!("{turns} + {rounder}"), format!("whole - {rounder}")),
        };
        let fallback = self.fall_back(&self.is_far_from_zero(), far, &["a"]);
        format!(
            "const $T whole = {whole}, n = {n};\n$T r = a;\n{}\
             const $T z = r * r, near = r * z * {} + r;\n\
             $T result = as_$T(as_$U(r == ($T)0 ? a : near) ^ as_$U(whole) << {sign_bit});\n{fallback}\nreturn result;",
            self.reduce(PI),
            self.polynomial(SIN, "z"),
        )
    }

    /// Within an eighth of a turn, the cosine follows from the sine with no loss.
    pub fn tan(&self, far: &str) -> String {
        let rounder = self.rounder();
        format!(
            "const $T whole = a * {} + {rounder}, n = (whole - {rounder}) * ($T)0.5f;\n$T r = a;\n{}\
             const $T z = r * r, s = r * z * {} + r, c = sqrt(($T)1 - s * s);\n\
             const $U odd = as_$U(whole) & 1;\n\
             $T result = a == ($T)0 ? a : (odd != 0 ? -c : s) / (odd != 0 ? s : c);\n{}\nreturn result;",
            self.number(std::f64::consts::FRAC_2_PI),
            self.reduce(PI),
            self.polynomial(SIN, "z"),
            self.fall_back(&self.is_far_from_zero(), far, &["a"]),
        )
    }

    /// `eighths` of a turn plus `rest`. What rounding takes from π is added back first.
    fn angle(&self, eighths: &str, rest: &str) -> String {
        let rounded =
            if self.0.scalar == Scalar::F64 { FRAC_PI_4 } else { (FRAC_PI_4 as f32).into() };
        let lost = FRAC_PI_4 - rounded + 3.061616997868383e-17;
        let [rounded, lost] = [rounded, lost].map(|part| self.number(part));
        format!("({eighths} * {rounded} + ({rest} + {eighths} * {lost}))")
    }

    /// Statements that give `arc = asin(s)`, where `s` is `|a|` or, above a half, `sqrt((1 - |a|) /
    /// 2)`.
    fn arcsine(&self) -> String {
        format!(
            "const $T x = fabs(a), z = x > ($T)0.5f ? (($T)1 - x) * ($T)0.5f : x * x;\n\
             const $T s = x > ($T)0.5f ? sqrt(z) : x, arc = s * z * {} + s;\n",
            self.polynomial(ASIN, "z")
        )
    }

    pub fn asin(&self) -> String {
        let large = self.angle("($T)2", "($T)-2 * arc");
        format!("{}return copysign(x > ($T)0.5f ? {large} : arc, a);", self.arcsine())
    }

    pub fn acos(&self) -> String {
        format!(
            "{}const $T eighths = x > ($T)0.5f ? (a > ($T)0 ? ($T)0 : ($T)4) : ($T)2;\n\
             const $T rest = copysign(arc, a) * (x > ($T)0.5f ? ($T)2 : ($T)-1);\nreturn {};",
            self.arcsine(),
            self.angle("eighths", "rest"),
        )
    }

    /// Statements that give the angle of the point (`x`, `y`) in the first quadrant, as whole
    /// `eighths` of a turn and a `rest` of at most half an eighth.
    fn octant(&self) -> String {
        format!(
            "const $T low = y > x ? x : y, high = y > x ? y : x, edge = high * {};\n\
             const $T t = (low > edge ? low - high : low) / (low > edge ? low + high : high), z = t * t;\n\
             const $T arc = t * z * {} + t, rest = y > x ? -arc : arc;\n\
             const $T eighths = low > edge ? ($T)1 : y > x ? ($T)2 : ($T)0;\n",
            self.number(SQRT_2 - 1.0),
            self.polynomial(ATAN, "z"),
        )
    }

    pub fn atan(&self) -> String {
        let angle = self.angle("eighths", "rest");
        format!("const $T x = ($T)1, y = fabs(a);\n{}return copysign({angle}, a);", self.octant())
    }

    pub fn atan2(&self, far: &str) -> String {
        let [least, most] = [(1e-290, 1e-30), (1e300, 1e37)].map(|it| self.number(self.pick(it)));
        format!(
            "const $T x = fabs(b), y = fabs(a);\n{}\
             const $T turned = b < ($T)0 ? ($T)4 - eighths : eighths, signed_rest = b < ($T)0 ? -rest : rest;\n\
             $T result = copysign({}, a);\n{}\nreturn result;",
            self.octant(),
            self.angle("turned", "signed_rest"),
            self.fall_back(&format!("!(x + y > {least} && x + y < {most})"), far, &["a", "b"]),
        )
    }
}
