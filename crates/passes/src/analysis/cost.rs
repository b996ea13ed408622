//! The cost model: how long code takes to run, and how large it is.
//!
//! Both measures sort operations by the same [`Cost`], and each target has its own numbers for
//! those. The model is rough: it only has to rank a schedule's choices. Nothing that decides
//! whether a transformation is legal may ask it.

use granum_ir::{BinaryOp, Cost, Expr, ExprId, Exprs, Kernel, Stmt, StmtKind, Storage};

use super::{LaneAccess, Shape, Uniformity};

/// Times on one target, where a simple operation takes 1.
pub struct CostTable {
    pub moderate: f64,
    pub long: f64,
    pub atomic: f64,
    /// For each lane: taking out the index, loading, and putting in the value.
    pub gather: f64,
    /// The same for a store.
    pub scatter: f64,
    /// The trips assumed for a loop whose length is not a constant.
    pub unknown_trips: f64,
    /// How much longer a loop takes in lanes if they leave it at different times.
    pub idle_factor: f64,
    /// The same if each lane has a row of its own that starts anywhere, and so masks all its loads.
    pub ragged_factor: f64,
}

/// What an expression's outermost operation costs, and whether a vector's lanes take turns at it.
fn classify(exprs: &Exprs, id: ExprId) -> (Cost, bool) {
    match exprs[id] {
        Expr::Binary(op @ (BinaryOp::FloorDiv | BinaryOp::Mod | BinaryOp::Pow), _, b) => {
            match exprs.as_int(b).filter(|_| op != BinaryOp::Pow) {
                Some(divisor) if divisor.count_ones() == 1 => (Cost::Simple, false),
                Some(1..) if exprs.ty(b).bytes() <= 4 => (Cost::Moderate, false),
                _ if exprs.ty(b).is_integer() => (Cost::Moderate, true),
                _ => (Cost::Long, false),
            }
        }
        Expr::Binary(BinaryOp::Div, ..) => (Cost::Moderate, false),
        Expr::Call(builtin, _) => (builtin.row().cost, builtin.row().cost == Cost::LaneByLane),
        _ => (Cost::Simple, false),
    }
}

/// The argument of a square root.
pub fn radicand(exprs: &Exprs, id: ExprId) -> Option<ExprId> {
    match &exprs[id] {
        Expr::Call(builtin, arguments) if builtin.row().name == "sqrt" => Some(arguments[0]),
        _ => None,
    }
}

/// Whether an operation becomes dozens of instructions, with branches, on a device that has no
/// single instruction for a root or an integer division.
pub fn is_long(exprs: &Exprs, id: ExprId) -> bool {
    match (classify(exprs, id), &exprs[id]) {
        ((Cost::Long | Cost::LaneByLane, _), _) => true,
        ((_, true), &Expr::Binary(_, _, divisor)) => exprs.as_int(divisor).is_none(),
        _ => radicand(exprs, id).is_some(),
    }
}

/// The size of a block's code in statements, where a [long](is_long) operation counts as `long`.
pub fn code_size(exprs: &Exprs, block: &[Stmt], long: usize) -> usize {
    let long_count = granum_ir::expressions(exprs, block).filter(|&it| is_long(exprs, it)).count();
    1 + granum_ir::statements(block).count() + long * long_count
}

/// Estimates the time of scalar code, or of code in vector lanes.
#[derive(Clone, Copy)]
pub struct Costs<'a> {
    kernel: &'a Kernel,
    table: &'a CostTable,
    lanes: Option<Lanes<'a>>,
}

#[derive(Clone, Copy)]
struct Lanes<'a> {
    count: usize,
    register_bytes: usize,
    uniformity: &'a Uniformity,
}

impl Lanes<'_> {
    /// The registers that hold a value with lanes of this size.
    fn registers(self, bytes: usize) -> f64 {
        (self.count * bytes).div_ceil(self.register_bytes) as f64
    }
}

impl<'a> Costs<'a> {
    pub fn scalar(kernel: &'a Kernel, table: &'a CostTable) -> Self {
        Self { kernel, table, lanes: None }
    }

    /// The same model for a group of `count` trips.
    pub fn in_lanes(self, count: usize, register_bytes: usize, uniformity: &'a Uniformity) -> Self {
        Self { lanes: Some(Lanes { count, register_bytes, uniformity }), ..self }
    }

    pub fn block(&self, block: &[Stmt]) -> f64 {
        let inside = |stmt: &Stmt| stmt.blocks().into_iter().map(|it| self.block(it)).sum::<f64>();
        block.iter().map(|stmt| self.own(stmt) + self.repeats(stmt) * inside(stmt)).sum()
    }

    /// The cost of a block with each statement counted once, which build time follows.
    pub fn once_each(&self, block: &[Stmt]) -> f64 {
        granum_ir::statements(block).map(|stmt| self.own(stmt)).sum()
    }

