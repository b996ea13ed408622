//! The forms in which each iteration has a work-item, and uses its rows through local memory.

use granum_ir::{ArrayId, Block, Kernel, Stmt, Storage};
use granum_passes::analysis::{AxisOrder, Definitions, Motion, Place, input_accesses};
use granum_passes::edit;
use granum_passes::loops::{self, StagedCode};

use super::batches::{self, has_fixed_order, weight};
use super::{Form, Shared, Sharing};
use crate::context::Context;
use crate::gpu::geometry::Shape;
use crate::gpu::staging::{HeldRow, Staging};
use crate::gpu::tuning::{
    LEAST_STAGED_USES, MOST_STAGED_WEIGHT, STAGED_SHARE, WARP, WINDOW_LENGTHS,
};
use crate::trips::Trips;

/// The forms for short rows and for long ones, as far as the kernel can have them. If a launch suits
/// both, the first is better.
pub(super) fn forms(cx: &mut Context, body: &[Stmt]) -> Vec<Form> {
    let kernel = &mut cx.kernel;
    let is_possible = kernel.layout.is_disjoint
        && !has_fixed_order(kernel)
        && cx.target.max_group_size >= WARP
        && weight(kernel, body) <= MOST_STAGED_WEIGHT
        && !granum_ir::contains(body, &Stmt::is_atomic)
        && batches::axes(kernel, body).inner() + 1 == kernel.indices.len();
    // On a CPU another form would only make the build longer.
    if !is_possible || cx.target.shares_memory {
        return Vec::new();
    }
    let mut found = [whole_rows, windows].map(|stage| {
        let (mut body, remarks) = (body.to_vec(), cx.kernel.remarks.len());
        let found = stage(&mut cx.kernel, &mut body);
        cx.kernel.remarks.truncate(if found.is_some() { usize::MAX } else { remarks });
        found.map(|found| (body, found))
    });
    if found[1].as_ref().is_some_and(|(staged, _)| is_one_pass(&cx.kernel, body, staged)) {
        found.reverse();
    }
    let form = |(body, (stages, staging)): (Block, (_, Staging))| {
        edit::validate_after("stage", &cx.kernel, &body, &[]);
        let shared = Shared::of(cx, body, Sharing::Staged, false);
        let axes = AxisOrder::row_major(&cx.kernel).into();
        Form::Shared(Shared { shape: Shape::Staged { axes, staging }, stages, ..shared })
    };
    found.into_iter().flatten().map(form).collect()
}

/// Whether windows serve all that loops do with rows, and copy each element once.
fn is_one_pass(kernel: &Kernel, body: &[Stmt], staged: &[Stmt]) -> bool {
    let is_in_row = |it: &Stmt| {
        it.element().is_some_and(|it| kernel.is_input(it.array) && it.indices.len() > 1)
    };
    let nests = |it: &Stmt| it.is_loop() && !it.is_innermost_loop();
    !granum_ir::contains(body, &nests)
        && !granum_ir::contains(staged, &|it| it.is_loop() && it.contains(is_in_row))
}

type Staged = Option<(Vec<StagedCode>, Staging)>;

fn whole_rows(kernel: &mut Kernel, body: &mut Block) -> Staged {
    let definitions = &Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    let mut uses = Vec::new();
    find_uses(kernel, definitions, body, &[], &mut uses);
    let of = |array| uses.iter().filter(move |it| it.0 == array).map(|it| it.1.clone());
    let is_busy = |&array: &ArrayId| {
        of(array).any(|loops| !loops.is_empty()) || of(array).count() as u64 >= LEAST_STAGED_USES
    };
    let arrays = Vec::from_iter(kernel.input_arrays().map(|it| it.0).filter(is_busy));
    let loops = body.iter().filter(|stmt| stmt.contains(Stmt::is_loop));
    let all: usize = loops.map(|stmt| input_accesses(kernel, stmt.alone()).len()).sum();
    (arrays.iter().flat_map(|&array| of(array)).count() * STAGED_SHARE >= all).then_some(())?;
    let stage = loops::stage_rows(kernel, body, &arrays)?;
    let held = |array: ArrayId| {
        let Storage::Input(position) = kernel.arrays[array].storage else { return None };
        let element_bytes = kernel.element_bytes(array) as u64;
        Some(HeldRow { position, element_bytes, uses: of(array).collect() })
    };
    let rows = stage.windows.iter().map(|it| held(it.first.array)).collect::<Option<_>>()?;
    let how = "if rows are short, a work-group copies its own to local memory";
    kernel.applied(kernel.span, "staged", how);
    Some((vec![stage], Staging::Rows(rows)))
}

/// Lists each access that lies far from the next iteration's, with the loops that repeat it.
fn find_uses(
    kernel: &mut Kernel,
    definitions: &Definitions,
    block: &[Stmt],
    around: &[Trips],
    uses: &mut Vec<(ArrayId, Vec<Trips>)>,
) {
    for stmt in block {
        let own = stmt.is_loop().then(|| Trips::of_loop(kernel, definitions, stmt));
        let around = [around, own.as_slice()].concat();
        stmt.blocks().into_iter().for_each(|it| find_uses(kernel, definitions, it, &around, uses));
        let Some(element) = stmt.element().filter(|it| kernel.is_input(it.array)) else { continue };
        let (place, last) = (Place::of(kernel, definitions, element), kernel.indices.len() - 1);
        if place.motion(kernel, kernel.indices[last]) == Motion::Across {
            let moves = |&index: &_| {
                let is_counter = |it| !kernel.indices.contains(&it);
                kernel.exprs.reads_any(index, is_counter)
            };
            // The driver takes an access out of its loops if it stays in one place.
            let moves = place.indices.iter().any(moves);
            uses.push((element.array, if moves { around } else { Vec::new() }));
        }
    }
}

fn windows(kernel: &mut Kernel, body: &mut Block) -> Staged {
    let length = |bytes| WINDOW_LENGTHS.into_iter().find(|it| bytes <= it.1).map(|it| it.0);
    // A recurrence then needs no window on what it has stored.
    loops::forward_stores(kernel, body);
    let definitions = &Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    let staged = loops::stage_loops(kernel, body, &length);
    // Small work-groups with little cache left would slow down the accesses that stay.
    let (mut uses, mut held) = (Vec::new(), 0);
    for (stage, stmt) in &staged {
        let first = uses.len();
        find_uses(kernel, definitions, stmt.alone(), &[], &mut uses);
        let is_held =
            |it: &&(ArrayId, _)| stage.windows.iter().any(|window| window.first.array == it.0);
        held += uses[first..].iter().filter(is_held).count();
    }
    (held * STAGED_SHARE >= uses.iter().filter(|it| !it.1.is_empty()).count()).then_some(())?;
    let (mut stages, mut trips, mut most_bytes) = (Vec::new(), Vec::new(), 0);
    for (stage, stmt) in staged {
        let sizes = stage.windows.iter().map(|window| {
            let length = kernel.exprs.as_int(window.length).unwrap_or(0) as u64;
            (length, kernel.element_bytes(window.copy) as u64)
        });
        most_bytes = most_bytes.max(Staging::bytes(sizes));
        trips.push(Trips::of_loop(kernel, definitions, &stmt));
        let how = "if it is long, a work-group moves its rows through local memory";
        kernel.applied(stmt.span, "staged", how);
        stages.push(stage);
    }
    (!stages.is_empty()).then_some((stages, Staging::Windows { trips, bytes: most_bytes }))
}
