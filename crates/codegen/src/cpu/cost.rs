//! A rough model of work, in units of one simple instruction. It only has to rank the choices.

use granum_ir::{BinaryOp, Code, Expr, ExprId, Stmt, StmtKind};
use granum_passes::{Definitions, LaneLoop};

use super::tuning::{
    ATOMIC_COST, DIVISION_COST, GATHER_COST, HALF_CONVERSION_COST, IDLE_FACTOR, MATH_CALL_COST,
    SCATTER_COST, UNKNOWN_TRIPS,
};
use super::vector::Access;
use crate::c::Printer;

/// Built-ins that are an instruction or two.
const CHEAP_CALLS: [&str; 17] = [
    "abs", "ceil", "copysign", "fabs", "floor", "fma", "fmax", "fmin", "isfinite", "isinf",
    "isnan", "maximum", "minimum", "mul_hi", "rint", "sign", "trunc",
];

pub(super) struct Costs<'a> {
    p: &'a Printer<'a>,
    lanes: Option<&'a LaneLoop>,
}

/// The cost of a whole inner loop in lanes, given that of one trip in lanes and in scalar code.
pub(super) fn inner_loop(lanes: &LaneLoop, trips: f64, in_lanes: f64, in_scalar: f64) -> f64 {
    let width = lanes.lanes as f64;
    let tail = if trips == UNKNOWN_TRIPS { 3.0 } else { trips % width };
    (trips - tail) * in_lanes + tail * in_scalar + 6.0 * (1 + lanes.reductions.len()) as f64
}

impl<'a> Costs<'a> {
    pub fn scalar(p: &'a Printer) -> Self {
        Self { p, lanes: None }
    }

    pub fn vector(p: &'a Printer, lanes: &'a LaneLoop) -> Self {
        Self { p, lanes: Some(lanes) }
    }

    pub fn block(&self, block: &[Stmt]) -> f64 {
        let inside =
            |stmt: &Stmt| stmt.blocks().into_iter().map(|inner| self.block(inner)).sum::<f64>();
        block.iter().map(|stmt| self.own(stmt) + self.repeats(stmt) * inside(stmt)).sum()
    }

    /// Whether the loop's deepest accesses include a gather or a scatter.
    pub fn is_scattered(&self) -> bool {
        let Some(lanes) = self.lanes else { return false };
        let scatters = |block: &[Stmt], moves: &dyn Fn(&Stmt) -> bool| {
            granum_ir::contains(block, &|stmt| {
                moves(stmt)
                    && stmt.element().is_some_and(|element| {
                        Access::of(self.p, lanes, element) == Access::Scattered
                    })
            })
        };
        if !granum_ir::contains(&lanes.body, &Stmt::is_loop) {
            return scatters(&lanes.body, &|_| true);
        }
        granum_ir::contains(&lanes.body, &|outer| {
            if !outer.is_loop() {
                return false;
            }
            // The driver takes a load out of a loop if its place stays the same.
            let (exprs, inside) = (&self.p.kernel.exprs, std::slice::from_ref(outer));
            let definitions = Definitions::of(inside, &[]);
            let moves = |stmt: &Stmt| {
                stmt.written().is_some()
                    || !stmt.operands().iter().all(|&index| definitions.is_outer(exprs, index))
            };
            scatters(inside, &moves)
        })
    }

    /// How many operations are written out once for each lane.
    pub fn per_lane_operations(&self) -> usize {
        let Some(lanes) = self.lanes else { return 0 };
        let (exprs, mut count) = (&self.p.kernel.exprs, 0);
        granum_ir::walk(&lanes.body, &mut |stmt| {
            count +=
                usize::from(stmt.element().is_some_and(|element| {
                    Access::of(self.p, lanes, element) == Access::Scattered
                }));
            for operand in stmt.operands() {
                exprs.walk(operand, &mut |part| {
                    count += usize::from(self.operation(part).1 && self.varying(&[part]).is_some())
                });
            }
        });
        count
    }

    /// The loop, if the operands differ between its lanes.
    fn varying(&self, operands: &[ExprId]) -> Option<&LaneLoop> {
        self.lanes.filter(|lanes| !lanes.shapes.is_uniform(&self.p.kernel.exprs, operands))
    }

    fn registers(&self, lanes: &LaneLoop, bytes: usize) -> f64 {
        (lanes.lanes * bytes).div_ceil(self.p.target.vector_bytes.max(16)) as f64
    }

