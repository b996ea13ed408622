//! Joins the partial results of a launch's work-groups on the device, always in the same order.
//!
//! On NVIDIA's devices the group that ends last does it, and also posts the result to host memory,
//! where it arrives sooner than a copy could start. Elsewhere a last kernel of one group does it.

use granum_ir::Accumulator;

use super::crew::{Crew, Group};
use super::parts::{all_parts, join_words, store_words};
use super::{accumulator_locals, chain, group_size};
use crate::Schedule;
use crate::c::{Printer, Word, emit};
use crate::parameters::Param;
use crate::status::SLOT_WORDS;

/// Whether the kernel posts its result to `output`, at the place of its status slot.
pub(crate) fn posts_results(p: &Printer) -> bool {
    let parts = accumulator_locals(&p.kernel.accumulators).len();
    p.target.has_ptx
        && p.variant.schedule == Schedule::Gpu
        && !p.prints()
        && (1..=SLOT_WORDS / 2).contains(&parts)
}

/// Ends a kernel function whose work-items have each accumulated their own iterations.
pub(super) fn conclude(p: &mut Printer, group: &mut Group) {
    group.leave_partial_result(p);
    if !p.target.has_ptx || p.kernel.accumulators.is_empty() {
        return;
    }
    let fence = "asm volatile(\"membar.gl;\" ::: \"memory\");";
    emit!(p, "uint ended = 0;\nif (member == 0) {{");
    emit!(p, "{fence}\n{}\n{fence}\n}}", chain::count_group("ended"));
    group.broadcast(p, Crew::Group, &[("ended".to_owned(), granum_ir::Scalar::U32)], "true");
    emit!(p, "if (ended + 1 == get_num_groups(0)) {{");
    join_all(p, group, "(uint)get_num_groups(0)", "((volatile __global ulong *)workspace)");
    emit!(p, "}}");
}

/// Leaves the result of the whole launch for the host.
pub(super) fn deliver(p: &mut Printer, totals: &[Accumulator]) {
    store_words(p, totals, "workspace", "0");
    if posts_results(p) {
        let (parts, slot) = (all_parts(p, totals), p.word(Word::Slot));
        chain::post(p, &parts, &format!("output + {slot}"));
    }
}

pub(super) fn last_kernel(p: &mut Printer) -> Group {
    let (mut group, count) = (Group::begin(p, group_size(p.target)), p.param(Param::Groups));
    join_all(p, &mut group, &format!("(uint){count}"), "workspace");
    group.end(p, "total");
    group
}

fn join_all(p: &mut Printer, group: &mut Group, count: &str, memory: &str) {
    let accumulators = p.kernel.accumulators.clone();
    accumulators.iter().for_each(|accumulator| p.reset(accumulator));
    emit!(p, "#pragma unroll 2");
    emit!(p, "for (uint other = member; other < {count}; other += {}) {{", group.size);
    join_words(p, &accumulators, memory, "other");
    emit!(p, "}}");
    accumulators.iter().for_each(|accumulator| group.reduce(p, Crew::Group, accumulator));
    emit!(p, "if (member == 0) {{");
    deliver(p, &accumulators);
    emit!(p, "}}");
}
