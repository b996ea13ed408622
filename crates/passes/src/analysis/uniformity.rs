//! Uniformity analysis: how each value differs between vector lanes, and where lanes part ways.
//!
//! Lanes that part wait at the end of a *divergent* region: an arm of a branch on a varying
//! condition, or a statement that only some of them leave. An assignment inside must spare the
//! waiting lanes only if they will read the local again.

use granum_ir::{
    ArrayId, BinaryOp, Element, ExitId, Expr, ExprId, Exprs, Kernel, LocalId, MessageId, Stmt,
    StmtKind, UnaryOp,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::own_arrays;

/// Steeper lines are treated as varying, so that a group's span cannot overflow.
const STEEPEST_SLOPE: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane.
    Uniform,
    /// An int64 that grows by this much from lane to lane. Lane 0 stands for all.
    Linear(i64),
    Varying,
}

impl Shape {
    pub fn slope(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Linear(slope) => Some(slope),
            Self::Varying => None,
        }
    }

    fn sloped(slope: Option<i64>) -> Self {
        match slope {
            Some(0) => Self::Uniform,
            Some(slope) if slope.unsigned_abs() <= STEEPEST_SLOPE => Self::Linear(slope),
            _ => Self::Varying,
        }
    }
}

/// Where the lanes' elements lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneAccess {
    /// All at one place.
    Same,
    /// Side by side.
    Contiguous,
    /// Side by side, from the last lane to the first.
    Reversed,
    /// At one place of a private or work array, whose elements are vectors if lanes are iterations.
    Whole,
    Scattered,
}

#[derive(Debug, Default)]
pub struct Uniformity {
    locals: FxHashMap<LocalId, Shape>,
    spared: FxHashSet<LocalId>,
    divergent: FxHashSet<ExitId>,
    narrowing: FxHashSet<ExitId>,
    own_arrays: FxHashSet<ArrayId>,
}

impl Uniformity {
    /// A check that fails with one of `bailouts` ends the whole group, and no lane alone. `group`
    /// stands for the end of the body.
    pub(crate) fn of(
        kernel: &Kernel,
        body: &[Stmt],
        counter: LocalId,
        carried: &[LocalId],
        bailouts: [MessageId; 2],
        group: ExitId,
    ) -> Self {
        let mut lives = FxHashMap::default();
        for (at, stmt) in granum_ir::statements(body).enumerate() {
            stmt.mentions(&kernel.exprs, &mut |local| {
                lives.entry(local).or_insert((at, at)).1 = at
            });
        }
        let mut shapes = Self { own_arrays: own_arrays(kernel, body), ..Self::default() };
        shapes.locals.insert(counter, Shape::Linear(1));
        shapes.locals.extend(carried.iter().map(|&local| (local, Shape::Varying)));
        shapes.spared.extend(carried);
        let (regions, position, changed) = (Vec::new(), 0, true);
        let mut solver =
            Solver { kernel, shapes, lives, bailouts, group, regions, position, changed };
        while std::mem::take(&mut solver.changed) {
            solver.position = 0;
            body.iter().for_each(|stmt| solver.stmt(stmt));
        }
        solver.shapes
    }

    pub fn local(&self, local: LocalId) -> Shape {
        self.locals.get(&local).copied().unwrap_or(Shape::Uniform)
    }

    pub fn expr(&self, exprs: &Exprs, id: ExprId) -> Shape {
        let node = &exprs[id];
        if let Expr::Local(local) = *node {
            return self.local(local);
        }
        let slopes: smallvec::SmallVec<[_; 3]> =
            node.operands().iter().map(|&a| self.expr(exprs, a).slope()).collect();
        let factor = |id| exprs.as_int(id).map(|factor| factor as i64);
        Shape::sloped(match (node, &slopes[..]) {
            _ if slopes.iter().all(|&slope| slope == Some(0)) => Some(0),
            (Expr::Unary(UnaryOp::Neg, _), &[Some(a)]) => Some(-a),
            (Expr::Binary(BinaryOp::Add, ..), &[Some(a), Some(b)]) => Some(a + b),
            (Expr::Binary(BinaryOp::Sub, ..), &[Some(a), Some(b)]) => Some(a - b),
            (&Expr::Binary(BinaryOp::Mul, _, k), &[Some(slope), Some(0)])
            | (&Expr::Binary(BinaryOp::Mul, k, _), &[Some(0), Some(slope)]) => {
                factor(k).and_then(|k| slope.checked_mul(k))
            }
            (Expr::Select(..), &[Some(0), a, b]) if a == b => a,
            _ => None,
        })
    }

    pub fn is_uniform(&self, exprs: &Exprs, ids: &[ExprId]) -> bool {
        ids.iter().all(|&id| self.expr(exprs, id) == Shape::Uniform)
    }

