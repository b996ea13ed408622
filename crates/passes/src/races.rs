//! Finds the two races that nearly every beginner writes: updating a shared element without an
//! atomic, and reading a neighbour that another iteration writes. When in doubt it says nothing.

use granum_ir::{
    ArrayId, BinaryOp, Diagnostic, Expr, ExprId, Kernel, Label, LocalId, Scalar, Severity, Span,
    Stmt, StmtKind, Storage,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Affine, Definitions, accumulator_locals};

/// An offset beyond this may well lie outside the range.
const NEAREST_NEIGHBOURS: u64 = 8;

/// The warnings for a kernel that runs more than one iteration at a time.
pub fn races(kernel: &Kernel) -> Vec<Diagnostic> {
    // What a team's threads may share depends on its barriers.
    if kernel.has_teams {
        return Vec::new();
    }
    let mut kernel = kernel.clone();
    crate::optimise(&mut kernel);
    let body = std::mem::take(&mut kernel.body);
    let definitions = Definitions::of(&body, &accumulator_locals(&kernel));
    let mut finder =
        Finder { kernel, definitions, carriers: FxHashMap::default(), accesses: Vec::new() };
    finder.find_carriers(&body);
    finder.collect(&body, false);

    // Only a load that feeds a store, or lies on its line, can race with it.
    let (mut by_local, mut by_line) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for (position, access) in finder.accesses.iter().enumerate() {
        if let Some(local) = access.loaded {
            by_local.entry(local).or_insert_with(Vec::new).push(position);
            by_line.entry(finder.line(access)).or_default().push(position);
        }
    }
    let mut reported = FxHashSet::default();
    let mut warnings = Vec::new();
    for store in &finder.accesses {
        let Some(value) = store.stored.filter(|_| !reported.contains(&store.array)) else {
            continue;
        };
        let mut suspects = by_line.get(&finder.line(store)).cloned().unwrap_or_default();
        finder.kernel.exprs.locals(value, &mut |local| {
            suspects.extend(by_local.get(&local).into_iter().flatten())
        });
        suspects.sort_unstable();
        let mut loads = suspects
            .into_iter()
            .map(|position| &finder.accesses[position])
            .filter(|load| load.array == store.array);
        if let Some(warning) = loads.find_map(|load| finder.race(store, load)) {
            reported.insert(store.array);
            warnings.push(warning);
        }
    }
    warnings
}

struct Access {
    array: ArrayId,
    indices: Vec<ExprId>,
    span: Span,
    stored: Option<ExprId>,
    loaded: Option<LocalId>,
}

struct Finder {
    kernel: Kernel,
    definitions: Definitions,
    /// For each local, the axes of the range (as bits) for which it may tell iterations apart.
    carriers: FxHashMap<LocalId, u32>,
    accesses: Vec<Access>,
}

impl Finder {
    fn axes(&self, id: ExprId) -> u32 {
        let mut axes = 0;
        self.kernel.exprs.locals(id, &mut |local| axes |= self.carriers.get(&local).unwrap_or(&0));
        axes
    }

    fn all_axes(&self) -> u32 {
        (1 << self.kernel.indices.len()) - 1
    }

    /// Loaded data tells nothing apart, except as a loop's bounds (the rows of a sparse matrix) or
    /// as a ticket from an atomic.
    fn find_carriers(&mut self, body: &[Stmt]) {
        self.carriers =
            self.kernel.indices.iter().enumerate().map(|(axis, &i)| (i, 1 << axis)).collect();
        let mut loaded = FxHashSet::default();
        // The second round carries values around loops.
        for _ in 0..2 {
            granum_ir::walk(body, &mut |stmt| {
                let operands = stmt.operands();
                let mut from_data = false;
                for &operand in &operands {
                    self.kernel
                        .exprs
                        .locals(operand, &mut |local| from_data |= loaded.contains(&local));
                }
                for local in stmt.assigned() {
                    let is_running = !self.definitions.is_stable(local);
                    let axes = match stmt.kind {
                        StmtKind::Load { .. } => 0,
                        StmtKind::Atomic { .. } => self.all_axes(),
                        StmtKind::For { .. } if from_data => self.all_axes(),
                        StmtKind::Assign { value, .. }
                            if is_running && self.kernel.exprs.reads(value, local) =>
                        {
                            self.all_axes()
                        }
                        _ => operands.iter().fold(0, |axes, &operand| axes | self.axes(operand)),
                    };
                    *self.carriers.entry(local).or_default() |= axes;
                    if from_data || matches!(stmt.kind, StmtKind::Load { .. }) {
                        loaded.insert(local);
                    }
                }
            });
        }
    }

