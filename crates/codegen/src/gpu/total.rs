//! A last kernel, of one work-group, that joins a launch's partial results into the first.

use super::crew::Group;
use super::group_size;
use super::parts::join_words;
use crate::c::{Printer, emit};

pub(super) fn generate(p: &mut Printer) -> Group {
    let mut group = Group::begin(p, group_size(p.target));
    let (accumulators, count) = (p.kernel.accumulators.clone(), p.named("groups"));
    accumulators.iter().for_each(|accumulator| p.reset(accumulator));
    emit!(p, "#pragma unroll 4");
    emit!(p, "for (uint other = member; other < (uint){count}; other += {}) {{", group.size);
    join_words(p, &accumulators, "workspace", "other");
    emit!(p, "}}");
    group.leave_partial_result(p);
    group.end(p, "total");
    group
}
