//! Runs a kernel on intervals instead of numbers, following what its guards say.

use std::borrow::Cow;

use granum_ir::{
    BinaryOp, ExitId, Expr, ExprId, Kernel, Launch, LocalId, NestedAxis, Scalar, Stmt, StmtKind,
    Storage, TeamQuery, UnaryOp,
};
use rustc_hash::FxHashMap;

use super::{Definitions, Interval};

/// Stands for every number of a launch when there is none.
const SAMPLE: Interval = Interval::new(1, 16);
/// Older facts give way to newer ones, which keeps the run linear in the kernel's size.
const MOST_FACTS: usize = 96;
/// How far a guard is followed through operators and locals.
const DEEPEST_GUARD: usize = 16;

/// What is known of expressions at one point; `None` where no path leads.
type Facts = Option<Vec<(ExprId, Interval)>>;

pub(crate) struct Ranges<'a> {
    kernel: &'a Kernel,
    definitions: &'a Definitions,
    /// Without a launch, the run only finds which values a launch would bound.
    launch: Option<&'a Launch>,
    most_threads: u32,
    /// The ranges of stable locals.
    stable: Cow<'a, [Interval]>,
    facts: Facts,
    exits: FxHashMap<ExitId, Facts>,
    /// Whether the condition of a `Select` is being followed. Another `Select` that it leads to is
    /// taken without its own condition, or each link of a chain would double the work.
    is_in_condition: bool,
}

impl<'a> Ranges<'a> {
    pub fn new(
        kernel: &'a Kernel,
        definitions: &'a Definitions,
        launch: Option<&'a Launch>,
        most_threads: u32,
    ) -> Self {
        let mut stable = vec![Interval::ANY; kernel.locals.len()];
        for (axis, index) in kernel.indices.iter().enumerate() {
            stable[index.index()] = launch.map_or(SAMPLE, |launch| {
                let (begin, end) = launch.space.bounds[axis];
                Interval::new(begin.into(), i128::from(end) - 1)
            });
        }
        let (facts, exits) = (Some(Vec::new()), FxHashMap::default());
        let (stable, is_in_condition) = (stable.into(), false);
        Self { kernel, definitions, launch, most_threads, stable, facts, exits, is_in_condition }
    }

    pub fn is_reachable(&self) -> bool {
        self.facts.is_some()
    }

    pub fn of(&self, id: ExprId) -> Interval {
        let exprs = &self.kernel.exprs;
        let ty = exprs.ty(id);
        let given = |value: &dyn Fn(&Launch) -> Option<i128>| match self.launch {
            Some(launch) => value(launch).map_or(Interval::ANY, Interval::exactly),
            None => SAMPLE,
        };
        let computed = match exprs[id] {
            _ if ty.is_float() => return Interval::ANY,
            Expr::Const(value) => return value.as_int().map_or(Interval::ANY, Interval::exactly),
            Expr::Local(local) => self.stable[local.index()],
            Expr::Input(input) => given(&|launch| launch.inputs[input.index()].as_int()),
            Expr::Extent(array, axis) => match self.kernel.arrays[array].storage {
                Storage::Input(at) => given(&|launch| Some(launch.arrays[at].extents[axis].into())),
                _ => Interval::ANY,
            },
            Expr::Team(TeamQuery::LeagueSize) => {
                given(&|launch| Some(launch.space.extent(0).into()))
            }
            Expr::Team(TeamQuery::TeamRank) => Interval::new(0, self.team_size().high - 1),
            Expr::Team(TeamQuery::TeamSize) => self.team_size(),
            Expr::Cast(value) => self.of(value).wrapped(ty),
            Expr::Unary(UnaryOp::Neg, value) => self.of(value).negated().wrapped(ty),
            Expr::Unary(UnaryOp::Not, value) if ty == Scalar::Bool => {
                self.of(value).negated().plus(Interval::exactly(1))
            }
            Expr::Binary(op, a, b) if !exprs.ty(a).is_float() => {
                self.of(a).binary(op, self.of(b), exprs.ty(a))
            }
            Expr::Select(_, a, b) if self.is_in_condition => self.of(a).hull(self.of(b)),
            Expr::Select(condition, a, b) => self.of_select(condition, a, b),
            Expr::Call(builtin, ref arguments) if builtin.row().name == "abs" => {
                self.of(arguments[0]).absolute().wrapped(ty)
            }
            Expr::Unary(..) | Expr::Binary(..) | Expr::Call(..) => Interval::ANY,
        };
        let computed = if ty == Scalar::Bool { computed.meet(Interval::TRUTH) } else { computed };
        let fact = self.facts.iter().flatten().find(|fact| fact.0 == id);
        fact.map(|fact| fact.1.meet(computed)).filter(|both| !both.is_empty()).unwrap_or(computed)
    }

    fn team_size(&self) -> Interval {
        match self.launch.and_then(|launch| launch.space.team?.threads) {
            Some(threads) => Interval::exactly(threads.into()),
            None => Interval::new(1, self.most_threads.into()),
        }
    }

