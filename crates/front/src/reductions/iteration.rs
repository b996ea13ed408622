//! One iteration of a pattern: its body, what the body returns, and the reducers that follow.
//!
//! Each part of a range starts from its reducer's identity, while the interpreter starts once, from
//! the initial value or else 0. A minimum or maximum may join that start any number of times, and a
//! flag takes it as its identity. The other reducers join it once, at the end.

use granum_ir::{
    Accumulator, BinaryOp, Block, Const, Diagnostic, ExprId, Label, LocalId, MessageKind, Reducer,
    Scalar, Severity, Span, Stmt, StmtKind, Storage, accumulator_locals, contains,
};

use super::accumulators::{Running, misuse};
use super::forms::Forms;
use super::symbolic::Symbolic;
use crate::fault::{Code, Outcome, Stop};
use crate::source::syntax::Body;
use crate::translator::Translator;
use crate::value::{Kind, Value};
use crate::workunit::{Initial, Workunit};
use crate::{HostId, Origin, Reduction, Warning};

const INFERRED: [Reducer; 7] = {
    use Reducer::*;
    [Sum, Min, Max, Prod, Or, And, Xor]
};

impl Translator<'_, '_> {
    /// Inlines a workunit whose arguments are complete, and gives its value if it has an output.
    pub fn run(&mut self, workunit: Workunit) -> Outcome<Value> {
        let Workunit { function, arguments, accumulators, .. } = workunit.clone();
        let (mut body, result) = self.capture(|this| {
            this.open_iteration(&workunit);
            let outer = this.team.launched.replace(this.calls.depth() + 1);
            let result = this.inline(function, arguments);
            this.team.launched = outer;
            result
        });
        let is_used = match &result {
            Ok(Value::None | Value::Unknown) | Err(_) => Ok(false),
            Ok(_) if workunit.has_output => Ok(true),
            Ok(result) => self.use_result(&workunit, &mut body, result),
        };
        let is_checked = !self.session.lenient;
        let start = if is_checked { self.choose_reducers(&workunit, &body) } else { Block::new() };
        self.ir.append(start.into_iter().chain(body));
        for at in accumulators {
            self.close_iteration(at);
            let reduction = self.reduction(at, function, matches!(is_used, Ok(true)));
            let is_nested = self.calls.depth() > 0;
            let notes = &mut self.notes;
            if is_nested { &mut notes.nested } else { &mut notes.reductions }.push(reduction);
        }
        is_used.and(result)
    }

    /// A body that tests `x < acc.val` keeps the first of equal values that it meets, and schedules
    /// visit indices in any order. So it starts afresh each time, and the join settles ties.
    fn open_iteration(&mut self, workunit: &Workunit) {
        for &at in workunit.accumulators.iter().filter(|_| !workunit.is_scan) {
            let Running { name, origin, shared, .. } = self.accumulators[at].clone();
            if origin != Origin::Keyword || shared[0].location.is_none() {
                continue;
            }
            for (position, Accumulator { reducer, value, .. }) in shared.into_iter().enumerate() {
                let ty = self.ir.kernel.locals[value].ty;
                let own = self.new_locals(&name, reducer, ty);
                for (local, part) in own.locals().into_iter().zip(reducer.identity(ty)) {
                    let value = self.ir.exprs().constant(part);
                    self.ir.emit(StmtKind::Assign { local, value });
                }
                self.accumulators[at].held[position] = own;
            }
        }
    }

    fn close_iteration(&mut self, at: usize) {
        let Running { held, shared, .. } = self.accumulators[at].clone();
        for (own, total) in held.into_iter().zip(shared).filter(|(a, b)| a.value != b.value) {
            let parts: Vec<_> =
                own.locals().iter().map(|&local| self.ir.kernel.read(local)).collect();
            self.join_parts(total, &parts);
        }
    }

    fn updated_locals(&self, workunit: &Workunit) -> Vec<LocalId> {
        let each = workunit.accumulators.iter().map(|&at| &self.accumulators[at].held);
        each.flat_map(|held| accumulator_locals(held)).collect()
    }

