//! Runs a loop down the columns of a large array as sweeps along its rows.
//!
//! Lanes alone would take a few cache lines from each row, and memory is slow at such jumps. So a
//! strip of iterations keeps its running values in arrays, and all of them make a few trips before
//! any makes the next few. Each still makes its trips in order, so no bit changes.

use granum_ir::{
    Array, ArrayId, BinaryOp, Block, Element, ExprId, Exprs, Local, LocalId, Scalar, Stmt,
    StmtKind, Storage,
};
use granum_passes::{Definitions, LaneLoop, Place};

use super::tuning::{FEWEST_SWEPT_TRIPS, MOST_RUNNING_VALUES, SWEEP_COLUMNS, TRIPS_PER_SWEEP};
use super::vector::{self, Role};
use super::widths;
use crate::c::{CType, Plain, Printer, emit};
use crate::parameters::Param;

pub(super) struct Sweeps {
    counter: LocalId,
    /// The first iteration of the strip, and the first trip of the sweep.
    strip: LocalId,
    trip: LocalId,
    bounds: [ExprId; 2],
    arrays: Vec<ArrayId>,
    /// What comes before the loop, one sweep's trips, and what comes after.
    parts: [Block; 3],
    lanes: Vec<LaneLoop>,
}

impl Sweeps {
    pub fn of(p: &mut Printer, body: &[Stmt], counter: LocalId) -> Option<Self> {
        let at = body.iter().position(Stmt::is_loop)?;
        let (before, after, mut sweep) = (&body[..at], &body[at + 1..], body[at].clone());
        let definitions = Definitions::of(body, &[]);
        if !is_plain(p, body) || !walks_down(p, &definitions, &sweep, counter) {
            return None;
        }
        let StmtKind::For { start, stop, .. } = &mut sweep.kind else { return None };
        let bounds =
            [*start, *stop].map(|bound| definitions.expand_exactly(&mut p.kernel.exprs, bound));
        let exprs = &p.kernel.exprs;
        if bounds
            .iter()
            .any(|&bound| !definitions.is_outer(exprs, bound) || exprs.reads(bound, counter))
        {
            return None;
        }
        let [strip, trip] = ["strip", "trip"].map(|name| p.kernel.add_local(name, Scalar::I64));
        let (first, column, base) =
            (p.kernel.read(trip), p.kernel.read(counter), p.kernel.read(strip));
        let exprs = &mut p.kernel.exprs;
        let (left, most) =
            (exprs.binary(BinaryOp::Sub, bounds[1], first), exprs.int(TRIPS_PER_SWEEP));
        let trips = exprs.binary(BinaryOp::Min, left, most);
        (*start, *stop) = (first, exprs.binary(BinaryOp::Add, first, trips));
        let place = exprs.binary(BinaryOp::Sub, column, base);

        let (pure, before) = split_pure(&p.kernel.exprs, &definitions, before);
        let mut parts = [before, vec![sweep], after.to_vec()];
        let arrays = hand_on(p, &mut parts, place)?;
        parts.iter_mut().for_each(|part| drop(part.splice(..0, pure.clone())));
        p.worker_arrays.extend(&arrays);
        let lanes = widths::two_registers(p, &parts[1], counter);
        Some(Self { counter, strip, trip, bounds, arrays, parts, lanes })
    }

    /// Runs the iterations up to `stop`, unless this launch is better off without sweeps.
    pub fn print(&self, p: &mut Printer, stop: &str) {
        let ([start, end], name) =
            (self.bounds.map(|bound| p.expr(bound)), p.local_name(self.counter));
        let (strip, trip) = (p.local_name(self.strip), p.local_name(self.trip));
        emit!(
            p,
            "while ({} && {start} < {end} && {end} - {start} > {FEWEST_SWEPT_TRIPS} && {name} < {stop}) {{",
            p.param(Param::Prefetches)
        );
        emit!(p, "// sweeps: {TRIPS_PER_SWEEP} trips at a time");
        for &array in &self.arrays {
            emit!(
                p,
                "{} {}[{SWEEP_COLUMNS}];",
                CType::of(p.kernel.arrays[array].element),
                p.array_name(array)
            );
        }
        p.set(self.strip, &name);
        p.set(self.trip, &start);
        emit!(p, "const long strip_stop = {name} + min({stop} - {name}, {SWEEP_COLUMNS}L);");
        let part = |p: &mut Printer, part: usize, lanes: &[LaneLoop]| {
            emit!(p, "{name} = {strip};");
            let role = Role::Range { condition: None };
            vector::print_loop(p, self.counter, lanes, "strip_stop", role, &mut |p| {
                p.block(&self.parts[part], &mut Plain)
            });
        };
        part(p, 0, &[]);
        emit!(
            p,
            "IN_ORDER\nfor (; {trip} < {end}; {trip} += min({end} - {trip}, {TRIPS_PER_SWEEP}L)) {{"
        );
        part(p, 1, &self.lanes);
        emit!(p, "}}");
        part(p, 2, &[]);
        emit!(p, "}}");
        p.forget(self.strip);
        p.forget(self.trip);
    }
}

