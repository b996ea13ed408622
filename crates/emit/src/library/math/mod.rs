//! granum's own versions of the math functions, for CPUs.
//!
//! The host back end has no vector versions. Drivers' are calls at best and a loop over lanes at
//! worst, and round differently from their scalar ones. These inline, have no branch on the common
//! path, and give the same bits in a lane as in scalar code. They are right with or without fused
//! multiply-add.

mod circular;
mod exponential;
mod logarithmic;
mod tables;

use granum_ir::low::Type;
use granum_ir::{Const, Scalar};

use self::tables::Table;
use super::{Library, each_parameter};
use crate::types::{self, convert, literal};

/// Writes the pieces of a function for one float type.
struct Terms(Type);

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
            let terms = self.pick(table).iter().skip(start).step_by(2).rev();
            let horner = |inner, term| format!("({inner} * ({x} * {x}) + {term})");
            terms.map(|&term| self.number(term)).reduce(horner).unwrap_or_default()
        };
        format!("({} * {x} + {})", chain(1), chain(0))
    }

    /// Statements that take `n` times a constant from `r`.
    fn reduce(&self, constant: Table) -> String {
        let take = |&part| format!("r = r - n * {};\n", self.number(part));
        self.pick(constant).iter().map(take).collect()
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
}

impl Library<'_> {
    /// The name of granum's own version of one of OpenCL's functions, if it is to be used.
    pub(super) fn own_math(&mut self, name: &str, ty: Type) -> Option<String> {
        if name == "fmod" && self.options.has_workers {
            let far = self.far(name, ty, 2);
            return Some(self.function("exact_fmod", ty, ty, 2, &Terms(ty).fmod(&far)));
        }
        // Under fast math, a driver's own versions are quicker.
        let fastmath = self.options.fastmath;
        if !self.options.has_workers || (fastmath && self.target.has_vector_math) {
            return None;
        }
        let terms = Terms(ty);
        let body = match name {
            "exp" => terms.exp(),
            "expm1" => terms.expm1(),
            "sinh" => terms.sinh(&self.own_math("expm1", ty)?),
            "cosh" => terms.cosh(&self.own_math("exp", ty)?),
            "tanh" => terms.tanh(&self.own_math("exp", ty)?),
            "erf" => terms.erf(&self.own_math("exp", ty)?),
            "erfc" => terms.erfc(&self.own_math("exp", ty)?),
            "exp2" => terms.exp2(),
            "log" => terms.log(),
            "log2" => terms.log2(),
            "log10" if ty.scalar == Scalar::F64 => terms.double_log10(),
            "log10" => self.single_log10(ty)?,
            "cbrt" => {
                let (exp, log) = (self.own_math("exp", ty)?, self.own_math("log", ty)?);
                terms.cbrt(&exp, &log, &self.far(name, ty, 1))
            }
            "hypot" => terms.hypot(&self.far(name, ty, 2)),
            "asin" => terms.asin(),
            "acos" => terms.acos(),
            "atan" => terms.atan(),
            "atan2" => terms.atan2(&self.far(name, ty, 2)),
            "log1p" => terms.log1p(&self.own_math("log", ty)?),
            "asinh" => terms.asinh(&self.own_math("log1p", ty)?),
            "acosh" => terms.acosh(&self.own_math("log1p", ty)?),
            "atanh" => terms.atanh(&self.own_math("log1p", ty)?),
            "sin" | "cos" => terms.sine(name == "cos", &self.far(name, ty, 1)),
            "tan" => terms.tan(&self.far(name, ty, 1)),
            "pow" => terms.pow(&self.power_size(ty)?, &self.far(name, ty, 2)),
            _ => return None,
        };
        let arity = 1 + usize::from(matches!(name, "atan2" | "hypot" | "pow"));
        // Fast math would reorder the sums that reduce the argument.
        let in_order = if fastmath { "#pragma float_control(precise, on)\n" } else { "" };
        let body = format!("{in_order}#pragma OPENCL FP_CONTRACT ON\n{body}");
        Some(self.function(name, ty, ty, arity, &body))
    }

    /// For float32, float64's logarithm has the digits to spare.
    fn single_log10(&mut self, ty: Type) -> Option<String> {
        let double = self.target.has_float64.then(|| ty.with(Scalar::F64))?;
        let (log, a) = (self.own_math("log", double)?, convert("a", double));
        let value = format!("{log}({a}) * {:?}", std::f64::consts::LOG10_E);
        Some(format!("return {};", convert(&value, ty)))
    }

    /// What [`Terms::pow`] needs. For float32, float64's functions have the digits to spare.
    fn power_size(&mut self, ty: Type) -> Option<String> {
        let double = ty.with(Scalar::F64);
        if ty == double {
            return Some(Terms(ty).double_power());
        }
        self.target.has_float64.then_some(())?;
        let (exp, log) = (self.own_math("exp", double)?, self.own_math("log", double)?);
        let [x, b] = ["x", "b"].map(|name| convert(name, double));
        let size = convert(&format!("{exp}({b} * {log}({x}))"), ty);
        Some(format!("const $T size = {size};\n"))
    }

    /// The driver's scalar function, kept out of line.
    fn far(&mut self, name: &str, ty: Type, arity: usize) -> String {
        let lane = types::name(ty.lane());
        let far = format!("far_{name}_{lane}");
        self.define(&far, || {
            format!(
                "static __attribute__((noinline)) {lane} {far}({}) {{\nreturn {name}({});\n}}",
                each_parameter(arity, |parameter| format!("{lane} {parameter}")),
                each_parameter(arity, str::to_owned)
            )
        });
        far
    }
}