    /// Makes a returned value the accumulators' new value where it can be that, or else warns.
    fn use_result(
        &mut self,
        workunit: &Workunit,
        body: &mut Block,
        result: &Value,
    ) -> Outcome<bool> {
        let is_lambda =
            matches!(self.functions[workunit.function].definition.body, Body::Lambda(_));
        let own = &workunit.accumulators[..];
        let help = if own.is_empty() {
            // A lambda that is called for its effect cannot help returning something.
            if self.session.lenient || (is_lambda && contains(body, &|stmt| self.has_effect(stmt)))
            {
                return Ok(false);
            }
            "store it in an array, or add it to the accumulator of `pk.parallel_reduce`"
        } else {
            let warnings = self.notes.warnings.len();
            let (update, outcome) = self.capture(|this| this.assign_result(own, result));
            let (locals, length) = (self.updated_locals(workunit), body.len());
            let assigns = |stmt: &Stmt| stmt.assigned().iter().any(|local| locals.contains(local));
            let (is_only_update, is_same) = (!contains(body, &assigns), update.is_empty());
            body.extend(update);
            if is_lambda || self.session.lenient {
                return if is_lambda { outcome.map(|()| true) } else { Ok(true) };
            }
            if outcome.is_ok() && (is_same || is_only_update || self.all_fold(workunit, body)) {
                return Ok(true);
            }
            body.truncate(length);
            self.notes.warnings.truncate(warnings);
            "either update the accumulator and return nothing, or return its new value"
        };
        let name = self.functions[workunit.function].definition.name;
        let fault = Code::UnusedResult.says(format!("the value that `{name}` returns is not used"));
        self.warn(fault.help(help), self.heading(workunit.function), false);
        Ok(false)
    }

    fn has_effect(&self, stmt: &Stmt) -> bool {
        let is_raised =
            |failure| matches!(self.ir.kernel.messages[failure].kind, MessageKind::Raised(_));
        let updates = |running: &Running| stmt.assigned().contains(&running.held[0].value);
        stmt.written().is_some()
            || matches!(stmt.kind, StmtKind::Print { .. })
            || stmt.failure().is_some_and(is_raised)
            || self.accumulators.iter().any(updates)
    }

    fn assign_result(&mut self, own: &[usize], result: &Value) -> Outcome<()> {
        let (is_present, Some(value)) = self.presence(result) else { return Ok(()) };
        let is_present = self.truth(&is_present)?;
        let values = match (own, value.parts(Kind::Tuple)) {
            ([_], _) => vec![value.clone()],
            (_, Some(parts)) if parts.len() == own.len() => {
                parts.iter().map(|part| self.ir.keep_value(part)).collect()
            }
            _ => return Err(self.mismatch(value, "a number for each accumulator")),
        };
        let mut pairs = own.iter().zip(&values);
        let (then, outcome) =
            self.capture(|this| pairs.try_for_each(|(&at, value)| this.set_accumulator(at, value)));
        if self.ir.as_int(is_present) == Some(1) || then.is_empty() {
            self.ir.append(then);
        } else {
            self.ir.emit(StmtKind::If { condition: is_present, then, otherwise: Block::new() });
        }
        outcome
    }

    fn all_fold(&self, workunit: &Workunit, body: &[Stmt]) -> bool {
        let locals = self.updated_locals(workunit);
        let mut forms = Forms::new(Symbolic::run(&self.ir.kernel, body), &locals);
        workunit.accumulators.iter().all(|&at| {
            let Running { origin, held, .. } = &self.accumulators[at];
            let candidates =
                if *origin == Origin::Body { &INFERRED[..] } else { &[held[0].reducer] };
            candidates.iter().any(|&reducer| forms.folds(held[0].value, reducer))
        })
    }

    /// Whether the body only adds to the accumulators, in the usual way. That needs no analysis.
    fn only_adds(&self, locals: &[LocalId], body: &[Stmt]) -> bool {
        let exprs = &self.ir.kernel.exprs;
        let reads = |id: ExprId| locals.iter().any(|&local| exprs.reads(id, local));
        !contains(body, &|stmt| match &stmt.kind {
            &StmtKind::Assign { local, value } if locals.contains(&local) => !matches!(
                exprs[value],
                granum_ir::Expr::Binary(BinaryOp::Add | BinaryOp::Sub, held, term)
                    if exprs.as_local(held) == Some(local) && !reads(term)
            ),
            StmtKind::Store { element, .. } => {
                matches!(self.ir.kernel.arrays[element.array].storage, Storage::Private { .. })
                    && stmt.operands().into_iter().any(reads)
            }
            _ => stmt.operands().into_iter().any(reads),
        })
    }

