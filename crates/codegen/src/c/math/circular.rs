//! Sine, cosine and tangent.

use super::Terms;
use super::tables::{PI, SIN};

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
}