    /// How many times each block of a statement runs.
    pub fn repeats(&self, stmt: &Stmt) -> f64 {
        let exprs = &self.p.kernel.exprs;
        let idles =
            self.lanes.zip(stmt.exit()).is_some_and(|(lanes, exit)| lanes.shapes.narrows(exit));
        let idle_factor = if idles { IDLE_FACTOR } else { 1.0 };
        match stmt.kind {
            StmtKind::For { start, stop, .. } => {
                let trips = exprs
                    .as_int(start)
                    .zip(exprs.as_int(stop))
                    .map(|(start, stop)| (stop - start).max(0));
                trips.map_or(UNKNOWN_TRIPS, |trips| trips as f64) * idle_factor
            }
            StmtKind::Loop { .. } => UNKNOWN_TRIPS * idle_factor,
            StmtKind::If { condition, .. } if self.varying(&[condition]).is_none() => 0.6,
            _ => 1.0,
        }
    }

    /// The cost of a statement apart from its blocks.
    pub fn own(&self, stmt: &Stmt) -> f64 {
        let operands = stmt.operands();
        let width = self.lanes.map_or(1.0, |lanes| lanes.lanes as f64);
        let own = match (&stmt.kind, self.lanes) {
            (StmtKind::Assign { .. } | StmtKind::Scope { .. } | StmtKind::Exit(_), _) => 0.0,
            // The shared twin of a worker's own tally seldom runs.
            (StmtKind::Atomic { old: None, .. }, _) if !self.p.worker_arrays.is_empty() => {
                SCATTER_COST * width
            }
            (StmtKind::Atomic { .. }, _) => {
                (ATOMIC_COST + if self.lanes.is_some() { SCATTER_COST } else { 0.0 }) * width
            }
            (StmtKind::Load { element, .. } | StmtKind::Store { element, .. }, Some(lanes)) => {
                match (Access::of(self.p, lanes, element), stmt.written()) {
                    (Access::Same, None) => 1.0,
                    (Access::Contiguous | Access::Whole, _) => {
                        self.registers(lanes, self.p.kernel.arrays[element.array].element.bytes())
                    }
                    (Access::Scattered, None) => GATHER_COST * width,
                    (Access::Scattered | Access::Same, Some(_)) => SCATTER_COST * width,
                }
            }
            // A scalar branch on data is sometimes mispredicted; a vector one keeps masks.
            (StmtKind::If { .. }, _) => 3.0,
            _ => self.varying(&operands).map_or(1.0, |lanes| 1.0 + self.registers(lanes, 8)),
        };
        own + operands.iter().map(|&operand| self.expr(operand)).sum::<f64>()
    }

    pub fn expr(&self, id: ExprId) -> f64 {
        let exprs = &self.p.kernel.exprs;
        let operands = exprs[id].operands();
        let Some(&last) = operands.last() else { return 0.0 };
        let (cost, is_by_lane) = self.operation(id);
        let copies = match self.lanes.filter(|lanes| lanes.shapes.expr(exprs, id).slope().is_none())
        {
            Some(lanes) if is_by_lane => 1.3 * lanes.lanes as f64,
            Some(lanes) => self.registers(lanes, exprs.ty(last).bytes()),
            None => 1.0,
        };
        cost * copies + operands.iter().map(|&operand| self.expr(operand)).sum::<f64>()
    }

    /// The scalar cost of an expression's outermost operation, and whether lanes do it one by one.
    fn operation(&self, id: ExprId) -> (f64, bool) {
        let exprs = &self.p.kernel.exprs;
        let Some(&last) = exprs[id].operands().last() else { return (0.0, false) };
        let is_integer = exprs.ty(last).is_integer();
        match exprs[id] {
            Expr::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, ..)
                if exprs.as_int(last).is_some_and(|k| k.count_ones() == 1) =>
            {
                (1.0, false)
            }
            Expr::Binary(BinaryOp::FloorDiv | BinaryOp::Mod, ..)
                if exprs.as_int(last).is_some_and(|k| k > 0) && exprs.ty(last).bytes() <= 4 =>
            {
                (DIVISION_COST, false)
            }
            Expr::Binary(BinaryOp::FloorDiv | BinaryOp::Mod | BinaryOp::Pow, ..) => {
                (if is_integer { DIVISION_COST } else { MATH_CALL_COST }, is_integer)
            }
            Expr::Binary(BinaryOp::Div, ..) => (DIVISION_COST, false),
            Expr::Call(builtin, _) => match builtin.row().name {
                name if CHEAP_CALLS.contains(&name) => (1.0, false),
                "from_bfloat16" => (1.0, false),
                "from_float16" | "to_float16" | "to_bfloat16" | "round_to_odd" => {
                    (HALF_CONVERSION_COST, false)
                }
                "sqrt" | "rsqrt" => (DIVISION_COST, false),
                _ => (MATH_CALL_COST, matches!(builtin.row().code, Code::ScalarBody(_))),
            },
            _ => (1.0, false),
        }
    }
}
