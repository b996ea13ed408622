//! What a body can do with an accumulator, which always stays in its own locals.

use granum_ir::{
    Accumulator, BinaryOp, Const, ExprId, LocalId, Reducer, Scalar, Span, accumulator_locals,
};
use rustpython_parser::ast::{Expr, Operator};

use super::forms::has_no_fraction;
use crate::Origin;
use crate::eval::call::Arguments;
use crate::eval::operators::spelling;
use crate::fault::{Code, Outcome, Stop};
use crate::source::annotation::Annotation;
use crate::translator::Translator;
use crate::value::{Kind, Num, Value};

/// A value of `reducer=`.
#[derive(Clone, Copy)]
pub struct Named {
    pub name: &'static str,
    /// Empty for the logical ones, which are flags.
    reducers: &'static [Reducer],
    /// The accumulator's attributes, one for each of its locals.
    members: &'static [&'static str],
}

const fn named(
    name: &'static str,
    reducers: &'static [Reducer],
    members: &'static [&'static str],
) -> Named {
    Named { name, reducers, members }
}

const NAMED: [Named; 12] = {
    use Reducer::*;
    [
        named("Sum", &[Sum], &[]),
        named("Prod", &[Prod], &[]),
        named("Min", &[Min], &[]),
        named("Max", &[Max], &[]),
        named("BAnd", &[And], &[]),
        named("BOr", &[Or], &[]),
        named("LAnd", &[], &[]),
        named("LOr", &[], &[]),
        named("MinLoc", &[MinLoc], &["val", "loc"]),
        named("MaxLoc", &[MaxLoc], &["val", "loc"]),
        named("MinMax", &[Min, Max], &["min_val", "max_val"]),
        named("MinMaxLoc", &[MinLoc, MaxLoc], &["min_val", "min_loc", "max_val", "max_loc"]),
    ]
};

impl Named {
    /// The reducer that a value stands for, or else what it should have been.
    pub fn of(value: &Value) -> Result<Self, String> {
        let name = if let Value::Known(name) = value { name.strip_prefix("granum.") } else { None };
        Self::called(name.unwrap_or_default())
            .ok_or_else(|| format!("one of pk.{}", NAMED.map(|named| named.name).join(", pk.")))
    }

    fn called(name: &str) -> Option<Self> {
        NAMED.into_iter().find(|named| named.name == name)
    }

    /// On booleans, the least and the bitwise `and` are the logical `and`; likewise for `or`.
    fn on_booleans(self) -> Self {
        let logical = match self.name {
            "Min" | "BAnd" => "LAnd",
            "Max" | "BOr" => "LOr",
            same => same,
        };
        Self::called(logical).unwrap_or(self)
    }
}

/// An accumulator parameter.
#[derive(Clone)]
pub struct Running {
    pub name: String,
    pub origin: Origin,
    pub named: Option<Named>,
    /// Whether it has an annotation that means nothing to granum.
    pub is_obscure: bool,
    /// What the body updates: one, or a minimum and a maximum.
    pub held: Vec<Accumulator>,
    /// What the pattern joins. It is `held`, unless each iteration starts afresh.
    pub shared: Vec<Accumulator>,
    /// The first update that cannot be part of a sum, and how it is written.
    pub not_a_sum: Option<(Span, String)>,
}

impl Running {
    fn members(&self) -> &'static [&'static str] {
        self.named.map_or(&[], |named| named.members)
    }

    fn is_logical(&self) -> bool {
        self.named.is_some_and(|named| named.reducers.is_empty())
    }

    /// Whether it is an ordinary number to the body, so that copying it gives its value.
    pub fn is_number(&self) -> bool {
        match self.origin {
            Origin::Annotation => self.held[0].reducer == Reducer::Prod,
            Origin::Body | Origin::Keyword => self.members().is_empty(),
        }
    }

    fn member(&self, name: &str) -> Option<LocalId> {
        let at = self.members().iter().position(|member| *member == name)?;
        Some(accumulator_locals(&self.held)[at])
    }
}

