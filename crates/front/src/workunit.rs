//! A function as the body of a pattern, whether of a launch or nested in a team.

use granum_ir::Accumulator;
use rustpython_parser::ast;

use crate::HostId;
use crate::eval::call::Arguments;
use crate::fault::Outcome;
use crate::reductions::accumulators::Named;
use crate::source::annotation::Annotation;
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
    /// Its accumulators, as positions in `Translator::accumulators`.
    pub accumulators: Vec<usize>,
    pub initial: Option<Initial>,
    pub is_scan: bool,
    /// Whether the launch stores what it returns.
    pub has_output: bool,
}

/// The initial value of the first accumulator.
#[derive(Clone)]
pub enum Initial {
    /// It is imported only if the kernel needs it.
    Host(HostId),
    Value(Value),
}

impl Workunit<'_> {
    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters.iter().any(|(parameter, _)| parameter.def.arg.as_str() == name)
    }
}

impl<'a> Translator<'a, '_> {
    /// `None` if the function cannot be parsed, which is then on record.
    pub fn workunit(&mut self, function: HostId, receiver: Option<HostId>) -> Option<Workunit<'a>> {
        let Ok(Value::Function(function)) = self.import(function, "workunit") else { return None };
        self.ir.span = self.heading(function);
        if self.ir.kernel.name.is_empty() {
            (self.ir.kernel.name, self.ir.kernel.span) =
                (self.functions[function].definition.name.to_owned(), self.ir.span);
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
        let arguments = Arguments::of(receiver);
        let (accumulators, initial, is_scan, has_output) = Default::default();
        Workunit {
            function,
            arguments,
            parameters,
            room,
            accumulators,
            initial,
            is_scan,
            has_output,
        }
    }

    /// Makes the accumulators of the parameters from `first` on, and adds them to the arguments.
    /// The first needs no annotation if `is_required`, and has the reducer `named`.
    pub fn pass_accumulators(
        &mut self,
        workunit: &mut Workunit,
        first: usize,
        is_required: bool,
        mut named: Option<Named>,
    ) -> Outcome<()> {
        for &(parameter, annotation) in workunit.parameters[..workunit.room].iter().skip(first) {
            if !(matches!(annotation, Annotation::Accumulator(..))
                || (is_required && workunit.accumulators.is_empty()))
            {
                break;
            }
            let at = self.add_accumulator(&parameter.def.arg, annotation, named.take())?;
            self.accumulators[at].is_obscure =
                parameter.def.annotation.is_some() && annotation == Annotation::Unknown;
            workunit.arguments.positional.push(Value::Accumulator(at));
            workunit.accumulators.push(at);
        }
        Ok(())
    }

    /// What the pattern of a workunit joins, once the workunit has run.
    pub fn shared_accumulators(&self, workunit: &Workunit) -> Vec<Accumulator> {
        workunit.accumulators.iter().flat_map(|&at| self.accumulators[at].shared.clone()).collect()
    }
}
