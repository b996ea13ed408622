//! Python's built-in functions, apart from those on numbers.

use granum_ir::Scalar;

use super::taken;
use crate::eval::call::Arguments;
use crate::eval::text::concatenation;
use crate::fault::{Code, Outcome};
use crate::source::annotation::Element;
use crate::translator::Translator;
use crate::value::{Kind, Num, Value};

impl Translator<'_, '_> {
    pub(super) fn python(
        &mut self,
        name: &str,
        arguments: &mut Arguments,
    ) -> Outcome<Option<Value>> {
        let mut only = |parameter| taken(arguments).bind(name, [parameter], 1).map(|[value]| value);
        Ok(Some(match name {
            "builtins.len" => {
                let value = only("obj")?;
                match self.special_method(&value, "__len__") {
                    Some(method) => self.call_with(&method, [])?,
                    None => Value::weak(self.length(&value)?),
                }
            }
            "builtins.reversed" => Value::group(Kind::Reversed, [only("sequence")?]),
            "builtins.tuple" | "builtins.list" => {
                let [iterable] = taken(arguments).bind(name, ["iterable"], 0)?;
                if name == "builtins.list"
                    && self.is_serial()
                    && iterable != Value::None
                    && self.is_long(&iterable)
                {
                    return self.call_prelude("list_of", [iterable]).map(Some);
                }
                let items =
                    if iterable == Value::None { Vec::new() } else { self.items(&iterable)? };
                self.sequence(
                    if name == "builtins.list" { Kind::List } else { Kind::Tuple },
                    items,
                )?
            }
            "builtins.iter"
                if self.calls.running().is_some_and(|running| running.name == "__iter__") =>
            {
                only("iterable")?
            }
            "builtins.str" => concatenation(vec![only("object")?]),
            "builtins.type" => self.type_value(&only("object")?)?,
            // Decorators that change nothing in a kernel.
            "granum.function" | "granum.workunit" => only("function")?,
            "builtins.super" => {
                taken(arguments).bind(name, [], 0)?;
                let running = self.calls.running();
                let first = running.and_then(|running| running.positional().next());
                let receiver = first.map(|first| self.name(&first.def.arg)).transpose()?;
                Value::group(Kind::Super, [receiver.unwrap_or(Value::None)])
            }
            "builtins.range" => self.range(taken(arguments))?,
            "granum.prange" => {
                self.note_prange();
                self.range(taken(arguments))?
            }
            "builtins.slice" => {
                let is_short = arguments.positional.len() == 1;
                let mut bounds = taken(arguments).bind(name, ["start", "stop", "step"], 1)?;
                bounds.swap(0, usize::from(is_short));
                Value::group(Kind::Slice, bounds)
            }
            "granum.RangePolicy" | "granum.MDRangePolicy" if self.is_whole() => {
                self.policy(name, taken(arguments))?
            }
            "granum.fence" if self.is_whole() => Value::None,
            "builtins.enumerate" => {
                let [iterable, start] = taken(arguments).bind(name, ["iterable", "start"], 1)?;
                let start = if start == Value::None { Value::weak(self.ir.int(0)) } else { start };
                // These have no item at a position, so a variable counts them.
                if matches!(iterable, Value::Generator(_))
                    || self.class_of(&iterable).is_some_and(|class| class.name() == "Flat")
                {
                    return self.call_prelude("enumerated", [iterable, start]).map(Some);
                }
                Value::group(Kind::Enumerate, [iterable, start])
            }
            "builtins.zip" => {
                let strict = arguments.take_keyword("strict");
                let parts = taken(arguments).only_positional(name)?;
                if let Some(strict) = strict {
                    for pair in parts.windows(2) {
                        self.call_prelude(
                            "zipped",
                            [pair[0].clone(), pair[1].clone(), strict.clone()],
                        )?;
                    }
                }
                Value::group(if parts.is_empty() { Kind::Tuple } else { Kind::Zip }, parts)
            }
            "builtins.isinstance" => {
                let [value, classes] = taken(arguments).bind(name, ["obj", "class_or_tuple"], 2)?;
                let mut holds = false;
                for class in classes.parts(Kind::Tuple).unwrap_or(std::slice::from_ref(&classes)) {
                    holds |= self.is_instance(&value, class)?;
                }
                self.ir.boolean(holds)
            }
            "builtins.print" => self.print(taken(arguments))?,
            "granum.printf" | "method.format" => {
                let mut arguments = taken(arguments);
                let first =
                    (!arguments.positional.is_empty()).then(|| arguments.positional.remove(0));
                let Some(Value::Text(template)) = first else {
                    return Err(
                        Code::BadFormat.says("the format must be a string that is written out")
                    );
                };
                if name == "method.format" {
                    return self.brace_format(&template, arguments).map(Some);
                }
                let text = self.percent_format(&template, &arguments.only_positional(name)?)?;
                self.output(&text)?
            }
            "method._replace" | "dataclasses.replace" => self.replaced(taken(arguments))?,
            "builtins.object.__setattr__" => {
                let [record, field, value] =
                    taken(arguments).bind(name, ["obj", "name", "value"], 3)?;
                let Value::Text(field) = field else {
                    return Err(self.mismatch(&field, "a string"));
                };
                self.set_field(&record, &field, &value)?;
                Value::None
            }
            "native.refuse" => {
                let expected = text_of(&arguments.positional[1]);
                let fault = self.mismatch(&arguments.positional[0], &expected);
                self.record(fault);
                // The rest of the prelude's function would only add faults that follow from this.
                return Err(self.paths.diverge());
            }
            _ => return Ok(None),
        }))
    }