    /// Finds the reducer of each plain accumulator, and checks the declared reducer of any other
    /// that the body may assign freely. It gives the statements that must precede the body.
    fn choose_reducers(&mut self, workunit: &Workunit, body: &[Stmt]) -> Block {
        let is_checked = |at: &usize| self.accumulators[*at].is_number();
        let checked: Vec<_> = workunit.accumulators.iter().copied().filter(is_checked).collect();
        let is_sum = |&at: &usize| self.accumulators[at].held[0].reducer == Reducer::Sum;
        let locals = self.updated_locals(workunit);
        if checked.is_empty() || (checked.iter().all(is_sum) && self.only_adds(&locals, body)) {
            return Block::new();
        }
        let mut forms = Forms::new(Symbolic::run(&self.ir.kernel, body), &locals);
        let mut start = Block::new();
        for at in checked {
            let Running { origin, held, .. } = self.accumulators[at].clone();
            let Accumulator { reducer: declared, value, .. } = held[0];
            let initial = workunit.initial.as_ref().filter(|_| at == workunit.accumulators[0]);
            let candidates = if origin == Origin::Body { &INFERRED[..] } else { &[declared] };
            let mut found = candidates.iter().copied().find(|&reducer| forms.folds(value, reducer));
            if found.is_none() && origin == Origin::Body {
                found = self.as_flag(&mut forms, value, initial);
            } else if let Reducer::Flag(unset) = declared {
                found = forms.is_flag(value, unset).then_some(declared);
            }
            self.accumulators[at].shared[0].reducer = found.unwrap_or(declared);
            let mut last = self.heading(workunit.function);
            granum_ir::walk(body, &mut |stmt| {
                if stmt.assigned().contains(&value) {
                    last = stmt.span;
                }
            });
            self.report_form(at, found, last, initial.is_some());
            if origin == Origin::Body
                && matches!(found, Some(Reducer::Min | Reducer::Max | Reducer::And))
                && (workunit.is_scan || forms.is_observed())
            {
                let (block, outcome) = self.capture(|this| this.join_start(at, initial));
                outcome.unwrap_or_else(|stop| drop(self.record(stop)));
                start.extend(block);
            }
        }
        start
    }

    fn as_flag(
        &mut self,
        forms: &mut Forms,
        local: LocalId,
        initial: Option<&Initial>,
    ) -> Option<Reducer> {
        let ty = self.ir.kernel.locals[local].ty;
        let start = match initial {
            None => Const::int(ty, 0),
            Some(Initial::Value(value)) => {
                self.ir.kernel.exprs.as_const(*value.leaves().first()?)?
            }
            // Asking for the value ties the translation to it, so first see whether that may help.
            Some(&Initial::Host(object)) => {
                [0, 1].into_iter().find(|&usual| forms.is_flag(local, Const::int(ty, usual)))?;
                self.host.resolver().number(object)?
            }
        };
        forms.is_flag(local, start.cast(ty)).then_some(Reducer::Flag(start.cast(ty)))
    }

    fn report_form(&mut self, at: usize, found: Option<Reducer>, span: Span, has_initial: bool) {
        let Running { name, origin, named, is_obscure, held, not_a_sum, .. } =
            self.accumulators[at].clone();
        match (found, not_a_sum) {
            (None, Some((span, how))) => {
                let outer = std::mem::replace(&mut self.ir.span, span);
                self.record(misuse(Reducer::Sum, &how));
                self.ir.span = outer;
            }
            (None, None) => {
                let (how, help) = match (named, held[0].reducer) {
                    (Some(named), _) => (
                        format!("`pk.{}` would update it, but that joins its parts", named.name),
                        "combine it with each value as the reducer does, or call its `join(value)`",
                    ),
                    (None, reducer) => (
                        match reducer {
                            Reducer::Sum => "a sum, but its parts are added".to_owned(),
                            _ => "a product, but its parts are multiplied".to_owned(),
                        },
                        "name the reducer, as in `reducer=pk.Max`, or run in the space `pk.Serial`",
                    ),
                };
                let fault = Code::Accumulator
                    .says(format!("`{name}` is not updated as {how}, so the result may be wrong"))
                    .label(format!("each part of the range has its own `{name}`"))
                    .help(help);
                // One accumulator that runs through the whole range is the interpreter's.
                self.warn(fault, span, !has_initial && !self.ir.kernel.has_teams);
            }
            (Some(Reducer::Min | Reducer::Max), _)
                if origin == Origin::Body && is_obscure && !has_initial =>
            {
                let fault = Code::Accumulator
                    .says(format!(
                        "the annotation of `{name}` is not understood, so it starts at 0"
                    ))
                    .help("write the reducer in the annotation itself, as in `pk.Max[float]`");
                self.warn(fault, span, false);
            }
            (Some(_), _) => {}
        }
    }

