//! Joins the partial results of a launch's work-groups on the device, always in the same order.
//!
//! On NVIDIA's devices the group that ends last does it, and also writes the result to mapped host
//! memory, where it arrives sooner than a copy could start. Elsewhere a last kernel of one group
//! does it.

use granum_ir::Scalar;
use granum_ir::low::{Effect, Expr, Query, Unroll, Value};
use granum_launch::Parameter;
use granum_launch::status::SLOT_WORDS;

use super::collectives::{Scope, WorkGroup};
use super::look_back;
use crate::lower::{Builder, Table, Totals};
use crate::parameters::{Param, Word};

pub(super) fn leave_partial_result(b: &mut Builder, group: &mut WorkGroup, totals: &Totals) {
    group.reduce(b, Scope::WorkGroup, totals);
    b.when(group.id.equals(0), |b| {
        totals.in_workspace(b).store(b, Expr::query(Query::GroupId), &totals.parts)
    });
}

/// Ends a kernel function whose work-items have each accumulated their own iterations.
pub(super) fn conclude(b: &mut Builder, group: &mut WorkGroup, totals: &Totals) {
    if totals.is_empty() {
        return;
    }
    leave_partial_result(b, group, totals);
    if !b.target.has_ptx {
        return;
    }
    let (ended, count) = (b.declare_as("ended", Scalar::U32, 0), Query::GroupCount.to(Scalar::U32));
    b.when(group.id.equals(0), |b| {
        b.effect(Effect::DeviceFence, []);
        let earlier = look_back::count_group(b);
        b.assign(ended, earlier);
        b.effect(Effect::DeviceFence, []);
    });
    group.broadcast(b, Scope::WorkGroup, &[ended], Expr::bool(true));
    let table = totals.in_workspace(b).volatile();
    b.when((ended + 1).equals(&count), |b| join_all(b, group, totals, &table, count));
}

/// Leaves the result of the whole launch for the host.
pub(super) fn deliver(b: &mut Builder, totals: &Totals) {
    totals.in_workspace(b).store(b, 0, &totals.parts);
    // The output buffer is the mapped one, unless the kernel prints.
    if b.target.has_ptx && !b.prints() && totals.parts.len() <= SLOT_WORDS / 2 {
        let slot = b.buffer(Parameter::Output).at(b.word(Word::Slot));
        look_back::publish(b, slot, &totals.parts);
    }
}

/// Adds the kernel function that joins partial results.
pub(super) fn last_function(b: &mut Builder, size: usize) -> usize {
    WorkGroup::function(b, "total", size, |b, group| {
        let (totals, count) = (Totals::of_kernel(b), b.param(Param::Groups).to(Scalar::U32));
        let table = totals.in_workspace(b);
        join_all(b, group, &totals, &table, count);
    })
}

fn join_all(b: &mut Builder, group: &mut WorkGroup, totals: &Totals, table: &Table, count: Expr) {
    totals.reset(b);
    b.count("other", (group.id, count, group.size), Unroll::By(2), |b, other| {
        totals.join(b, table.load(other))
    });
    group.reduce(b, Scope::WorkGroup, totals);
    b.when(group.id.equals(0), |b| deliver(b, totals));
}
