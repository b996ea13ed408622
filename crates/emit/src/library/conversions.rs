//! Converts a float to a 64-bit integer as `Const::float` does. C leaves the edges undefined.

use granum_ir::Scalar;
use granum_ir::low::Type;

use super::{Library, by_halves, is_wide};
use crate::types::{convert, name};

impl Library<'_> {
    pub(super) fn truncate(&mut self, from: Type, to: Type) -> String {
        let (stem, signed) = (format!("to_{}", name(to.lane())), from.with(Scalar::I64));
        let body = if is_wide(from) {
            by_halves(&self.truncate(from.half(), to.half()), to, 1)
        } else if to != signed {
            let (long, to_long) = (name(signed), self.truncate(from, signed));
            format!(
                "{long} high = {to_long}(a - ($T)0x1p63f), low = {to_long}(a);\n\
                 return as_{}(low == LONG_MAX ? high ^ LONG_MIN : low);",
                name(to)
            )
        } else if from.is_vector() {
            self.truncate_lanes(from, to)
        } else if self.target.has_ptx {
            "return a == a ? convert_long_sat(a) : 0;".to_owned()
        } else {
            "if (!RARE(!(fabs(a) < 0x1p63f))) return (long)a;\n\
             return a > 0 ? LONG_MAX : a < 0 ? LONG_MIN : 0;"
                .to_owned()
        };
        self.function(&stem, from, to, 1, &body)
    }

    fn truncate_lanes(&mut self, from: Type, to: Type) -> String {
        let mut body = String::new();
        // Narrower CPUs convert to 64 bits lane by lane, and to 32 bits at once.
        if self.target.vector_bytes < 64 {
            let (any, small) = (self.any(from.signed()), convert("a", from.with(Scalar::I32)));
            body = format!(
                "if (!RARE({any}(~(fabs(a) < ($T)0x1p31f)))) return {};\n",
                convert(&small, to)
            );
        }
        let [whole, high, low] = ["select(a, ($T)0, high | low | (a != a))", "high", "low"]
            .map(|value| convert(value, to));
        let long = name(to);
        body + &format!(
            "$I high = a >= ($T)0x1p63f, low = a < ($T)-0x1p63f;\n\
             const {long} whole = select({whole}, ({long})LONG_MAX, {high});\n\
             return select(whole, ({long})LONG_MIN, {low});"
        )
    }
}