pub(super) fn misuse(reducer: Reducer, how: &str) -> Stop {
    let (noun, help) = match reducer {
        Reducer::Prod => {
            ("a product", "multiply it with `*=`, or annotate it `pk.Acc[T]` for a sum")
        }
        Reducer::Min => ("a minimum", "write `acc.join(value)`"),
        Reducer::Max => ("a maximum", "write `acc.join(value)`"),
        Reducer::MinLoc | Reducer::MaxLoc => {
            ("an extreme and its location", "write `acc.join(value, index)`")
        }
        _ => ("a sum", "update it in one way only, or name a reducer, as in `reducer=pk.Max`"),
    };
    Code::Accumulator
        .says(format!("this accumulator is {noun}, so {how} would give a wrong result"))
        .help(help)
}

impl Translator<'_, '_> {
    /// The accumulator that a parameter stands for, as a position in `self.accumulators`.
    pub fn add_accumulator(
        &mut self,
        name: &str,
        annotation: Annotation,
        named: Option<Named>,
    ) -> Outcome<usize> {
        let is_bitwise = named.is_some_and(|named| matches!(named.name, "BAnd" | "BOr"));
        let (declared, scalar) = match annotation {
            Annotation::Accumulator(reducer, Some(scalar)) => (reducer, scalar),
            Annotation::Number(ty) => (Reducer::Sum, ty.scalar),
            Annotation::Accumulator(_, None) | Annotation::Complex(_) => {
                return Err(Code::Accumulator
                    .says(format!("the accumulator `{name}` must hold a real number"))
                    .help("use one accumulator for each part, such as `re: pk.Acc[float], im: pk.Acc[float]`"));
            }
            _ => (Reducer::Sum, if is_bitwise { Scalar::I64 } else { Scalar::F64 }),
        };
        if let Some(Named { name: reducer, reducers, .. }) = named {
            let help = match declared {
                _ if is_bitwise && scalar.is_float() => Some("annotate it `pk.Acc[int]`"),
                Reducer::Sum => None,
                _ => (reducers != [declared]).then_some("annotate it `pk.Acc[T]`"),
            };
            if let Some(help) = help {
                return Err(Code::Accumulator
                    .says(format!("the annotation of `{name}` does not fit `reducer=pk.{reducer}`"))
                    .help(help));
            }
        }
        let named = named.map(|it| if scalar == Scalar::Bool { it.on_booleans() } else { it });
        let (origin, reducers) = match named {
            Some(Named { name, reducers: [], .. }) => {
                let unset = Const::int(Scalar::I64, (name == "LAnd").into());
                (Origin::Keyword, vec![Reducer::Flag(unset)])
            }
            Some(named) => (Origin::Keyword, named.reducers.to_vec()),
            None if declared == Reducer::Sum => (Origin::Body, vec![declared]),
            None => (Origin::Annotation, vec![declared]),
        };
        let is_boolean = scalar == Scalar::Bool || matches!(reducers[0], Reducer::Flag(_));
        let scalar = if is_boolean { Scalar::I64 } else { scalar };
        let held: Vec<_> =
            reducers.into_iter().map(|reducer| self.new_locals(name, reducer, scalar)).collect();
        let (name, shared) = (name.to_owned(), held.clone());
        let (is_obscure, not_a_sum) = Default::default();
        self.accumulators.push(Running {
            name,
            origin,
            named,
            is_obscure,
            held,
            shared,
            not_a_sum,
        });
        Ok(self.accumulators.len() - 1)
    }

    pub fn new_locals(&mut self, name: &str, reducer: Reducer, ty: Scalar) -> Accumulator {
        let value = self.ir.kernel.add_local(name, ty);
        let location = matches!(reducer, Reducer::MinLoc | Reducer::MaxLoc)
            .then(|| self.ir.kernel.add_local(&format!("{name}_at"), Scalar::I64));
        Accumulator { reducer, value, location }
    }

