//! A gather for elements that every iteration reads, as in all-pairs sums and matrix products. On a
//! GPU, their atomics would all wait for each other.
//!
//! The counters in the subscripts become the range of a launch of its own, and the launch's other
//! indices become loops inside it.
//!
//! ```text
//! parallel i in range(n):                     parallel j in range(m):
//!     for j in range(m):               =>         for i in range(n):
//!         atomic d_x@[j] += f(i, j)                   d_x@[j] += f(i, j)
//! ```

use granum_ir::{Block, LocalId, Nested, NestedAxis, Stmt, StmtKind, contains, exposed_locals};
use granum_passes::analysis::assigned_locals;
use granum_passes::edit;

use super::gather::part_for;
use super::sites::Site;
use crate::analysis::Subscript;
use crate::boundary::Boundary;
use crate::build::Builder;

fn lines(site: &Site) -> Vec<Subscript> {
    site.subscripts.iter().copied().filter(|it| it.as_fixed().is_none()).collect()
}

/// Whether two sites can share a launch, in which no two iterations add to one element.
pub fn go_together(first: &Site, second: &Site) -> bool {
    let counters = |site: &Site| Vec::from_iter(site.loops.iter().flatten().map(|it| it.index));
    let places =
        |site: &Site| Vec::from_iter(site.subscripts.iter().map(|it| it.as_fixed().is_some()));
    lines(first) == lines(second)
        && counters(first) == counters(second)
        && places(first) == places(second)
}

/// What one trip of the loops around some sites does for them, if it needs no other trip or loop.
fn trip(b: &mut Builder, boundary: &Boundary, launch: &Nested, sites: &[&Site]) -> Option<Block> {
    let (first, mut body) = (sites[0], part_for(b, boundary, launch, sites));
    let is_own = |it: &Option<NestedAxis>| it.is_some_and(|it| first.moves_with(it.index));
    (first.loops.iter().all(is_own) && !first.subscripts.contains(&Subscript::Other))
        .then_some(())?;
    let counters = Vec::from_iter(first.loops.iter().flatten().map(|axis| axis.index));
    edit::replace_each(&mut body, &mut |stmt, out| match stmt.kind {
        StmtKind::For { counter, body, .. }
            if counters.contains(&counter) && !carries(b, &body) =>
        {
            out.extend(body);
        }
        _ => out.push(stmt),
    });
    (!contains(&body, &Stmt::is_loop)).then_some(body)
}

/// Whether a loop's body may read what an earlier trip assigned.
fn carries(b: &Builder, body: &[Stmt]) -> bool {
    let assigned = assigned_locals(body);
    exposed_locals(&b.kernel, body).iter().any(|local| assigned.contains(local))
}

pub fn is_possible(b: &mut Builder, boundary: &Boundary, launch: &Nested, site: &Site) -> bool {
    let rank = launch.axes.len() + site.loops.len();
    rank <= granum_ir::MAX_RANK
        && !lines(site).is_empty()
        && trip(b, boundary, launch, &[site]).is_some()
}

/// The launch that does the additions of sites that [go together](go_together).
pub fn interchange(
    b: &mut Builder,
    boundary: &Boundary,
    launch: &Nested,
    sites: &[&Site],
) -> Block {
    let mut body =
        trip(b, boundary, launch, sites).expect("what is possible for each site is for all");
    edit::replace_each(&mut body, &mut |stmt, out| match stmt.kind {
        StmtKind::Atomic { element, value, .. } => b.add_to(element, value, out),
        _ => out.push(stmt),
    });
    let all = launch.axes.iter().chain(sites[0].loops.iter().flatten());
    let (mut axes, inner): (Vec<NestedAxis>, Vec<_>) =
        all.partition(|it| sites[0].moves_with(it.index));
    // Neighbouring work-items should add to neighbouring elements.
    let place = |index: LocalId| {
        sites[0]
            .subscripts
            .iter()
            .position(|it| matches!(*it, Subscript::Line { counter, .. } if counter == index))
    };
    axes.sort_by_key(|axis| place(axis.index));
    for axis in inner.into_iter().rev() {
        body = vec![b.range(axis.index, axis.begin, axis.end, body)];
    }
    let mut out = vec![b.nested(Nested {
        axes,
        accumulators: Vec::new(),
        body,
        level: launch.level,
        final_pass: None,
    })];
    b.isolate(&mut out);
    out
}
