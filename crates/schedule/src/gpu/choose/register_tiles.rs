//! Unroll-and-jam on a GPU: a work-item gets a few rows and columns of a tile of the range.
//!
//! In a matrix product, a convolution or a table of distances, a load in the loop serves a whole
//! row or column of iterations. The driver's compiler then loads it once for each work-item. Where
//! it can, a tile in local memory loads it once for the whole work-group.

use granum_ir::{ArrayId, Block, Kernel, LocalId, Scalar, Span, Stmt, StmtKind};
use granum_passes::analysis::{Definitions, assigned_locals};
use granum_passes::loops::{self, Iteration, Jam, SharedLoad};

use super::batches::{self, weight};
use crate::context::Context;
use crate::gpu::axes::{Grid, Side};
use crate::gpu::tuning::{
    LOCAL_TILE_SIDE, LOCAL_TILE_TRIPS, MOST_CARRIED, MOST_LOCAL_TILE_BYTES, MOST_TILE_WEIGHT,
    TILE_SIDE, VECTOR_BYTES, WARP, group_size,
};

pub(crate) struct RegisterTiles {
    pub grid: Grid,
    /// For each of a work-item's places along each side: its index, and whether it is in the range.
    pub places: Vec<Vec<[LocalId; 2]>>,
    pub local_tiles: Vec<LocalTile>,
    /// The trips that go through local memory together.
    pub depth: usize,
    pub body: Block,
    /// If the kernel has checks: the boolean that `body` clears when one fails, and the body of a
    /// single iteration to run then.
    pub fallback: Option<(LocalId, Block)>,
}

pub(crate) struct LocalTile {
    pub load: SharedLoad,
    /// What the body reads instead, with an element for each place along the load's side.
    pub fragment: ArrayId,
}

/// For iterations side by side, of which some may be beyond the range.
pub(super) fn legal_jam(kernel: &mut Kernel, body: &[Stmt]) -> Result<Jam, String> {
    if !kernel.accumulators.is_empty() || granum_ir::contains(body, &Stmt::is_atomic) {
        return Err("it has an accumulator or an atomic".to_owned());
    }
    Jam::of(kernel, body, &kernel.indices.clone())
}

/// The body as `count` iterations that differ along `axes` would run it, if that is legal and pays.
pub(super) fn jam(
    kernel: &mut Kernel,
    body: &[Stmt],
    axes: &[usize],
    count: usize,
) -> Result<Jam, String> {
    let jam = legal_jam(kernel, body)?;
    // Work-items that share a loop's loads must all make the same trips.
    if granum_ir::contains(body, &|stmt| stmt.is_loop() && !jam.is_common(stmt)) {
        return Err("iterations may make different trips".to_owned());
    }
    if !axes.iter().any(|&axis| jam.shares_load(kernel, body, kernel.indices[axis])) {
        return Err("neighbouring iterations share no load".to_owned());
    }
    if weight(kernel, body) * count > MOST_TILE_WEIGHT {
        return Err("its body is too large".to_owned());
    }
    Ok(jam)
}

impl RegisterTiles {
    /// A kernel whose loops run along rows `needs_local_tile` to read memory in order.
    pub fn of(
        cx: &mut Context,
        original: &Block,
        needs_local_tile: bool,
        span: Span,
    ) -> Result<Self, String> {
        let kernel = &mut cx.kernel;
        let axes = batches::axes(kernel, original);
        let flat = &axes.order[..axes.order.len().min(2)];
        // These take many registers, of which smaller groups waste fewer.
        let most = if flat.len() > 1 { LOCAL_TILE_SIDE.pow(2) } else { 4 * WARP };
        let size = group_size(cx.target).min(most);
        if size < WARP {
            return Err("the device's work-groups are too small".to_owned());
        }
        let mut body = loops::sink_stores(kernel, original)?;
        let mut jam = jam(kernel, &body, flat, TILE_SIDE.pow(flat.len() as u32))?;
        // Beyond the range, what is written reads as zero, which must not become an unchecked
        // index.
        let is_unchecked = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Index { failure: None, .. });
        let can_tile = size == LOCAL_TILE_SIDE.pow(2) && !granum_ir::contains(&body, &is_unchecked);
        let flag = granum_ir::contains(&body, &Stmt::can_fail)
            .then(|| kernel.add_local("is_usual", Scalar::Bool));
        flag.into_iter().for_each(|flag| loops::predicate_checks(kernel, &mut body, flag));
        let loads = match *flat {
            [columns, rows] if can_tile => {
                SharedLoad::find(kernel, &body, [columns, rows].map(|axis| kernel.indices[axis]))
            }
            _ => Vec::new(),
        };
        if needs_local_tile && loads.is_empty() {
            return Err("its loads run along rows, and none can go through local memory".to_owned());
        }

