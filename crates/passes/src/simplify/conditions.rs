//! Brings a branch next to the loads that decide it, so that later passes see the two together.
//!
//! ```text
//! if a: x = v[j]; t = x > best            if a:
//! else: t = false                  =>         x = v[j]
//! if t: y = v[j]; best = y                    if x > best: best = x
//! ```

use granum_ir::{Block, Exprs, Kernel, Stmt, StmtKind};

use crate::analysis::{Definitions, Mentions};

/// Jump threading for `if a and b`, where `b` needs statements. Returns whether anything changed.
pub(crate) fn nest_conditions(kernel: &mut Kernel, body: &mut Block) -> bool {
    let everywhere = Mentions::of(kernel, body).and_later(&kernel.accumulator_locals());
    nest_in(kernel, body, &everywhere)
}

fn nest_in(kernel: &Kernel, block: &mut Block, everywhere: &Mentions) -> bool {
    let mut has_changed = false;
    // Backwards, so that `a and b and c` nests all the way.
    for position in (1..block.len()).rev() {
        if let Some(nested) = nested(kernel, &block[position - 1..=position], everywhere) {
            block.splice(position - 1..=position, [nested]);
            has_changed = true;
        }
    }
    for inner in block.iter_mut().flat_map(Stmt::blocks_mut) {
        has_changed |= nest_in(kernel, inner, everywhere);
    }
    has_changed
}

fn nested(kernel: &Kernel, pair: &[Stmt], everywhere: &Mentions) -> Option<Stmt> {
    let StmtKind::If { condition, ref then, ref otherwise } = pair[0].kind else { return None };
    let StmtKind::If { condition: tested, then: ref arm, otherwise: ref rest } = pair[1].kind
    else {
        return None;
    };
    let ([denial], [steps @ .., verdict], []) = (&otherwise[..], &then[..], &rest[..]) else {
        return None;
    };
    let (flag, holds) = verdict.as_assignment()?;
    let (denied, value) = denial.as_assignment()?;
    let exprs = &kernel.exprs;
    let is_and = denied == flag
        && exprs.as_int(value) == Some(0)
        && exprs.as_local(tested) == Some(flag)
        && !exprs.reads(condition, flag)
        && !exprs.reads(holds, flag)
        && [steps, arm].iter().all(|part| Mentions::of(kernel, part).count(flag) == 0)
        && Mentions::of(kernel, pair).count(flag) == everywhere.count(flag);
    let inner = || StmtKind::when(holds, arm.clone()).at(pair[1].span);
    is_and.then(|| StmtKind::when(condition, [steps, &[inner()]].concat()).at(pair[0].span))
}

/// Lets an arm take the elements that were loaded for its condition, even from an array that the
/// kernel writes. Returns whether anything changed.
pub(crate) fn reuse_tested_loads(kernel: &mut Kernel, body: &mut Block) -> bool {
    let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
    reuse_in(kernel, body, &definitions)
}

fn reuse_in(kernel: &mut Kernel, block: &mut Block, definitions: &Definitions) -> bool {
    let mut has_changed = false;
    for position in 0..block.len() {
        let (before, stmt) = block[..=position].split_at_mut(position);
        if let StmtKind::If { then, .. } = &mut stmt[0].kind {
            for later in then.iter_mut().take_while(|it| leaves_memory(it)) {
                let mut run = before.iter().rev().take_while(|it| leaves_memory(it));
                if let Some(earlier) = run.find(|it| repeats(&kernel.exprs, definitions, it, later))
                {
                    let value = kernel.read(earlier.assigned()[0]);
                    later.kind = StmtKind::Assign { local: later.assigned()[0], value };
                    has_changed = true;
                }
            }
        }
        for inner in stmt[0].blocks_mut() {
            has_changed |= reuse_in(kernel, inner, definitions);
        }
    }
    has_changed
}

/// Whether a statement neither changes memory nor waits for another thread to.
fn leaves_memory(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Assign { .. } | StmtKind::Index { .. } | StmtKind::Load { .. })
}

fn repeats(exprs: &Exprs, definitions: &Definitions, earlier: &Stmt, later: &Stmt) -> bool {
    let StmtKind::Load { local, ref element } = earlier.kind else { return false };
    later.is_load()
        && later.element() == Some(element)
        && definitions.is_stable(local)
        && element.indices.iter().all(|&index| definitions.is_stable_expr(exprs, index))
}
