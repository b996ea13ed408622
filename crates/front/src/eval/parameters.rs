//! Matching a call's arguments to a Python function's parameters.

use rustpython_parser::ast;

use crate::eval::call::Arguments;
use crate::eval::functions::Function;
use crate::fault::{Code, Outcome, count};
use crate::state::frames::ROOT;
use crate::translator::Translator;
use crate::value::{Kind, Value};

impl<'a> Translator<'a, '_> {
    /// Pairs each parameter with its value, as Python does.
    pub fn bind(
        &mut self,
        function: usize,
        arguments: Arguments,
    ) -> Outcome<Vec<(&'a ast::Arg, Value)>> {
        let definition = self.functions[function].definition;
        let (name, parameters) = (self.public_name(function), definition.parameters);
        if parameters.kwarg.is_some() {
            return Err(Code::Unsupported
                .says(format!("`{name}` takes `**` keywords, which a kernel cannot collect"))
                .help("name each parameter"));
        }
        let Arguments { mut positional, mut keywords, has_receiver } = arguments;
        let (given, room) = (positional.len(), definition.positional().count());
        let extra = positional.split_off(room.min(given));
        let mut bound = Vec::new();
        match &parameters.vararg {
            Some(rest) => bound.push((&**rest, Value::group(Kind::Tuple, extra))),
            None if extra.is_empty() => {}
            None => {
                let hidden = usize::from(has_receiver && room > 0);
                let (given, room) = (given - hidden, room - hidden);
                let room = count(room, "positional argument", "positional arguments");
                return Err(Code::BadCall
                    .says(format!("`{name}` takes {room}, but this call gives {given}")));
            }
        }
        let names = || definition.named().map(|parameter| parameter.def.arg.as_str());
        if let Some((keyword, _)) =
            keywords.iter().find(|(keyword, _)| !names().any(|name| name == keyword))
        {
            return Err(Code::BadCall
                .says(format!("`{name}` has no parameter `{keyword}`"))
                .suggest(keyword, names()));
        }
        let mut positional = positional.into_iter();
        for parameter in definition.named() {
            let own = parameter.def.arg.as_str();
            let keyword = keywords.iter().position(|(keyword, _)| keyword == own);
            let value = match (positional.next(), keyword) {
                (Some(value), None) => value,
                (None, Some(at)) => keywords.swap_remove(at).1,
                (Some(_), Some(_)) => {
                    return Err(
                        Code::BadCall.says(format!("this call gives `{own}` of `{name}` twice"))
                    );
                }
                (None, None) => self.default(function, parameter)?.ok_or_else(|| {
                    Code::BadCall.says(format!("this call of `{name}` lacks the argument `{own}`"))
                })?,
            };
            bound.push((&parameter.def, value));
        }
        Ok(bound)
    }

    /// The name by which the user knows a function: `cross` for the prelude's `numpy_cross`.
    fn public_name(&self, function: usize) -> &'a str {
        let Function { definition, placement, .. } = self.functions[function];
        match definition.name.rsplit_once('_') {
            Some((_, last)) if placement.is_none() && !last.is_empty() => last,
            _ => definition.name,
        }
    }

    fn default(
        &mut self,
        function: usize,
        parameter: &'a ast::ArgWithDefault,
    ) -> Outcome<Option<Value>> {
        let Some(default) = &parameter.default else { return Ok(None) };
        let (name, Function { host, defaults, .. }) =
            (parameter.def.arg.as_str(), &self.functions[function]);
        if let Some(&(_, cell)) = defaults.iter().find(|(own, _)| *own == name) {
            return self.variables.get(cell, || format!("`{name}`")).map(Some);
        }
        match *host {
            Some(host) => {
                let object = self.host.resolver().default(host, name);
                object.map(|object| self.import(object, name)).transpose()
            }
            None => self.in_frame(ROOT, |this| this.expr(default)).map(Some),
        }
    }
}