        let sides = choose_sides(kernel, original, flat, size, &loads);
        let (loads, depth) =
            fit(kernel, loads, &sides, MOST_LOCAL_TILE_BYTES.min(cx.target.local_bytes * 3 / 4));
        let positions: Vec<_> =
            sides.iter().map(|_| kernel.add_local("place", Scalar::I64)).collect();
        let redirect = |load: SharedLoad| {
            let position = kernel.read(positions[load.side]);
            let fragment = load.redirect(kernel, &mut body, position, sides[load.side].places);
            LocalTile { load, fragment }
        };
        let local_tiles: Vec<_> = loads.into_iter().map(redirect).collect();
        let (places, iterations) = iterations(kernel, &sides, &positions);
        // All work-items then reach the barriers, so one beyond the range repeats another's
        // iteration.
        jam.guards_loads = !local_tiles.is_empty();
        jam.shared.extend(flag);
        let body = jam.apply(kernel, &body, &iterations);

        let tile =
            sides.iter().rev().map(|side| side.places.to_string()).collect::<Vec<_>>().join(" x ");
        let how = format!("in a large launch, {tile} iterations share its loads");
        kernel.applied(span, "jammed", how);
        for LocalTile { load, .. } in &local_tiles {
            let name = &kernel.arrays[load.element.array].name;
            kernel.applied(span, "tiled", format!("`{name}` goes through local memory"));
        }
        let fallback = flag.map(|flag| (flag, original.clone()));
        Ok(Self { grid: Grid::new(axes, sides), places, local_tiles, depth, body, fallback })
    }
}

fn choose_sides(
    kernel: &Kernel,
    body: &[Stmt],
    axes: &[usize],
    size: usize,
    loads: &[SharedLoad],
) -> Vec<Side> {
    let deals = match loads.iter().map(|load| kernel.element_bytes(load.element.array)).max() {
        None if axes.len() == 1 => [(size, TILE_SIDE, 1); 2],
        None => [(WARP, TILE_SIDE, 1), (size / WARP, TILE_SIDE, TILE_SIDE)],
        Some(widest) => {
            let definitions = Definitions::of(&kernel.exprs, body, &[]);
            let loops: Block = body.iter().filter(|it| it.is_loop()).cloned().collect();
            let mut carried = assigned_locals(&loops);
            carried.retain(|&local| !definitions.is_stable(local));
            let bytes: usize = carried.iter().map(|&it| kernel.locals[it].ty.bytes()).sum();
            let most =
                (MOST_CARRIED / bytes.max(1)).min(2 * MOST_TILE_WEIGHT / weight(kernel, body));
            let places = |least| if most >= least { 2 * TILE_SIDE } else { TILE_SIDE };
            let run = (VECTOR_BYTES / widest).min(TILE_SIDE);
            [(LOCAL_TILE_SIDE, places(64), run), (LOCAL_TILE_SIDE, places(32), run)]
        }
    };
    let side = |(&axis, (work_items, places, run))| Side { axis, work_items, places, run };
    axes.iter().zip(deals).map(side).collect()
}

/// The loads for which there is room in local memory, and how many trips' worth of each.
fn fit(
    kernel: &Kernel,
    mut loads: Vec<SharedLoad>,
    sides: &[Side],
    mut room: usize,
) -> (Vec<SharedLoad>, usize) {
    let bytes =
        |load: &SharedLoad| sides[load.side].pitch() * kernel.element_bytes(load.element.array);
    let all_fit = LOCAL_TILE_TRIPS * loads.iter().map(bytes).sum::<usize>() <= room;
    let depth = if all_fit { LOCAL_TILE_TRIPS } else { LOCAL_TILE_TRIPS / 2 };
    loads.retain(|load| {
        room.checked_sub(depth * bytes(load)).inspect(|&left| room = left).is_some()
    });
    (loads, depth)
}

/// The locals for a work-item's places along each side, and its iterations row by row. In each,
/// `positions` are the numbers of its places.
fn iterations(
    kernel: &mut Kernel,
    sides: &[Side],
    positions: &[LocalId],
) -> (Vec<Vec<[LocalId; 2]>>, Vec<Iteration>) {
    let mut places = Vec::new();
    let mut all = vec![Iteration { indices: Vec::new(), exists: kernel.exprs.bool(true) }];
    for (side, &position) in sides.iter().zip(positions) {
        let (index, narrower) = (kernel.indices[side.axis], std::mem::take(&mut all));
        let pair = |_| [kernel.copy_local(index), kernel.add_local("exists", Scalar::Bool)];
        let own: Vec<_> = (0..side.places).map(pair).collect();
        for (number, locals) in own.iter().enumerate() {
            let [value, exists] = locals.map(|local| kernel.read(local));
            let values = [(index, value), (position, kernel.exprs.int(number as i64))];
            all.extend(narrower.iter().map(|other| Iteration {
                indices: [&other.indices, &values[..]].concat(),
                exists: kernel.exprs.all([other.exists, exists]),
            }));
        }
        places.push(own);
    }
    (places, all)
}