    fn range(&mut self, arguments: Arguments) -> Outcome<Value> {
        let is_short = arguments.positional.len() == 1;
        let mut given = arguments.bind("range", ["start", "stop", "step"], 1)?;
        if is_short {
            given.swap(0, 1);
        }
        let mut bounds = [0, 0, 1].map(|default| Num::new(self.ir.int(default), true));
        for (bound, value) in
            bounds.iter_mut().zip(&given).filter(|(_, value)| **value != Value::None)
        {
            *bound = Num { expr: self.integer(value)?, weak: true, ..self.number(value)? };
        }
        bounds[2].expr = self.nonzero_step(bounds[2].expr, "range() arg 3 must not be zero");
        Ok(Value::group(Kind::Range, bounds.map(Value::Num)))
    }

    fn type_value(&mut self, value: &Value) -> Outcome<Value> {
        match (value, self.element_type(value)) {
            (Value::Object(_) | Value::Host(_), _) => self.attribute(value, "__class__"),
            (_, Some(ty)) if value.rank() == 0 => Ok(self.class_named(ty, value.is_complex())),
            _ => Err(self.mismatch(value, "a number or a record")),
        }
    }

    fn is_instance(&mut self, value: &Value, class: &Value) -> Outcome<bool> {
        if let Some(wanted) = self.as_class(class) {
            let own = self.class_of(value);
            if own.as_ref().is_none_or(|own| own.is(&wanted)) {
                return Ok(own.is_some());
            }
            let class = self.attribute(value, "__class__")?;
            let bases = self.attribute(&class, "__mro__")?;
            let bases = self.items(&bases)?;
            return Ok(bases
                .iter()
                .any(|base| self.as_class(base).is_some_and(|base| base.is(&wanted))));
        }
        let own = match value {
            Value::Num(num) => Some(self.type_of(*num)),
            _ => None,
        };
        let Value::Known(name) = class else { return Err(self.mismatch(class, "a class")) };
        Ok(match (&**name, self.number_type(class)) {
            ("builtins.int", _) => own.is_some_and(|own| own.weak && !own.scalar.is_float()),
            ("builtins.float", _) => own.is_some_and(|own| own.scalar == Scalar::F64),
            ("builtins.complex", _) => value.is_complex(),
            (_, Some(Element::Number(ty))) => own == Some(ty),
            (_, Some(Element::Half(_))) => false,
            (_, Some(Element::Complex(ty))) => {
                value.is_complex() && self.element_type(value) == Some(ty)
            }
            ("numpy.integer", _) => own.is_some_and(|own| !own.weak && own.scalar.is_integer()),
            ("numpy.floating", _) => own.is_some_and(|own| !own.weak && own.scalar.is_float()),
            ("numpy.number", _) => {
                value.is_complex() || own.is_some_and(|own| !own.weak && own.scalar != Scalar::Bool)
            }
            ("numpy.complexfloating", _) => value.is_complex(),
            ("numpy.unsignedinteger", _) => own.is_some_and(|own| own.scalar.is_unsigned()),
            ("numpy.signedinteger", _) => {
                own.is_some_and(|own| !own.weak && own.scalar.is_signed())
            }
            ("builtins.str", _) => crate::eval::text::is_text(value),
            ("builtins.tuple", _) => {
                value.sequence_kind() == Some(Kind::Tuple) || self.as_tuple(value).is_some()
            }
            ("builtins.list", _) => value.sequence_kind() == Some(Kind::List),
            ("numpy.ndarray" | "granum.View", _) => value.sequence_kind() == Some(Kind::Array),
            _ => return Err(self.mismatch(class, "the class of a number, sequence or record")),
        })
    }
}

fn text_of(value: &Value) -> String {
    if let Value::Text(text) = value { text.to_string() } else { String::new() }
}
