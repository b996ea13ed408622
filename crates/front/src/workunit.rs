//! A function as the body of a pattern, whether of a launch or nested in a team.

use granum_ir::Accumulator;
use rustpython_parser::ast;

use crate::HostId;
use crate::annotation::Annotation;
use crate::call::Arguments;
use crate::fault::Outcome;
use crate::translator::Translator;
use crate::value::Value;

/// A workunit, and what the launch gives it before the user's arguments.
#[derive(Clone)]
pub struct Workunit<'a> {
    pub function: usize,
    pub arguments: Arguments,
    /// Its parameters after `self`, with their annotations.
    pub parameters: Vec<(&'a ast::ArgWithDefault, Annotation)>,
    /// How many of those can be given by position.
    pub room: usize,
}

impl<'a> Translator<'a, '_> {
    /// `None` if the function cannot be parsed, which is then on record.
    pub fn workunit(&mut self, function: HostId, receiver: Option<HostId>) -> Option<Workunit<'a>> {
        let Ok(Value::Function(function)) = self.import(function, "workunit") else { return None };
        self.span = self.heading(function);
        if self.kernel.name.is_empty() {
            (self.kernel.name, self.kernel.span) =
                (self.functions[function].definition.name.to_owned(), self.span);
        }
        self.legacy.functor = receiver;
        Some(self.with_parameters(function, receiver.map(Value::Host)))
    }

    pub fn with_parameters(&mut self, function: usize, receiver: Option<Value>) -> Workunit<'a> {
        let (definition, skipped) =
            (self.functions[function].definition, usize::from(receiver.is_some()));
        let frame = self.new_frame(function, receiver.as_ref());
        let annotated = |parameter: &'a ast::ArgWithDefault| {
            (parameter, self.in_frame(frame, |this| this.parameter_annotation(&parameter.def)))
        };
        let parameters = definition.named().skip(skipped).map(annotated).collect();
        let room = definition.positional().count().saturating_sub(skipped);
        Workunit { function, arguments: Arguments::of(receiver), parameters, room }
    }

    /// Makes the accumulators of the parameters from `first` on, and adds them to the arguments.
    /// The first needs no annotation if `is_required`.
    pub fn pass_accumulators(
        &mut self,
        workunit: &mut Workunit,
        first: usize,
        is_required: bool,
    ) -> Outcome<Vec<Accumulator>> {
        let mut accumulators = Vec::new();
        for &(parameter, annotation) in workunit.parameters[..workunit.room].iter().skip(first) {
            if !(matches!(annotation, Annotation::Accumulator(..))
                || (is_required && accumulators.is_empty()))
            {
                break;
            }
            let (value, accumulator) = self.add_accumulator(&parameter.def.arg, annotation)?;
            workunit.arguments.positional.push(value);
            accumulators.push(accumulator);
        }
        Ok(accumulators)
    }

    /// Inlines a workunit whose arguments are complete. A lambda gives its accumulator's new value.
    pub fn run(&mut self, workunit: Workunit) -> Outcome<Value> {
        let is_lambda = matches!(
            self.functions[workunit.function].definition.body,
            crate::syntax::Body::Lambda(_)
        );
        let accumulator = workunit.arguments.positional.iter().find_map(|value| match value {
            Value::Accumulator(at) if is_lambda => Some(*at),
            _ => None,
        });
        let outer = self.team.launched.replace(self.calls.len() + 1);
        let result = self.inline(workunit.function, workunit.arguments);
        self.team.launched = outer;
        match (result?, accumulator) {
            (result, Some(at)) if result != Value::None => {
                self.set_accumulator(at, &result).map(|()| Value::None)
            }
            (result, _) => Ok(result),
        }
    }
}