/// Whether nothing but its locals ties one part of an iteration to the next.
fn is_plain(p: &Printer, body: &[Stmt]) -> bool {
    let is_special = |stmt: &Stmt| {
        stmt.can_fail()
            || matches!(stmt.kind, StmtKind::Print { .. })
            || stmt.element().is_some_and(|element| p.address_space(element.array) == "__private")
    };
    p.kernel.accumulators.is_empty()
        && !p.variant.overlapping
        && p.is_steady(body)
        && !granum_ir::contains(body, &is_special)
}

/// Whether a loop only reads, and some load is contiguous across iterations but jumps with each trip.
fn walks_down(p: &mut Printer, definitions: &Definitions, stmt: &Stmt, column: LocalId) -> bool {
    let StmtKind::For { counter, body, .. } = &stmt.kind else { return false };
    let is_busy = |stmt: &Stmt| {
        stmt.written().is_some() || stmt.is_loop() || matches!(stmt.kind, StmtKind::Exit(_))
    };
    !granum_ir::contains(body, &is_busy)
        && widths::is_light(p, body, 3.0)
        && body.iter().filter_map(Stmt::element).any(|element| {
            let Some(unit_axis) = p.variant.unit_axis(&p.kernel, element.array) else {
                return false;
            };
            let exprs = &mut p.kernel.exprs;
            let mut place = Place::of(exprs, definitions, element);
            let is_contiguous = place.slope(exprs, unit_axis, column) == Some(1);
            place.indices.remove(unit_axis);
            is_contiguous && place.moves_with(exprs, *counter)
        })
}

/// Parts the assignments that need no memory from the rest. Computing them again keeps indices plain.
fn split_pure(exprs: &Exprs, definitions: &Definitions, block: &[Stmt]) -> (Block, Block) {
    let mut known = Vec::new();
    block.iter().cloned().partition(|stmt| {
        let StmtKind::Assign { local, value } = stmt.kind else { return false };
        let mut is_pure = definitions.is_stable(local);
        exprs.locals(value, &mut |read| {
            is_pure &= !definitions.is_assigned(read) || known.contains(&read)
        });
        known.extend(is_pure.then_some(local));
        is_pure
    })
}

/// Keeps each running value at `place` in an array between the parts, and gives those arrays.
fn hand_on(p: &mut Printer, parts: &mut [Block; 3], place: ExprId) -> Option<Vec<ArrayId>> {
    let running = running_values(p, parts);
    let is_number = |&(local, _): &(LocalId, _)| p.kernel.locals[local].ty != Scalar::Bool;
    if running.len() > MOST_RUNNING_VALUES || !running.iter().all(is_number) {
        return None;
    }
    let (mut arrays, span) = (Vec::new(), parts[1][0].span);
    for (local, is_updated) in running {
        let Local { name, ty } = p.kernel.locals[local].clone();
        let storage = Storage::Private { shape: vec![SWEEP_COLUMNS] };
        let array = p.kernel.arrays.push(Array { name, element: ty, rank: 1, storage });
        let element = Element { array, indices: [place].into_iter().collect() };
        let save = Stmt {
            kind: StmtKind::Store { element: element.clone(), value: p.kernel.read(local) },
            span,
        };
        let restore = Stmt { kind: StmtKind::Load { local, element }, span };
        parts[1].extend(is_updated.then(|| save.clone()));
        parts[0].push(save);
        parts[1..].iter_mut().for_each(|part| part.insert(0, restore.clone()));
        arrays.push(array);
    }
    Some(arrays)
}

/// The locals that one part hands to a later one, and whether the loop changes each.
fn running_values(p: &Printer, parts: &[Block; 3]) -> Vec<(LocalId, bool)> {
    let [before, sweep] = [0, 1].map(|part| Definitions::of(&parts[part], &[]));
    let mut running = Vec::new();
    for (part, block) in parts.iter().enumerate().skip(1) {
        granum_ir::walk(block, &mut |stmt| {
            stmt.mentions(&p.kernel.exprs, &mut |local| {
                if before.is_assigned(local) || part == 2 && sweep.is_assigned(local) {
                    running.push((local, sweep.is_assigned(local)));
                }
            });
        });
    }
    running.sort_unstable();
    running.dedup();
    running
}
