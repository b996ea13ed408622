//! Whether one iteration can run for an arbitrarily long time.
//!
//! Ctrl-C acts between iterations, so the thread that must notice it may only run iterations that
//! are sure to end soon. A `for` loop is bounded if it indexes an array by its counter, or if its
//! range is plain arithmetic on extents and modest integers. One that takes its range from data is
//! not, and nor is a `while`.

use granum_ir::{
    BinaryOp, Expr, ExprId, Exprs, InputId, Kernel, Launch, LocalId, Stmt, StmtKind, UnaryOp,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// So many trips take a fraction of a second.
const MODEST: u128 = 1 << 24;

#[derive(Debug)]
pub struct TripBound {
    /// The inputs that set trip counts, or `None` if some loop has no bound.
    inputs: Option<FxHashSet<InputId>>,
    follows_range: bool,
}

impl TripBound {
    pub fn of(kernel: &Kernel) -> Self {
        // For each local, the values that it may take or lie between. `None` stands for data.
        let mut sources: FxHashMap<LocalId, Vec<Option<ExprId>>> = FxHashMap::default();
        let mut limits = Vec::new();
        granum_ir::walk(&kernel.body, &mut |stmt| {
            let values = match &stmt.kind {
                StmtKind::Index { extent, .. } => vec![Some(*extent)],
                StmtKind::Load { .. } | StmtKind::Atomic { .. } => vec![None],
                _ => stmt.operands().into_iter().map(Some).collect(),
            };
            match &stmt.kind {
                StmtKind::Loop { .. } => limits.push(None),
                StmtKind::For { counter, body, .. }
                    if indexes_by(&kernel.exprs, body, *counter) => {}
                StmtKind::For { .. } | StmtKind::Nested(_) => limits.extend(&values),
                _ => {}
            }
            for local in stmt.assigned() {
                sources.entry(local).or_default().extend(&values);
            }
        });

        let (mut inputs, mut follows_range) = (FxHashSet::default(), false);
        let mut seen = FxHashSet::default();
        while let Some(limit) = limits.pop() {
            let Some(id) = limit.filter(|&id| is_plain(&kernel.exprs, id)) else {
                return Self { inputs: None, follows_range };
            };
            match kernel.exprs[id] {
                _ if !seen.insert(id) => {}
                Expr::Input(input) => _ = inputs.insert(input),
                Expr::Local(local) if kernel.indices.contains(&local) => follows_range = true,
                Expr::Local(local) => limits.extend(sources.get(&local).into_iter().flatten()),
                Expr::Select(_, yes, no) => limits.extend([Some(yes), Some(no)]),
                ref node => limits.extend(node.operands().into_iter().map(Some)),
            }
        }
        Self { inputs: Some(inputs), follows_range }
    }

    pub fn holds(&self, launch: &Launch) -> bool {
        let is_modest = |value: i128| value.unsigned_abs() <= MODEST;
        let is_modest_input =
            |input: &InputId| launch.inputs[input.index()].as_int().is_some_and(is_modest);
        let mut ends = launch.space.bounds.iter().flat_map(|&(begin, end)| [begin, end]);
        self.inputs.as_ref().is_some_and(|inputs| inputs.iter().all(is_modest_input))
            && (!self.follows_range || ends.all(|end| is_modest(end.into())))
    }
}

/// Whether a node is an integer that is at most the product of its operands, or thereabouts.
fn is_plain(exprs: &Exprs, id: ExprId) -> bool {
    match exprs[id] {
        _ if exprs.ty(id).is_float() => false,
        Expr::Const(value) => value.as_int().is_some_and(|value| value.unsigned_abs() <= MODEST),
        Expr::Binary(op, ..) => !matches!(op, BinaryOp::Pow | BinaryOp::Shl),
        _ => true,
    }
}

/// Whether each trip checks an index that moves with the counter, and so would leave its array.
fn indexes_by(exprs: &Exprs, trip: &[Stmt], counter: LocalId) -> bool {
    for stmt in trip {
        match &stmt.kind {
            StmtKind::Index { index, .. } if moves_with(exprs, *index, counter) => return true,
            StmtKind::Scope { body, .. } => return indexes_by(exprs, body, counter),
            _ => {}
        }
        if stmt.contains(Stmt::is_exit) {
            break;
        }
    }
    false
}

fn moves_with(exprs: &Exprs, id: ExprId, counter: LocalId) -> bool {
    match exprs[id] {
        Expr::Local(local) => local == counter,
        Expr::Unary(UnaryOp::Neg, inner) => moves_with(exprs, inner, counter),
        Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, a, b) => {
            match (exprs.reads(a, counter), exprs.reads(b, counter)) {
                (true, false) => moves_with(exprs, a, counter),
                (false, true) => moves_with(exprs, b, counter),
                _ => false,
            }
        }
        _ => false,
    }
}
