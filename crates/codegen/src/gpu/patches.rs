//! Gives a work-item a patch of the range, whose iterations go round their loops together.
//!
//! In a matrix product, a convolution or a table of distances, a load in the loop serves a whole
//! row or column of iterations. Within a patch the driver's compiler sees that, and loads it once.
//! Where it can, [`super::staging`] loads it once for the whole work-group.
//! An iteration beyond the range repeats one inside it, and stores nothing.

use granum_ir::{Block, LocalId, Scalar, Stmt, StmtKind};
use granum_passes::{Definitions, assigned_locals, outer_exits, written_arrays};

use super::axes::{Motion, accesses, by_contiguity, motion};
use super::cells::{Cell, Place, Side, bind, is_straight, open_tile};
use super::crew::Group;
use super::geometry::{Geometry, Shape};
use super::position::Axes;
use super::staging::{self, Staged, Stages, VECTOR_BYTES};
use super::tuning::{MOST_CARRIED, MOST_PATCH_WEIGHT, PATCH_SIDE, STAGED_SIDE};
use super::weight::weight;
use super::{WARP, group_size, promote};
use crate::c::{Printer, Word, emit};

/// Gives `None`, having printed nothing, for a kernel that would not gain. One whose loops run
/// along rows `needs_staging` to read memory in order.
pub(super) fn generate(p: &mut Printer, body: &Block, needs_staging: bool) -> Option<Geometry> {
    let mut axes = by_contiguity(p, body);
    // Patches take many registers, of which smaller groups waste fewer.
    let size = group_size(p.target).min(if axes.order.len() > 1 {
        STAGED_SIDE * STAGED_SIDE
    } else {
        4 * WARP
    });
    let (definitions, flat) = (Definitions::of(body, &[]), axes.order.len().min(2));
    if size < WARP
        || !gains(p, &definitions, body, &axes.order[..flat], PATCH_SIDE.pow(flat as u32))
    {
        return None;
    }
    let body = &mut body.clone();
    if !p.variant.overlapping {
        promote::keep_in_locals(&mut p.kernel, body);
    }
    let loads = match axes.order[..] {
        [columns, rows, ..] if size == STAGED_SIDE * STAGED_SIDE => {
            staging::find(p, body, [columns, rows])
        }
        _ => Vec::new(),
    };
    if needs_staging && loads.is_empty() {
        return None;
    }
    let definitions = Definitions::of(body, &[]);
    let sides = choose_sides(p, body, &definitions, &axes, size, &loads);
    axes.band = sides[..flat].get(1).map(|rows| (rows.axis, rows.length() as u64));
    let group = Group::begin(p, size);
    let mut stages = Stages::begin(p, loads, sides);
    open_tile(p, &axes, &sides[..flat]);
    let places: Vec<_> = sides[..flat]
        .iter()
        .map(|&side| declare_places(p, side, !stages.loads.is_empty()))
        .collect();
    let cells = Cell::declare_all(p, body, &sides[..flat], &places);
    // With staged loads, an iteration beyond the range may repeat another work-item's.
    let (written, is_staged) = (written_arrays(body), !stages.loads.is_empty());
    let needs_guard = |stmt: &Stmt| match stmt.element() {
        Some(element) if is_staged => written.contains(&element.array),
        _ => stmt.written().is_some(),
    };
    let together = interleave(p, body, &cells, &stages.loads, &needs_guard);
    p.block(&together, &mut stages);
    emit!(p, "}}");
    group.end(p, "patches");
    let form = if is_staged { "staged patches" } else { "patches" };
    Some(Geometry::new(
        p,
        &group,
        Shape::Patches { form, axes, width: sides[0].length() as u64, least_rows: 1 },
    ))
}

/// Whether `count` iterations along these axes can run side by side, and then share a load.
pub(super) fn gains(
    p: &mut Printer,
    definitions: &Definitions,
    body: &[Stmt],
    axes: &[usize],
    count: usize,
) -> bool {
    p.kernel.accumulators.is_empty()
        && weight(p, body) * count <= MOST_PATCH_WEIGHT
        && is_regular(p, definitions, body, &mut Vec::new())
        && shares_loads(p, definitions, body, axes)
}

