//! Functions of numbers: conversions, the IR's table of built-ins, and Python's variants of its rows.

use granum_ir::{BinaryOp, BuiltinId, Const, Scalar, Typing};
use rustpython_parser::ast::Operator;

use super::taken;
use crate::eval::call::Arguments;
use crate::fault::Outcome;
use crate::source::annotation::{Annotation, Element};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Num, Value};

impl Translator<'_, '_> {
    pub(super) fn numbers(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let (module, own) = name.split_once('.').unwrap_or_default();
        let given = arguments.positional.len();
        let is_plain = arguments.keywords.is_empty();
        let row = match module {
            "native" => BuiltinId::named(own),
            "cmath" => BuiltinId::from_python(&format!("math.{own}")),
            _ => BuiltinId::from_python(name),
        };
        let special = arguments.positional.first().filter(|_| module != "native");
        if let Some(method) =
            special.cloned().and_then(|value| self.special_method(&value, &format!("__{own}__")))
            && matches!(
                name,
                "builtins.abs" | "builtins.round" | "math.floor" | "math.ceil" | "math.trunc"
            )
        {
            return self.call_with(&method, taken(arguments).positional.split_off(1)).map(Some);
        }
        Ok(Some(match (name, row) {
            ("math.floor" | "math.ceil" | "math.trunc", _) => {
                self.rounded(name, own, taken(arguments))?
            }
            ("builtins.round", _) if given == 1 && is_plain => {
                self.rounded(name, "rint", taken(arguments))?
            }
            ("builtins.min" | "builtins.max", _)
                if given > 1
                    && is_plain
                    && arguments.positional.iter().all(|value| matches!(value, Value::Num(_))) =>
            {
                self.extreme(
                    if own == "min" { BinaryOp::Min } else { BinaryOp::Max },
                    &taken(arguments).positional,
                )?
            }
            ("builtins.pow", _) => {
                let [base, exponent, modulus] =
                    taken(arguments).bind(name, ["base", "exp", "mod"], 2)?;
                match modulus {
                    Value::None => self.binary(Operator::Pow, &base, &exponent)?,
                    _ => self.call_prelude("modular_power", [base, exponent, modulus])?,
                }
            }
            ("native.nan", _) => {
                Value::weak(self.ir.exprs().constant(Const::float(Scalar::F64, f64::NAN)))
            }
            // These take another number of arguments than their rows, which the prelude sees to.
            ("math.log", _) if given == 2 => return Ok(None),
            ("math.hypot", _) if given != 2 => return Ok(None),
            (_, Some(row)) => {
                let values = taken(arguments).bind_all(
                    name,
                    &["x", "y", "z"][..row.row().arity],
                    row.row().arity,
                )?;
                let values: Vec<_> = values.into_iter().flatten().collect();
                if module != "numpy" && !matches!(name, "builtins.abs" | "granum.stop_gradient") {
                    self.apply(row, module, &values)?
                } else if let Some(deferred) = self.defer(&Value::known(name), &values)? {
                    if matches!(own, "abs" | "absolute" | "maximum" | "minimum") {
                        self.with_numpys_type(deferred, &values)?
                    } else {
                        deferred
                    }
                } else {
                    self.broadcast(&values, &mut |this, values| this.apply(row, module, values))?
                }
            }
            _ => return Ok(None),
        }))
    }