    pub fn access(&self, kernel: &Kernel, element: &Element) -> LaneAccess {
        let shapes = element.indices.iter().map(|&index| self.expr(&kernel.exprs, index));
        let mut moving = shapes.enumerate().filter(|(_, shape)| *shape != Shape::Uniform);
        match (moving.next(), moving.next(), self.own_arrays.contains(&element.array)) {
            (None, _, true) => LaneAccess::Whole,
            (None, _, false) => LaneAccess::Same,
            (Some((axis, Shape::Linear(slope @ (1 | -1)))), None, false)
                if Some(axis) == kernel.unit_axis(element.array) =>
            {
                if slope == 1 {
                    LaneAccess::Contiguous
                } else {
                    LaneAccess::Reversed
                }
            }
            _ => LaneAccess::Scattered,
        }
    }

    /// Whether assignments to a local must leave inactive lanes as they are.
    pub fn spares_lanes(&self, local: LocalId) -> bool {
        self.spared.contains(&local)
    }

    /// Whether some lanes may wait at the end of this statement for others.
    pub fn is_divergent(&self, exit: ExitId) -> bool {
        self.divergent.contains(&exit)
    }

    /// Whether lanes may drop out inside this statement, to its end or beyond.
    pub fn narrows(&self, exit: ExitId) -> bool {
        self.narrowing.contains(&exit)
    }
}

/// A block that encloses the present statement, with the positions of its statements.
struct Region {
    exit: Option<ExitId>,
    is_divergent: bool,
    repeats: bool,
    positions: std::ops::Range<usize>,
}

struct Solver<'a> {
    kernel: &'a Kernel,
    shapes: Uniformity,
    /// The positions of each local's first and last mention.
    lives: FxHashMap<LocalId, (usize, usize)>,
    bailouts: [MessageId; 2],
    group: ExitId,
    regions: Vec<Region>,
    position: usize,
    changed: bool,
}

impl Solver<'_> {
    fn stmt(&mut self, stmt: &Stmt) {
        self.position += 1;
        let exprs = &self.kernel.exprs;
        let is_uniform = self.shapes.is_uniform(exprs, &stmt.operands());
        let by_operands = if is_uniform { Shape::Uniform } else { Shape::Varying };
        let is_real_failure =
            stmt.failure().is_some_and(|failure| !self.bailouts.contains(&failure));
        match stmt.kind {
            StmtKind::Assign { local, value } => self.assign(local, self.shapes.expr(exprs, value)),
            // A bailout covers negative indices, so the position is the index.
            StmtKind::Index { local, index, extent, failure: Some(_) }
                if !is_real_failure && self.shapes.is_uniform(exprs, &[extent]) =>
            {
                self.assign(local, self.shapes.expr(exprs, index));
            }
            StmtKind::Load { local, ref element } => {
                let is_own = self.shapes.own_arrays.contains(&element.array);
                self.assign(local, if is_own { Shape::Varying } else { by_operands });
            }
            StmtKind::Index { local, .. } | StmtKind::Call { result: Some(local), .. } => {
                self.assign(local, by_operands)
            }
            StmtKind::Atomic { old: Some(local), .. } => self.assign(local, Shape::Varying),
            StmtKind::For { exit, counter, start, .. } => {
                self.merge(counter, self.shapes.expr(exprs, start));
                if !is_uniform {
                    self.changed |=
                        self.shapes.divergent.insert(exit) | self.shapes.narrowing.insert(exit);
                }
            }
            StmtKind::Exit(exit) => self.leave(exit, false),
            _ => {}
        }
        if is_real_failure {
            self.leave(self.group, !is_uniform);
        }
        for block in stmt.blocks() {
            let (exit, repeats) = (stmt.exit(), stmt.is_loop());
            let is_divergent = exit.map_or(!is_uniform, |exit| self.shapes.is_divergent(exit));
            let positions = self.position..self.position + granum_ir::statements(block).count();
            self.regions.push(Region { exit, is_divergent, repeats, positions });
            block.iter().for_each(|inner| self.stmt(inner));
            self.regions.pop();
        }
    }

    fn leave(&mut self, exit: ExitId, only_some: bool) {
        let target = self.regions.iter().position(|region| region.exit == Some(exit));
        let crossed = &self.regions[target.map_or(0, |depth| depth + 1)..];
        if only_some || crossed.iter().any(|region| region.is_divergent) {
            self.changed |= self.shapes.divergent.insert(exit);
            for exit in crossed.iter().filter_map(|region| region.exit).chain([exit]) {
                self.changed |= self.shapes.narrowing.insert(exit);
            }
        }
    }

    fn assign(&mut self, local: LocalId, shape: Shape) {
        let (first, last) = self.lives[&local];
        let mut is_carried = false;
        for region in &self.regions {
            let outlives = last >= region.positions.end;
            if region.is_divergent && (outlives || is_carried) {
                self.changed |= self.shapes.spared.insert(local);
            }
            is_carried |= region.repeats && (outlives || first < region.positions.start);
        }
        self.merge(local, if self.shapes.spares_lanes(local) { Shape::Varying } else { shape });
    }

    fn merge(&mut self, local: LocalId, shape: Shape) {
        let known = self.shapes.locals.get(&local).copied();
        let merged = if known.is_none_or(|known| known == shape) { shape } else { Shape::Varying };
        self.changed |= known != Some(merged);
        self.shapes.locals.insert(local, merged);
    }
}