    /// How many times each block of a statement runs.
    pub fn repeats(&self, stmt: &Stmt) -> f64 {
        let (exprs, table) = (&self.kernel.exprs, self.table);
        let idles =
            self.lanes.zip(stmt.exit()).is_some_and(|(it, exit)| it.uniformity.narrows(exit));
        let idle_factor = if idles { table.idle_factor } else { 1.0 };
        match stmt.kind {
            StmtKind::For { start, stop, .. } => {
                let bounds = exprs.as_int(start).zip(exprs.as_int(stop));
                let trips = bounds.map(|(start, stop)| (stop - start).max(0) as f64);
                let is_ragged = |it: Lanes| it.uniformity.expr(exprs, start) == Shape::Varying;
                let is_ragged = self.lanes.is_some_and(is_ragged);
                trips.unwrap_or(table.unknown_trips)
                    * if is_ragged { table.ragged_factor } else { idle_factor }
            }
            StmtKind::Loop { .. } => table.unknown_trips * idle_factor,
            StmtKind::If { condition, .. } if self.varying(&[condition]).is_none() => 0.6,
            _ => 1.0,
        }
    }

    /// The cost of a statement apart from its blocks.
    pub fn own(&self, stmt: &Stmt) -> f64 {
        let (kernel, table, operands) = (self.kernel, self.table, stmt.operands());
        let width = self.lanes.map_or(1.0, |lanes| lanes.count as f64);
        let has_copies =
            || kernel.arrays.iter().any(|(_, it)| matches!(it.storage, Storage::Temporary { .. }));
        let own = match (&stmt.kind, self.lanes) {
            (StmtKind::Assign { .. } | StmtKind::Scope { .. } | StmtKind::Exit(_), _) => 0.0,
            // Once an array is privatised, the atomic on the array itself seldom runs.
            (StmtKind::Atomic { old: None, .. }, _) if has_copies() => table.scatter * width,
            (StmtKind::Atomic { .. }, None) => table.atomic,
            (StmtKind::Atomic { .. }, Some(_)) => (table.atomic + table.scatter) * width,
            (StmtKind::Load { element, .. } | StmtKind::Store { element, .. }, Some(lanes)) => {
                match (lanes.uniformity.access(kernel, element), stmt.is_load()) {
                    (LaneAccess::Contiguous | LaneAccess::Whole, _) => {
                        lanes.registers(kernel.element_bytes(element.array))
                    }
                    (LaneAccess::Reversed, _) => {
                        2.0 * lanes.registers(kernel.element_bytes(element.array))
                    }
                    (LaneAccess::Same, true) => 1.0,
                    (LaneAccess::Scattered, true) => table.gather * width,
                    (LaneAccess::Scattered | LaneAccess::Same, false) => table.scatter * width,
                }
            }
            // A scalar branch on data is sometimes mispredicted; a vector one keeps masks.
            (StmtKind::If { .. }, _) => 3.0,
            _ => self.varying(&operands).map_or(1.0, |lanes| 1.0 + lanes.registers(8)),
        };
        own + operands.iter().map(|&operand| self.expr(operand)).sum::<f64>()
    }

    /// How many operations of a block are written out once for each lane.
    pub fn per_lane_operations(&self, block: &[Stmt]) -> usize {
        let exprs = &self.kernel.exprs;
        let is_by_lane = |&id: &ExprId| classify(exprs, id).1 && self.varying(&[id]).is_some();
        granum_ir::statements(block).filter(|stmt| self.is_scattered(stmt)).count()
            + granum_ir::expressions(exprs, block).filter(is_by_lane).count()
    }

    /// Whether a statement is a gather or a scatter.
    pub fn is_scattered(&self, stmt: &Stmt) -> bool {
        self.lanes.zip(stmt.element()).is_some_and(|(lanes, element)| {
            lanes.uniformity.access(self.kernel, element) == LaneAccess::Scattered
        })
    }

    /// The lanes, if the operands differ between them.
    fn varying(&self, operands: &[ExprId]) -> Option<Lanes<'a>> {
        self.lanes.filter(|lanes| !lanes.uniformity.is_uniform(&self.kernel.exprs, operands))
    }

    fn expr(&self, id: ExprId) -> f64 {
        let (exprs, operands) = (&self.kernel.exprs, self.kernel.exprs[id].operands());
        let Some(&last) = operands.last() else { return 0.0 };
        let (class, is_by_lane) = classify(exprs, id);
        let cost = match class {
            Cost::Simple => 1.0,
            Cost::Moderate => self.table.moderate,
            Cost::Long | Cost::LaneByLane => self.table.long,
        };
        let copies = match self.lanes.filter(|it| it.uniformity.expr(exprs, id).slope().is_none()) {
            Some(lanes) if is_by_lane => 1.3 * lanes.count as f64,
            Some(lanes) => lanes.registers(exprs.ty(last).bytes()),
            None => 1.0,
        };
        cost * copies + operands.iter().map(|&operand| self.expr(operand)).sum::<f64>()
    }
}