    fn apply(&mut self, builtin: BuiltinId, module: &str, values: &[Value]) -> Outcome<Value> {
        let row = builtin.row();
        if module == "cmath" || (module != "math" && values.iter().any(Value::is_complex)) {
            let Some(function) = self.prelude_item(&format!("complex_{}", row.name)) else {
                return Err(self.mismatch(&values[0], "a real number"));
            };
            let ty = self.element_type(&values[0]).map_or(Type::FLOAT, Type::floating);
            let argument = self.convert(
                &values[0],
                Annotation::Complex(Type { weak: ty.weak && module != "numpy", ..ty }),
            )?;
            let slope = self.prelude_item(&format!("slope_{}", row.name));
            let result = match slope.filter(|_| self.is_differentiated()) {
                Some(slope) => self.call_prelude("with_slope", [function, slope, argument])?,
                None => self.call_with(&function, [argument])?,
            };
            return match result {
                Value::Num(answer) if row.typing == Typing::Predicate => {
                    Ok(Num::new(answer.expr, module != "numpy").into())
                }
                result => Ok(result),
            };
        }
        let numbers = values.iter().map(|value| self.number(value)).collect::<Outcome<Vec<_>>>()?;
        let last = numbers[numbers.len() - 1];
        let extreme = match row.name {
            "maximum" | "fmax" => self.unsigned_extreme(BinaryOp::Max, numbers[0], last),
            "minimum" | "fmin" => self.unsigned_extreme(BinaryOp::Min, numbers[0], last),
            _ => None,
        };
        if let Some(extreme) = extreme {
            return Ok(extreme.into());
        }
        let mut ty = self.common_type(numbers[0], last);
        if let [_, middle, _] = numbers[..] {
            ty = ty.join(self.type_of(middle));
        }
        let is_numpys_bool = ty.scalar == Scalar::Bool && (module == "numpy" || !ty.weak);
        ty = match row.typing {
            Typing::Float if module == "math" => {
                self.holding(ty.floating(), &values.iter().collect::<Vec<_>>())
            }
            Typing::Float | Typing::Predicate => ty.floating(),
            Typing::Integer if ty.scalar.is_float() => {
                let float = numbers.iter().position(|num| self.type_of(*num).scalar.is_float());
                return Err(self.mismatch(&values[float.unwrap_or(0)], "an integer"));
            }
            _ if ty.scalar == Scalar::Bool || row.name == "abs" => ty.widened(),
            Typing::Number | Typing::Integer => ty,
            Typing::Conversion(from, _) => Type::strong(from),
        };
        if module == "numpy" {
            self.require_fitting_literals(ty, &numbers);
        }
        let operands: Vec<_> = numbers.iter().map(|num| self.cast(num.expr, ty.scalar)).collect();
        let expr = match self.ir.as_int(operands[0]) {
            Some(constant) if row.name == "abs" => self.ir.constant(ty.scalar, constant.abs()),
            _ => self.ir.exprs().call(builtin, &operands),
        };
        // Only a statement has a line, which the refusal to differentiate it must show.
        let is_named = self.is_differentiated() && row.derivative == granum_ir::Derivative::Unknown;
        let expr = if is_named { self.ir.keep(expr) } else { expr };
        let (result, is_weak) = (self.ir.ty(expr), module != "numpy");
        let ty = match (row.name, row.typing) {
            ("bit_count", _) if is_weak => Type::INT,
            ("bit_count", _) => Type::strong(Scalar::U8),
            (_, Typing::Predicate) => Type { scalar: result, weak: is_weak },
            (_, Typing::Number) if is_numpys_bool => Type::strong(Scalar::Bool),
            _ => Type { scalar: result, weak: ty.weak && is_weak },
        };
        Ok(self.retyped(Num::new(expr, is_weak), ty).into())
    }

    /// A function that rounds as the row `row` does, and gives an `int`.
    fn rounded(&mut self, name: &str, row: &str, arguments: Arguments) -> Outcome<Value> {
        let [value] = arguments.bind(name, ["x"], 1)?;
        let mut num = self.number(&value)?;
        if self.type_of(num).scalar == Scalar::U64 {
            return Ok(num.into());
        } else if self.type_of(num).scalar.is_float() {
            let fits = |x: f64| x.abs() < i64::MAX as f64;
            num.expr = match (self.ir.kernel.exprs.as_const(num.expr).map(Const::as_f64), row) {
                (Some(x), "floor") if fits(x) => self.ir.int(x.floor() as i64),
                (Some(x), "ceil") if fits(x) => self.ir.int(x.ceil() as i64),
                (Some(x), "rint") if fits(x) => self.ir.int(x.round_ties_even() as i64),
                _ => self.builtin(row, &[num.expr])?,
            };
        }
        Ok(self.retyped(num, Type::INT).into())
    }

