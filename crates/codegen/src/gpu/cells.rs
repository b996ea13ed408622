//! Several iterations of a work-item, written out side by side with locals of their own.

use granum_ir::{BinaryOp, Block, Expr, ExprId, LocalId, Scalar, Stmt, StmtKind, Storage};
use rustc_hash::FxHashMap;

use super::direct::Direct;
use super::position::{self, Axes, place_type};
use crate::c::{Printer, Word, emit};
use crate::parameters::Divisor;

/// How the columns of a tile, or its rows, are dealt out.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub name: &'static str,
    pub axis: usize,
    /// The work-items along it.
    pub members: usize,
    /// The iterations of each.
    pub cells: usize,
    /// How many of those are neighbours.
    pub run: usize,
}

impl Side {
    pub fn length(self) -> usize {
        self.members * self.cells
    }

    /// C for where in the tile one of a work-item's iterations lies.
    pub fn offset(self, cell: usize) -> String {
        format!(
            "own_{} + {}",
            self.name,
            cell / self.run * self.run * self.members + cell % self.run
        )
    }
}

/// One of a work-item's columns or rows.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub index: ExprId,
    /// Whether it is within the range, and this work-item's to store.
    pub exists: ExprId,
}

/// Declares a local with the value of some C, and gives the expression that reads it.
pub(super) fn bind(p: &mut Printer, name: &str, ty: Scalar, value: &str) -> ExprId {
    let local = p.kernel.add_local(name, ty);
    p.set(local, value);
    p.kernel.read(local)
}

/// One iteration of a patch.
pub(super) struct Cell {
    locals: FxHashMap<LocalId, LocalId>,
    pub exists: ExprId,
    /// Its column and row.
    pub steps: [usize; 2],
}

/// Whether a block does nothing but compute, load and store, in a kernel that returns nothing.
pub(super) fn is_straight(p: &Printer, block: &[Stmt]) -> bool {
    p.kernel.accumulators.is_empty()
        && !granum_ir::contains(block, &|stmt| match &stmt.kind {
            StmtKind::Store { element, .. } => {
                !matches!(p.kernel.arrays[element.array].storage, Storage::Input(_))
            }
            StmtKind::For { .. }
            | StmtKind::Loop { .. }
            | StmtKind::Atomic { .. }
            | StmtKind::Print { .. } => true,
            _ => stmt.can_fail(),
        })
}

/// Opens the loop over tiles, and declares where the tile starts, and the work-item in it.
pub(super) fn open_tile(p: &mut Printer, axes: &Axes, sides: &[Side]) {
    let ty = place_type(p);
    position::open_tiles(p);
    let (mut down, mut across) = (String::new(), "tile".to_owned());
    if sides.len() > 1 {
        (down, across) = Divisor::TilesAcross.divide(p, "tile");
    }
    if let [_, second, outer @ ..] = &axes.order[..]
        && !outer.is_empty()
    {
        let (plane, rest) = Divisor::Axis(*second).divide(p, &down);
        position::set_indices(p, outer, &plane);
        down = rest;
    }
    for ((side, tile), pick) in sides.iter().zip([across, down]).zip(['%', '/']) {
        let (name, count) = (side.name, p.word(Word::Count(side.axis)));
        emit!(p, "const {ty} tile_{name} = {tile} * {}, last_{name} = {count} - 1;", side.length());
        emit!(p, "const uint own_{name} = member {pick} {} * {};", sides[0].members, side.run);
    }
}

impl Cell {
    /// It gets a twin of `own`, and of every local that `body` assigns but loops' counters.
    pub fn new(
        p: &mut Printer,
        body: &[Stmt],
        mut own: Vec<LocalId>,
        exists: ExprId,
        steps: [usize; 2],
    ) -> Self {
        granum_ir::walk(body, &mut |stmt| {
            own.extend(stmt.assigned().into_iter().filter(|_| stmt.blocks().is_empty()))
        });
        let mut locals = FxHashMap::default();
        for local in own {
            locals
                .entry(local)
                .or_insert_with(|| p.kernel.locals.push(p.kernel.locals[local].clone()));
        }
        Self { locals, exists, steps }
    }

    /// A work-item's cells in a tile, row by row. `places` has a list for each side.
    pub fn declare_all(
        p: &mut Printer,
        body: &[Stmt],
        sides: &[Side],
        places: &[Vec<Place>],
    ) -> Vec<Self> {
        let count = sides.iter().map(|side| side.cells).product();
        (0..count).map(|number| Self::declare(p, body, sides, places, number)).collect()
    }

    fn declare(
        p: &mut Printer,
        body: &[Stmt],
        sides: &[Side],
        places: &[Vec<Place>],
        number: usize,
    ) -> Self {
        let steps = [number % sides[0].cells, number / sides[0].cells];
        let indices: Vec<_> = sides.iter().map(|side| p.kernel.indices[side.axis]).collect();
        let places: Vec<_> = places.iter().zip(steps).map(|(places, step)| places[step]).collect();
        let all = p.kernel.exprs.bool(true);
        let exists =
            places.iter().fold(all, |all, it| p.kernel.exprs.binary(BinaryOp::And, all, it.exists));
        let cell = Self::new(p, body, indices.clone(), exists, steps);
        for (index, place) in indices.into_iter().zip(places) {
            let value = p.expr(place.index);
            p.set(cell.own(index), &value);
        }
        cell
    }

    pub fn own(&self, local: LocalId) -> LocalId {
        self.locals.get(&local).copied().unwrap_or(local)
    }

    pub fn operand(&self, p: &mut Printer, id: ExprId) -> ExprId {
        p.kernel.exprs.rewrite(id, &mut |exprs, id| {
            let own = exprs.as_local(id).map(|local| Expr::Local(self.own(local)));
            own.map_or(id, |own| exprs.intern(own, exprs.ty(id)))
        })
    }

    /// Prints its copy of a statement, whose locals last to the end of the tile.
    pub fn print(&self, p: &mut Printer, stmt: &Stmt) {
        let copy = [self.of(p, stmt, &|stmt| stmt.written().is_some())];
        granum_ir::walk(&copy, &mut |stmt| {
            for local in stmt.assigned() {
                if !p.is_declared(local) {
                    p.set(local, "0");
                }
            }
        });
        p.block(&copy, &mut Direct);
    }

    /// Its copy of a statement. The parts that need a guard run only within the range.
    pub fn of(&self, p: &mut Printer, stmt: &Stmt, needs_guard: &dyn Fn(&Stmt) -> bool) -> Stmt {
        let mut copy = stmt.clone();
        copy.operands_mut().into_iter().for_each(|operand| *operand = self.operand(p, *operand));
        copy.assigned_mut().into_iter().for_each(|local| *local = self.own(*local));
        for inner in copy.blocks_mut() {
            *inner = inner.iter().map(|stmt| self.of(p, stmt, needs_guard)).collect();
        }
        if needs_guard(&copy) {
            copy.kind = StmtKind::If {
                condition: self.exists,
                then: vec![copy.clone()],
                otherwise: Block::new(),
            };
        }
        copy
    }
}