    /// Joins the initial value, or else 0, into an accumulator whose reducer the body gave.
    fn join_start(&mut self, at: usize, initial: Option<&Initial>) -> Outcome<()> {
        let start = match initial {
            None => Value::weak(self.ir.int(0)),
            Some(Initial::Value(value)) => value.clone(),
            Some(&Initial::Host(object)) => self.import(object, "initial")?,
        };
        let accumulator = self.accumulators[at].shared[0];
        let (start, ty) = (self.number(&start)?.expr, self.ir.kernel.locals[accumulator.value].ty);
        let mut start = self.ir.share(start);
        // `math.inf` stands for the end of an integer type, and must not wrap.
        if ty.is_integer() && ty.bits() < 64 && accumulator.reducer != Reducer::And {
            start = self.cast(start, Scalar::I64);
            start = self.ir.op_with(BinaryOp::Max, start, ty.range().0);
            start = self.ir.op_with(BinaryOp::Min, start, ty.range().1);
        } else if ty == Scalar::U64 && self.ir.ty(start).is_float() {
            start = self.ir.op_with(BinaryOp::Max, start, 0);
        }
        let start = self.cast(start, ty);
        self.join_parts(accumulator, &[start]);
        Ok(())
    }

    /// Joins a nested pattern's initial value into its total, once the pattern has ended.
    pub fn finish_nested(&mut self, workunit: &Workunit) -> Outcome<()> {
        for (position, &at) in workunit.accumulators.iter().enumerate() {
            let initial = workunit.initial.as_ref().filter(|_| position == 0);
            let running = &mut self.accumulators[at];
            running.held.clone_from(&running.shared);
            running.is_obscure = false;
            match (running.origin, running.shared[0].reducer, initial) {
                (Origin::Body, Reducer::Flag(_), _) => {}
                (Origin::Body, Reducer::Min | Reducer::Max | Reducer::And, _) => {
                    self.join_start(at, initial)?;
                }
                (.., Some(Initial::Value(value))) => {
                    self.join_accumulator(at, crate::eval::call::Arguments::of([value.clone()]))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes the iterations before `carry[0]` join the rest of `carry` instead of running `body`.
    pub fn resume_scan(&mut self, carry: HostId, body: Block) -> Outcome<()> {
        let carry = self.import(carry, "carry")?;
        let items = self.items(&carry)?;
        let mut items = items.iter();
        let mut next = |this: &mut Self, ty| {
            let number = this.number(items.next().unwrap_or(&Value::None))?;
            Ok(this.cast(number.expr, ty))
        };
        let (index, begin) =
            (self.ir.kernel.read(self.ir.kernel.indices[0]), next(self, Scalar::I64)?);
        let (then, outcome) = self.capture(|this| {
            for accumulator in this.ir.kernel.accumulators.clone() {
                let types = accumulator.locals().into_iter().map(|it| this.ir.kernel.locals[it].ty);
                let types: Vec<_> = types.collect();
                let parts: Outcome<Vec<_>> = types.into_iter().map(|ty| next(this, ty)).collect();
                this.join_parts(accumulator, &parts?);
            }
            Ok(())
        });
        let condition = self.ir.op(BinaryOp::Lt, index, begin);
        self.ir.emit(StmtKind::If { condition, then, otherwise: body });
        outcome
    }

    fn reduction(&self, at: usize, function: usize, takes_result: bool) -> Reduction {
        let Running { name, origin, named, shared, .. } = &self.accumulators[at];
        let heading = self.heading(function);
        Reduction {
            name: name.clone(),
            line: self.session.sources[heading.source].line_of(heading.start),
            origin: *origin,
            keyword: named.map(|named| named.name),
            reducer: shared[0].reducer,
            ty: self.ir.kernel.locals[shared[0].value].ty,
            takes_result,
        }
    }

    /// Records a fault as a warning, once for each place.
    pub(super) fn warn(&mut self, stop: Stop, span: Span, needs_parallel: bool) {
        let Stop::Fault(fault) = stop else { return };
        let diagnostic = Diagnostic {
            severity: Severity::Warning,
            code: fault.code.name(),
            message: fault.message,
            primary: Label { span, text: fault.label },
            related: fault.related,
            help: fault.help,
        };
        if self.notes.warnings.iter().all(|known| known.diagnostic.primary.span != span) {
            self.notes.warnings.push(Warning { diagnostic, needs_parallel });
        }
    }
}
