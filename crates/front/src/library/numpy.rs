//! NumPy's functions that make arrays or ask about types.

use granum_ir::{BinaryOp, Const, Scalar};

use super::taken;
use crate::data::heap::element_bytes;
use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome};
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Num, Value};

impl Translator<'_, '_> {
    pub(super) fn numpy(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        Ok(Some(match name {
            "numpy.empty" | "numpy.zeros" => {
                let [shape, dtype, order] =
                    taken(arguments).bind(name, ["shape", "dtype", "order"], 1)?;
                self.zeros(&shape, &dtype, order == Value::Text("F".into()), name == "numpy.zeros")?
            }
            "numpy.dtype" => {
                let element = self.dtype(&taken(arguments).bind(name, ["dtype"], 1)?[0])?;
                self.element_class(element)
            }
            "numpy.result_type" | "numpy.promote_types" => {
                let given = taken(arguments).only_positional(name)?;
                self.result_type(&given)?
            }
            "numpy.array" | "numpy.asarray" | "numpy.copy" | "numpy.astype" => {
                let is_copy =
                    arguments.take_keyword("copy").map(|copy| self.truth(&copy)).transpose()?;
                let name = if is_copy.is_some_and(|it| self.ir.as_int(it) == Some(0)) {
                    "numpy.asarray"
                } else {
                    name
                };
                let order = arguments.take_keyword("order");
                let [value, dtype] = taken(arguments).bind(name, ["object", "dtype"], 1)?;
                if let Some(Value::Text(order)) = order {
                    let function = match (&*order, name == "numpy.asarray") {
                        ("C", true) => Some("numpy_ascontiguousarray"),
                        ("F", true) => Some("numpy_asfortranarray"),
                        ("F", false) => Some("column_major_copy"),
                        _ => None,
                    };
                    if let Some(function) = function.filter(|_| value.rank() > 0) {
                        return self.call_prelude(function, [value, dtype]).map(Some);
                    }
                }
                if self.is_made_by_loops(&value) {
                    return self.call_prelude("array_of_items", [value, dtype]).map(Some);
                }
                let is_kept = name == "numpy.asarray"
                    && value.sequence_kind() == Some(Kind::Array)
                    && (dtype == Value::None
                        || self.array_element(&value) == Some(self.dtype(&dtype)?));
                let operands = [value, dtype];
                if is_kept {
                    operands[0].clone()
                } else if let Some(deferred) =
                    self.defer(&Value::known("numpy.array"), &operands)?
                {
                    deferred
                } else {
                    self.array(&operands[0], &operands[1])?
                }
            }
            "numpy.ndim" => {
                let [value] = taken(arguments).bind(name, ["a"], 1)?;
                Value::weak(self.ir.int(value.rank() as i64))
            }
            "numpy.where" if arguments.positional.len() != 1 => {
                let values = taken(arguments).bind(name, ["condition", "x", "y"], 3)?;
                if let Some(deferred) = self.defer(&Value::known(name), &values)? {
                    return Ok(Some(deferred));
                }
                let chosen = self.broadcast(&values, &mut |this, items| {
                    let condition = this.truth(&items[0])?;
                    if let [_, Value::Num(x), Value::Num(y)] = *items {
                        let ty = this.common_type(x, y);
                        let (x, y) = (this.retyped(x, ty), this.retyped(y, ty));
                        return Ok(this.select(condition, x, y).into());
                    }
                    this.branch(condition, &mut |_, holds| {
                        Ok(items[if holds { 1 } else { 2 }].clone())
                    })
                })?;
                self.array(&chosen, &Value::None)?
            }
            "numpy.finfo" | "numpy.iinfo" => {
                let [dtype] = taken(arguments).bind(name, ["dtype"], 1)?;
                let element = self.dtype(&dtype)?;
                let limits = match element {
                    Element::Number(ty) | Element::Complex(ty) => limits(ty.scalar),
                    Element::Half(half) => half.limits().map(|x| Const::float(Scalar::F32, x)),
                    Element::Any | Element::Real => return Ok(None),
                };
                let is_float = limits[0].ty().is_float();
                if is_float != (name == "numpy.finfo") {
                    let kind = if is_float { "an integer type" } else { "a float type" };
                    return Err(self.mismatch(&dtype, kind));
                }
                let limits = limits.map(|limit| {
                    Num::new(self.ir.exprs().constant(limit), limit.ty() == Scalar::I64).into()
                });
                let parts = if matches!(element, Element::Complex(_)) { 2 } else { 1 };
                let bits = Value::weak(self.ir.int(8 * element_bytes(element) as i64 / parts));
                self.call_with(&Value::known("granum.Limits"), limits.into_iter().chain([bits]))?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn dtype(&mut self, value: &Value) -> Outcome<Element> {
        match self.number_type(value) {
            Some(Element::Number(ty)) => Ok(Element::Number(Type::strong(ty.scalar))),
            Some(Element::Complex(ty)) => Ok(Element::Complex(Type::strong(ty.scalar))),
            Some(half @ Element::Half(_)) => Ok(half),
            _ => Err(self.mismatch(value, "a type of number, such as `np.float32`")),
        }
    }

    /// `np.zeros`, or `np.empty`. A small one in a kernel has no memory until it is named.
    fn zeros(
        &mut self,
        shape: &Value,
        dtype: &Value,
        is_column_major: bool,
        is_zeroed: bool,
    ) -> Outcome<Value> {
        let given = if shape.rank() == 0 { vec![shape.clone()] } else { self.items(shape)? };
        let mut lengths =
            given.iter().map(|length| self.integer(length)).collect::<Outcome<Vec<_>>>()?;
        if let Some(length) = lengths.iter().find_map(|&it| self.ir.as_int(it).filter(|it| *it < 0))
        {
            return Err(Code::Shape.says(format!("an array cannot have the length {length}")));
        }
        let element = self.dtype(&if *dtype == Value::None {
            Value::known("builtins.float")
        } else {
            dtype.clone()
        })?;
        if let Some(shape) = self.private_shape(&lengths)? {
            given.iter().for_each(|length| self.inputs.pin(length));
            let zero = Value::weak(self.ir.int(0));
            let zero = self.convert(&zero, element.annotation())?;
            return self.filled(&shape, &zero);
        }
        for &length in &lengths {
            let is_valid = self.ir.op_with(BinaryOp::Lt, length, 0);
            let is_valid = self.ir.exprs().not(is_valid);
            self.require(is_valid, "ValueError", "an array cannot have the length {}", &[length]);
        }
        if is_column_major {
            lengths.reverse();
        }
        let mut array = self.heap_array("array", element, &lengths, is_zeroed)?;
        if is_column_major {
            array.axes.reverse();
        }
        Ok(array.into())
    }

    /// Whether the items of a sequence are too many to write out, or have lengths that vary.
    fn is_made_by_loops(&mut self, items: &Value) -> bool {
        match items {
            Value::Group(Kind::Range, _) => self.is_long(items),
            Value::Group(Kind::List | Kind::Tuple, items) if self.is_whole() => {
                let is_open = |item: &Value| {
                    item.rank() > 0
                        && item.parts(Kind::Tuple).is_none()
                        && self.fixed_shape(item).is_none()
                };
                items.is_empty() || items.iter().any(is_open)
            }
            _ => false,
        }
    }

    fn result_type(&mut self, values: &[Value]) -> Outcome<Value> {
        let (mut all, mut is_complex) = (Type::BOOL, false);
        for value in values {
            let own = self.array_element(value).map_or_else(|| self.dtype(value), Ok)?;
            is_complex |= matches!(own, Element::Complex(_));
            all = match own {
                // A Python `int` adapts to any NumPy integer.
                Element::Number(Type::INT) if value.rank() == 0 && all.scalar != Scalar::Bool => {
                    all
                }
                Element::Number(ty) if all == Type::INT && ty.scalar.is_integer() => ty,
                Element::Number(ty) | Element::Complex(ty) => {
                    all.join(Type { weak: ty.weak && value.rank() == 0, ..ty })
                }
                _ => all.join(Type::strong(Scalar::F32)),
            };
        }
        Ok(self.class_named(Type::strong(all.scalar), is_complex))
    }

    /// `np.array(value, dtype)`: a copy in which every number has one NumPy type.
    pub fn array(&mut self, value: &Value, dtype: &Value) -> Outcome<Value> {
        let value = match self.as_tuple(value) {
            Some(tuple) => tuple,
            None if value.is_range() => Value::group(Kind::List, self.items(value)?),
            None => value.clone(),
        };
        let copy =
            self.broadcast(&[value], &mut |this, items| match this.element_type(&items[0]) {
                Some(ty) if items[0].is_complex() => {
                    this.as_type(&items[0], Element::Complex(Type::strong(ty.scalar)))
                }
                _ => this.number(&items[0]).map(|num| Num::new(num.expr, false).into()),
            })?;
        let (Some(own), Some(_)) = (self.array_element(&copy), self.fixed_shape(&copy)) else {
            return Err(
                Code::Shape.says("an array needs at least one element, and rows of one length")
            );
        };
        let element = if *dtype == Value::None { own } else { self.dtype(dtype)? };
        self.as_type(&copy, element)
    }
}

/// The least and greatest value, the spacing at 1 and the least normal number.
fn limits(scalar: Scalar) -> [Const; 4] {
    match scalar {
        Scalar::F32 => [f32::MIN, f32::MAX, f32::EPSILON, f32::MIN_POSITIVE]
            .map(|x| Const::float(scalar, x.into())),
        Scalar::F64 => {
            [f64::MIN, f64::MAX, f64::EPSILON, f64::MIN_POSITIVE].map(|x| Const::float(scalar, x))
        }
        _ => [scalar.range().0, scalar.range().1, 1, 1]
            .map(|x| Const::int(if x > i64::MAX.into() { Scalar::U64 } else { Scalar::I64 }, x)),
    }
}
