//! Runs the innermost loops of a work-item several trips at a time, in their own order.

use granum_ir::{BinaryOp, Expr, ExprId, Exprs, Scalar, Stmt, StmtKind};
use granum_passes::{Affine, Definitions, assigned_locals, outer_exits};

use super::batch::Batch;
use super::direct::Direct;
use super::early::{Kind, Run};
use super::has_loop;
use super::tuning::{ENOUGH_BYTES, LIGHT_WHILE_WEIGHT, TRIPS_PER_TEST};
use super::weight::weight;
use crate::Schedule;
use crate::c::{Printer, emit};

/// The trips that a batched loop counts in 32 bits. A longer one runs plainly.
pub(super) const MOST_TRIPS: &str = "0x40000000";

/// Gives false, having printed nothing, for a loop that would not gain.
pub(super) fn in_batches(p: &mut Printer, stmt: &Stmt) -> bool {
    let StmtKind::For { counter, start, stop, ref body, .. } = stmt.kind else { return false };
    if p.target.schedule == Schedule::Cpu
        || has_loop(body)
        || !outer_exits(body).is_empty()
        || needs_caller(body)
    {
        return false;
    }
    let mut carried = assigned_locals(body);
    carried.retain(|&local| p.is_declared(local));
    let run = Run { counters: &[counter], carried: &carried, kind: Kind::Serial };
    let batch = Batch::of(p, body, run, ENOUGH_BYTES / 2);
    if !batch.has_loads() {
        return false;
    }
    let (copies, name) = (batch.copies, p.local_name(counter));
    emit!(p, "{{\nlong next = {};\nconst long end = {};", p.bare(start), p.bare(stop));
    emit!(p, "const ulong trips = next < end ? (ulong)end - next : 0;");
    batch.prepare(p, &format!("(trips >= {copies}) & (trips < {MOST_TRIPS})"), |p, is_last| {
        p.set(counter, if is_last { "end - 1" } else { "next" });
    });
    emit!(p, "#pragma unroll 1");
    emit!(p, "for (uint left = is_usual ? (uint)trips / {copies} : 0; left; left--) {{");
    batch.round(p, body, &mut Direct, None, |p| p.set(counter, "next + copy"));
    emit!(p, "next += {copies};\n}}");
    emit!(p, "#pragma unroll 1\nfor ({name} = next; {name} < end; {name}++) {{");
    p.block(body, &mut Direct);
    emit!(p, "}}\n}}");
    true
}

/// Prints `while count < limit and ...` as rounds that are known to stay under the limit, and then
/// the rest. Gives false, having printed nothing, for another loop.
pub(super) fn with_fewer_tests(p: &mut Printer, stmt: &Stmt) -> bool {
    let StmtKind::Loop { exit, body } = &stmt.kind else { return false };
    let is_light = weight(p, body) <= LIGHT_WHILE_WEIGHT && !has_loop(body) && !needs_caller(body);
    let Some((test, count, limit)) = count_test(&p.kernel.exprs, body) else { return false };
    // Only the caller's lowering knows how to leave a statement around the loop.
    let ends_at_test = outer_exits(&body[..1]) == [*exit] && outer_exits(&body[1..]).is_empty();
    if !is_light || p.target.schedule == Schedule::Cpu || !ends_at_test {
        return false;
    }
    let (mut free, yes) = (body.clone(), p.kernel.exprs.bool(true));
    for operand in free[0].operands_mut() {
        *operand = p.kernel.exprs.rewrite(*operand, &mut |_, id| if id == test { yes } else { id });
    }
    let (count, limit) = (p.expr(count), p.expr(limit));
    emit!(
        p,
        "#pragma unroll 1\nwhile ({count} < {limit} && (ulong){limit} - {count} >= {TRIPS_PER_TEST}) {{"
    );
    emit!(p, "#pragma unroll\nfor (uint copy = 0; copy < {TRIPS_PER_TEST}; copy++) {{");
    p.block(&free, &mut Direct);
    emit!(p, "}}\n}}");
    // The opening test only computes, so the rest may repeat it.
    p.land(*exit);
    p.stmt(stmt, &mut Direct);
    true
}

/// Finds `count < limit` in a loop's opening test, where each trip adds one to the count alone.
fn count_test(exprs: &Exprs, body: &[Stmt]) -> Option<(ExprId, ExprId, ExprId)> {
    let StmtKind::If { condition, ref then, ref otherwise } = body.first()?.kind else {
        return None;
    };
    if !matches!((&then[..], &otherwise[..]), ([Stmt { kind: StmtKind::Exit(_), .. }], [])) {
        return None;
    }
    let definitions = Definitions::of(body, &[]);
    let is_counted = |count: ExprId| {
        body[1..].iter().any(|stmt| {
            matches!(stmt.kind, StmtKind::Assign { local, value }
                if exprs.as_local(count) == Some(local)
                    && definitions.is_stable(local)
                    && exprs.ty(value) == Scalar::I64
                    && Affine::of(exprs, value) == Affine { terms: vec![(count, 1)], constant: 1 })
        })
    };
    let mut found = None;
    exprs.walk(condition, &mut |test| {
        if let Expr::Binary(BinaryOp::Lt, count, limit) = exprs[test]
            && is_counted(count)
            && definitions.is_outer(exprs, limit)
        {
            found = Some((test, count, limit));
        }
    });
    found
}

/// Whether a block has statements that only the caller's lowering prints well.
fn needs_caller(block: &[Stmt]) -> bool {
    granum_ir::contains(block, &|stmt| {
        matches!(stmt.kind, StmtKind::Atomic { .. } | StmtKind::Scratch { .. })
    })
}
