//! What the decorator of a called function adds to it: declared types, and broadcasting.

use std::rc::Rc;

use granum_ir::Scalar;
use rustpython_parser::ast::Operator;

use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome};
use crate::source::annotation::{Annotation, Element};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decoration {
    /// Whether `prange` in the function may be parallel.
    pub is_parallel: bool,
    /// Whether it was written for Numba, which ignores annotations and takes any `prange` loop.
    pub is_numba: bool,
    /// Whether it is a function of numbers that arrays go through, as `pk.vectorize` makes.
    pub is_elementwise: bool,
    /// Each lists the result and then the parameters.
    pub signatures: Vec<Vec<Declared>>,
    /// Variables, with NumPy's names for their types.
    pub locals: Vec<(String, String)>,
}

/// NumPy's name for a type of number, or nothing for any other type; and the rank of an array.
pub type Declared = (String, usize);

/// How well a declared type takes an argument, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Same,
    Holds,
    Narrows,
    None,
}

impl Translator<'_, '_> {
    pub fn decoration_of(&mut self, function: usize) -> Option<Rc<Decoration>> {
        match &self.functions[function] {
            inner if inner.parent.is_some() => self.calls.decoration(),
            outer => self.host.resolver().decoration(outer.host?).map(Rc::new),
        }
    }

    pub fn is_elementwise(&mut self, function: usize) -> bool {
        self.functions[function].parent.is_none()
            && self.decoration_of(function).is_some_and(|decoration| decoration.is_elementwise)
    }

    fn declared_type(&mut self, name: &str) -> Option<Element> {
        self.number_type(&Value::known(&format!("numpy.{name}")))
    }

    /// Converts the numbers among the arguments as the best signature says, and gives the type of
    /// the result.
    pub fn apply_signature(
        &mut self,
        decoration: &Decoration,
        values: &mut [&mut Value],
    ) -> Outcome<Annotation> {
        let is_weak = |value: &Value| matches!(value, Value::Num(num) if num.weak);
        let are_all_weak = values.iter().all(|value| is_weak(value));
        let mut distance = |(name, rank): &Declared, value: &Value| {
            let (Some(declared), Some(own)) = (self.declared_type(name), self.array_element(value))
            else {
                return Fit::Same;
            };
            let (holds, adapts) = match (declared, own) {
                (Element::Number(a) | Element::Complex(a), Element::Number(b))
                | (Element::Complex(a), Element::Complex(b)) => (
                    a.join(Type::strong(b.scalar)).scalar == a.scalar,
                    a.scalar.is_float() || (a.scalar.is_integer() && b.scalar.is_integer()),
                ),
                _ => (false, false),
            };
            // As in a NumPy ufunc, a Python number takes the type of the arrays beside it.
            let adapts = adapts && decoration.is_elementwise && is_weak(value);
            match *rank == value.rank() {
                true if declared == self.numpy_element(value) => Fit::Same,
                true if *rank == 0 && adapts && !are_all_weak => Fit::Same,
                true if *rank == 0 && holds => Fit::Holds,
                true if *rank == 0 && adapts => Fit::Narrows,
                _ => Fit::None,
            }
        };
        let fitting =
            decoration.signatures.iter().filter(|signature| signature.len() == values.len() + 1);
        let mut worst = |signature: &&Vec<Declared>| {
            signature[1..]
                .iter()
                .zip(&*values)
                .map(|(declared, value)| distance(declared, value))
                .max()
        };
        let Some((distance, best)) = fitting.map(|it| (worst(&it), it)).min_by_key(|it| it.0)
        else {
            return Ok(Annotation::Unknown);
        };
        if decoration.is_elementwise && distance == Some(Fit::None) {
            let found: Vec<_> = values.iter().map(|value| self.describe(value)).collect();
            return Err(Code::TypeMismatch
                .says(format!("no signature of this function takes {}", found.join(" and ")))
                .help("convert the arguments, or add a signature for them"));
        }
        let mut annotation = |(name, rank): &Declared| {
            self.declared_type(name)
                .filter(|_| *rank == 0)
                .map_or(Annotation::Unknown, Element::annotation)
        };
        let annotations: Vec<_> = best.iter().map(&mut annotation).collect();
        for (value, &annotation) in values.iter_mut().zip(&annotations[1..]) {
            if self.is_convertible(value, annotation) {
                **value = self.convert(value, annotation)?;
            }
        }
        Ok(annotations[0])
    }

