//! Removes unreachable statements, and turns early exits into `else` branches where it can:
//! a branch is cheaper than an exit in vector lanes, and easier to read.

use granum_ir::{Block, ExitId, Stmt, StmtKind};

use crate::analysis::is_left;

/// Each exit that becomes a branch nests the rest one level deeper.
const DEEPEST_BRANCH: usize = 12;

pub(crate) fn tidy(block: &mut Block) {
    tidy_block(block, &[], 0);
}

/// Leaving one of `ends` is the same as reaching the end of this block.
fn tidy_block(block: &mut Block, ends: &[ExitId], depth: usize) {
    let mut rest = std::mem::take(block).into_iter();
    while let Some(mut stmt) = rest.next() {
        if let StmtKind::If { then, otherwise, .. } = &mut stmt.kind
            && depth < DEEPEST_BRANCH
        {
            let ends_early = |arm: &Block| leaves(arm.last(), ends);
            match (ends_early(then), ends_early(otherwise)) {
                (true, false) => otherwise.extend(rest.by_ref()),
                (false, true) => then.extend(rest.by_ref()),
                _ => {}
            }
        }
        let is_last = rest.len() == 0 || !falls_through(&stmt);
        let mut inner_ends = match stmt.kind {
            StmtKind::If { .. } | StmtKind::Scope { .. } if is_last => ends.to_vec(),
            _ => Vec::new(),
        };
        if let StmtKind::Scope { exit, .. } = stmt.kind {
            inner_ends.push(exit);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| tidy_block(inner, &inner_ends, depth + 1));
        match stmt.kind {
            StmtKind::Exit(exit) if ends.contains(&exit) => {}
            StmtKind::Scope { exit, body } if !is_left(&body, exit) => block.extend(body),
            _ => block.push(stmt),
        }
        if is_last || block.last().is_some_and(|last| !falls_through(last)) {
            break;
        }
    }
}

fn leaves(stmt: Option<&Stmt>, exits: &[ExitId]) -> bool {
    matches!(stmt, Some(Stmt { kind: StmtKind::Exit(exit), .. }) if exits.contains(exit))
}

fn falls_through(stmt: &Stmt) -> bool {
    let reaches_end = |block: &Block| block.last().is_none_or(falls_through);
    match &stmt.kind {
        StmtKind::Exit(_) => false,
        StmtKind::If { then, otherwise, .. } => reaches_end(then) || reaches_end(otherwise),
        StmtKind::Loop { exit, body } => is_left(body, *exit),
        StmtKind::Scope { exit, body } => reaches_end(body) || is_left(body, *exit),
        _ => true,
    }
}