    /// Each arm is worth only what its side of the condition allows, as in `i - 1 if i > 0 else 0`.
    fn of_select(&self, condition: ExprId, yes: ExprId, no: ExprId) -> Interval {
        let arm = |value, truth| {
            let mut inner = Ranges {
                stable: Cow::Borrowed(&self.stable),
                facts: self.facts.clone(),
                exits: FxHashMap::default(),
                is_in_condition: true,
                ..*self
            };
            inner.assume(condition, truth, 0);
            inner.is_in_condition = false;
            inner.is_reachable().then(|| inner.of(value))
        };
        let reachable = [arm(yes, true), arm(no, false)].into_iter().flatten();
        reachable.reduce(Interval::hull).unwrap_or(Interval::ANY)
    }

    fn assume(&mut self, condition: ExprId, truth: bool, depth: usize) {
        self.narrow(condition, Interval::exactly(truth.into()), depth);
    }

    /// Learns that `id` lies in `range`, and what follows for its operands.
    fn narrow(&mut self, id: ExprId, range: Interval, depth: usize) {
        let exprs = &self.kernel.exprs;
        let (ty, before) = (exprs.ty(id), self.of(id));
        let range = before.meet(range);
        if range.is_empty() && self.launch.is_some() {
            self.facts = None;
        }
        if range.is_empty() || range == before || ty.is_float() || depth > DEEPEST_GUARD {
            return;
        }
        self.record(id, range);
        let (truth, depth) = (range.low == 1, depth + 1);
        match exprs[id] {
            Expr::Local(local) => {
                if let Some(value) = self.definitions.value(exprs, local) {
                    self.narrow(value, range, depth);
                }
            }
            Expr::Unary(UnaryOp::Not, value) if ty == Scalar::Bool => {
                self.assume(value, !truth, depth)
            }
            Expr::Cast(value) if ty == Scalar::Bool && exprs.ty(value).is_integer() => {
                match truth {
                    true => self.exclude(value, Interval::exactly(0), depth),
                    false => self.narrow(value, Interval::exactly(0), depth),
                }
            }
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b)
                if ty == Scalar::Bool && (op == BinaryOp::And) == truth =>
            {
                [a, b].into_iter().for_each(|part| self.assume(part, truth, depth));
            }
            Expr::Binary(op, a, b) if op.is_comparison() && !exprs.ty(a).is_float() => {
                self.compare(op, a, b, truth, depth);
            }
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) => {
                let signed =
                    |range: Interval| if op == BinaryOp::Sub { range.negated() } else { range };
                let (left, right) = (self.of(a), signed(self.of(b)));
                if left.plus(right).fits(ty) {
                    self.narrow(a, range.plus(right.negated()), depth);
                    self.narrow(b, signed(range.plus(left.negated())), depth);
                }
            }
            _ => {}
        }
    }

    fn compare(&mut self, op: BinaryOp, a: ExprId, b: ExprId, truth: bool, depth: usize) {
        let (lower, upper, gap) = match (op, truth) {
            (BinaryOp::Lt, true) => (a, b, 1),
            (BinaryOp::Le, true) => (a, b, 0),
            (BinaryOp::Lt, false) => (b, a, 0),
            (BinaryOp::Le, false) => (b, a, 1),
            _ => {
                let are_equal = (op == BinaryOp::Eq) == truth;
                let learn = if are_equal { Self::narrow } else { Self::exclude };
                learn(self, a, self.of(b), depth);
                return learn(self, b, self.of(a), depth);
            }
        };
        self.narrow(lower, Interval::new(Interval::ANY.low, self.of(upper).high - gap), depth);
        self.narrow(upper, Interval::new(self.of(lower).low + gap, Interval::ANY.high), depth);
    }

    /// Learns that `id` differs from a value in `other`.
    fn exclude(&mut self, id: ExprId, other: Interval, depth: usize) {
        let Interval { low, high } = self.of(id);
        let is_excluded = |end| i128::from(other == Interval::exactly(end));
        self.narrow(id, Interval::new(low + is_excluded(low), high - is_excluded(high)), depth);
    }

    fn record(&mut self, id: ExprId, range: Interval) {
        if let Some(facts) = &mut self.facts {
            facts.retain(|fact| fact.0 != id);
            if facts.len() == MOST_FACTS {
                facts.remove(0);
            }
            facts.push((id, range));
        }
    }

    fn assign(&mut self, local: LocalId, range: Interval) {
        if self.definitions.is_stable(local) {
            self.stable.to_mut()[local.index()] = range;
            return;
        }
        let exprs = &self.kernel.exprs;
        if let Some(facts) = &mut self.facts {
            facts.retain(|fact| !exprs.reads(fact.0, local));
        }
        if let Some(read) = self.kernel.find_read(local).filter(|_| range != Interval::ANY) {
            self.record(read, range);
        }
    }

    fn join(&mut self, other: Facts) {
        match (&mut self.facts, other) {
            (Some(facts), Some(other)) => facts.retain_mut(|(id, range)| {
                let twin = other.iter().find(|fact| fact.0 == *id);
                twin.inspect(|twin| *range = range.hull(twin.1)).is_some()
            }),
            (None, other) => self.facts = other,
            (_, None) => {}
        }
    }

    /// Calls `visit` before each statement, in the order of `granum_ir::walk`.
    pub fn run(&mut self, block: &[Stmt], visit: &mut impl FnMut(&Self, &Stmt)) {
        for stmt in block {
            visit(self, stmt);
            self.stmt(stmt, visit);
            let left = stmt.exit().and_then(|exit| self.exits.remove(&exit)).flatten();
            self.join(left);
        }
    }

    fn stmt(&mut self, stmt: &Stmt, visit: &mut impl FnMut(&Self, &Stmt)) {
        let from_to = |low: Interval, high: Interval| Interval::new(low.low, high.high - 1);
        match &stmt.kind {
            StmtKind::Assign { local, value } => self.assign(*local, self.of(*value)),
            StmtKind::Index { local, index, extent, .. } => {
                let (index, valid) =
                    (self.of(*index), Interval::new(0, (self.of(*extent).high - 1).max(0)));
                let both = index.meet(valid);
                self.assign(*local, if index.low >= 0 && !both.is_empty() { both } else { valid });
            }
            StmtKind::If { condition, then, otherwise } => {
                let before = self.facts.clone();
                self.assume(*condition, true, 0);
                self.run(then, visit);
                let after_then = std::mem::replace(&mut self.facts, before);
                self.assume(*condition, false, 0);
                self.run(otherwise, visit);
                self.join(after_then);
            }
            StmtKind::For { counter, start, stop, step, body, .. } => {
                let (start, stop, step) = (self.of(*start), self.of(*stop), self.of(*step));
                let descending = Interval::new(stop.low + 1, start.high);
                let mut range = match (step.low > 0, step.high < 0) {
                    (true, _) => from_to(start, stop),
                    (_, true) => descending,
                    _ => from_to(start, stop).hull(descending),
                };
                // A known start and step say exactly where the counter ends.
                let is_known = start.low == start.high && step.low == step.high;
                if is_known && step.low > 0 && range.is_bounded() {
                    range.high -= (range.high - range.low).rem_euclid(step.low);
                }
                self.repeat(body, &[(*counter, range)], visit);
            }
            StmtKind::Nested(nested) => {
                stmt.assigned().into_iter().for_each(|local| self.assign(local, Interval::ANY));
                let index = |axis: &NestedAxis| {
                    (axis.index, from_to(self.of(axis.begin), self.of(axis.end)))
                };
                let indices: Vec<_> = nested.axes.iter().map(index).collect();
                self.repeat(&nested.body, &indices, visit);
            }
            StmtKind::Single { body, .. } => self.repeat(body, &[], visit),
            StmtKind::Loop { body, .. } => {
                self.repeat(body, &[], visit);
                self.facts = None;
            }
            StmtKind::Scope { body, .. } => self.run(body, visit),
            StmtKind::Exit(exit) => {
                let waiting = self.exits.remove(exit).flatten();
                self.join(waiting);
                self.exits.insert(*exit, self.facts.take());
            }
            _ => stmt.assigned().into_iter().for_each(|local| self.assign(local, Interval::ANY)),
        }
    }

    /// Runs a loop's body once, for all its trips, and leaves what holds at the top of any trip.
    fn repeat(
        &mut self,
        body: &[Stmt],
        counters: &[(LocalId, Interval)],
        visit: &mut impl FnMut(&Self, &Stmt),
    ) {
        let mut changes = Vec::new();
        for stmt in granum_ir::statements(body) {
            let unstable =
                stmt.assigned().into_iter().filter(|&it| !self.definitions.is_stable(it));
            changes.extend(unstable.map(|local| (local, self.reach(stmt, local))));
        }
        changes.sort_by_key(|change| change.0);
        for same in changes.chunk_by(|a, b| a.0 == b.0) {
            self.assign(same[0].0, same.iter().fold(same[0].1, |all, change| all.hull(change.1)));
        }
        let at_top = self.facts.clone();
        for &(counter, range) in counters {
            if range.is_empty() && self.launch.is_some() {
                self.facts = None;
            }
            let ordered = Interval::new(range.low.min(range.high), range.low.max(range.high));
            self.assign(counter, ordered);
        }
        self.run(body, visit);
        self.facts = at_top;
    }

    /// Where repeating a statement can take a local. Counting by one keeps a bound on one side:
    /// wrapping an int64 that way takes centuries.
    fn reach(&self, stmt: &Stmt, local: LocalId) -> Interval {
        let exprs = &self.kernel.exprs;
        if let StmtKind::Assign { value, .. } = stmt.kind
            && let Expr::Binary(op, a, b) = exprs[value]
            && (exprs.as_local(a), exprs.as_int(b), exprs.ty(a))
                == (Some(local), Some(1), Scalar::I64)
            && let now = self.of(a)
            && now.is_bounded()
        {
            match op {
                BinaryOp::Add => return Interval::new(now.low, Interval::ANY.high),
                BinaryOp::Sub => return Interval::new(Interval::ANY.low, now.high),
                _ => {}
            }
        }
        Interval::ANY
    }
}