    /// The call of an element-wise function, unless all its arguments are numbers.
    pub fn call_elementwise(
        &mut self,
        function: usize,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let arity = self.functions[function].definition.positional().count();
        let by_position =
            (arguments.positional.len() == arity + 1).then(|| arguments.positional.remove(arity));
        let out =
            by_position.or_else(|| arguments.take_keyword("out")).filter(|out| *out != Value::None);
        if out.is_none()
            && arguments
                .positional
                .iter()
                .all(|value| value.rank() == 0 && !matches!(value, Value::View(_)))
        {
            return Ok(None);
        }
        let values = self.bind(function, std::mem::take(arguments))?;
        let operands = values.into_iter().map(|(_, value)| match value {
            Value::View(view) => self.read((*view).clone()),
            other => Ok(other),
        });
        let operands = operands.collect::<Outcome<Vec<_>>>()?;
        let element = self.prelude_item("as_numpy_number").ok_or(crate::fault::Stop::Silent)?;
        let result =
            self.map(&Value::group(Kind::Method, [element, Value::Function(function)]), &operands)?;
        out.map_or(Ok(result.clone()), |out| self.store_output(&out, &result)).map(Some)
    }

    pub fn is_numbas(&self) -> bool {
        self.calls.decoration().is_some_and(|decoration| decoration.is_numba)
    }

    /// An operator as the source has it. Numba's functions get Numba's types: Python's numbers adapt
    /// neither to a float32 number nor to an array of integers, and integers are computed in 64 bits.
    pub fn written_binary(&mut self, op: Operator, a: &Value, b: &Value) -> Outcome<Value> {
        if !(self.is_numbas() && self.frames.is_user_code()) {
            return self.binary(op, a, b);
        }
        let (&Value::Num(x), &Value::Num(y)) = (a, b) else {
            let [a, b] = [(a, b), (b, a)].map(|(own, other)| {
                let is_narrow = |ty: Type| ty.scalar.is_integer() && ty.scalar.bytes() < 8;
                match *own {
                    Value::Num(num)
                        if self.type_of(num) == Type::INT
                            && other.is_array()
                            && self.element_type(other).is_some_and(is_narrow) =>
                    {
                        self.retyped(num, Type::strong(Scalar::I64)).into()
                    }
                    _ => own.clone(),
                }
            });
            return self.binary(op, &a, &b);
        };
        let is_integer_power = op == Operator::Pow && self.type_of(y).scalar.is_integer();
        let [x, y] = [(x, y), (y, x)].map(|(own, other)| {
            let other = self.type_of(other);
            let wide = match self.type_of(own).scalar {
                Scalar::F32 if other.weak && other.scalar != Scalar::Bool && !is_integer_power => {
                    Scalar::F64
                }
                Scalar::U32 if other.scalar == Scalar::U32 => Scalar::U64,
                Scalar::I32 | Scalar::U32 if other.scalar.is_integer() => Scalar::I64,
                _ => return own,
            };
            self.retyped(own, Type::strong(wide))
        });
        self.binary(op, &x.into(), &y.into())
    }

    pub fn declare_locals(&mut self, decoration: &Decoration) {
        for (name, ty) in &decoration.locals {
            if let (Some(cell), Some(ty)) = (self.frames.variable(name), self.declared_type(ty)) {
                self.variables.declare_initially(cell, Some((ty.annotation(), self.ir.span)));
            }
        }
    }
}
