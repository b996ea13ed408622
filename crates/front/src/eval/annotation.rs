//! Evaluates annotations. This never fails: one that means nothing to granum is ignored.

use granum_ir::{Reducer, Scalar};
use rustpython_parser::ast::{self, Constant, Expr, Stmt};

use crate::fault::Outcome;
use crate::library::names;
use crate::source::annotation::{Annotation, Element, view_rank};
use crate::source::syntax;
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value};
use crate::{Half, Host};

impl<'a> Translator<'a, '_> {
    pub fn annotation(&mut self, expr: &Expr) -> Annotation {
        let value = self.type_expression(expr);
        self.interpret(&value)
    }

    pub fn parameter_annotation(&mut self, parameter: &'a ast::Arg) -> Annotation {
        let Some(expr) = &parameter.annotation else { return Annotation::Unknown };
        let mut value = self.type_expression(expr);
        let has_gap = value
            .parts(Kind::Generic)
            .map_or(value == Value::Unknown, |parts| parts.contains(&Value::Unknown));
        let frame = self.frames.current();
        if let Some(function) = frame.host.filter(|_| has_gap && frame.parent.is_none())
            && let Some(object) = self.host.resolver().annotation(function, &parameter.arg)
            && let Ok(evaluated @ (Value::Known(_) | Value::Group(Kind::Generic, _))) =
                self.import(object, "")
        {
            value = evaluated;
        }
        self.interpret(&value)
    }

    fn type_expression(&mut self, expr: &Expr) -> Value {
        let named = self.nested_in(|this| Ok(this.named_type(expr)));
        named.ok().flatten().unwrap_or(Value::Unknown)
    }

    fn named_type(&mut self, expr: &Expr) -> Option<Value> {
        match expr {
            Expr::Name(name) => {
                let held = self
                    .frames
                    .variable(&name.id)
                    .and_then(|cell| self.variables[cell].slot.value().cloned());
                let is_type = |value: &Value| {
                    matches!(
                        value,
                        Value::Known(_) | Value::Group(Kind::Generic, _) | Value::Host(_)
                    )
                };
                let outer =
                    held.filter(is_type).or_else(|| self.outer_name(&name.id).ok().flatten());
                outer.or_else(|| crate::pykokkos::unimported_type(&name.id))
            }
            Expr::Attribute(attribute) => match self.type_expression(&attribute.value) {
                Value::Known(module) if names::is_module(&module) => {
                    Some(Value::known(&format!("{module}.{}", attribute.attr)))
                }
                base @ Value::View(_) if attribute.attr.as_str() == "dtype" => {
                    self.attribute(&base, "dtype").ok()
                }
                Value::Host(object) => {
                    let found = self.host.attribute(object, &attribute.attr)?;
                    self.import(found, "").ok()
                }
                _ => None,
            },
            Expr::Subscript(subscript) => {
                let base = self.type_expression(&subscript.value);
                if let Expr::Tuple(parts) = &*subscript.slice
                    && base == Value::known("typing.Annotated")
                {
                    return Some(self.type_expression(parts.elts.first()?));
                }
                // Subscripting an alias such as `type Top[T] = pk.Max[T]` fills in its parameter.
                let origin = base.parts(Kind::Generic).map_or(&base, |parts| &parts[0]).clone();
                Some(Value::group(Kind::Generic, [origin, self.type_expression(&subscript.slice)]))
            }
            Expr::Constant(ast::ExprConstant { value: Constant::Str(text), .. }) => {
                match &syntax::parse(text.trim()).ok()?[..] {
                    [Stmt::Expr(only)] => Some(self.type_expression(&only.value)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// What a type means as an annotation.
    pub fn interpret(&mut self, value: &Value) -> Annotation {
        let (origin, argument) = match value.parts(Kind::Generic) {
            Some(parts) => (&parts[0], parts.get(1)),
            None => (value, None),
        };
        let Value::Known(name) = origin else { return Annotation::Unknown };
        let element = match argument {
            Some(Value::Known(name)) if &**name == "granum.real" => Element::Real,
            _ => argument.and_then(|argument| self.number_type(argument)).unwrap_or(Element::Any),
        };
        let number = match element {
            Element::Number(ty) => Some(ty),
            Element::Half(_) => Some(Type::strong(Scalar::F32)),
            Element::Real => Some(Type::strong(self.real())),
            Element::Any | Element::Complex(_) => None,
        };
        let accumulator = |reducer| match element {
            Element::Complex(_) => Annotation::Accumulator(reducer, None),
            _ => Annotation::Accumulator(reducer, Some(number.map_or(Scalar::F64, |ty| ty.scalar))),
        };
        match &**name {
            "granum.Acc" => accumulator(Reducer::Sum),
            "granum.Prod" => accumulator(Reducer::Prod),
            "granum.Min" => accumulator(Reducer::Min),
            "granum.Max" => accumulator(Reducer::Max),
            "granum.MinLoc" => accumulator(Reducer::MinLoc),
            "granum.MaxLoc" => accumulator(Reducer::MaxLoc),
            "granum.TeamMember" => Annotation::Team,
            "typing.List" | "builtins.list" => match argument.map(|item| self.interpret(item)) {
                Some(rows @ Annotation::List(_)) => rows,
                _ => Annotation::List(number),
            },
            "typing.Final" => number.map_or(Annotation::Unknown, Annotation::Number),
            _ => match (view_rank(name), self.number_type(origin)) {
                (Some(rank), _) => Annotation::View { rank, element },
                (_, element) => element.map_or(Annotation::Unknown, Element::annotation),
            },
        }
    }

    /// The type of number that a class such as `float`, `np.int32` or `pk.double` stands for.
    pub fn number_type(&mut self, value: &Value) -> Option<Element> {
        let element = self.element_named(value)?;
        if let Element::Number(ty) | Element::Complex(ty) = element
            && ty == Type::strong(Scalar::F64)
            && *value != Value::known("granum.real")
        {
            self.note_float64();
        }
        Some(element)
    }

    fn element_named(&mut self, value: &Value) -> Option<Element> {
        let (module, name) = match value {
            Value::Known(name) => name.split_once('.')?,
            Value::Text(text) => match name_of_code(text) {
                Some(name) => return self.number_type(&Value::known(&name)),
                None => ("numpy", &**text),
            },
            // A `np.dtype`.
            Value::Host(object) if matches!(*self.host.describe(*object), Host::Opaque(_)) => {
                let class = self.host.attribute(*object, "type")?;
                let class =
                    self.import(class, "").ok().filter(|class| matches!(class, Value::Known(_)))?;
                return self.number_type(&class);
            }
            _ => return None,
        };
        let sized = |scalar| Some(Element::Number(Type::strong(scalar)));
        match (module, name) {
            ("builtins" | "granum", "int") => Some(Element::Number(Type::INT)),
            ("builtins", "float") => Some(Element::Number(Type::FLOAT)),
            ("builtins", "bool") => Some(Element::Number(Type::BOOL)),
            ("builtins", "complex") => Some(Element::Complex(Type::FLOAT)),
            ("granum", "real") => sized(self.real()),
            ("granum", "float") | ("numpy", "single") => sized(Scalar::F32),
            ("granum" | "numpy", "double") => sized(Scalar::F64),
            ("granum" | "numpy", "complex64") => Some(Element::Complex(Type::strong(Scalar::F32))),
            ("granum" | "numpy", "complex128") => Some(Element::Complex(Type::strong(Scalar::F64))),
            ("numpy", "bool_") => sized(Scalar::Bool),
            ("numpy", "intc") => sized(Scalar::I32),
            ("numpy", "intp" | "int_" | "longlong") => sized(Scalar::I64),
            ("numpy", "uintp" | "ulonglong") => sized(Scalar::U64),
            ("granum" | "numpy", _) => {
                Half::from_name(name).map(Element::Half).or_else(|| sized(Scalar::from_name(name)?))
            }
            _ => None,
        }
    }

    /// Whether the annotation has nothing against the value.
    pub fn is_convertible(&self, value: &Value, annotation: Annotation) -> bool {
        let is_real = matches!(value, Value::Num(_) | Value::Accumulator(_));
        match annotation {
            Annotation::Number(_) | Annotation::Half(_) => is_real,
            Annotation::Complex(_) => is_real || value.is_complex(),
            _ => true,
        }
    }

    pub fn convert(&mut self, value: &Value, annotation: Annotation) -> Outcome<Value> {
        match annotation {
            Annotation::Number(ty) => self.number(value).map(|num| self.retyped(num, ty).into()),
            Annotation::Half(half) => self.rounded_to_half(half, value),
            Annotation::Complex(ty) => {
                let parts = self.complex_parts(value)?;
                Ok(Value::group(Kind::Complex, parts.map(|part| self.retyped(part, ty).into())))
            }
            _ => Ok(value.clone()),
        }
    }
}

/// The class for a NumPy type code such as `f4`.
fn name_of_code(code: &str) -> Option<String> {
    let kinds = [('i', "int"), ('u', "uint"), ('f', "float"), ('c', "complex")];
    kinds.into_iter().find_map(|(letter, kind)| {
        let bytes: u8 = code.strip_prefix(letter)?.parse().ok()?;
        Some(format!("numpy.{kind}{}", 8 * u32::from(bytes)))
    })
}
