//! Python's `str.format` and `%`, whose templates are known at translation.

use granum_ir::Scalar;

use crate::call::Arguments;
use crate::fault::{Code, Outcome, count};
use crate::text::{concatenation, is_text, limited, text};
use crate::translator::Translator;
use crate::value::{Kind, Value};

impl Translator<'_, '_> {
    pub fn formatted(&mut self, value: Value, spec: &str) -> Outcome<Value> {
        if spec.is_empty() {
            return limited(concatenation(vec![value]));
        }
        let number = self.number(&value)?;
        let kinds =
            if self.type_of(number).scalar.is_float() { "eEfFgGn%" } else { "eEfFgGn%bcdoxX" };
        match spec.chars().last().filter(|last| last.is_alphabetic() && !kinds.contains(*last)) {
            Some(kind) => Err(Code::BadFormat
                .says(format!("the format `{kind}` does not apply to {}", self.describe(&value)))),
            None => Ok(Value::group(Kind::Formatted, [number.into(), text(spec)])),
        }
    }

    /// `template.format(*arguments)`.
    pub fn brace_format(&mut self, template: &str, arguments: Arguments) -> Outcome<Value> {
        let (mut parts, mut rest, mut next) = (Vec::new(), template, 0..);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            parts.push(text(&rest[..at]));
            if let Some(after) = after.strip_prefix(brace) {
                parts.push(text(brace));
                rest = after;
                continue;
            }
            let unmatched = || Code::BadFormat.says(format!("this format has a single `{brace}`"));
            let field;
            (field, rest) = after.split_once('}').filter(|_| brace == "{").ok_or_else(unmatched)?;
            let (name, spec) = field.split_once(':').unwrap_or((field, ""));
            let value = match if name.is_empty() { next.next() } else { name.parse().ok() } {
                Some(position) => arguments.positional.get::<usize>(position),
                None => arguments
                    .keywords
                    .iter()
                    .find(|(keyword, _)| keyword == name)
                    .map(|(_, value)| value),
            };
            let value = value
                .ok_or_else(|| Code::BadFormat.says(format!("no argument fills `{{{field}}}`")))?;
            parts.push(self.formatted(value.clone(), spec)?);
        }
        parts.push(text(rest));
        limited(concatenation(parts))
    }

    /// `template % arguments`. C's length modifiers, as in `%lf`, are accepted and mean nothing.
    pub fn percent_format(&mut self, template: &str, arguments: &[Value]) -> Outcome<Value> {
        let (mut parts, mut rest, mut used) = (Vec::new(), template, 0);
        while let Some((before, after)) = rest.split_once('%') {
            parts.push(text(before));
            let modified =
                after.trim_start_matches(|c: char| c.is_ascii_digit() || "+-# .".contains(c));
            let flags = &after[..after.len() - modified.len()];
            let mut characters =
                modified.trim_start_matches(['l', 'h', 'L', 'z', 'j', 't']).chars();
            let conversion = characters.next().filter(|c| "%diuoxXeEfFgGcsr".contains(*c));
            rest = characters.as_str();
            let Some(conversion) = conversion else {
                let unknown: String =
                    after.chars().take(after.chars().count() - rest.chars().count()).collect();
                return Err(Code::BadFormat
                    .says(format!("`%{unknown}` is not a conversion"))
                    .help("use one such as `%d`, `%.3f` or `%s`, or `%%` for a percent sign"));
            };
            if conversion == '%' {
                parts.push(text("%"));
                continue;
            }
            used += 1;
            match arguments.get(used - 1) {
                Some(value)
                    if "sr".contains(conversion) && (flags.is_empty() || is_text(value)) =>
                {
                    parts.push(value.clone())
                }
                Some(value) => {
                    let mut number = self.number(value)?;
                    if "diuoxXc".contains(conversion) && !self.type_of(number).scalar.is_integer() {
                        number.expr = self.cast(number.expr, Scalar::I64);
                    }
                    parts.push(Value::group(
                        Kind::Converted,
                        [number.into(), text(&format!("%{flags}{conversion}"))],
                    ));
                }
                None => {}
            }
        }
        if used != arguments.len() {
            let (used, given) = (
                count(used, "conversion", "conversions"),
                count(arguments.len(), "value", "values"),
            );
            return Err(
                Code::BadFormat.says(format!("this format has {used}, but is given {given}"))
            );
        }
        parts.push(text(rest));
        limited(concatenation(parts))
    }
}
