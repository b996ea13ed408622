//! Speculates that a run of trips lies away from every boundary.
//!
//! An index that wraps, a `% n`, a clamp or a comparison is linear or constant across nearly every
//! run, if its operands are linear in the counter. Testing the run's first and last trip shows that
//! it is so there, which turns gathers into contiguous accesses and masks into plain branches. Any
//! other check that comes before the first effect becomes a bailout too.
//!
//! ```text
//!                                    start = (first + 1) % n
//! y[i] = x[(i + 1) % n]        =>    bail out unless start + reach < n
//!                                    y[i] = x[start + (i - first)]
//! ```

use granum_ir::{
    ArrayId, BinaryOp, Block, Element, Expr, ExprId, Kernel, LocalId, Message, MessageId,
    MessageKind, Scalar, Span, Stmt, StmtKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Affine, Definitions, assigned_locals, own_arrays};
use crate::edit;

/// A constant period or limit below this is met too often for speculation to pay.
const SHORTEST_RUN: i128 = 48;
const STEEPEST_SLOPE: u64 = 1 << 16;
const LARGEST_FORMULA: u32 = 48;

/// Failures that are not errors: the scalar loop runs the trips instead.
#[derive(Clone, Copy, Debug)]
pub struct Bailouts {
    /// The run straddles a boundary. A shorter one, or one that starts a trip later, may not.
    pub at_edge: MessageId,
    /// Some lane met a negative index or an error, before anything was stored.
    pub in_body: MessageId,
}

impl Bailouts {
    pub(crate) fn new(kernel: &mut Kernel) -> Self {
        Self { at_edge: silent_message(kernel), in_body: silent_message(kernel) }
    }

    pub fn both(self) -> [MessageId; 2] {
        [self.at_edge, self.in_body]
    }
}

/// For a check whose failure is never reported.
pub(super) fn silent_message(kernel: &mut Kernel) -> MessageId {
    let (kind, span) = (MessageKind::Output, kernel.span);
    kernel.messages.push(Message { kind, pieces: Vec::new(), span, callers: Vec::new() })
}

pub(crate) fn speculate(
    kernel: &mut Kernel,
    body: &mut Block,
    counter: LocalId,
    [first, reach]: [LocalId; 2],
    bailouts: Bailouts,
) {
    let mut pass = Speculate {
        reach: kernel.read(reach),
        definitions: Definitions::of(&kernel.exprs, body, &[]),
        index_parts: index_parts(kernel, body),
        own_arrays: own_arrays(kernel, body),
        span: kernel.span,
        kernel,
        counter,
        first,
        bailouts,
        formulas: FxHashMap::default(),
        preamble: Block::new(),
        has_acted: false,
    };
    pass.block(body);
    body.splice(..0, pass.preamble);
}

/// The locals that some index is computed from.
fn index_parts(kernel: &Kernel, body: &[Stmt]) -> FxHashSet<LocalId> {
    let mut parts = FxHashSet::default();
    for stmt in granum_ir::statements(body).rev() {
        let indices = match &stmt.kind {
            StmtKind::Assign { local, value: index } | StmtKind::Index { local, index, .. }
                if parts.contains(local) =>
            {
                std::slice::from_ref(index)
            }
            _ => stmt.element().map_or(&[][..], |element| &element.indices),
        };
        parts.extend(kernel.exprs.locals_in(indices));
    }
    parts
}

struct Speculate<'a> {
    kernel: &'a mut Kernel,
    definitions: Definitions,
    index_parts: FxHashSet<LocalId>,
    own_arrays: FxHashSet<ArrayId>,
    counter: LocalId,
    first: LocalId,
    /// How far the run's last trip is from its first.
    reach: ExprId,
    bailouts: Bailouts,
    /// What locals now equal, in terms that the top of the group can evaluate.
    formulas: FxHashMap<LocalId, ExprId>,
    preamble: Block,
    has_acted: bool,
    span: Span,
}

/// A value whose formula grows by `slope` from lane to lane.
#[derive(Clone, Copy)]
struct Line {
    formula: ExprId,
    slope: i64,
}

