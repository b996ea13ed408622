//! Text for `print`, `printf` and failures. Only the numbers in it exist on the device.
//!
//! Formats are not read here. They go to the host with their arguments, for Python to apply.

use granum_ir::{Compound, ExprId, MAX_FAILURE_VALUES, MessageKind, Piece, StmtKind};
use rustpython_parser::ast;

use crate::FORMAT_CHECK;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::eval::call::Arguments;
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, Value};

pub fn text(text: &str) -> Value {
    Value::Text(text.into())
}

pub fn is_text(value: &Value) -> bool {
    matches!(
        value,
        Value::Text(_) | Value::Group(Kind::Concatenation | Kind::Formatted | Kind::Converted, _)
    )
}

pub fn concatenation(parts: Vec<Value>) -> Value {
    Value::group(Kind::Concatenation, parts)
}

/// Text that a program has put together, unless it has grown too long.
pub fn limited(text: Value) -> Outcome<Value> {
    if text.weight(MAX_ITEMS) < MAX_ITEMS { Ok(text) } else { Err(too_many_items()) }
}

impl<'a> Translator<'a, '_> {
    /// The number that stands for a string where paths give different ones.
    pub fn label(&mut self, value: &Value) -> Option<Value> {
        match value {
            Value::Text(text) => {
                let next = self.labels.len();
                let number = *self.labels.entry(text.clone()).or_insert(next);
                Some(Value::weak(self.ir.int(number as i64)))
            }
            _ => Some(value.parts(Kind::Label)?[0].clone()),
        }
    }

    /// How the host makes a value. Its numbers are added to `values`.
    fn piece(&mut self, value: &Value, values: &mut Vec<ExprId>) -> Outcome<Piece> {
        self.spend(1)?;
        let (compound, parts) = match (value, value.sequence_kind()) {
            (Value::Text(text), _) => return Ok(Piece::Text(text.to_string())),
            (Value::None, _) => return Ok(Piece::None),
            (Value::Group(Kind::Concatenation, parts), _) => {
                (Compound::Concatenation, parts.to_vec())
            }
            (Value::Group(Kind::Complex, parts), _) => (Compound::Complex, parts.to_vec()),
            (Value::Group(Kind::Converted, parts), _) => (Compound::Percent, parts.to_vec()),
            (Value::Group(Kind::Formatted, parts), _) => {
                let keywords = parts[2..].iter().filter_map(|keyword| match keyword {
                    Value::Text(keyword) => Some(keyword.to_string()),
                    _ => None,
                });
                let operands = [&parts[..1], &self.items(&parts[1])?].concat();
                (Compound::Format(keywords.collect()), operands)
            }
            (_, Some(Kind::Tuple)) => (Compound::Tuple, self.items(value)?),
            (_, Some(Kind::List)) => (Compound::List, self.items(value)?),
            (_, Some(_)) => (Compound::Array, self.items(value)?),
            (_, None) => {
                let number = self.number(value).map_err(|stop| {
                    stop.help("text can show numbers, strings, tuples and lists")
                })?;
                values.push(number.expr);
                let (position, ty) = (values.len() - 1, self.type_of(number).scalar);
                return Ok(Piece::Value { position, ty });
            }
        };
        let parts = parts.iter().map(|part| self.piece(part, values));
        Ok(Piece::Compound(compound, parts.collect::<Outcome<_>>()?))
    }

    /// `template % arguments`.
    pub fn percent_format(&mut self, template: &str, arguments: &[Value]) -> Outcome<Value> {
        let arguments = Value::group(Kind::Tuple, arguments.to_vec());
        self.checked_format(Value::group(Kind::Converted, [text(template), arguments]))
    }

    /// `template.format(...)`.
    pub fn brace_format(&mut self, template: &str, arguments: Arguments) -> Outcome<Value> {
        let (keywords, named): (Vec<_>, Vec<_>) = arguments.keywords.into_iter().unzip();
        let operands = Value::group(Kind::Tuple, arguments.positional.into_iter().chain(named));
        let keywords = keywords.iter().map(|keyword| text(keyword));
        self.checked_format(Value::group(
            Kind::Formatted,
            [text(template), operands].into_iter().chain(keywords),
        ))
    }

    fn checked_format(&mut self, format: Value) -> Outcome<Value> {
        let format = limited(format)?;
        let piece = self.capture(|this| this.piece(&format, &mut Vec::new())).1?;
        match FORMAT_CHECK.get().and_then(|check| check(&piece)) {
            Some(objection) => {
                Err(Code::BadFormat.says(format!("Python cannot apply this format: {objection}")))
            }
            None => Ok(format),
        }
    }

    pub fn failure_text(&mut self, message: &Value) -> Outcome<(Vec<Piece>, Vec<ExprId>)> {
        let mut values = Vec::new();
        let piece = self.piece(message, &mut values)?;
        if values.len() > MAX_FAILURE_VALUES {
            let excess = format!(
                "the message of an exception can show at most {MAX_FAILURE_VALUES} numbers"
            );
            return Err(Code::TooLarge.says(excess).help("`print` the others first"));
        }
        Ok((vec![piece], values))
    }

    pub fn output(&mut self, value: &Value) -> Outcome<Value> {
        let mut values = Vec::new();
        let piece = self.piece(value, &mut values)?;
        let message = self.message(MessageKind::Output, vec![piece]);
        self.ir.emit(StmtKind::Print { message, values });
        Ok(Value::None)
    }

    pub fn print(&mut self, mut arguments: Arguments) -> Outcome<Value> {
        let items = std::mem::take(&mut arguments.positional);
        let [separator, end, _] = arguments.bind("print", ["sep", "end", "flush"], 0)?;
        let or = |given: Value, default| if given == Value::None { text(default) } else { given };
        let separator = or(separator, " ");
        let mut parts: Vec<_> =
            items.into_iter().flat_map(|item| [separator.clone(), item]).skip(1).collect();
        parts.push(or(end, "\n"));
        self.output(&concatenation(parts))
    }

    /// A `{...}` of an f-string.
    pub fn formatted_value(&mut self, field: &'a ast::ExprFormattedValue) -> Outcome<Value> {
        let operands =
            self.operands([&*field.value].into_iter().chain(field.format_spec.as_deref()))?;
        let conversion = field.conversion.to_char().map_or(String::new(), |it| format!("!{it}"));
        let spec = if operands.len() > 1 { ":{}" } else { "" };
        self.brace_format(&format!("{{{conversion}{spec}}}"), Arguments::of(operands))
    }
}
