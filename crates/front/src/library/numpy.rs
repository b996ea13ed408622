//! NumPy's functions that make small arrays or ask about shapes.

use granum_ir::{Const, Scalar};

use super::taken;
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
            "numpy.full" => {
                let [shape, value, dtype] =
                    taken(arguments).bind(name, ["shape", "fill_value", "dtype"], 2)?;
                if value.rank() > 0 {
                    return Err(self.mismatch(&value, "a number"));
                }
                let (shape, value) = (self.shape(&shape)?, self.array(&value, &dtype)?);
                self.filled(&shape, &value)?
            }
            "numpy.array" | "numpy.asarray" | "numpy.copy" | "numpy.astype" => {
                let [value, dtype] = taken(arguments).bind(name, ["object", "dtype"], 1)?;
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
            "numpy.where" => {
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
                let limits = match self.dtype(&dtype)? {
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
                self.call_with(&Value::known("granum.Limits"), limits)?
            }
            "native.computed" => self.force(&taken(arguments).bind(name, ["a"], 1)?[0])?,
            "native.tabulate" => {
                let [function, arguments, range] =
                    taken(arguments).bind(name, ["function", "arguments", "range"], 3)?;
                let arguments = self.items(&arguments)?;
                self.tabulate(&function, &arguments, &range)?
            }
            "native.constant_length" => {
                let length = self.fixed_length(&taken(arguments).bind(name, ["a"], 1)?[0])?;
                Value::weak(self.ir.int(length as i64))
            }
            "native.common_length" => {
                let [a, b] = taken(arguments).bind(name, ["a", "b"], 2)?;
                self.common_length(&a, &b)?
            }
            _ => return Ok(None),
        }))
    }

    fn dtype(&mut self, value: &Value) -> Outcome<Element> {
        match self.number_type(value) {
            Some(Element::Number(ty)) => Ok(Element::Number(Type::strong(ty.scalar))),
            Some(Element::Complex(ty)) => Ok(Element::Complex(Type::strong(ty.scalar))),
            Some(half @ Element::Half(_)) => Ok(half),
            _ => Err(self.mismatch(value, "a type of number, such as `np.float32`")),
        }
    }

    fn array_element(&self, array: &Value) -> Option<Element> {
        if let Some(half) = self.half_of(array) {
            return Some(Element::Half(half));
        }
        let ty = self.element_type(array)?;
        Some(if self.holds_complex(array) { Element::Complex(ty) } else { Element::Number(ty) })
    }

    fn shape(&mut self, shape: &Value) -> Outcome<Vec<usize>> {
        let lengths = if shape.rank() == 0 { vec![shape.clone()] } else { self.items(shape)? };
        let length = |length: &Value| {
            let length = self.constant_integer(length, "the shape of a local array")?;
            usize::try_from(length)
                .map_err(|_| Code::Shape.says(format!("an array cannot have the length {length}")))
        };
        lengths.iter().map(length).collect()
    }

    /// `np.array(value, dtype)`: a copy in which every number has one NumPy type.
    pub(super) fn array(&mut self, value: &Value, dtype: &Value) -> Outcome<Value> {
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

    /// The length that two sequences must share, as a constant if either has one.
    fn common_length(&mut self, a: &Value, b: &Value) -> Outcome<Value> {
        if let Some(length) = self.known_length(a).or_else(|| self.known_length(b)) {
            for side in [a, b] {
                self.expect_length(side, length)?;
            }
            return Ok(Value::weak(self.ir.int(length as i64)));
        }
        let lengths = [self.length(a)?, self.length(b)?];
        self.require_same_length(lengths[0], lengths[1]);
        Ok(Value::weak(lengths[0]))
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
