//! Prints a [`LaneLoop`]: groups of trips in vector lanes, with the scalar loop for the rest.
//!
//! The mask `live` has -1 in each active lane. Code that touches memory runs only while some lane
//! is active, so whatever is uniform there is safe to do once. Inactive lanes never store, and
//! load only from inside the array.

mod checks;
mod control;
mod memory;
mod values;

use granum_ir::{BinaryOp, LocalId, Reducer, Scalar, Stmt, StmtKind};
use granum_passes::{LaneLoop, Reduction, Shape};

pub(super) use memory::Access;

use crate::c::{CType, Lowering, Plain, Printer, emit, literal};

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    /// Lanes are iterations, each with its own private arrays. They are used if `condition` holds.
    Range {
        condition: Option<&'a str>,
    },
    Inner,
}

/// Runs the loop from its counter's present value up to `stop`, with the first of `plans`. Each
/// later one has fewer lanes and takes what is left, and so at last does the scalar loop, whose
/// inside `scalar_trip` prints.
pub(super) fn print_loop(
    p: &mut Printer,
    counter: LocalId,
    plans: &[LaneLoop],
    stop: &str,
    role: Role,
    scalar_trip: &mut dyn FnMut(&mut Printer),
) {
    match plans {
        [plan, narrower @ ..] => {
            let fallback_lanes = narrower.first().map_or(1, |next| next.lanes);
            print_groups(p, plan, stop, role, fallback_lanes, &mut |p, stop| {
                print_loop(p, counter, narrower, stop, role, scalar_trip);
            });
        }
        [] => {
            let name = p.local_name(counter);
            // Where granum leaves a loop scalar, a driver that vectorises it only does harm.
            emit!(p, "IN_ORDER");
            emit!(p, "for (; {name} < {stop}; {name}++) {{");
            scalar_trip(p);
            emit!(p, "}}");
        }
    }
}

fn print_groups(
    p: &mut Printer,
    plan: &LaneLoop,
    stop: &str,
    role: Role,
    fallback_lanes: usize,
    fallback: &mut dyn FnMut(&mut Printer, &str),
) {
    let (is_range, also) = match role {
        Role::Range { condition } => {
            (true, condition.map(|text| format!(" && {text}")).unwrap_or_default())
        }
        Role::Inner => (false, String::new()),
    };
    let (lanes, counter) = (plan.lanes, p.local_name(plan.counter));
    let truth = CType { scalar: super::widths::widest_data(p, &plan.body), lanes };
    let (rest_stop, rest_label) = (p.fresh("rest_stop"), p.fresh("rest"));
    emit!(p, "{{\n// lanes: {lanes} {} at once", if is_range { "iterations" } else { "trips" });
    p.define_mask(truth);
    plan.invariants.iter().for_each(|stmt| p.stmt(stmt, &mut Plain));
    let mut kept = Vec::new();
    for (reduction, copies) in &plan.reductions {
        let starts = match *reduction {
            Reduction::Joined(acc) => acc
                .reducer
                .identity(p.kernel.locals[acc.value].ty)
                .into_iter()
                .map(literal)
                .collect(),
            Reduction::Extreme(local, _) => vec![p.local_name(local)],
        };
        for (&copy, start) in copies.iter().zip(starts) {
            let (ty, name) = (truth.with(p.kernel.locals[copy].ty), p.local_name(copy));
            emit!(p, "{ty} {name}kept = {start};");
            kept.push((copy, ty, name));
        }
    }
    if !kept.is_empty() {
        emit!(p, "const bool has_groups = {counter} + {lanes} <= {stop};");
    }
    emit!(p, "while ({counter} < {stop}) {{\nlong {rest_stop} = {stop};\nIN_ORDER");
    emit!(
        p,
        "for (; {stop} - {counter} >= {lanes}{also}; {counter} += {lanes}) {{\n{truth} live = -1;"
    );
    p.set(plan.first, &counter);
    if is_range {
        p.declare_arrays(lanes);
    }
    // A group works on copies, so that handing it back loses nothing.
    kept.iter().for_each(|(copy, ty, name)| p.assign(*copy, *ty, &format!("{name}kept")));
    let mut vector = Vector {
        plan,
        truth,
        is_range,
        fallback_lanes,
        is_masked: false,
        regions: Vec::new(),
        rest_stop: &rest_stop,
        rest_label: &rest_label,
    };
    vector.group(p);
    for (copy, _, name) in &kept {
        emit!(p, "{name}kept = {name};");
        p.forget(*copy);
    }
    p.forget(plan.first);
    emit!(p, "}}\n{rest_label}:;");
    plan.invariants.iter().flat_map(Stmt::assigned).for_each(|local| p.forget(local));
    fallback(p, &rest_stop);
    emit!(p, "}}");
    if !kept.is_empty() {
        emit!(p, "if (has_groups) {{");
        plan.reductions.iter().for_each(|(reduction, copies)| fold(p, *reduction, copies, lanes));
        emit!(p, "}}");
    }
    emit!(p, "}}");
}

