//! The attributes and methods of numbers, arrays, accumulators and teams.

use granum_ir::BinaryOp;

use crate::data::heap::element_bytes;
use crate::fault::Stop;
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::Store;
use crate::value::{Kind, Value, View};

/// Methods of arrays and numbers that are NumPy's functions of the same name.
const NUMPY_METHODS: &[&str] = &[
    "all",
    "any",
    "argmax",
    "argmin",
    "argpartition",
    "argsort",
    "astype",
    "clip",
    "conj",
    "conjugate",
    "copy",
    "cumprod",
    "cumsum",
    "diagonal",
    "dot",
    "flatten",
    "max",
    "mean",
    "min",
    "nonzero",
    "prod",
    "put",
    "ravel",
    "repeat",
    "round",
    "searchsorted",
    "squeeze",
    "std",
    "sum",
    "swapaxes",
    "take",
    "trace",
    "var",
];
/// Those that the prelude has as `method_` and the name.
const ARRAY_METHODS: &[&str] =
    &["extent", "fill", "item", "rank", "reshape", "sort", "tolist", "transpose"];
const ARRAY_ATTRIBUTES: &[&str] = &[
    "T", "dtype", "flags", "flat", "imag", "itemsize", "nbytes", "ndim", "real", "shape", "size",
    "strides",
];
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
        if name == "dtype" && base.is_growing() {
            return Ok(self.element_class(self.numpy_element(base)));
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
            _ if base.is_growing() && (LIST_CHANGERS.contains(&name) || name == "copy") => {
                Ok(Value::group(Kind::Method, [self.prelude_item(&format!("list_{name}")).ok_or(Stop::Silent)?, base.clone()]))
            }
            _ if LIST_CHANGERS.contains(&name) && self.learn_to_grow(base) => Err(self.diagnostics.postpone()),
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
            _ if is_number && name == "item" => method(),
            _ if is_number && matches!(name, "real" | "imag") => Ok(self.complex_parts(base)?[usize::from(name == "imag")].into()),
            Value::View(view) if view.kind == Kind::Array && view.arrays().is_empty() && is_field(view, name) => {
                let field = self.field_view(view, name)?;
                self.read(field)
            }
            _ if kind == Some(Kind::Array) || matches!(base, Value::View(view) if view.kind == Kind::Array) => self.array_attribute(base, name),
            Value::Num(num) if !num.weak && matches!(name, "shape" | "ndim" | "size") => self.array_attribute(base, name),
            _ => Err(self.no_attribute(base, name, ["real", "imag"].into_iter().filter(|_| is_number))),
        }
    }

    fn array_attribute(&mut self, array: &Value, name: &str) -> Outcome<Value> {
        let (lengths, one) = (self.lengths_of(array), self.ir.int(1));
        let size =
            lengths.iter().fold(one, |size, &length| self.ir.op(BinaryOp::Mul, size, length));
        let bytes = self.ir.int(element_bytes(self.numpy_element(array)) as i64);
        Ok(match (name, array) {
            ("shape", _) => Value::tuple(lengths),
            ("ndim", _) => Value::weak(self.ir.int(lengths.len() as i64)),
            ("size", _) => Value::weak(size),
            ("itemsize", _) => Value::weak(bytes),
            ("nbytes", _) => Value::weak(self.ir.op(BinaryOp::Mul, size, bytes)),
            ("T", _) => self.permuted(array, &Vec::from_iter((0..lengths.len()).rev()))?,
            ("flags", _) if self.is_serial() => {
                self.call_with(&Value::known("granum.Flags"), [array.clone()])?
            }
            ("flat", _) => self.call_with(&Value::known("granum.Flat"), [array.clone()])?,
            ("strides", _)
                if self.is_serial()
                    || matches!(array, Value::View(view) if view.root.is_some()) =>
            {
                let Value::View(view) = self.in_memory(array)? else { return Err(Stop::Silent) };
                Value::tuple(
                    self.rebased(&view).root.into_iter().flat_map(|root| root.descriptor.strides),
                )
            }
            ("real", _) if !self.holds_complex(array) => array.clone(),
            ("imag", _) if !self.holds_complex(array) => {
                self.call_with(&Value::known("numpy.zeros_like"), [array.clone()])?
            }
            ("real" | "imag", _) => {
                self.learn_to_compute(array);
                match array {
                    Value::View(view) => self.complex_views(view).ok_or(Stop::Silent)?
                        [usize::from(name == "imag")]
                    .clone()
                    .into(),
                    _ => self.map(
                        &Value::known(&format!("numpy.{name}")),
                        std::slice::from_ref(array),
                    )?,
                }
            }
            _ if ARRAY_METHODS.contains(&name) => bound(&format!("method.{name}"), array),
            _ => {
                return Err(self.no_attribute(
                    array,
                    name,
                    [ARRAY_ATTRIBUTES, ARRAY_METHODS, NUMPY_METHODS].concat(),
                ));
            }
        })
    }
}

/// Whether a name means a field of a structured array, or is an unknown one.
fn is_field(view: &View, name: &str) -> bool {
    matches!(&view.store, Store::Records(_, fields) if fields.iter().any(|(own, _)| own == name))
        || !(ARRAY_ATTRIBUTES.contains(&name) || ARRAY_METHODS.contains(&name))
}