    pub fn accumulated(&mut self, at: usize) -> Num {
        let value = self.ir.kernel.read(self.accumulators[at].held[0].value);
        match self.accumulators[at].is_logical() {
            true => Num::new(self.ir.op_with(BinaryOp::Ne, value, 0), true),
            false => Num::new(value, false),
        }
    }

    /// The name of the accumulator that an expression reads, if only the body chooses its reducer.
    pub fn plain_accumulator_name(&self, expr: ExprId) -> Option<&str> {
        let local = self.ir.as_local(expr)?;
        let running = self.accumulators.iter().find(|running| running.held[0].value == local)?;
        (running.origin == Origin::Body).then_some(&running.name)
    }

    /// What a nested reduction returns for one accumulator.
    pub fn total(&mut self, at: usize) -> Outcome<Value> {
        let Running { named, shared, .. } = self.accumulators[at].clone();
        let mut parts: Vec<Value> = Vec::new();
        for Accumulator { value, location, .. } in shared {
            parts.push(Num::new(self.ir.kernel.read(value), false).into());
            parts.extend(location.map(|location| Value::weak(self.ir.kernel.read(location))));
        }
        match (named, parts.len()) {
            (_, 1) => Ok(self.accumulated(at).into()),
            (None, _) => Ok(Value::group(Kind::Tuple, parts)),
            (Some(Named { name, .. }), _) => {
                let class = if name.starts_with("MinMax") { name } else { "ValLoc" };
                self.call_with(&Value::known(&format!("granum.{class}Result")), parts)
            }
        }
    }

    /// `acc.name`, other than a method.
    pub fn accumulator_member(&mut self, at: usize, name: &str) -> Outcome<Value> {
        let running = &self.accumulators[at];
        match running.member(name) {
            Some(local) => Ok(Num::new(self.ir.kernel.read(local), name.ends_with("loc")).into()),
            None if name == "val" && running.held.len() == 1 => Ok(self.accumulated(at).into()),
            None => {
                let known = running.members().iter().chain(&["join"]);
                Err(self.no_attribute(&Value::Accumulator(at), name, known))
            }
        }
    }

    /// `acc.name = value`.
    pub fn set_accumulator_member(&mut self, at: usize, name: &str, value: &Value) -> Outcome<()> {
        self.accumulator_member(at, name)?;
        let Some(local) = self.accumulators[at].member(name) else {
            return self.set_accumulator(at, value);
        };
        let value = self.fitted(at, local, value)?;
        self.ir.assign_at_once(vec![(local, value)]);
        Ok(())
    }

    /// `acc = value`. Under `pk.Min[T]` or `pk.Max[T]` this joins, as `acc = min(acc, x)` intends.
    pub fn set_accumulator(&mut self, at: usize, value: &Value) -> Outcome<()> {
        let running = &self.accumulators[at];
        let Accumulator { reducer, value: local, location } = running.held[0];
        if *value == Value::Accumulator(at) {
            Ok(())
        } else if running.is_number() {
            let value = self.fitted(at, local, value)?;
            self.ir.assign_at_once(vec![(local, value)]);
            Ok(())
        } else if let [first, ..] = running.members() {
            Err(Code::Accumulator
                .says(format!("`{}` has several members, so it cannot be assigned", running.name))
                .help(format!("assign each, as in `{}.{first} = value`", running.name)))
        } else if location.is_some() {
            Err(misuse(reducer, "assigning it"))
        } else {
            self.join_accumulator(at, Arguments::of([value.clone()]))
        }
    }

    /// A value as one of an accumulator's locals will hold it.
    fn fitted(&mut self, at: usize, local: LocalId, value: &Value) -> Outcome<ExprId> {
        let ty = self.ir.kernel.locals[local].ty;
        let value = match self.accumulators[at].is_logical() {
            true => self.number(value).and_then(|num| self.truth(&num.into()))?,
            false => self.number(value)?.expr,
        };
        if ty.is_integer() && !has_no_fraction(&self.ir.kernel.exprs, value, &|_| false) {
            let name = &self.accumulators[at].name;
            let fault = Code::Accumulator
                .says(format!("`{name}` holds {ty}, so it loses the fraction of this float"))
                .help("give it a float type, as in `pk.Acc[float]`, or convert with `int(...)`");
            self.warn(fault, self.ir.span, false);
        }
        Ok(self.cast(value, ty))
    }