/// Joins the lanes of a reduction into its scalar.
fn fold(p: &mut Printer, reduction: Reduction, copies: &[LocalId], lanes: usize) {
    let kept: Vec<_> = copies.iter().map(|&copy| format!("{}kept", p.local_name(copy))).collect();
    let (local, op) = match reduction {
        Reduction::Joined(acc) if acc.reducer == Reducer::Sum => (acc.value, BinaryOp::Add),
        Reduction::Extreme(local, op) => (local, op),
        Reduction::Joined(acc) => {
            emit!(p, "for (int lane = 0; lane < {lanes}; lane++) {{");
            p.join(&acc, &kept.iter().map(|name| format!("{name}[lane]")).collect::<Vec<_>>());
            return emit!(p, "}}");
        }
    };
    let (mut ty, mut value) = (CType { scalar: p.kernel.locals[local].ty, lanes }, kept[0].clone());
    while ty.is_vector() {
        ty = ty.half();
        let (half, joined) = (
            p.fresh("folded"),
            p.binary(op, ty, &format!("{value}.lo"), &format!("{value}.hi"), None),
        );
        emit!(p, "const {ty} {half} = {};", Printer::unwrapped(&joined));
        value = half;
    }
    let name = p.local_name(local);
    let joined = p.binary(op, ty, &name, &value, None);
    p.set(local, &joined);
}

struct Vector<'a> {
    plan: &'a LaneLoop,
    /// The type of masks and of varying booleans.
    truth: CType,
    is_range: bool,
    /// How many trips the next loop takes at once.
    fallback_lanes: usize,
    /// Whether some lanes may be inactive here.
    is_masked: bool,
    regions: Vec<control::Region>,
    /// The variable that ends the next loop, and the label that starts it.
    rest_stop: &'a str,
    rest_label: &'a str,
}

impl Lowering for Vector<'_> {
    fn stmt(&mut self, p: &mut Printer, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Assign { local, value }
                if self.plan.shapes.local(*local) != Shape::Varying =>
            {
                let value = p.expr(*value);
                p.set(*local, &value);
            }
            StmtKind::Assign { local, value } => {
                let value = self.value(p, *value);
                self.assign(p, *local, &value);
            }
            StmtKind::Index { local, index, extent, failure } => {
                self.index(p, *local, *index, *extent, *failure)
            }
            StmtKind::Check { holds, failure, values } => self.check(p, *holds, *failure, values),
            StmtKind::Load { local, element } => return self.load(p, *local, element),
            StmtKind::Store { element, value } => self.store(p, element, *value),
            StmtKind::Atomic { op, element, value, old } => {
                self.atomic(p, *op, element, *value, *old)
            }
            StmtKind::If { condition, then, otherwise } => {
                self.branch(p, *condition, then, otherwise)
            }
            StmtKind::For { exit, body, .. }
            | StmtKind::Loop { exit, body }
            | StmtKind::Scope { exit, body } => {
                self.labelled(p, stmt, *exit, body);
            }
            StmtKind::Exit(exit) => self.leave(p, *exit),
            StmtKind::Print { .. }
            | StmtKind::Nested(_)
            | StmtKind::Single { .. }
            | StmtKind::Barrier
            | StmtKind::Scratch { .. } => return false,
        }
        true
    }

    fn local_type(&self, p: &Printer, local: LocalId) -> CType {
        let ty = p.kernel.locals[local].ty;
        if self.plan.shapes.local(local) == Shape::Varying { self.ty(ty) } else { CType::of(ty) }
    }
}

impl Vector<'_> {
    fn ty(&self, scalar: Scalar) -> CType {
        if scalar == Scalar::Bool { self.truth } else { self.truth.with(scalar) }
    }
}