    /// Whether a condition may choose one iteration, or every other one, as opposed to most.
    fn singles_out(&mut self, condition: ExprId) -> bool {
        let condition = self.definitions.expand(&mut self.kernel.exprs, condition);
        let exprs = &self.kernel.exprs;
        let mut singles_out = false;
        exprs.walk(condition, &mut |part| {
            let is_narrow = match exprs[part] {
                Expr::Binary(BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Mod, ..) => true,
                Expr::Binary(BinaryOp::And, ..) => exprs.ty(part).is_integer(),
                Expr::Binary(BinaryOp::Lt, _, limit) => exprs.as_int(limit) == Some(1),
                Expr::Cast(_) | Expr::Local(_) => exprs.ty(part) == Scalar::Bool,
                _ => false,
            };
            singles_out |= is_narrow && self.axes(part) != 0;
        });
        singles_out
    }

    /// Lists the accesses that no guard singles out.
    fn collect(&mut self, block: &[Stmt], mut is_guarded: bool) {
        for stmt in block {
            let guards =
                matches!(stmt.kind, StmtKind::If { condition, .. } if self.singles_out(condition));
            stmt.blocks().into_iter().for_each(|inner| self.collect(inner, is_guarded || guards));
            let is_exit = |inner: &Stmt| matches!(inner.kind, StmtKind::Exit(_));
            is_guarded |= guards && granum_ir::contains(std::slice::from_ref(stmt), &is_exit);
            let (element, stored, loaded) = match &stmt.kind {
                StmtKind::Store { element, value } => (element, Some(*value), None),
                StmtKind::Load { element, local } => (element, None, Some(*local)),
                _ => continue,
            };
            if !is_guarded && matches!(self.kernel.arrays[element.array].storage, Storage::Input(_))
            {
                let mut expand = |id| self.definitions.expand(&mut self.kernel.exprs, id);
                let indices = element.indices.iter().map(|&index| expand(index)).collect();
                let (array, span, stored) = (element.array, stmt.span, stored.map(expand));
                self.accesses.push(Access { array, indices, span, stored, loaded });
            }
        }
    }

    /// What an access has in common with its neighbours: each index, less any constant that the
    /// distance to another iteration could make up.
    fn line(&self, access: &Access) -> (ArrayId, Vec<Affine>) {
        let exprs = &self.kernel.exprs;
        let essence = |&index: &ExprId| {
            let mut sum = Affine::of(exprs, index);
            let slopes = self.kernel.indices.iter().filter_map(|&axis| sum.slope(exprs, axis));
            let mut steps = slopes.filter(|&slope| slope != 0);
            sum.constant = match (steps.next(), steps.next()) {
                (None, _) => sum.constant,
                (Some(slope), None) => sum.constant.wrapping_rem_euclid(slope),
                _ => 0,
            };
            sum
        };
        (access.array, access.indices.iter().map(essence).collect())
    }

    fn race(&self, store: &Access, load: &Access) -> Option<Diagnostic> {
        let name = &self.kernel.arrays[store.array].name;
        let label =
            |access: &Access, text: &str| Label { span: access.span, text: text.to_owned() };
        let (code, message, primary, related, help) = if self.is_shared_update(store, load) {
            (
                "unsynchronised-update",
                format!("several iterations may update the same element of `{name}` at once"),
                label(store, "some of these updates will be lost"),
                Vec::new(),
                "use `pk.atomic_add` or another atomic, or an accumulator with `pk.parallel_reduce`",
            )
        } else if self.reads_neighbour(store, load) {
            (
                "neighbour-race",
                format!("an iteration reads an element of `{name}` that another one writes"),
                label(load, "this may see the old value or the new one"),
                vec![label(store, "written here")],
                "read from one array and write to another, then swap them",
            )
        } else {
            return None;
        };
        Some(Diagnostic {
            severity: Severity::Warning,
            code,
            message,
            primary,
            related,
            help: Some(help.to_owned()),
        })
    }

    fn is_shared_update(&self, store: &Access, load: &Access) -> bool {
        let exprs = &self.kernel.exprs;
        let is_update =
            store.stored.zip(load.loaded).is_some_and(|(value, old)| exprs.reads(value, old));
        let told_apart = store.indices.iter().fold(0, |axes, &index| axes | self.axes(index));
        // One subscript can be read twice, into two locals; both then come from the same text.
        let is_same = store.indices == load.indices || store.span == load.span;
        is_update && is_same && told_apart != self.all_axes()
    }

    fn reads_neighbour(&self, store: &Access, load: &Access) -> bool {
        let exprs = &self.kernel.exprs;
        let mut is_elsewhere = false;
        for (&written, &read) in store.indices.iter().zip(&load.indices) {
            let (written, read) = (Affine::of(exprs, written), Affine::of(exprs, read));
            let gap = read.constant.abs_diff(written.constant);
            let is_neighbour = |&index: &LocalId| {
                let slope = written.slope(exprs, index).unwrap_or(0).unsigned_abs();
                slope != 0 && gap % slope == 0 && gap / slope <= NEAREST_NEIGHBOURS
            };
            if written.terms != read.terms
                || (gap != 0 && !self.kernel.indices.iter().any(is_neighbour))
            {
                return false;
            }
            is_elsewhere |= gap != 0;
        }
        is_elsewhere
    }
}
