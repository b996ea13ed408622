//! Values in the words of an error message.

use crate::Host;
use crate::eval::call::short_name;
use crate::fault::{Code, Stop, count};
use crate::translator::Translator;
use crate::value::{Kind, Value};

fn with_article(noun: &str) -> String {
    let is_vowel =
        noun.trim_start_matches('`').starts_with(['a', 'e', 'i', 'o', 'A', 'E', 'I', 'O', '8']);
    format!("{} {noun}", if is_vowel { "an" } else { "a" })
}

impl Translator<'_, '_> {
    /// A noun phrase such as "a float32" or "a tuple of 3 items".
    pub fn describe(&mut self, value: &Value) -> String {
        if let Some(class) = self.class_of(value).filter(|_| !value.is_complex()) {
            return with_article(&format!("`{}` object", class.name()));
        }
        with_article(&match value {
            Value::None => return "`None`".to_owned(),
            Value::Known(name) => return format!("`{}`", short_name(name)),
            Value::Function(at) => {
                return format!("the function `{}`", self.functions[*at].definition.name);
            }
            Value::Host(object) => match &*self.host.describe(*object) {
                Host::Module { name } => return format!("the module `{name}`"),
                Host::Class(class) => return format!("the class `{}`", class.name),
                Host::Opaque(what) => what.clone(),
                _ => "object".to_owned(),
            },
            Value::Num(num) => self.type_of(*num).to_string(),
            Value::View(view) if view.arrays().is_empty() && view.axes.is_empty() => {
                "structured element".to_owned()
            }
            Value::View(view) if view.kind == Kind::Array => {
                let element = match self.element_type(value) {
                    Some(_) if self.holds_complex(value) => "complex numbers".to_owned(),
                    Some(ty) => {
                        self.half_of(value).map_or(ty.to_string(), |half| half.name().to_owned())
                    }
                    None => "records".to_owned(),
                };
                match self.fixed_shape(value) {
                    Some(shape) => format!("array of {element} with shape {shape:?}"),
                    None => format!("{}-D array of {element}", view.axes.len()),
                }
            }
            Value::Group(Kind::Deferred, _) => format!("{}-D array", value.rank()),
            _ if value.sequence_kind().is_some() => {
                let noun = match value.sequence_kind() {
                    Some(Kind::Tuple) => "tuple",
                    Some(Kind::List) => "list",
                    _ => "array",
                };
                match self.known_length(value) {
                    Some(length) => format!("{noun} of {}", count(length, "item", "items")),
                    None => noun.to_owned(),
                }
            }
            Value::Group(Kind::Optional, parts) => {
                return format!("{} or `None`", self.describe(&parts[1]));
            }
            Value::Group(kind, _) => noun(*kind).to_owned(),
            Value::Text(_) => "string".to_owned(),
            Value::Generator(_) => "generator".to_owned(),
            Value::Accumulator(_) => "accumulator".to_owned(),
            Value::Unknown | Value::Object(_) | Value::View(_) => "value".to_owned(),
        })
    }

    /// The fault of finding `value` where `expected` is needed.
    pub fn mismatch(&mut self, value: &Value, expected: &str) -> Stop {
        if *value == Value::Unknown {
            return Stop::Silent;
        }
        let found = self.describe(value);
        let mut fault = Code::TypeMismatch.says(format!("expected {expected}, but found {found}"));
        if let Some(name) = self.argument_name(value) {
            fault = fault.label(format!("the launch gives {found} for `{name}`"));
            if self.arguments.len() > 1 {
                let names: Vec<_> = self.arguments.iter().map(|(name, _)| name.as_str()).collect();
                fault = fault.help(format!("the workunit's arguments are ({})", names.join(", ")));
            }
        }
        match value {
            Value::Host(object) if matches!(*self.host.describe(*object), Host::Opaque(_)) => {
                fault.help("a kernel can use numbers, arrays, tuples, lists, records and functions")
            }
            _ if value.sequence_kind().is_some() && expected == "a number" => {
                fault.help("index it to get one element")
            }
            _ => fault,
        }
    }
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Complex => "complex number",
        Kind::Range => "range",
        Kind::Slice => "slice",
        Kind::Enumerate | Kind::Zip | Kind::Reversed => "iterator",
        Kind::Method => "method",
        Kind::Partial => "partial function",
        Kind::Super => "`super()` object",
        Kind::Generic => "type",
        Kind::Label => "string that depends on the path taken",
        Kind::Concatenation | Kind::Formatted | Kind::Converted => "string",
        Kind::Rows { .. } | Kind::Growing { .. } => "list",
        Kind::Team => "team",
        Kind::TeamRange(_) => "nested range",
        Kind::Once(_) => "`PerTeam` or `PerThread`",
        Kind::Scratch { .. } => "scratch space",
        Kind::Tuple
        | Kind::List
        | Kind::Array
        | Kind::Deferred
        | Kind::Mapping(_)
        | Kind::Tabulation(_)
        | Kind::Name(_)
        | Kind::Optional => "value",
    }
}