    /// `acc.join(value)` and `acc.join(value, index)`.
    pub fn call_join(&mut self, at: usize, arguments: Arguments) -> Outcome<()> {
        self.join_accumulator(at, arguments)?;
        if let Running { name, origin: Origin::Body, .. } = &self.accumulators[at] {
            let fault = Code::Accumulator
                .says(format!("`{name}` has no reducer, so `join` adds to it"))
                .help(format!(
                    "annotate it, as in `{name}: pk.Max[float]`; for a sum, write `{name} += value`"
                ));
            self.warn(fault, self.ir.span, false);
        }
        Ok(())
    }

    pub(super) fn join_accumulator(&mut self, at: usize, arguments: Arguments) -> Outcome<()> {
        let Running { name, origin, is_obscure, held, .. } = self.accumulators[at].clone();
        if is_obscure && origin == Origin::Body {
            return Err(Code::Accumulator
                .says(format!("the annotation of `{name}` does not say how it is joined"))
                .help("write the reducer in the annotation itself, as in `pk.Max[float]`"));
        }
        let count = held[0].locals().len();
        let given = arguments.bind_all("join", &["value", "index"][..count], count)?;
        let mut new = Vec::new();
        for (&local, value) in held[0].locals().iter().zip(given.iter().flatten()) {
            let part = match new.is_empty() {
                true => self.fitted(at, local, value)?,
                false => self.integer(value)?,
            };
            let is_read_once = matches!(held[0].reducer, Reducer::Sum | Reducer::Prod);
            new.push(match held.len() {
                1 if is_read_once => part,
                1 => self.ir.share(part),
                _ => self.ir.keep(part),
            });
        }
        held.into_iter().for_each(|accumulator| self.join_parts(accumulator, &new));
        Ok(())
    }

    pub fn join_parts(&mut self, accumulator: Accumulator, new: &[ExprId]) {
        let locals = accumulator.locals();
        let held: Vec<_> = locals.iter().map(|&local| self.ir.kernel.read(local)).collect();
        let joined = accumulator.reducer.join(self.ir.exprs(), &held, new);
        self.ir.assign_at_once(locals.into_iter().zip(joined).collect());
    }

    pub fn check_accumulator_operator(&mut self, at: usize, op: Operator) -> Outcome<()> {
        match (self.accumulators[at].held[0].reducer, op) {
            (Reducer::Sum, Operator::Add | Operator::Sub)
            | (Reducer::Prod, Operator::Mult | Operator::Div) => Ok(()),
            _ => self.other_update(at, format!("`{}=`", spelling(op).0)),
        }
    }

    /// Catches `acc = max(acc, x)` on an accumulator that joins in another way.
    pub fn refuse_other_reduction(&mut self, name: &str, value: &Expr) -> Outcome<()> {
        if let Some(cell) = self.frames.variable(name)
            && let Some(&Value::Accumulator(at)) = self.variables[cell].slot.value()
            && let Expr::Call(call) = value
            && let Expr::Name(function) = &*call.func
            && call
                .args
                .iter()
                .any(|argument| matches!(argument, Expr::Name(own) if own.id.as_str() == name))
        {
            match (function.id.as_str(), self.accumulators[at].held[0].reducer) {
                ("min", Reducer::Min) | ("max", Reducer::Max) => {}
                (function @ ("min" | "max"), _) => {
                    self.other_update(at, format!("`{function}`"))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An update that is not the reducer's own. On a plain accumulator, the whole body decides.
    fn other_update(&mut self, at: usize, how: String) -> Outcome<()> {
        let running = &mut self.accumulators[at];
        match running.origin {
            Origin::Annotation => return Err(misuse(running.held[0].reducer, &how)),
            Origin::Body => drop(running.not_a_sum.get_or_insert((self.ir.span, how))),
            Origin::Keyword => {}
        }
        Ok(())
    }
}
