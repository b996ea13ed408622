//! How the work-groups of a scan in one pass learn the total of those before them.
//!
//! Totals form a tree with a work-group's size as its base. Each group posts its own, and the last
//! of each family posts the family's. A group then joins the posts that the digits of its number
//! select, so the order of a float sum never depends on which group was first.
//!
//! Groups are numbered by an atomic counter as they start, and wait only for lower numbers. So
//! each waits for groups that are running, in whatever order the device starts them. A post is a
//! word for each half of each part, marked above those 32 bits, and so needs no fence.

use granum_ir::Accumulator;

use super::crew::{BARRIER, Crew, Group};
use super::parts::{Part, all_parts, names, parts, twin};
use crate::c::{Printer, emit};
use crate::parameters::Param;
use crate::status::TICKET;

const POSTS: &str = "\
HELPER void post(volatile __global ulong *halves, ulong word) {
halves[0] = 1UL << 32 | (uint)word;
halves[1] = 1UL << 32 | word >> 32;
}

HELPER ulong await_post(volatile __global ulong *halves) {
for (;;) {
const ulong low = halves[0], high = halves[1];
if ((low & high) >> 32) return high << 32 | (uint)low;
}
}";

/// The words of workspace for the result, and after it the posts.
pub(super) fn words(groups: u64, base: u64, parts: usize) -> usize {
    let levels = std::iter::successors(Some(groups), |&count| (count > 1).then_some(count / base));
    parts * (1 + 2 * levels.sum::<u64>() as usize)
}

/// A kernel that removes all posts.
pub(super) fn clear(p: &mut Printer, size: usize) {
    let (group, count) = (Group::begin(p, size), p.param(Param::WorkspaceWords));
    emit!(
        p,
        "for (uint word = get_global_id(0); word < (uint){count}; word += get_global_size(0)) {{"
    );
    emit!(p, "workspace[word] = 0;\n}}");
    group.end(p, "clear");
}

/// Declares `tile`, the number of work-groups that started before this one.
pub(super) fn take_tile(p: &mut Printer) {
    emit!(p, "local uint taken;\nif (member == 0) {{\nuint earlier;");
    emit!(
        p,
        "{}\ntaken = earlier;\n}}\n{BARRIER}\nconst uint tile = taken;",
        count_group("earlier")
    );
}

/// C that counts a work-group, and sets the variable `earlier` to the count before. The count wraps
/// to zero with the last group, which leaves the status slot clean.
pub(super) fn count_group(earlier: &str) -> String {
    format!(
        "asm volatile(\"atom.global.inc.u32 %0, [%1], %2;\" : \"=r\"({earlier}) \
         : \"l\"(status + {TICKET}), \"r\"((uint)get_num_groups(0) - 1) : \"memory\");"
    )
}

pub(super) fn post(p: &mut Printer, values: &[Part], address: &str) {
    p.define("post", || POSTS.to_owned());
    for (at, (name, ty)) in values.iter().enumerate() {
        emit!(p, "post({address} + {}, {});", 2 * at, Printer::to_word(name, *ty));
    }
}

/// Given the group's `totals` in every member, gives those of all groups before it.
pub(super) fn look_back(
    p: &mut Printer,
    group: &mut Group,
    totals: &[Accumulator],
) -> Vec<Accumulator> {
    let (base, row) = (group.size, 2 * all_parts(p, totals).len());
    let before: Vec<_> = totals.iter().map(|total| twin(p, total, "before")).collect();
    emit!(p, "__global ulong *posts = workspace + {};\nbool is_youngest = true;", row / 2);
    emit!(p, "for (uint own = tile, count = get_num_groups(0);; own /= {base}) {{");
    emit!(p, "if (is_youngest) {{");
    let family: Vec<_> = totals.iter().map(|total| twin(p, total, "family")).collect();
    emit!(p, "if (count < get_num_groups(0)) {{");
    join_each(p, &family, &before);
    family.iter().for_each(|total| group.reduce(p, Crew::Group, total));
    emit!(p, "}}\nif (member == 0) {{");
    join_each(p, &family, totals);
    let values = all_parts(p, &family);
    post(p, &values, &format!("posts + own * {row}"));
    emit!(p, "}}\n}}\nif (member < own % {base}) {{");
    let mut at = 0..;
    for total in &before {
        let awaited = parts(p, total).into_iter().zip(&mut at).map(|((_, ty), at)| {
            let post = format!("posts + (own - own % {base} + member) * {row} + {}", 2 * at);
            Printer::from_word(&format!("await_post({post})"), ty)
        });
        p.join(total, &awaited.collect::<Vec<_>>());
    }
    emit!(p, "}}\nis_youngest &= own % {base} == {};", base - 1);
    emit!(p, "if (own < {base} && !is_youngest) break;");
    emit!(p, "posts += count * {row};\ncount /= {base};\n}}");
    before.iter().for_each(|total| group.reduce(p, Crew::Group, total));
    before
}

pub(super) fn join_each(p: &mut Printer, into: &[Accumulator], from: &[Accumulator]) {
    for (total, other) in into.iter().zip(from) {
        let other = names(&parts(p, other));
        p.join(total, &other);
    }
}
