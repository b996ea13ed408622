//! Gives a work-item a patch of the range, whose iterations go round their loops together.
//!
//! In a matrix product, a convolution or a table of distances, a load in the loop serves a whole
//! row or column of iterations. Within a patch the driver's compiler sees that, and loads it once.
//! An iteration beyond the range repeats one inside it, and stores nothing.

use granum_ir::{Block, Expr, ExprId, LocalId, Scalar, Stmt, StmtKind, Storage};
use granum_passes::Definitions;
use rustc_hash::FxHashMap;

use super::axes::{Motion, accesses, by_contiguity, motion};
use super::batch::weight;
use super::crew::Group;
use super::direct::Direct;
use super::geometry::{Geometry, Shape};
use super::mentions::outer_exits;
use super::position::{self, Divisor, place_type};
use super::{WARP, group_size};
use crate::c::{Printer, Word, emit};

/// The iterations along each side of a patch.
const SIDE: usize = 4;
/// Of all iterations of a patch together. More would run out of registers.
const MOST_WEIGHT: usize = 768;

/// One iteration of a patch.
struct Cell {
    locals: FxHashMap<LocalId, LocalId>,
    exists: ExprId,
}

/// Gives `None`, having printed nothing, for a kernel that would not gain.
pub(super) fn generate(p: &mut Printer, body: &Block) -> Option<Geometry> {
    let (axes, size) = (by_contiguity(p, body), group_size(p.target));
    let definitions = Definitions::of(body, &[]);
    // The work-items across a tile, and the rows of a patch. A range of one axis has one row.
    let (width, height) = if axes.order.len() > 1 { (WARP, SIDE) } else { (size, 1) };
    let is_fit = size >= width
        && p.kernel.accumulators.is_empty()
        && weight(p, body) * SIDE * height <= MOST_WEIGHT
        && is_regular(p, &definitions, body, &mut Vec::new())
        && shares_loads(p, &definitions, body, &axes.order[..axes.order.len().min(2)]);
    if !is_fit {
        return None;
    }
    let group = Group::begin(p, size);
    let (ty, tiles) = (place_type(p), p.named("tiles"));
    let (columns, rows) = (p.word(Word::Count(axes.inner())), p.named("rows"));
    emit!(
        p,
        "for ({ty} tile = get_group_id(0); tile < ({ty}){tiles}; tile += get_num_groups(0)) {{"
    );
    let (down, across) = match height {
        1 => ("0".to_owned(), "tile".to_owned()),
        _ => Divisor::TILES.divide(p, "tile"),
    };
    emit!(p, "const {ty} first_column = {across} * {} + member % {width};", width * SIDE);
    emit!(p, "const {ty} first_row = ({down} * {} + member / {width}) * {height};", size / width);
    emit!(p, "if (first_column >= ({ty}){columns} || first_row >= ({ty}){rows}) continue;");
    for step in 0..SIDE {
        for (name, offset, end) in [("column", step * width, &columns), ("row", step, &rows)] {
            emit!(p, "const bool has_{name}{step} = first_{name} + {offset} < ({ty}){end};");
            emit!(p, "const {ty} {name}{step} = first_{name} + (has_{name}{step} ? {offset} : 0);");
        }
    }
    let (indices, mut copies) = (p.kernel.indices.clone(), Vec::new());
    for (row, column) in (0..SIDE * height).map(|number| (number / SIDE, number % SIDE)) {
        let copy = Cell::declare(p, body, &format!("has_row{row} && has_column{column}"));
        p.kernel.indices = indices.iter().map(|index| copy.locals[index]).collect();
        position::set_indices(p, &axes.order[..1], &format!("column{column}"));
        position::set_indices(p, &axes.order[1..], &format!("row{row}"));
        p.kernel.indices.clone_from(&indices);
        copies.push(copy);
    }
    let together = interleave(p, body, &copies);
    p.block(&together, &mut Direct);
    emit!(p, "}}");
    group.end(p, "patches");
    let tile = [width * SIDE, size / width * height].map(|length| length as u64);
    Some(Geometry::new(p, &group, Shape::Patches { axes, tile }))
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
        _ => !granum_ir::contains(std::slice::from_ref(stmt), &|stmt| match &stmt.kind {
            StmtKind::Store { element, .. } => {
                !matches!(p.kernel.arrays[element.array].storage, Storage::Input(_))
            }
            StmtKind::For { .. }
            | StmtKind::Loop { .. }
            | StmtKind::Atomic { .. }
            | StmtKind::Print { .. } => true,
            _ => stmt.can_fail(),
        }),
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

fn interleave(p: &mut Printer, block: &[Stmt], copies: &[Cell]) -> Block {
    let mut together = Block::new();
    for stmt in block {
        if let StmtKind::For { body, .. } = &stmt.kind {
            let mut shared = copies[0].of(p, stmt);
            *shared.blocks_mut()[0] = interleave(p, body, copies);
            together.push(shared);
        } else {
            together.extend(copies.iter().map(|copy| copy.of(p, stmt)));
        }
    }
    together
}

impl Cell {
    /// All copies share the counters of loops.
    fn declare(p: &mut Printer, body: &[Stmt], exists: &str) -> Self {
        let mut own = p.kernel.indices.clone();
        granum_ir::walk(body, &mut |stmt| {
            own.extend(stmt.assigned().into_iter().filter(|_| stmt.blocks().is_empty()))
        });
        let mut locals = FxHashMap::default();
        for local in own {
            locals
                .entry(local)
                .or_insert_with(|| p.kernel.locals.push(p.kernel.locals[local].clone()));
        }
        let flag = p.kernel.add_local("exists", Scalar::Bool);
        p.set(flag, exists);
        Self { locals, exists: p.kernel.read(flag) }
    }

    fn of(&self, p: &mut Printer, stmt: &Stmt) -> Stmt {
        let own = |local: LocalId| self.locals.get(&local).copied().unwrap_or(local);
        let mut copy = stmt.clone();
        for operand in copy.operands_mut() {
            *operand = p.kernel.exprs.rewrite(*operand, &mut |exprs, id| {
                exprs
                    .as_local(id)
                    .map_or(id, |local| exprs.intern(Expr::Local(own(local)), exprs.ty(id)))
            });
        }
        copy.assigned_mut().into_iter().for_each(|local| *local = own(*local));
        for inner in copy.blocks_mut() {
            *inner = inner.iter().map(|stmt| self.of(p, stmt)).collect();
        }
        if copy.written().is_some() {
            copy.kind = StmtKind::If {
                condition: self.exists,
                then: vec![copy.clone()],
                otherwise: Block::new(),
            };
        }
        copy
    }
}
