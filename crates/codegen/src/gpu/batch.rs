//! Gives a work-item several iterations at once, and starts all their loads before it uses any.
//!
//! A GPU reaches its memory's speed only with many loads in flight, and its compiler will not move
//! a load above a branch or an earlier iteration's store.
//!
//! Their indices are checked early too, and only for the usual case. If one is negative or out of
//! range, nothing has happened yet, and the caller runs those iterations plainly instead.

use std::collections::BTreeSet;

use granum_ir::{Element, ExprId, Stmt, StmtKind};

use super::direct::{self, Direct};
use super::early::{EarlyPart, Kind, Run, Step, When};
use super::interior::Interior;
use super::remainders::{remainder, usual_value};
use super::tuning::{LEAST_COPIES, LIGHT_BATCH_WEIGHT, MOST_BATCH_WEIGHT, MOST_COPIES};
use super::weight::weight;
use super::{address, has_fixed_order, has_loop, prints, quotients};
use crate::c::{CType, Lowering, Printer, emit};
use crate::parameters::Param;

pub(super) struct Batch {
    /// How many iterations run together. The C variable `copy` counts them.
    pub copies: usize,
    /// What the copies run in place of the body.
    interior: Option<Interior>,
    early: EarlyPart,
    keeps_loads_together: bool,
    /// Whether the iterations are trips of a loop, whose premises are tested round by round.
    is_loop: bool,
}

impl Batch {
    pub fn of(p: &mut Printer, body: &[Stmt], run: Run, wanted_bytes: usize) -> Self {
        let interior = Interior::of(&mut p.kernel.exprs, body, run);
        let early = EarlyPart::of(p, &interior.body, run);
        let copies = count_copies(p, body, &interior.body, &early, wanted_bytes);
        let checks_late =
            early.steps.iter().any(|it| it.holder.is_none() && it.when > When::Stage(0));
        let keeps_loads_together = p.target.has_ptx
            && (run.kind == Kind::Rows || (run.kind == Kind::Concurrent && checks_late));
        if copies == 1 {
            Self::plain()
        } else {
            let is_loop = matches!(run.kind, Kind::Concurrent | Kind::Serial);
            Self { copies, interior: Some(interior), early, keeps_loads_together, is_loop }
        }
    }

    /// One iteration at a time.
    pub fn plain() -> Self {
        Self {
            copies: 1,
            interior: None,
            early: EarlyPart::default(),
            keeps_loads_together: false,
            is_loop: false,
        }
    }

    pub fn has_loads(&self) -> bool {
        self.early.steps.iter().any(Step::is_new_load)
    }

    fn premises(&self) -> &[ExprId] {
        self.interior.as_ref().map_or(&[], |interior| &interior.premises)
    }

    /// Clears the variable `flag` unless all copies are in the interior. `locate` is as for
    /// [`Self::load`].
    pub fn test_premises(&self, p: &mut Printer, flag: &str, locate: impl Fn(&mut Printer)) {
        let premises = self.premises();
        if !premises.is_empty() {
            self.open(p);
            locate(p);
            premises.iter().for_each(|&premise| emit!(p, "{flag} &= {};", p.bare(premise)));
            emit!(p, "}}");
        }
    }

    /// Declares `is_usual`, and does what serves all iterations between two, if `any_exists`.
    /// `locate` sets the indices of the first of them, or of the last.
    pub fn prepare(&self, p: &mut Printer, any_exists: &str, locate: impl Fn(&mut Printer, bool)) {
        emit!(p, "bool is_usual = {any_exists};");
        self.require_usual_trip(p, &locate);
        self.declare_holders(p, true);
        for (when, is_last) in [(When::Once, false), (When::AtEnds, false), (When::AtEnds, true)] {
            let part = self.early.needed(&p.kernel.exprs, when);
            if !part.is_empty() {
                emit!(p, "if (is_usual) {{");
                locate(p, is_last);
                p.block(&part, &mut Early { batch: self, when, is_quick: false });
                emit!(p, "}}");
            }
        }
    }

    /// The bounds proof vouches for a load under a guard only if some trip passes that guard. So a
    /// load that serves all trips needs the premises to hold in the first trip or the last.
    fn require_usual_trip(&self, p: &mut Printer, locate: impl Fn(&mut Printer, bool)) {
        let shared = self.early.needed(&p.kernel.exprs, When::Once);
        let loads = granum_ir::contains(&shared, &|stmt| stmt.element().is_some());
        if !(self.is_loop && loads) || self.premises().is_empty() {
            return;
        }
        emit!(p, "if (is_usual) {{\nis_usual = false;");
        for is_last in [false, true] {
            emit!(p, "{{");
            locate(p, is_last);
            let tests: Vec<_> = self.premises().iter().map(|&premise| p.expr(premise)).collect();
            emit!(p, "is_usual |= {};\n}}", tests.join(" & "));
        }
        emit!(p, "}}");
    }