    fn extreme(&mut self, op: BinaryOp, values: &[Value]) -> Outcome<Value> {
        let mut best = self.number(&values[0])?;
        for (position, value) in values.iter().enumerate().skip(1) {
            let other = self.number(value)?;
            if let Some(extreme) = self.unsigned_extreme(op, best, other) {
                best = extreme;
                continue;
            }
            let mut ty = self.common_type(best, other);
            if ty.scalar.is_float() {
                ty = self.holding(ty, &[&best.into(), value]);
            }
            let op = match op {
                BinaryOp::Min if ty.scalar == Scalar::Bool => BinaryOp::And,
                BinaryOp::Max if ty.scalar == Scalar::Bool => BinaryOp::Or,
                _ => op,
            };
            let [a, b] = [best, other].map(|num| self.cast(num.expr, ty.scalar));
            let a = if position > 2 { self.ir.share(a) } else { a };
            best = Num::new(self.ir.op(op, a, b), ty.weak);
        }
        Ok(best.into())
    }

    /// A call of a class such as `int`, `complex` or `np.float32`.
    pub(super) fn call_type(
        &mut self,
        name: &str,
        element: Element,
        arguments: Arguments,
    ) -> Outcome<Value> {
        let zero = Value::weak(self.ir.int(0));
        let or_zero = |value| if value == Value::None { zero.clone() } else { value };
        if let Element::Complex(declared) = element {
            let names = crate::pykokkos::complex_parameters(name);
            let [real, imag] = arguments.bind(name, names, 0)?.map(or_zero);
            if real.is_complex() || imag.is_complex() {
                let sum =
                    if imag == zero { real } else { self.call_prelude("combined", [real, imag])? };
                return self.convert(&sum, element.annotation());
            }
            let (real, imag) = (self.number(&real)?, self.number(&imag)?);
            // Like `math.*`, `complex` keeps float32 parts as they are.
            let natural = self.type_of(real).join(self.type_of(imag)).floating();
            let natural = self.holding(natural, &[&real.into(), &imag.into()]);
            let ty = if declared.weak { natural } else { declared };
            return Ok(Value::group(
                Kind::Complex,
                [real, imag].map(|part| self.retyped(part, ty).into()),
            ));
        }
        let [value] = arguments.bind(name, ["x"], 0)?.map(or_zero);
        if let Value::Text(text) = &value
            && let Ok(parsed) = text.trim().parse::<f64>()
        {
            // A float would lose the last digits of a long integer.
            let parsed = match text.trim().parse() {
                Ok(integer) if integer != 0 => self.integer_literal(integer).into(),
                _ => Value::weak(self.ir.exprs().constant(Const::float(Scalar::F64, parsed))),
            };
            self.convert(&parsed, element.annotation())
        } else if element == Element::Number(Type::BOOL) {
            self.truth(&value).map(Value::weak)
        } else if name.starts_with("builtins.") {
            self.convert(&value, element.annotation())
        } else if let Some(deferred) =
            self.defer(&Value::known(name), std::slice::from_ref(&value))?
        {
            Ok(deferred)
        } else {
            self.as_type(&value, element)
        }
    }

    /// `astype`, for a number or an array.
    pub(super) fn as_type(&mut self, value: &Value, element: Element) -> Outcome<Value> {
        self.broadcast(std::slice::from_ref(value), &mut |this, items| {
            let is_test = element == Element::Number(Type::strong(Scalar::Bool));
            match is_test && items[0].is_complex() {
                true => this.truth(&items[0]).map(|truth| Num::new(truth, false).into()),
                false => this.convert(&items[0], element.annotation()),
            }
        })
    }

    /// The class of numbers of this type.
    pub(super) fn class_named(&self, ty: Type, is_complex: bool) -> Value {
        Value::known(&match (ty.weak, is_complex) {
            (true, true) => "builtins.complex".to_owned(),
            (true, false) => format!("builtins.{ty}"),
            (false, true) => format!("numpy.complex{}", 2 * ty.scalar.bits()),
            (false, false) => format!("numpy.{ty}"),
        })
    }

    pub(super) fn element_class(&self, element: Element) -> Value {
        match element {
            Element::Number(ty) | Element::Complex(ty) => {
                self.class_named(ty, element == Element::Complex(ty))
            }
            Element::Half(half) => Value::known(&format!("numpy.{}", half.name())),
            Element::Any | Element::Real => Value::known("numpy.float64"),
        }
    }
}
