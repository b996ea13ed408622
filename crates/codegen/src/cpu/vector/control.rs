//! Branches, loops and exits as masks.

use granum_ir::{BinaryOp, ExitId, ExprId, LocalId, Scalar, Stmt, StmtKind};
use granum_passes::Shape;

use super::Vector;
use crate::c::{Printer, emit};
use crate::cpu::cost::Costs;
use crate::cpu::tuning::CHEAP_ARM;

/// A statement or an arm that encloses the present statement.
pub(super) struct Region {
    exit: Option<ExitId>,
    /// Lanes may be waiting at its end.
    is_divergent: bool,
    /// The label of its end. Lanes that leave early gather in the mask `{label}_lanes`.
    label: String,
    is_jumped_to: bool,
    /// Some lanes may have gone past its end.
    is_crossed: bool,
}

impl Vector<'_> {
    fn open(&mut self, p: &mut Printer, exit: Option<ExitId>, is_divergent: bool) -> String {
        let label = p.fresh("join");
        self.regions.push(Region {
            exit,
            is_divergent,
            label: label.clone(),
            is_jumped_to: false,
            is_crossed: false,
        });
        label
    }

    /// Returns whether lanes may have gone past the region's end.
    fn close(&mut self, p: &mut Printer) -> bool {
        let Some(region) = self.regions.pop() else { return false };
        if region.is_jumped_to {
            emit!(p, "{}:;", region.label);
        }
        region.is_crossed
    }

    fn jump(&mut self, depth: usize) -> String {
        self.regions[depth].is_jumped_to = true;
        format!("goto {};", self.regions[depth].label)
    }

    /// The jump to take when no lane is left: to the nearest place where some may be waiting.
    fn jump_to_waiting(&mut self) -> String {
        self.jump(self.regions.iter().rposition(|region| region.is_divergent).unwrap_or(0))
    }

    /// Goes on under a mask that may have become empty.
    fn narrowed(&mut self, p: &mut Printer) {
        self.is_masked = true;
        emit!(p, "if (!{}) {}", self.any("live"), self.jump_to_waiting());
    }

    pub(super) fn group(&mut self, p: &mut Printer) {
        self.open(p, Some(self.plan.group), true);
        emit!(p, "{{");
        p.block(&self.plan.body, self);
        emit!(p, "}}");
        self.close(p);
    }

    /// Takes the active lanes to the end of the statement called `exit`.
    pub(super) fn leave(&mut self, p: &mut Printer, exit: ExitId) {
        let depth = self.regions.iter().position(|region| region.exit == Some(exit)).unwrap_or(0);
        if !self.regions[depth + 1..].iter().any(|region| region.is_divergent) {
            return emit!(p, "{}", self.jump(depth));
        }
        self.regions[depth + 1..].iter_mut().for_each(|region| region.is_crossed = true);
        if depth > 0 {
            emit!(p, "{}_lanes |= live;", self.regions[depth].label);
        }
        emit!(p, "live = 0;\n{}", self.jump_to_waiting());
    }

    /// Ends the iterations of the lanes in the mask `failed`.
    pub(super) fn drop_lanes(&mut self, p: &mut Printer, failed: &str) {
        self.regions[1..].iter_mut().for_each(|region| region.is_crossed = true);
        emit!(p, "live &= ~{failed};");
        self.narrowed(p);
    }

    pub(super) fn branch(
        &mut self,
        p: &mut Printer,
        condition: ExprId,
        then: &[Stmt],
        otherwise: &[Stmt],
    ) {
        let was_masked = self.is_masked;
        if self.is_uniform(p, &[condition]) {
            emit!(p, "if ({}) {{", p.bare(condition));
            p.block(then, self);
            let is_masked_after_then = std::mem::replace(&mut self.is_masked, was_masked);
            if !otherwise.is_empty() {
                emit!(p, "}} else {{");
                p.block(otherwise, self);
            }
            self.is_masked |= is_masked_after_then;
            return emit!(p, "}}");
        }
        let (truth, taken, before, after) =
            (self.truth, p.fresh("taken"), p.fresh("before"), p.fresh("after"));
        emit!(
            p,
            "const {truth} {taken} = {}, {before} = live;\n{truth} {after} = 0;",
            Printer::unwrapped(&self.value(p, condition))
        );
        let mut is_crossed = false;
        for (arm, sign) in [(then, ""), (otherwise, "~")] {
            emit!(p, "live = {before} & {sign}{taken};");
            if !arm.is_empty() {
                self.is_masked = true;
                self.open(p, None, true);
                let test = if is_cheap(p, arm) {
                    String::new()
                } else {
                    format!("if ({}) ", self.any("live"))
                };
                emit!(p, "{test}{{");
                p.block(arm, self);
                emit!(p, "}}");
                is_crossed |= self.close(p);
            }
            emit!(p, "{after} |= live;");
        }
        self.is_masked = was_masked;
        emit!(p, "live = {};", if is_crossed { after } else { before });
        if is_crossed {
            self.narrowed(p);
        }
    }

    pub(super) fn labelled(&mut self, p: &mut Printer, stmt: &Stmt, exit: ExitId, body: &[Stmt]) {
        let shapes = &self.plan.shapes;
        let (was_masked, is_divergent, narrows) =
            (self.is_masked, shapes.is_divergent(exit), shapes.narrows(exit));
        let label = self.open(p, Some(exit), is_divergent);
        if is_divergent {
            emit!(p, "const {0} {label}_before = live;\n{0} {label}_lanes = 0;", self.truth);
        }
        match stmt.kind {
            StmtKind::For { counter, start, stop, .. } => {
                self.is_masked |= narrows;
                self.counted(p, counter, start, stop, &label);
            }
            StmtKind::Loop { .. } => {
                self.is_masked |= narrows;
                emit!(p, "for (;;) {{");
            }
            _ => emit!(p, "{{"),
        }
        p.block(body, self);
        emit!(p, "}}");
        match (is_divergent, self.close(p)) {
            (true, true) => {
                emit!(p, "live |= {label}_lanes;");
                self.narrowed(p);
            }
            (true, false) => {
                emit!(p, "live = {label}_before;");
                self.is_masked = was_masked;
            }
            (false, _) => self.is_masked = was_masked || narrows,
        }
    }

    /// Opens the braces of a `For`.
    fn counted(
        &mut self,
        p: &mut Printer,
        counter: LocalId,
        start: ExprId,
        stop: ExprId,
        label: &str,
    ) {
        let (name, end, shape) =
            (p.local_name(counter), p.fresh("stop"), self.plan.shapes.local(counter));
        if self.is_uniform(p, &[start, stop]) && shape == Shape::Uniform {
            emit!(p, "const long {end} = {};", p.bare(stop));
            return emit!(
                p,
                "IN_ORDER\nfor ({name} = {}; {name} < {end}; {name}++) {{",
                p.bare(start)
            );
        }
        let ty = self.ty(Scalar::I64);
        emit!(p, "const {ty} {end} = {};", Printer::unwrapped(&self.value(p, stop)));
        let (first, lanes) = match shape {
            Shape::Varying => (self.value(p, start), name.clone()),
            _ => (p.expr(start), self.spread(p, &name, Scalar::I64, shape)),
        };
        let more =
            Printer::convert(&p.binary(BinaryOp::Lt, ty, &lanes, &end, None), ty, self.truth);
        emit!(p, "for ({name} = {first};; {name} += 1) {{\nconst {} more = {more};", self.truth);
        emit!(p, "{label}_lanes |= live & ~more;\nlive &= more;");
        self.narrowed(p);
    }
}

fn is_cheap(p: &Printer, arm: &[Stmt]) -> bool {
    let needs_a_lane = |stmt: &Stmt| {
        !matches!(stmt.kind, StmtKind::Assign { .. } | StmtKind::If { .. } | StmtKind::Exit(_))
    };
    !granum_ir::contains(arm, &needs_a_lane) && Costs::scalar(p).block(arm) <= CHEAP_ARM
}