fn choose_sides(
    p: &Printer,
    body: &[Stmt],
    definitions: &Definitions,
    axes: &Axes,
    size: usize,
    staged: &[Staged],
) -> [Side; 2] {
    let bytes = |local| p.kernel.locals[local].ty.bytes();
    let [across, down] = match staged.iter().map(|load| bytes(load.local)).max() {
        None if axes.order.len() == 1 => [(size, PATCH_SIDE, 1), (1, 1, 1)],
        None => [(WARP, PATCH_SIDE, 1), (size / WARP, PATCH_SIDE, PATCH_SIDE)],
        Some(widest) => {
            let mut carried = assigned_locals(body);
            carried.retain(|&local| !definitions.is_stable(local));
            let carried: usize = carried.into_iter().map(bytes).sum();
            let cells =
                (MOST_CARRIED / carried.max(1)).min(2 * MOST_PATCH_WEIGHT / weight(p, body));
            let run = (VECTOR_BYTES / widest).min(PATCH_SIDE);
            [64, 32].map(|least| {
                (STAGED_SIDE, if cells >= least { 2 * PATCH_SIDE } else { PATCH_SIDE }, run)
            })
        }
    };
    let side = |name, axis, (members, cells, run)| Side { name, axis, members, cells, run };
    [side("column", axes.inner(), across), side("row", *axes.order.get(1).unwrap_or(&0), down)]
}

/// Declares the places of a work-item's iterations along a side, and which are within the range.
fn declare_places(p: &mut Printer, side: Side, all_attend: bool) -> Vec<Place> {
    let (name, begin) = (side.name, p.word(Word::Begin(side.axis)));
    let mut spare = format!("last_{name}");
    if !all_attend {
        spare = format!("tile_{name} + own_{name}");
        emit!(p, "if ({spare} > last_{name}) continue;");
    }
    let declare = |cell| {
        let place = format!("tile_{name} + {}", side.offset(cell));
        let exists = bind(p, "exists", Scalar::Bool, &format!("{place} <= last_{name}"));
        let index = format!("{begin} + (long)({} ? {place} : {spare})", p.expr(exists));
        Place { index: bind(p, name, Scalar::I64, &index), exists }
    };
    (0..side.cells).map(declare).collect()
}

/// Whether all iterations take the same trips, and do nothing but compute, load and store.
fn is_regular(
    p: &mut Printer,
    definitions: &Definitions,
    block: &[Stmt],
    counters: &mut Vec<LocalId>,
) -> bool {
    block.iter().all(|stmt| match &stmt.kind {
        StmtKind::For { counter, body, .. } => {
            let mut is_uniform = outer_exits(body).is_empty();
            for bound in stmt.operands() {
                let bound = definitions.expand_exactly(&mut p.kernel.exprs, bound);
                p.kernel.exprs.locals(bound, &mut |local| is_uniform &= counters.contains(&local));
            }
            counters.push(*counter);
            is_uniform && is_regular(p, definitions, body, counters)
        }
        _ => is_straight(p, std::slice::from_ref(stmt)),
    })
}

/// Whether a loop has a load that stays put along one side of a patch.
fn shares_loads(
    p: &mut Printer,
    definitions: &Definitions,
    body: &[Stmt],
    sides: &[usize],
) -> bool {
    let loops = body.iter().filter(|stmt| matches!(stmt.kind, StmtKind::For { .. }));
    let inside: Vec<_> = loops.flat_map(|stmt| accesses(p, std::slice::from_ref(stmt))).collect();
    inside.into_iter().any(|(_, element)| {
        sides
            .iter()
            .any(|&axis| motion(p, definitions, element, p.kernel.indices[axis]) == Motion::Still)
    })
}

/// Each statement for all cells in turn, inside one copy of the loops.
pub(super) fn interleave(
    p: &mut Printer,
    block: &[Stmt],
    cells: &[Cell],
    staged: &[Staged],
    needs_guard: &dyn Fn(&Stmt) -> bool,
) -> Block {
    let mut together = Block::new();
    for stmt in block {
        if let StmtKind::For { body, .. } = &stmt.kind {
            let mut shared = cells[0].of(p, stmt, &|_| false);
            *shared.blocks_mut()[0] = interleave(p, body, cells, staged, needs_guard);
            together.push(shared);
        } else if let Some(load) = staged
            .iter()
            .find(|load| stmt.element().is_some() && stmt.assigned()[..] == [load.local])
        {
            together.extend(cells.iter().map(|cell| {
                let value = p.kernel.read(load.values[cell.steps[load.side]]);
                Stmt {
                    kind: StmtKind::Assign { local: cell.own(load.local), value },
                    span: stmt.span,
                }
            }));
        } else {
            together.extend(cells.iter().map(|cell| cell.of(p, stmt, needs_guard)));
        }
    }
    together
}
