//! The functions and types that a module defines before its kernel functions.
//!
//! Each is a template that serves every type, and is written out when it is first used. A body sees
//! its arguments as `a`, `b` and `c`. In it `$T` is their type, `$S` the type of one lane, `$I` and
//! `$U` the signed and unsigned integer types of the shape of `$T`, and `$F` as many float32s.

mod builtins;
mod conversions;
mod math;
mod operators;
mod ptx;
mod report;
mod vectors;

use granum_ir::Scalar;
use granum_ir::low::{Op, Options, Type};
use granum_launch::Target;
use rustc_hash::FxHashSet;

pub use builtins::is_reproducible;
pub(crate) use vectors::is_wide;

use self::vectors::{by_halves, by_padding};
use crate::types::name;
use crate::writer::Writer;

const PARAMETERS: [&str; 3] = ["a", "b", "c"];

/// How an operation is computed.
#[derive(Clone, Copy)]
enum Code {
    /// By OpenCL's function of this name.
    Native(&'static str),
    /// By a body that serves scalars and vectors alike.
    Body(&'static str),
    /// By a body that takes one lane at a time.
    ScalarBody(&'static str),
}

pub(crate) struct Library<'a> {
    options: Options,
    target: &'a Target,
    defined: FxHashSet<String>,
    pub text: Writer,
}

impl<'a> Library<'a> {
    pub fn new(options: Options, target: &'a Target) -> Self {
        Self { options, target, defined: FxHashSet::default(), text: Writer::default() }
    }

    /// The name of the function that does an operation for which C has no operator.
    pub fn function_for(&mut self, op: Op, from: Type, to: Type) -> String {
        match op {
            Op::Builtin(builtin) => {
                let (row, code) = (builtin.row(), builtins::code(builtin, from.scalar));
                self.implement(row.name, code, from, to, row.arity)
            }
            Op::HalfPow(halves) => {
                let (stem, code) = operators::half_power(halves);
                self.implement(stem, code, from, to, 1)
            }
            Op::Truncate => self.truncate(from, to),
            Op::Any => self.any(from),
            _ => match operators::operator(op, from.scalar) {
                Some((stem, code)) => self.implement(stem, code, from, to, 2),
                None => self.ptx_function(op, from),
            },
        }
    }

    /// The name of a twin of `ty` that has an attribute.
    pub fn attributed(&mut self, prefix: &str, ty: Type, attribute: &str) -> String {
        let plain = self.type_name(ty);
        let twin = format!("{prefix}_{plain}");
        self.define(&twin, || format!("typedef {plain} __attribute__(({attribute})) {twin};"));
        twin
    }

    /// Adds `text` once per `name`. What it uses must come first.
    fn define(&mut self, name: &str, text: impl FnOnce() -> String) {
        if self.defined.insert(name.to_owned()) {
            self.text.line(&text());
            self.text.line("");
        }
    }

    /// Defines a function from a template for its body, and gives its name.
    fn function(&mut self, stem: &str, from: Type, to: Type, arity: usize, body: &str) -> String {
        let function = format!("{stem}_{}", self.type_name(from));
        self.define(&function, || {
            let parameters = each_parameter(arity, |parameter| format!("$T {parameter}"));
            expand(&format!("HELPER {} {function}({parameters}) {{\n{body}\n}}", name(to)), from)
        });
        function
    }

    /// The name of a function that runs `code` on arguments of type `ty`.
    fn implement(&mut self, stem: &str, code: Code, ty: Type, to: Type, arity: usize) -> String {
        let lanes = self.lanes_for(stem, ty);
        if ty.lanes < lanes {
            let full =
                self.implement(stem, code, ty.with_lanes(lanes), to.with_lanes(lanes), arity);
            return self.function(stem, ty, ty, arity, &by_padding(&full, ty, lanes, arity));
        }
        if is_wide(ty) || ty.lanes > lanes {
            let half = self.implement(stem, code, ty.half(), to.half(), arity);
            return self.function(stem, ty, to, arity, &by_halves(&half, to, arity));
        }
        let mut body = match code {
            Code::Native(name) => {
                return self.own_math(name, ty).unwrap_or_else(|| name.to_owned());
            }
            Code::Body(body) => body.to_owned(),
            Code::ScalarBody(body) if !ty.is_vector() => body.to_owned(),
            Code::ScalarBody(_) => {
                let scalar = self.implement(stem, code, ty.lane(), to.lane(), arity);
                let call = |lane| {
                    format!("{scalar}({})", each_parameter(arity, |it| format!("{it}.s{lane:x}")))
                };
                format!("return ($T)({});", (0..ty.lanes).map(call).collect::<Vec<_>>().join(", "))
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
}

/// A list with an item for each of a function's parameters.
fn each_parameter(arity: usize, item: impl Fn(&str) -> String) -> String {
    PARAMETERS[..arity].iter().map(|parameter| item(parameter)).collect::<Vec<_>>().join(", ")
}

/// Fills in the type names of a template.
fn expand(template: &str, ty: Type) -> String {
    (template.replace("$T", &name(ty)))
        .replace("$S", &name(ty.lane()))
        .replace("$I", &name(ty.signed()))
        .replace("$U", &name(ty.unsigned()))
        .replace("$F", &name(ty.with(Scalar::F32)))
}