    /// Starts the loads. [`Self::run`] may follow if `is_usual` still holds. `locate` sets the
    /// indices of a copy, and `exists` is C for whether it is within the range, unless all are.
    pub fn load(&self, p: &mut Printer, exists: Option<&str>, locate: impl Fn(&mut Printer)) {
        let each_copy = |p: &mut Printer, when, is_quick| {
            self.open(p);
            exists.into_iter().for_each(|exists| emit!(p, "if (!({exists})) continue;"));
            locate(p);
            let part = self.early.needed(&p.kernel.exprs, when);
            p.block(&part, &mut Early { batch: self, when, is_quick });
            emit!(p, "}}");
        };
        self.declare_holders(p, false);
        let times: BTreeSet<_> = self.early.steps.iter().map(|step| step.when).collect();
        for &when in times.range(When::Stage(0)..) {
            emit!(p, "if (is_usual) {{");
            if when == When::Last {
                emit!(p, "bool is_exact = true;");
                each_copy(p, when, true);
                emit!(p, "if (RARE(!is_exact)) {{");
                each_copy(p, when, false);
                emit!(p, "}}");
            } else {
                each_copy(p, when, false);
                self.await_loads(p, when);
            }
            emit!(p, "}}");
        }
    }

    /// Prints one round of a loop over batches, which it may leave before doing anything.
    pub fn round(
        &self,
        p: &mut Printer,
        body: &[Stmt],
        inner: &mut dyn Lowering,
        exists: Option<&str>,
        locate: impl Fn(&mut Printer),
    ) {
        let enter = |p: &mut Printer| {
            exists.into_iter().for_each(|exists| emit!(p, "if (!({exists})) continue;"));
            locate(p);
        };
        self.test_premises(p, "is_usual", enter);
        self.load(p, exists, &locate);
        // A premise fails for one trip, which says nothing of the next round.
        if !self.premises().is_empty() {
            emit!(p, "if (RARE(!is_usual)) {{\nis_usual = true;\n#pragma unroll 1");
            emit!(p, "for (uint copy = 0; copy < {}; copy++) {{", self.copies);
            enter(p);
            p.block(body, inner);
            emit!(p, "}}\n}} else {{");
        } else {
            emit!(p, "if (RARE(!is_usual)) break;\n{{");
        }
        self.open(p);
        enter(p);
        self.run(p, body, inner);
        emit!(p, "}}\n}}");
    }

    /// To save registers, NVIDIA's assembler moves each load down to its use. A test that reads
    /// them all, and cannot fail, keeps them together.
    fn await_loads(&self, p: &mut Printer, when: When) {
        if !self.keeps_loads_together {
            return;
        }
        let loads = self.early.block.iter().filter_map(|stmt| self.early.step(stmt));
        let words = loads.filter(|step| step.when == when).filter_map(|step| {
            let value = format!("{}[copy]", step.holder.as_ref()?);
            Some(format!("(uint){}", Printer::to_word(&value, p.kernel.locals[step.local].ty)))
        });
        let words = words.collect::<Vec<_>>().join(" | ");
        if !words.is_empty() {
            emit!(p, "uint arrived = 0;");
            self.open(p);
            emit!(
                p,
                "arrived |= {words};\n}}\nis_usual &= (arrived & (uint){}) == 0;",
                p.param(Param::Zero)
            );
        }
    }

    /// Opens the braces of the loop over the copies.
    pub fn open(&self, p: &mut Printer) {
        match self.copies {
            1 => emit!(p, "{{\nconst uint copy = 0;"),
            copies => emit!(p, "#pragma unroll\nfor (uint copy = 0; copy < {copies}; copy++) {{"),
        }
    }

    /// Prints the body for one copy.
    pub fn run(&self, p: &mut Printer, body: &[Stmt], inner: &mut dyn Lowering) {
        let body = self.interior.as_ref().map_or(body, |interior| &interior.body);
        p.block(body, &mut Reuse(self, inner));
    }

    fn declare_holders(&self, p: &mut Printer, are_shared: bool) {
        for step in self.early.steps.iter().filter(|step| (step.when == When::Once) == are_shared) {
            let ty = CType::of(p.kernel.locals[step.local].ty);
            let rest =
                if are_shared { " = 0".to_owned() } else { format!("[{}] = {{0}}", self.copies) };
            step.holder.iter().for_each(|name| emit!(p, "{ty} {name}{rest};"));
        }
    }

    /// What a step has found.
    fn result(&self, p: &mut Printer, step: &Step, stmt: &Stmt) -> String {
        match &step.holder {
            Some(name) if step.when == When::Once => name.clone(),
            Some(name) => format!("{name}[copy]"),
            None => {
                let value = usual_value(&mut p.kernel.exprs, stmt);
                p.expr(value)
            }
        }
    }

