//! The accumulators of reductions and scans, which always stay in their own locals.

use granum_ir::{Accumulator, Reducer, Scalar};
use rustpython_parser::ast::{Expr, Operator};

use crate::annotation::Annotation;
use crate::call::Arguments;
use crate::fault::{Code, Outcome, Stop};
use crate::operators::spelling;
use crate::translator::Translator;
use crate::value::{Num, Value};

fn misuse(reducer: Reducer, how: &str) -> Stop {
    let (noun, help) = match reducer {
        Reducer::Sum => (
            "a sum",
            "add to it with `+=`, or annotate it `pk.Prod[T]`, `pk.Min[T]` or `pk.Max[T]`",
        ),
        Reducer::Prod => {
            ("a product", "multiply it with `*=`, or annotate it `pk.Acc[T]` for a sum")
        }
        Reducer::Min => ("a minimum", "write `acc.join(value)`"),
        Reducer::Max => ("a maximum", "write `acc.join(value)`"),
        Reducer::MinLoc | Reducer::MaxLoc => {
            ("an extreme and its location", "write `acc.join(value, index)`")
        }
    };
    Code::Accumulator
        .says(format!("this accumulator is {noun}, so {how} would give a wrong result"))
        .help(help)
}

impl Translator<'_, '_> {
    /// The accumulator that a parameter with this annotation stands for.
    pub fn add_accumulator(
        &mut self,
        name: &str,
        annotation: Annotation,
    ) -> Outcome<(Value, Accumulator)> {
        let (reducer, scalar) = match annotation {
            Annotation::Accumulator(reducer, Some(scalar)) => (reducer, scalar),
            Annotation::Number(ty) => (Reducer::Sum, ty.scalar),
            Annotation::Accumulator(_, None) | Annotation::Complex(_) => {
                return Err(Code::Accumulator
                    .says(format!("the accumulator `{name}` must hold a real number"))
                    .help("use one accumulator for each part, such as `re: pk.Acc[float], im: pk.Acc[float]`"));
            }
            _ => (Reducer::Sum, Scalar::F64),
        };
        let scalar = if scalar == Scalar::Bool { Scalar::I64 } else { scalar };
        let value = self.kernel.add_local(name, scalar);
        let location = matches!(reducer, Reducer::MinLoc | Reducer::MaxLoc)
            .then(|| self.kernel.add_local(&format!("{name}_at"), Scalar::I64));
        let accumulator = Accumulator { reducer, value, location };
        self.accumulators.push(accumulator);
        Ok((Value::Accumulator(self.accumulators.len() - 1), accumulator))
    }

    pub fn accumulated(&mut self, accumulator: usize) -> Num {
        Num::new(self.kernel.read(self.accumulators[accumulator].value), false)
    }

    /// `acc = value`. For a minimum or maximum this joins, as `acc = min(acc, x)` intends.
    pub fn set_accumulator(&mut self, at: usize, value: &Value) -> Outcome<()> {
        let Accumulator { reducer, value: local, .. } = self.accumulators[at];
        match reducer {
            _ if *value == Value::Accumulator(at) => Ok(()),
            Reducer::Sum | Reducer::Prod => {
                let value = self.number(value)?.expr;
                let value = self.cast(value, self.kernel.locals[local].ty);
                self.assign_at_once(vec![(local, value)]);
                Ok(())
            }
            Reducer::Min | Reducer::Max => {
                self.join_accumulator(at, Arguments::of([value.clone()]))
            }
            Reducer::MinLoc | Reducer::MaxLoc => Err(misuse(reducer, "assigning it")),
        }
    }

    /// `acc.join(value)` and `acc.join(value, index)`.
    pub fn join_accumulator(&mut self, at: usize, arguments: Arguments) -> Outcome<()> {
        let Accumulator { reducer, .. } = self.accumulators[at];
        let locals = self.accumulators[at].locals();
        let given =
            arguments.bind_all("join", &["value", "index"][..locals.len()], locals.len())?;
        let mut new = Vec::new();
        for (&local, value) in locals.iter().zip(given.iter().flatten()) {
            let part = if new.is_empty() { self.number(value)?.expr } else { self.integer(value)? };
            let part = self.cast(part, self.kernel.locals[local].ty);
            new.push(if matches!(reducer, Reducer::Sum | Reducer::Prod) {
                part
            } else {
                self.share(part)
            });
        }
        let held: Vec<_> = locals.iter().map(|&local| self.kernel.read(local)).collect();
        let joined = reducer.join(self.exprs(), &held, &new);
        self.assign_at_once(locals.into_iter().zip(joined).collect());
        Ok(())
    }

    pub fn check_accumulator_operator(&self, at: usize, op: Operator) -> Outcome<()> {
        match (self.accumulators[at].reducer, op) {
            (Reducer::Sum, Operator::Add | Operator::Sub)
            | (Reducer::Prod, Operator::Mult | Operator::Div) => Ok(()),
            (reducer, _) => Err(misuse(reducer, &format!("`{}=`", spelling(op).0))),
        }
    }

    /// Catches `acc = max(acc, x)` on an accumulator that joins in another way.
    pub fn refuse_other_reduction(&mut self, name: &str, value: &Expr) -> Outcome<()> {
        if let Some(cell) = self.variable(name)
            && let Some(&Value::Accumulator(at)) = self.state.cells[cell].slot.value()
            && let Expr::Call(call) = value
            && let Expr::Name(function) = &*call.func
            && call
                .args
                .iter()
                .any(|argument| matches!(argument, Expr::Name(own) if own.id.as_str() == name))
        {
            match (function.id.as_str(), self.accumulators[at].reducer) {
                ("min", Reducer::Min) | ("max", Reducer::Max) => {}
                (function @ ("min" | "max"), reducer) => {
                    return Err(misuse(reducer, &format!("`{function}`")));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