impl Speculate<'_> {
    fn block(&mut self, block: &mut Block) {
        for stmt in std::mem::take(block) {
            self.stmt(stmt, block);
        }
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        self.span = stmt.span;
        let feeds_index = match stmt.kind {
            StmtKind::Assign { local, .. } => self.index_parts.contains(&local),
            StmtKind::Index { .. } | StmtKind::Load { .. } => true,
            _ => false,
        };
        stmt.operands_mut().into_iter().for_each(|id| *id = self.expr(*id, feeds_index));
        if let StmtKind::Index { local, index, extent, .. } = stmt.kind
            && let Some(value) = self.position(index, extent)
        {
            stmt.kind = StmtKind::Assign { local, value };
        }
        if let Some(arm) = self.only_arm(&mut stmt) {
            return arm.into_iter().for_each(|stmt| self.stmt(stmt, out));
        }
        match &mut stmt.kind {
            StmtKind::Index { failure, .. } if !self.has_acted => {
                *failure = Some(self.bailouts.in_body)
            }
            StmtKind::Check { failure, .. } if !self.has_acted => *failure = self.bailouts.in_body,
            _ => {}
        }
        let formula = stmt.as_assignment().and_then(|(local, it)| Some((local, self.formula(it)?)));
        self.pass_through(&mut stmt);
        self.formulas.extend(formula);
        out.push(stmt);
    }

    /// Speculates inside the blocks of a statement, and forgets the formulas that it outdates.
    fn pass_through(&mut self, stmt: &mut Stmt) {
        let assigned = assigned_locals(stmt.alone());
        let is_seen = |it: &Element| !self.own_arrays.contains(&it.array);
        let acts = stmt.contains(|it| it.is_print() || it.written().is_some_and(is_seen));
        let repeats = stmt.is_loop();
        let before: Vec<_> =
            assigned.iter().filter_map(|it| self.formulas.remove_entry(it)).collect();
        self.has_acted |= acts && repeats;
        for inner in stmt.blocks_mut() {
            if !repeats {
                self.formulas.extend(before.iter().copied());
            }
            self.block(inner);
            assigned.iter().for_each(|local| _ = self.formulas.remove(local));
        }
        self.has_acted |= acts;
    }

    /// An integer or boolean expression in terms that the top of the group can evaluate.
    fn formula(&mut self, id: ExprId) -> Option<ExprId> {
        let exprs = &mut self.kernel.exprs;
        let formula = exprs.substitute(id, &|local| self.formulas.get(&local).copied());
        let is_plain = exprs.size(formula) < LARGEST_FORMULA
            && !exprs.any(formula, |part| exprs.ty(part).is_float());
        (is_plain && self.definitions.is_outer(exprs, formula)).then_some(formula)
    }

    fn line(&mut self, id: ExprId) -> Option<Line> {
        let (formula, exprs) = (self.formula(id)?, &self.kernel.exprs);
        let sum = (exprs.ty(formula) == Scalar::I64).then(|| Affine::of(exprs, formula))?;
        let slope = sum.slope(exprs, self.counter)?;
        (slope.unsigned_abs() <= STEEPEST_SLOPE).then_some(Line { formula, slope })
    }

    /// The lines of a value that differs between lanes and one that does not.
    fn moving_and_fixed(&mut self, moving: ExprId, fixed: ExprId) -> Option<(Line, ExprId)> {
        let (moving, fixed) = (self.line(moving)?, self.line(fixed)?);
        (moving.slope != 0 && fixed.slope == 0).then(|| (moving, self.at_ends(fixed.formula)[0]))
    }

    /// A formula's value in the run's first trip and in its last.
    fn at_ends(&mut self, formula: ExprId) -> [ExprId; 2] {
        let (first, exprs) = (self.kernel.read(self.first), &mut self.kernel.exprs);
        let ends = [first, exprs.add(first, self.reach)];
        ends.map(|trip| exprs.substitute(formula, &|local| (local == self.counter).then_some(trip)))
    }

    fn binary(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> ExprId {
        self.kernel.exprs.binary(op, a, b)
    }

    /// Bails out at the top unless `a op b`.
    fn require(&mut self, op: BinaryOp, [a, b]: [ExprId; 2]) {
        let (holds, failure) = (self.binary(op, a, b), self.bailouts.at_edge);
        self.preamble.push(StmtKind::Check { holds, failure, values: Vec::new() }.at(self.span));
    }

    /// Requires that a line does not overflow within the run, or its ends would say nothing of the
    /// rest.
    fn require_unbroken(&mut self, line: Line) {
        if line.slope != 0 && self.kernel.exprs.as_local(line.formula).is_none() {
            let [first, last] = self.at_ends(line.formula);
            self.require(BinaryOp::Le, if line.slope > 0 { [first, last] } else { [last, first] });
        }
    }

    /// Computes a value once, at the top.
    fn hoist(&mut self, value: ExprId) -> ExprId {
        edit::name(self.kernel, "lead", value, self.span, &mut self.preamble)
    }

    /// The value `trips` trips on, of a line that starts at `start`.
    fn after(&mut self, start: ExprId, slope: i64, trips: ExprId) -> ExprId {
        let slope = self.kernel.exprs.int(slope);
        let rise = self.kernel.exprs.mul(trips, slope);
        self.kernel.exprs.add(start, rise)
    }

    /// The same for the present trip.
    fn continued(&mut self, start: ExprId, slope: i64) -> ExprId {
        let [counter, first] = [self.counter, self.first].map(|local| self.kernel.read(local));
        let lane = self.kernel.exprs.sub(counter, first);
        self.after(start, slope, lane)
    }

    /// Requires that a line which starts at a position below `limit` stays in `0..limit`.
    fn require_run(&mut self, start: ExprId, slope: i64, limit: ExprId) {
        let last = self.after(start, slope, self.reach);
        let unsigned = [last, limit].map(|value| self.kernel.exprs.cast(value, Scalar::U64));
        self.require(BinaryOp::Lt, unsigned);
    }

    fn position(&mut self, index: ExprId, extent: ExprId) -> Option<ExprId> {
        let (line, extent) = self.moving_and_fixed(index, extent)?;
        let (local, index) =
            (self.kernel.add_local("lead", Scalar::I64), self.at_ends(line.formula)[0]);
        let kind = StmtKind::Index { local, index, extent, failure: Some(self.bailouts.at_edge) };
        self.preamble.push(Stmt { kind, span: self.span });
        let start = self.kernel.read(local);
        self.require_run(start, line.slope, extent);
        Some(self.continued(start, line.slope))
    }

    fn expr(&mut self, id: ExprId, feeds_index: bool) -> ExprId {
        let mut operands = self.kernel.exprs[id].operands();
        operands.iter_mut().for_each(|operand| *operand = self.expr(*operand, feeds_index));
        let id = self.kernel.exprs.rebuild(id, &operands);
        let usual = match self.kernel.exprs[id] {
            Expr::Binary(op @ (BinaryOp::Mod | BinaryOp::FloorDiv), a, b) => {
                self.division(op, a, b)
            }
            Expr::Binary(op, a, b) if op.is_comparison() => self.comparison(op, a, b),
            Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) if feeds_index => {
                self.clamp(op, a, b).or_else(|| self.clamp(op, b, a))
            }
            Expr::Select(condition, a, b) if feeds_index => self.choice(condition, a, b),
            _ => None,
        };
        usual.unwrap_or(id)
    }

    fn division(&mut self, op: BinaryOp, dividend: ExprId, divisor: ExprId) -> Option<ExprId> {
        let (line, divisor) = self.moving_and_fixed(dividend, divisor)?;
        let shortest = SHORTEST_RUN * i128::from(line.slope.abs());
        if self.kernel.exprs.as_int(divisor).is_some_and(|period| period < shortest) {
            return None;
        }
        let zero = self.kernel.exprs.int(0);
        self.require(BinaryOp::Lt, [zero, divisor]);
        self.require_unbroken(line);
        let start = self.at_ends(line.formula)[0];
        let [rest, result] = [BinaryOp::Mod, op].map(|op| self.binary(op, start, divisor));
        let [rest, result] = [rest, result].map(|value| self.hoist(value));
        self.require_run(rest, line.slope, divisor);
        Some(if op == BinaryOp::Mod { self.continued(rest, line.slope) } else { result })
    }

    fn comparison(&mut self, op: BinaryOp, a: ExprId, b: ExprId) -> Option<ExprId> {
        let (a, b) = (self.line(a)?, self.line(b)?);
        if a.slope == b.slope {
            return None;
        }
        self.require_unbroken(a);
        self.require_unbroken(b);
        let mut settled = |op, a: Line, b: Line| {
            let formula = self.binary(op, a.formula, b.formula);
            let ends = self.at_ends(formula);
            self.require(BinaryOp::Eq, ends);
            self.hoist(ends[0])
        };
        if matches!(op, BinaryOp::Lt | BinaryOp::Le) {
            return Some(settled(op, a, b));
        }
        // Lines that keep their order from end to end meet nowhere.
        settled(BinaryOp::Lt, a, b);
        settled(BinaryOp::Lt, b, a);
        Some(self.kernel.exprs.bool(op == BinaryOp::Ne))
    }

    /// `min(i + 1, n - 1)` and `max(i - 1, 0)` are nearly always their first operand.
    fn clamp(&mut self, op: BinaryOp, value: ExprId, limit: ExprId) -> Option<ExprId> {
        let (line, limit) = self.moving_and_fixed(value, limit)?;
        let is_near_zero =
            self.kernel.exprs.as_int(limit).is_some_and(|limit| limit < SHORTEST_RUN);
        if is_near_zero != (op == BinaryOp::Max) {
            return None;
        }
        self.require_unbroken(line);
        for end in self.at_ends(line.formula) {
            let clamped = self.binary(op, end, limit);
            self.require(BinaryOp::Eq, [clamped, end]);
        }
        Some(value)
    }

    /// `i - 1 if i > 0 else n - 1` is nearly always the arm that moves.
    fn choice(&mut self, condition: ExprId, yes: ExprId, no: ExprId) -> Option<ExprId> {
        let moves = [self.line(yes)?.slope != 0, self.line(no)?.slope != 0];
        let moving = if moves[0] { yes } else { no };
        (moves[0] != moves[1] && self.assume(condition, moves[0])).then_some(moving)
    }

    /// Requires an outcome of a condition that earlier tests have settled for the group.
    fn assume(&mut self, condition: ExprId, outcome: bool) -> bool {
        let Some(formula) = self.formula(condition) else { return false };
        let exprs = &self.kernel.exprs;
        let is_settled = !exprs.reads(formula, self.counter)
            && self.preamble.iter().flat_map(Stmt::assigned).any(|lead| exprs.reads(formula, lead));
        if is_settled {
            let outcome = self.kernel.exprs.bool(outcome);
            self.require(BinaryOp::Eq, [formula, outcome]);
        }
        is_settled
    }

    /// The arm of an `If` that is certain, or whose twin only pins an index at a boundary.
    fn only_arm(&mut self, stmt: &mut Stmt) -> Option<Block> {
        let StmtKind::If { condition, then, otherwise } = &mut stmt.kind else { return None };
        let outcome = match self.kernel.exprs.as_const(*condition) {
            Some(known) => known.is_true(),
            None => {
                let pins = [self.pins_index(then), self.pins_index(otherwise)];
                (pins[0] != pins[1] && self.assume(*condition, pins[1])).then_some(pins[1])?
            }
        };
        Some(std::mem::take(if outcome { then } else { otherwise }))
    }

    fn pins_index(&mut self, arm: &[Stmt]) -> bool {
        let [Stmt { kind: StmtKind::Assign { local, value }, .. }] = *arm else { return false };
        self.index_parts.contains(&local) && self.line(value).is_some_and(|line| line.slope == 0)
    }
}
