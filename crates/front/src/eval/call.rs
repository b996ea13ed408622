//! Calls and attributes: finding out what is meant, and handing over to the module that knows it.

use rustpython_parser::ast;

use crate::data::growing::argument_changed;
use crate::fault::{Code, Outcome, Stop, count};
use crate::function::launches::is_launch;
use crate::translator::Translator;
use crate::value::{Kind, Value};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
    /// Whether the first is a method's object, which the user does not count as an argument.
    pub has_receiver: bool,
}

impl Arguments {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Self {
        Self { positional: positional.into_iter().collect(), ..Self::default() }
    }

    pub fn take_keyword(&mut self, name: &str) -> Option<Value> {
        let at = self.keywords.iter().position(|(keyword, _)| keyword == name)?;
        Some(self.keywords.remove(at).1)
    }

    /// The values of a library function's parameters, of which the first `required` must be given.
    /// One that is left out is `None`.
    pub fn bind<const N: usize>(
        self,
        function: &str,
        names: [&str; N],
        required: usize,
    ) -> Outcome<[Value; N]> {
        let values = self.bind_all(function, &names, required)?;
        let mut values = values.into_iter();
        Ok(names.map(|_| values.next().flatten().unwrap_or(Value::None)))
    }

    pub fn bind_all(
        mut self,
        function: &str,
        names: &[&str],
        required: usize,
    ) -> Outcome<Vec<Option<Value>>> {
        let function = short_name(function);
        let given = self.positional.len();
        let mut positional = std::mem::take(&mut self.positional).into_iter();
        let values: Vec<_> = names
            .iter()
            .map(|name| positional.next().or_else(|| self.take_keyword(name)))
            .collect();
        if let Some((keyword, _)) = self.keywords.first() {
            let fault = Code::BadCall.says(format!("`{function}` does not take `{keyword}=` here"));
            return Err(fault.suggest(keyword, names));
        }
        if given > names.len() || values[..required].iter().any(Option::is_none) {
            let hidden = usize::from(self.has_receiver && given > 0 && !names.is_empty());
            let (names, required) = (&names[hidden..], required.saturating_sub(hidden));
            let given = given - hidden;
            let most = count(names.len(), "argument", "arguments");
            let takes =
                if required == names.len() { most } else { format!("{required} to {most}") };
            return Err(Code::BadCall
                .says(format!(
                    "`{function}` takes {takes} in a kernel, but this call gives {given}"
                ))
                .help(format!("write `{function}({})`", names.join(", "))));
        }
        Ok(values)
    }

    /// The arguments of a function that takes no keywords.
    pub fn only_positional(self, function: &str) -> Outcome<Vec<Value>> {
        Self { keywords: self.keywords, ..Self::default() }.bind(function, [], 0)?;
        Ok(self.positional)
    }
}

/// A qualified name as users write it.
pub fn short_name(name: &str) -> String {
    match name.split_once('.') {
        Some(("builtins" | "method" | "native", rest)) => rest.to_owned(),
        Some(("numpy", rest)) => format!("np.{rest}"),
        Some(("granum", rest)) => format!("pk.{rest}"),
        _ => name.to_owned(),
    }
}

impl<'a> Translator<'a, '_> {
    pub fn call_expression(&mut self, call: &'a ast::ExprCall) -> Outcome<Value> {
        let callee = self.expr(&call.func);
        let callee = self.recover(callee)?;
        let mut values = vec![self.math_name_over_data(&call.func, &callee).unwrap_or(callee)];
        call.args.iter().try_for_each(|argument| self.push_operand(&mut values, argument))?;
        let end_of_positional = values.len();
        let mut names = Vec::new();
        for keyword in &call.keywords {
            let Some(name) = &keyword.arg else {
                return Err(Code::Unsupported
                    .says("a kernel cannot unpack `**` arguments")
                    .help("pass each by name"));
            };
            names.push(name.to_string());
            self.push_operand(&mut values, &keyword.value)?;
        }
        let keywords = names.into_iter().zip(values.split_off(end_of_positional)).collect();
        let positional = values.split_off(1);
        self.call(&values[0], Arguments { positional, keywords, has_receiver: false })
    }

    pub fn call_with(
        &mut self,
        callee: &Value,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Outcome<Value> {
        self.call(callee, Arguments::of(arguments))
    }

    pub fn call(&mut self, callee: &Value, mut arguments: Arguments) -> Outcome<Value> {
        match callee {
            Value::Function(function) => self.inline(*function, arguments),
            Value::Group(Kind::Method, parts) => {
                arguments.positional.insert(0, parts[1].clone());
                arguments.has_receiver = true;
                self.call(&parts[0], arguments)
            }
            Value::Group(Kind::Partial, parts) => {
                arguments.positional.splice(..0, self.items(&parts[1])?);
                for pair in parts[2..].chunks(2) {
                    if let [Value::Text(name), value] = pair
                        && arguments.keywords.iter().all(|(given, _)| **given != **name)
                    {
                        arguments.keywords.push((name.to_string(), value.clone()));
                    }
                }
                self.call(&parts[0], arguments)
            }
            Value::Known(name) => {
                if self.is_whole() && is_launch(name) {
                    // One iteration could change what another's elements are computed from.
                    let named = arguments.keywords.iter_mut().map(|(_, value)| value);
                    for value in arguments.positional.iter_mut().chain(named) {
                        *value = self.force_for_user(value)?;
                    }
                }
                self.call_library(name, arguments)
            }
            Value::Group(Kind::Generic, parts) => {
                let declared = self.interpret(callee);
                let outer = std::mem::replace(&mut self.team.declared, declared);
                let result = self.call(&parts[0], arguments);
                self.team.declared = outer;
                result
            }
            _ => {
                if let Some(class) = self.as_class(callee) {
                    return self.construct(class, arguments);
                }
                if let Some(method) = self.special_method(callee, "__call__") {
                    return self.call(&method, arguments);
                }
                let fault = self.mismatch(callee, "a function");
                Err(match callee {
                    Value::View(_) => fault.help("index an array with `[...]`"),
                    Value::Host(_) => fault.help(
                        "compiled code can call functions written in Python, and those in \
                         docs/language.md and docs/numpy.md",
                    ),
                    _ => fault,
                })
            }
        }
    }

    pub fn attribute(&mut self, base: &Value, name: &str) -> Outcome<Value> {
        match base {
            Value::Unknown => Err(Stop::Silent),
            Value::Group(Kind::Optional, _) => {
                let base = self.plain(base.clone())?;
                self.attribute(&base, name)
            }
            Value::Group(Kind::Super, parts) => self.inherited(&parts[0], name),
            Value::Known(module) => self.library_attribute(module, name),
            Value::Host(object) => self.host_attribute(*object, name),
            Value::Object(object) => self.object_attribute(*object, name),
            _ if base.is_list_argument() => match self.builtin_attribute(base, name) {
                Err(Stop::Fault(fault)) if fault.code == Code::Unsupported => {
                    Err(argument_changed())
                }
                other => other,
            },
            _ => self.builtin_attribute(base, name),
        }
    }

    pub fn no_attribute(
        &mut self,
        base: &Value,
        name: &str,
        known: impl IntoIterator<Item: AsRef<str>>,
    ) -> Stop {
        let subject = self.describe(base);
        Code::UnknownAttribute
            .says(format!("{subject} has no attribute `{name}` in a kernel"))
            .suggest(name, known)
    }
}
