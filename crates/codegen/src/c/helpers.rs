//! Functions and types that a module defines before its entries.

use granum_ir::{Code, Scalar};
use rustc_hash::FxHashSet;

use super::writer::Writer;
use super::{CType, Printer};

pub(super) const PARAMETERS: [&str; 3] = ["a", "b", "c"];

#[derive(Default)]
pub(super) struct Helpers {
    defined: FxHashSet<String>,
    pub text: Writer,
}

impl Printer<'_> {
    /// Adds `text` to the module's preamble, once per `name`. What it uses must come first.
    pub fn define(&mut self, name: &str, text: impl FnOnce() -> String) {
        if self.helpers.defined.insert(name.to_owned()) {
            self.helpers.text.span = self.out.span;
            self.helpers.text.line(&text());
            self.helpers.text.line("");
        }
    }

    /// Defines a function from a template as [`Code`] describes them, and gives its name.
    pub fn function(
        &mut self,
        stem: &str,
        from: CType,
        to: CType,
        arity: usize,
        body: &str,
    ) -> String {
        let name = format!("{stem}_{from}");
        self.define(&name, || {
            let parameters: Vec<_> =
                PARAMETERS[..arity].iter().map(|p| format!("$T {p}")).collect();
            expand(&format!("HELPER {to} {name}({}) {{\n{body}\n}}", parameters.join(", ")), from)
        });
        name
    }

    /// The name of a function that runs `code` on arguments of type `ty`.
    pub(super) fn implement(
        &mut self,
        stem: &str,
        code: Code,
        ty: CType,
        to: CType,
        arity: usize,
    ) -> String {
        let lanes = self.lanes_for(stem, ty);
        if ty.lanes < lanes {
            let full =
                self.implement(stem, code, CType { lanes, ..ty }, CType { lanes, ..to }, arity);
            return self.by_padding(stem, &full, ty, lanes, arity);
        }
        if ty.is_wide() || ty.lanes > lanes {
            let half = self.implement(stem, code, ty.half(), to.half(), arity);
            return self.by_halves(stem, &half, ty, to, arity);
        }
        let mut body = match code {
            Code::Native(name) => {
                return self.own_math(name, ty).unwrap_or_else(|| name.to_owned());
            }
            Code::ByKind { float, .. } if ty.scalar.is_float() => float.to_owned(),
            Code::ByKind { integer: body, .. } | Code::Body(body) => body.to_owned(),
            Code::ScalarBody(body) if !ty.is_vector() => body.to_owned(),
            Code::ScalarBody(_) => {
                let scalar = self.implement(stem, code, ty.lane(), to.lane(), arity);
                let call = |lane| {
                    let arguments: Vec<_> =
                        PARAMETERS[..arity].iter().map(|p| format!("{p}.s{lane:x}")).collect();
                    format!("{scalar}({})", arguments.join(", "))
                };
                format!("return {};", ty.build(call))
            }
        };
        for name in ["fmod", "log1p", "exp"] {
            let call = format!("{name}(");
            if let Some(own) = body.contains(&call).then(|| self.own_math(name, ty)).flatten() {
                body = body.replace(&call, &format!("{own}("));
            }
        }
        self.function(stem, ty, to, arity, &body)
    }

    /// Converts a float to a 64-bit integer as `Const::float` does. C leaves the edges undefined.
    pub(super) fn truncate(&mut self, from: CType, to: CType) -> String {
        if from.is_wide() {
            let half = self.truncate(from.half(), to.half());
            return self.by_halves(&format!("to_{}", to.lane()), &half, from, to, 1);
        }
        let signed = from.with(Scalar::I64);
        if to != signed {
            let to_signed = self.truncate(from, signed);
            let body = format!(
                "{signed} high = {to_signed}(a - ($T)0x1p63f), low = {to_signed}(a);\n\
                 return as_{to}(low == LONG_MAX ? high ^ LONG_MIN : low);"
            );
            return self.function("to_ulong", from, to, 1, &body);
        }
        // Narrower CPUs convert to 64 bits lane by lane.
        let shortcut = if from.is_vector() && self.target.vector_bytes < 64 {
            self.define_mask(from.signed());
            let small = Self::convert("a", from, from.with(Scalar::I32));
            format!(
                "if (!RARE(any_$I(~(fabs(a) < ($T)0x1p31f)))) return {};\n",
                Self::convert(&small, from.with(Scalar::I32), to)
            )
        } else {
            String::new()
        };
        let body = match from.is_vector() {
            _ if self.target.has_ptx && !from.is_vector() => {
                "return a == a ? convert_long_sat(a) : 0;".to_owned()
            }
            false => {
                "return fabs(a) < 0x1p63f ? (long)a : a > 0 ? LONG_MAX : a < 0 ? LONG_MIN : 0;"
                    .to_owned()
            }
            true => format!(
                "{shortcut}$I high = a >= ($T)0x1p63f, low = a < ($T)-0x1p63f;\n\
                 {to} whole = __builtin_convertvector(select(a, ($T)0, high | low | (a != a)), {to});\n\
                 whole = select(whole, ({to})LONG_MAX, __builtin_convertvector(high, {to}));\n\
                 return select(whole, ({to})LONG_MIN, __builtin_convertvector(low, {to}));"
            ),
        };
        self.function("to_long", from, to, 1, &body)
    }
}

/// Fills in the type names of a template.
pub(super) fn expand(template: &str, ty: CType) -> String {
    (template.replace("$T", &ty.to_string()))
        .replace("$S", &ty.lane().to_string())
        .replace("$I", &ty.signed().to_string())
        .replace("$U", &ty.unsigned().to_string())
        .replace("$F", &ty.with(Scalar::F32).to_string())
}
