//! Text for `print`, `printf` and failures. Only the numbers in it exist on the device.

use granum_ir::{ExprId, Format, MAX_FAILURE_VALUES, MessageKind, Piece, StmtKind};
use rustpython_parser::ast;

use crate::call::Arguments;
use crate::data::sequences::{MAX_ITEMS, too_many_items};
use crate::fault::{Code, Outcome};
use crate::translator::Translator;
use crate::value::{Kind, Value};

#[derive(Default)]
struct Text {
    pieces: Vec<Piece>,
    values: Vec<ExprId>,
}

impl Text {
    fn push(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }
}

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
                Some(Value::weak(self.int(number as i64)))
            }
            _ => Some(value.parts(Kind::Label)?[0].clone()),
        }
    }

    fn add_text(&mut self, out: &mut Text, value: &Value) -> Outcome<()> {
        self.spend(1)?;
        let (number, format) = match value {
            Value::Text(text) => {
                out.push(text);
                return Ok(());
            }
            Value::None => return self.add_text(out, &text("None")),
            Value::Group(Kind::Concatenation, parts) => {
                return parts.iter().try_for_each(|part| self.add_text(out, part));
            }
            Value::Group(kind @ (Kind::Formatted | Kind::Converted), parts) => {
                match (kind, &parts[..]) {
                    (Kind::Formatted, [number, Value::Text(spec)]) => {
                        (number, Format::Spec(spec.to_string()))
                    }
                    (Kind::Converted, [number, Value::Text(spec)]) => {
                        (number, Format::Percent(spec.to_string()))
                    }
                    _ => (value, Format::Str),
                }
            }
            Value::Group(Kind::Complex, parts) => {
                let imag = Value::group(Kind::Formatted, [parts[1].clone(), text("+")]);
                return self.add_text(
                    out,
                    &concatenation(vec![text("("), parts[0].clone(), imag, text("j)")]),
                );
            }
            _ => match value.sequence_kind() {
                Some(kind) => return self.add_items(out, kind, value),
                None => (value, Format::Str),
            },
        };
        let number = self
            .number(number)
            .map_err(|stop| stop.help("text can show numbers, strings, tuples and lists"))?;
        out.pieces.push(Piece::Value {
            position: out.values.len(),
            ty: self.type_of(number).scalar,
            format,
        });
        out.values.push(number.expr);
        Ok(())
    }

    fn add_items(&mut self, out: &mut Text, kind: Kind, sequence: &Value) -> Outcome<()> {
        let items = self.items(sequence)?;
        out.push(if kind == Kind::Tuple { "(" } else { "[" });
        for (position, item) in items.iter().enumerate() {
            out.push(if position == 0 {
                ""
            } else if kind == Kind::Array {
                " "
            } else {
                ", "
            });
            let quote = if is_text(item) { "'" } else { "" };
            self.add_text(out, &concatenation(vec![text(quote), item.clone(), text(quote)]))?;
        }
        out.push(if kind != Kind::Tuple {
            "]"
        } else if items.len() == 1 {
            ",)"
        } else {
            ")"
        });
        Ok(())
    }

    pub fn failure_text(&mut self, message: &Value) -> Outcome<(Vec<Piece>, Vec<ExprId>)> {
        let mut out = Text::default();
        self.add_text(&mut out, message)?;
        if out.values.len() > MAX_FAILURE_VALUES {
            let excess = format!(
                "the message of an exception can show at most {MAX_FAILURE_VALUES} numbers"
            );
            return Err(Code::TooLarge.says(excess).help("`print` the others first"));
        }
        Ok((out.pieces, out.values))
    }

    pub fn output(&mut self, value: &Value) -> Outcome<Value> {
        let mut out = Text::default();
        self.add_text(&mut out, value)?;
        let message = self.message(MessageKind::Output, out.pieces);
        self.emit(StmtKind::Print { message, values: out.values });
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
        let value = self.expr(&field.value)?;
        let mut spec = Text::default();
        if let Some(given) = &field.format_spec {
            let given = self.expr(given)?;
            self.add_text(&mut spec, &given)?;
        }
        match &spec.pieces[..] {
            [] => self.formatted(value, ""),
            [Piece::Text(spec)] => self.formatted(value, spec),
            _ => Err(Code::NotConstant
                .says("a format specification must be written out")
                .help("write one such as `{x:.3f}`")),
        }
    }
}
