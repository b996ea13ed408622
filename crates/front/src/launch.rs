//! Gives each workunit of a launch its indices, accumulators and arguments, and checks that they fit.

use granum_ir::{ExprId, Scalar};
use rustpython_parser::ast;

use crate::fault::{Stop, count, nearest};
use crate::reductions::accumulators::Named;
use crate::source::annotation::{Annotation, Element};
use crate::translator::Translator;
use crate::types::Type;
use crate::value::{Kind, Value};
use crate::workunit::{Initial, Workunit};
use crate::{Call, Host, HostId, Pattern, Refusal, Request};

impl<'a> Translator<'a, '_> {
    pub fn launch(&mut self, request: &Request) -> Result<(), Refusal> {
        self.ir.kernel.has_teams = request.has_teams;
        self.ir.kernel.indices =
            (0..request.rank).map(|_| self.ir.kernel.add_local("index", Scalar::I64)).collect();
        for (position, call) in request.calls.iter().enumerate() {
            let pattern =
                if position + 1 == request.calls.len() { request.pattern } else { Pattern::For };
            let (function, receiver) = match *self.host.describe(call.workunit) {
                Host::Method { function, receiver } => (function, Some(receiver)),
                _ => (call.workunit, None),
            };
            match &*self.host.describe(function) {
                Host::Function(Ok(_)) => {}
                Host::Function(Err(missing)) => return Err(Refusal::NoSource(missing.clone())),
                _ => {
                    return Err(Refusal::Argument(
                        "the workunit is not a Python function".to_owned(),
                    ));
                }
            }
            self.legacy.arguments = call
                .positional
                .iter()
                .chain(call.keywords.iter().map(|(_, value)| value))
                .map(|&argument| (argument, false))
                .collect();
            if let Some(workunit) = self.workunit(function, receiver) {
                self.launch_call(call, workunit, pattern)?;
            }
        }
        Ok(())
    }

    fn launch_call(
        &mut self,
        call: &Call,
        mut workunit: Workunit<'a>,
        pattern: Pattern,
    ) -> Result<(), Refusal> {
        let name = self.functions[workunit.function].definition.name;
        let refuse = |text: String| Refusal::Argument(format!("`{name}` {text}"));
        let is_real = |keyword: &str| {
            let mut parameters = workunit.parameters.iter();
            parameters.any(|(own, annotation)| {
                own.def.arg.as_str() == keyword
                    && matches!(annotation, Annotation::View { element: Element::Real, .. })
            })
        };
        self.legacy.arguments.splice(
            ..0,
            call.keywords
                .iter()
                .filter(|(keyword, _)| is_real(keyword))
                .map(|(_, value)| (*value, true)),
        );
        let indices: Vec<_> = self
            .ir
            .kernel
            .indices
            .clone()
            .into_iter()
            .map(|index| Value::weak(self.ir.kernel.read(index)))
            .collect();
        let own = workunit.arguments.positional.len();
        match (self.ir.kernel.has_teams, workunit.parameters.first()) {
            (true, _) => {
                workunit.arguments.positional.push(Value::group(Kind::Team, indices.clone()))
            }
            (false, Some((_, Annotation::Team))) => {
                return Err(refuse("takes a team member, so it needs a `TeamPolicy`".to_owned()));
            }
            (false, _) => workunit.arguments.positional.extend(indices.clone()),
        }
        let mut call = call.clone();
        let mut needed = count(indices.len(), "index", "indices");
        workunit.is_scan = matches!(pattern, Pattern::Scan | Pattern::ScanTotal);
        workunit.has_output = call.output.is_some();
        let is_reduction = pattern == Pattern::Reduce || workunit.is_scan;
        if pattern != Pattern::For {
            let named = self.take_reducer(&mut call, &workunit).map_err(refuse)?;
            let is_required = is_reduction || named.is_some();
            if let Err(stop) =
                self.pass_accumulators(&mut workunit, indices.len(), is_required, named)
            {
                self.record(stop);
                return Ok(());
            }
            self.take_initial(&mut call, &mut workunit).map_err(refuse)?;
        }
        if workunit.is_scan {
            needed += ", an accumulator and the flag of the final pass";
            let flag = (pattern == Pattern::Scan)
                .then(|| self.ir.kernel.add_local("is_final", Scalar::Bool));
            self.ir.kernel.final_pass = flag;
            let flag = flag.map(|flag| Value::weak(self.ir.kernel.read(flag)));
            workunit.arguments.positional.push(flag.unwrap_or_else(|| self.ir.boolean(false)));
        } else if is_reduction || !workunit.accumulators.is_empty() {
            needed += " and an accumulator";
        }
        let leading = workunit.arguments.positional.len() - own;
        let takes_any = self.functions[workunit.function].definition.parameters.vararg.is_some();
        let is_named = |(parameter, _): &(&ast::ArgWithDefault, _)| {
            call.keywords.iter().any(|(keyword, _)| keyword == parameter.def.arg.as_str())
        };
        if (leading > workunit.room && !takes_any)
            || (is_reduction && workunit.accumulators.is_empty())
            || workunit.parameters.iter().take(leading).any(is_named)
        {
            return Err(refuse(format!(
                "must start with parameters for {needed}, which this launch supplies"
            )));
        }
        if leading + call.positional.len() > workunit.room && !takes_any {
            let room = count(workunit.room - leading, "argument", "arguments");
            return Err(refuse(format!(
                "takes {room} after {needed}, but the launch gives {}",
                call.positional.len()
            )));
        }
        self.pass_arguments(&call, &mut workunit, leading).map_err(refuse)?;
        let (body, outcome) = self.capture(|this| {
            this.start_random_numbers(workunit.function)?;
            let result = this.run(workunit.clone())?;
            let Some(output) = call.output else { return Ok(()) };
            let (output, result) = (this.import(output, "output")?, this.plain(result)?);
            this.store_item(&output, &Value::group(Kind::Tuple, indices), &result)
        });
        self.ir.kernel.accumulators = self.shared_accumulators(&workunit);
        let resumed = match call.carry {
            Some(carry) => self.resume_scan(carry, body),
            None => {
                self.ir.append(body);
                Ok(())
            }
        };
        if let Err(stop) = outcome.and(resumed) {
            self.record(stop);
        }
        Ok(())
    }

    /// Takes `reducer=` out of a call, unless the workunit has such a parameter.
    fn take_reducer(
        &mut self,
        call: &mut Call,
        workunit: &Workunit,
    ) -> Result<Option<Named>, String> {
        let at = call.keywords.iter().position(|(keyword, _)| keyword == "reducer");
        let Some(at) = at.filter(|_| !workunit.has_parameter("reducer")) else { return Ok(None) };
        match self.import(call.keywords.remove(at).1, "reducer").unwrap_or(Value::Unknown) {
            Value::None => Ok(None),
            value => Named::of(&value).map(Some).map_err(|expected| {
                let given = self.describe(&value);
                format!("expects {expected} for `reducer`, but the launch gives {given}")
            }),
        }
    }

    /// Takes the keywords that name accumulators, such as `acc=0.0`, out of a call. That of a single
    /// accumulator is its initial value, unless `reducer=` says where it starts.
    fn take_initial(&mut self, call: &mut Call, workunit: &mut Workunit) -> Result<(), String> {
        for &at in &workunit.accumulators {
            let name = self.accumulators[at].name.clone();
            let Some(position) = call.keywords.iter().position(|(keyword, _)| *keyword == name)
            else {
                continue;
            };
            let object = call.keywords[position].1;
            let has_reducer = self.accumulators[at].named.is_some();
            if has_reducer || matches!(*self.host.describe(object), Host::Number { .. }) {
                call.keywords.remove(position);
                if !has_reducer && call.initial.replace(object).is_some() {
                    return Err("is given two initial values".to_owned());
                }
                self.notes.initial = (!has_reducer).then_some(object);
            }
        }
        workunit.initial = call.initial.map(Initial::Host);
        Ok(())
    }

    /// Adds the user's arguments, in the order of the parameters, or says what is wrong with them.
    fn pass_arguments(
        &mut self,
        call: &Call,
        workunit: &mut Workunit,
        leading: usize,
    ) -> Result<(), String> {
        let parameters = workunit.parameters.get(leading.min(workunit.room)..).unwrap_or_default();
        let names = || parameters.iter().map(|(parameter, _)| parameter.def.arg.as_str());
        if let Some((unknown, _)) =
            call.keywords.iter().find(|(keyword, _)| !names().any(|name| name == keyword))
        {
            let near = nearest(unknown, names()).map(|near| format!("; did you mean `{near}`?"));
            return Err(format!("has no parameter `{unknown}`{}", near.unwrap_or_default()));
        }
        let mut positional = call.positional.iter().copied();
        for (position, &(parameter, annotation)) in parameters.iter().enumerate() {
            let name = parameter.def.arg.as_str();
            let keyword =
                call.keywords.iter().find(|(keyword, _)| keyword == name).map(|(_, value)| *value);
            match (
                if leading + position < workunit.room { positional.next() } else { None },
                keyword,
            ) {
                (Some(_), Some(_)) => return Err(format!("is given `{name}` twice")),
                (Some(object), None) => {
                    workunit.arguments.positional.push(self.argument(object, name, annotation)?)
                }
                (None, Some(object)) => workunit
                    .arguments
                    .keywords
                    .push((name.to_owned(), self.argument(object, name, annotation)?)),
                (None, None) if parameter.default.is_some() => {}
                (None, None) if matches!(annotation, Annotation::Accumulator(..)) => {
                    return Err(format!(
                        "has the accumulator `{name}`, which needs `parallel_reduce` or `parallel_scan` and must follow the indices"
                    ));
                }
                (None, None) => return Err(format!("needs the argument `{name}`")),
            }
        }
        for object in positional {
            workunit.arguments.positional.push(self.argument(
                object,
                "args",
                Annotation::Unknown,
            )?);
        }
        Ok(())
    }

    fn argument(
        &mut self,
        object: HostId,
        name: &str,
        annotation: Annotation,
    ) -> Result<Value, String> {
        let declared = if let Annotation::Number(ty) = annotation { Some(ty) } else { None };
        let value = match self.import_as(object, name, declared) {
            Err(Stop::Fault(fault)) => {
                return Err(format!("cannot take `{name}`: {}", fault.message));
            }
            other => other.unwrap_or(Value::Unknown),
        };
        self.arguments.push((name.to_owned(), value.clone()));
        let expected = match annotation {
            _ if matches!(*self.host.describe(object), Host::Opaque(_))
                && self.number_type(&value).is_none() =>
            {
                "a number, an array, a tuple, a record or a function".to_owned()
            }
            _ if matches!(value, Value::None | Value::Unknown) => return Ok(value),
            Annotation::View { rank, element } if !self.fits_view(&value, rank, element) => {
                let element = match element {
                    Element::Number(ty) => format!(" of {ty}"),
                    Element::Half(half) => format!(" of {}", half.name()),
                    Element::Complex(ty) => format!(" of complex{}", 2 * ty.scalar.bits()),
                    Element::Any | Element::Real => String::new(),
                };
                format!(
                    "{} array{element}",
                    rank.map_or("an".to_owned(), |rank| format!("a {rank}-D"))
                )
            }
            _ if self.is_convertible(&value, annotation) => return Ok(value),
            _ if matches!(&value, Value::View(view) if view.axes.is_empty()) => return Ok(value),
            _ => "a number".to_owned(),
        };
        Err(format!(
            "expects {expected} for `{name}`, but the launch gives {}",
            self.describe(&value)
        ))
    }

    /// The parameter whose argument this value is, if it is one.
    pub fn argument_name(&self, value: &Value) -> Option<String> {
        let copied_from = |&id: &ExprId| self.ir.last_assigned(self.ir.as_local(id)?);
        let is_value = |argument: &Value| match (argument, value) {
            (Value::Num(argument), Value::Num(num)) => {
                let copies = std::iter::successors(Some(num.expr), copied_from);
                copies.take(self.calls.depth() + 2).any(|id| id == argument.expr)
            }
            (Value::View(whole), Value::View(view)) => {
                !view.arrays().is_empty()
                    && (whole.arrays(), whole.axes.len()) == (view.arrays(), view.axes.len())
            }
            _ => false,
        };
        self.arguments.iter().find(|(_, argument)| is_value(argument)).map(|(name, _)| name.clone())
    }

    fn fits_view(&self, value: &Value, rank: Option<usize>, element: Element) -> bool {
        let Value::View(view) = value else { return false };
        let (found, is_complex) =
            (self.element_type(value).map(|ty| ty.scalar), self.holds_complex(value));
        let is_byte = |scalar| matches!(scalar, Scalar::Bool | Scalar::U8);
        let fits = |found: Scalar, ty: Type| match ty {
            Type::INT => found.is_integer(),
            Type::FLOAT => found.is_float(),
            _ if self.half_of(value).is_some() => false,
            // PyKokkos keeps booleans as uint8.
            _ => found == ty.scalar || (is_byte(found) && is_byte(ty.scalar)),
        };
        rank.is_none_or(|rank| rank == view.axes.len())
            && match element {
                Element::Any | Element::Real => true,
                Element::Number(ty) => !is_complex && found.is_some_and(|found| fits(found, ty)),
                Element::Half(half) => self.half_of(value) == Some(half),
                Element::Complex(ty) => is_complex && found.is_some_and(|found| fits(found, ty)),
            }
    }
}
