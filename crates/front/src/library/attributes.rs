//! The attributes and methods of numbers, arrays, accumulators and teams.

use granum_ir::BinaryOp;

use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value, View};

/// Methods of arrays and numbers that are NumPy's functions of the same name.
const NUMPY_METHODS: &[&str] = &[
    "all",
    "any",
    "argmax",
    "argmin",
    "astype",
    "clip",
    "conj",
    "conjugate",
    "copy",
    "cumsum",
    "dot",
    "flatten",
    "max",
    "mean",
    "min",
    "prod",
    "round",
    "std",
    "sum",
    "trace",
    "transpose",
    "var",
];
const ARRAY_ATTRIBUTES: &[&str] =
    &["T", "dtype", "extent", "fill", "imag", "ndim", "rank", "real", "shape", "size"];
const NUMBER_METHODS: &[&str] = &["bit_length", "is_integer", "item"];
const LIST_CHANGERS: &[&str] = &["append", "clear", "extend", "insert", "pop", "remove", "reverse"];
const TEAM_METHODS: &[&str] = &[
    "league_rank",
    "league_size",
    "team_barrier",
    "team_rank",
    "team_scratch",
    "team_size",
    "thread_scratch",
];

fn bound(function: &str, receiver: &Value) -> Value {
    Value::group(Kind::Method, [Value::known(function), receiver.clone()])
}

impl Translator<'_, '_> {
    pub fn builtin_attribute(&mut self, base: &Value, name: &str) -> Outcome<Value> {
        let method = || Ok(bound(&format!("method.{name}"), base));
        let (is_number, kind) =
            (matches!(base, Value::Num(_)) || base.is_complex(), base.sequence_kind());
        // The prelude asks for a `dtype` in order to compute in it.
        let is_users = self.frames.is_user_code();
        if let Some(half) = self.half_of(base).filter(|_| name == "dtype" && is_users) {
            return Ok(Value::known(&format!("numpy.{}", half.name())));
        }
        if name == "dtype"
            && let Some(ty) = self.element_type(base)
        {
            return Ok(self.class_named(Type::strong(ty.scalar), self.holds_complex(base)));
        }
        match base {
            Value::Accumulator(_) if name == "join" => method(),
            Value::Accumulator(at) => self.accumulator_member(*at, name),
            Value::Group(Kind::Team, _) if TEAM_METHODS.contains(&name) => method(),
            Value::Group(Kind::Team, _) => Err(self.no_attribute(base, name, TEAM_METHODS)),
            Value::Text(_) if name == "format" => method(),
            Value::Group(Kind::Range | Kind::Slice, parts) if name == "start" => Ok(parts[0].clone()),
            Value::Group(Kind::Range | Kind::Slice, parts) if name == "stop" => Ok(parts[1].clone()),
            Value::Group(Kind::Range | Kind::Slice, parts) if name == "step" => Ok(parts[2].clone()),
            _ if matches!(kind, Some(Kind::List | Kind::Array)) && name == "sort" => method(),
            _ if matches!(kind, Some(Kind::List | Kind::Tuple)) && matches!(name, "count" | "index") => method(),
            _ if matches!(kind, Some(Kind::List | Kind::Tuple)) && name == "copy" => Ok(bound("builtins.list", base)),
            _ if matches!(kind, Some(Kind::List | Kind::Tuple)) && LIST_CHANGERS.contains(&name) => Err(Code::Unsupported
                .says(format!("a list in a kernel has no `{name}`"))
                .help("make it at its full length, as in `[0.0] * 8`, and keep a count of the items in use")),
            _ if (is_number || kind == Some(Kind::Array)) && NUMPY_METHODS.contains(&name) => Ok(bound(&format!("numpy.{name}"), base)),
            // A member of an `IntEnum` is a number.
            Value::Num(num) if name == "value" && self.type_of(*num) == Type::INT => Ok(base.clone()),
            Value::Num(_) if name == "bit_count" => Ok(bound("native.bit_count", base)),
            Value::Num(_) if NUMBER_METHODS.contains(&name) => method(),
            _ if is_number && matches!(name, "real" | "imag") => Ok(self.complex_parts(base)?[usize::from(name == "imag")].into()),
            Value::View(view) if view.kind == Kind::Array => self.view_attribute(view, name),
            Value::Group(Kind::Deferred, _) => match base.deferred() {
                Some(deferred) if name == "shape" => Ok(Value::group(Kind::Tuple, deferred.shape.to_vec())),
                _ => {
                    let array = self.force(base)?;
                    self.builtin_attribute(&array, name)
                }
            },
            Value::Group(Kind::Array, _) if self.fixed_shape(base).is_some() => {
                let array = self.settle(base, "array")?;
                self.builtin_attribute(&array, name)
            }
            _ => Err(self.no_attribute(base, name, ["real", "imag"].into_iter().filter(|_| is_number))),
        }
    }

    fn view_attribute(&mut self, view: &View, name: &str) -> Outcome<Value> {
        let base = Value::from(view.clone());
        let is_field = matches!(&view.store, crate::value::Store::Records(_, fields) if fields.iter().any(|(own, _)| own == name));
        let lengths = view.axes.iter().map(|axis| axis.length);
        match name {
            _ if is_field || (view.arrays().is_empty() && !ARRAY_ATTRIBUTES.contains(&name)) => {
                let field = self.field_view(view, name)?;
                self.read(field)
            }
            "shape" => Ok(Value::group(Kind::Tuple, lengths.map(Value::weak))),
            "ndim" => Ok(Value::weak(self.ir.int(view.axes.len() as i64))),
            "size" => {
                let one = self.ir.int(1);
                Ok(Value::weak(
                    lengths.fold(one, |size, length| self.ir.op(BinaryOp::Mul, size, length)),
                ))
            }
            "T" => {
                Ok(View { axes: view.axes.iter().rev().copied().collect(), ..view.clone() }.into())
            }
            "real" | "imag" => match (name, self.complex_views(view)) {
                ("real", Some([real, _])) => Ok(real.into()),
                ("real", None) => Ok(base),
                (_, Some([_, imag])) => Ok(imag.into()),
                (_, None) => Err(self.no_attribute(&base, name, NUMPY_METHODS)),
            },
            "extent" | "fill" | "rank" => Ok(bound(&format!("method.{name}"), &base)),
            _ => Err(self.no_attribute(&base, name, ARRAY_ATTRIBUTES.iter().chain(NUMPY_METHODS))),
        }
    }
}