    fn place(&self, p: &mut Printer, element: &Element) -> String {
        address::place(p, element, &|local| self.early.moving.contains(&local))
    }
}

/// Enough copies to keep `wanted_bytes` in flight, as far as the size of the code allows.
fn count_copies(
    p: &Printer,
    body: &[Stmt],
    interior: &[Stmt],
    early: &EarlyPart,
    wanted_bytes: usize,
) -> usize {
    if has_fixed_order(p) {
        return LEAST_COPIES;
    }
    let weight = weight(p, interior);
    let loads = early.steps.iter().filter(|step| step.is_new_load());
    let bytes: usize = loads.map(|step| p.kernel.locals[step.local].ty.bytes()).sum();
    let most = match p.target.shares_memory {
        _ if has_loop(body) || prints(body) => 1,
        // A CPU gains nothing but a longer build. Two copies keep this path in its tests.
        true => 2,
        false => MOST_COPIES.max(wanted_bytes / 8),
    };
    let filling = if bytes > 0 { wanted_bytes.div_ceil(bytes).next_power_of_two() } else { most };
    // Copies of a heavy body take long to build, and repay that only if nothing else waits.
    let waits = granum_ir::contains(interior, &|stmt| {
        (stmt.can_fail() || matches!(stmt.kind, StmtKind::Load { .. }))
            && early.step(stmt).is_none()
    });
    let affordable =
        if bytes > 0 && !waits { MOST_BATCH_WEIGHT } else { LIGHT_BATCH_WEIGHT } / weight;
    let wanted = filling.min(affordable).max(LEAST_COPIES.min(LIGHT_BATCH_WEIGHT / weight));
    let has_arithmetic = early.steps.iter().any(|step| step.when == When::Last);
    let wanted = wanted.max(if has_arithmetic { affordable.min(2) } else { 1 });
    1 << wanted.clamp(1, most).ilog2()
}

/// Prints the steps of one time.
struct Early<'a> {
    batch: &'a Batch,
    when: When,
    /// Whether divisions and roots may take their operands to be usual.
    is_quick: bool,
}

impl Lowering for Early<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        let batch = self.batch;
        let Some(step) = batch.early.step(stmt).filter(|step| step.when == self.when) else {
            return Reuse(batch, &mut Direct).stmt(p, stmt);
        };
        let result = batch.result(p, step, stmt);
        match (&stmt.kind, remainder(&p.kernel.exprs, stmt)) {
            (StmtKind::Load { element, .. }, _) => {
                let before = match &step.source {
                    Some((name, rows)) if *rows < batch.copies as i64 => {
                        format!("{result} = copy >= {rows} ? {name}[copy - {rows}] :")
                    }
                    _ if step.when == When::Once => format!("if (is_usual) {result} ="),
                    _ => format!("{result} ="),
                };
                emit!(p, "{before} {};", batch.place(p, element));
            }
            (&StmtKind::Assign { value, .. }, _) if step.when == When::Last => {
                let value = if self.is_quick {
                    quotients::without_branches(p, value)
                } else {
                    p.expr(value)
                };
                emit!(p, "{result} = {};", Printer::unwrapped(&value));
            }
            (&StmtKind::Index { index, extent, .. }, _) if step.when == When::Once => {
                let (position, length) = p.wrapped_index(index, extent);
                emit!(
                    p,
                    "is_usual &= (ulong){position} < (ulong){length};\n{result} = {position};"
                );
            }
            (&StmtKind::Index { index, extent, .. }, _) => {
                emit!(p, "is_usual &= {};", direct::is_within(p, index, extent));
            }
            (_, Some(_)) if step.when == When::Once => {
                if !Direct.stmt(p, stmt) {
                    p.stmt(stmt, &mut Direct);
                }
                emit!(p, "{result} = {};", p.local_name(step.local));
            }
            (_, Some((dividend, divisor))) => {
                let limit = p.expr(divisor);
                emit!(p, "is_usual &= {result} >= 0 && {result} < {limit};");
                // `(i + n) % n` is `i` only if the sum does not wrap.
                if usual_value(&mut p.kernel.exprs, stmt) != dividend {
                    emit!(p, "is_usual &= {limit} <= LONG_MAX / 2;");
                }
            }
            _ => {}
        }
        p.set(step.local, &result);
        true
    }
}

/// Prints what was done early as its result.
struct Reuse<'a>(&'a Batch, &'a mut dyn Lowering);

impl Lowering for Reuse<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match (self.0.early.step(stmt), &stmt.kind) {
            (Some(step), _) => {
                let value = self.0.result(p, step, stmt);
                p.set(step.local, &value);
            }
            (_, StmtKind::Store { element, value }) => {
                emit!(p, "{} = {};", self.0.place(p, element), p.bare(*value));
            }
            _ => return self.1.stmt(p, stmt),
        }
        true
    }
}
