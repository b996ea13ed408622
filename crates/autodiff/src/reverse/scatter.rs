//! Takes the atomics out of a reversed launch. The adjoint of a load adds to an element that other
//! iterations may add to as well. What is done about that depends on the subscripts:
//!
//! | Loads | Their adjoints |
//! |---|---|
//! | `x[i]` alone | Plain additions, since each iteration has its own elements |
//! | `x[0]` | A sum over the iterations, added afterwards |
//! | `x[i - 1]` and `x[i + 1]` | A [gather](super::gather), after any edges that wrap round are [peeled](super::peel) |
//! | `x[j]` in an inner loop | An [interchange](super::interchange), or on a CPU mostly [private copies](super::privatise) |
//! | `x[k]` for `k` in a range of the iteration's own | Plain additions, if an [inspector](super::inspect) agrees |
//! | `x[index[i]]` | On a CPU, private copies; on a GPU, atomics |
//!
//! Some of that holds only if no index is negative and no array is broadcast. Those premises are
//! tested when the program runs, and a version with all its atomics runs if they fail.

use granum_ir::{Accumulator, BinaryOp, Block, ExprId, Launching, Level, Nested, Stmt, StmtKind};
use granum_passes::edit;
use granum_passes::program::stretch_condition;

use super::inspect::Stretch;
use super::sites::{self, Group, MayAlias, Site, Use};
use super::{gather, interchange, peel, privatise};
use crate::analysis::{Subscript, Subscripts, has_distinct_elements};
use crate::boundary::Boundary;
use crate::build::{Builder, sorted};
use crate::cleanup::slice;
use crate::shadows::Shadows;

pub struct Scatter<'a> {
    pub boundary: &'a Boundary,
    pub shadows: &'a Shadows,
    /// For the addresses of two shadows.
    pub may_alias: MayAlias<'a>,
    pub is_on_gpu: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Plain,
    Summed,
    Gathered,
    Interchanged,
    Private,
    Atomic,
}

impl Scatter<'_> {
    /// The code that stands for a launch, and leaves the same accumulators.
    pub fn avoid_atomics(&self, b: &mut Builder, mut fast: Nested) -> Block {
        let (mut slow, mut out) = (fast.clone(), Block::new());
        let mut premises = assume_usual(b, &mut fast);
        let (mut groups, mut ways) = self.choose(b, &mut fast);
        // Peeling would change which of two iterations that store in one element comes last.
        let has_order = |group: &Group| {
            group.sites.iter().any(|it| it.kind == Use::Take && it.motions.is_none())
        };
        let has_edges = ways.iter().flatten().any(|way| matches!(way, Way::Private | Way::Atomic))
            && !groups.iter().any(has_order)
            && peel::keep_interior(b, &mut fast, &mut out);
        if has_edges {
            assume_usual(b, &mut fast);
            (groups, ways) = self.choose(b, &mut fast);
        }
        let interior = fast.axes.clone();
        // Rows that a CPU's threads take whole have more elements to themselves.
        if fast.axes.len() > 1 && ways.iter().flatten().any(|&way| way == Way::Private) {
            for axis in fast.axes.split_off(1).into_iter().rev() {
                fast.body = vec![b.range(axis.index, axis.begin, axis.end, fast.body)];
            }
            (groups, ways) = self.choose(b, &mut fast);
        }
        for stretch in groups.iter().filter_map(|group| group.stretch.as_ref()) {
            premises.push(stretch.inspect(b, fast.axes[0], &mut out));
        }
        let then = self.carry_out(b, fast, &groups, &ways, &mut premises);

        let (condition, sums) =
            (b.all(sorted(premises)), granum_ir::accumulator_locals(&slow.accumulators));
        if b.as_int(condition) == Some(1) && !has_edges {
            return [out, then].concat();
        }
        let condition = b.name("is_usual", condition, &mut out);
        let otherwise = if has_edges {
            sums.iter().map(|&sum| b.clear(sum)).collect()
        } else {
            slow.level = Level::Launch(Launching::RareStatement);
            descend(b, &mut slow);
            let twin = b.twin(&slow);
            vec![b.nested(twin)]
        };
        out.push(StmtKind::If { condition, then, otherwise }.at(b.span));
        if has_edges {
            out.extend(peel::run_edges(b, slow, (&interior, condition), &sums));
        }
        out
    }

    fn choose(&self, b: &mut Builder, launch: &mut Nested) -> (Vec<Group>, Vec<Vec<Way>>) {
        let mut groups = sites::groups(b, launch, self.shadows, self.may_alias);
        for group in &mut groups {
            // Subscripts that can be described need no inspector.
            if group
                .sites
                .iter()
                .all(|site| site.subscripts.contains(&Subscript::Other) && site.motions.is_none())
            {
                group.stretch = Stretch::of(b, self.boundary, launch, group);
            }
        }
        let can_gather = gather::is_possible(launch, &groups);
        let mut ways = Vec::from_iter(groups.iter().map(|group| self.ways(group, can_gather)));
        for (group, ways) in groups.iter().zip(&mut ways) {
            let shared =
                || group.sites.iter().zip(&*ways).filter(|it| *it.1 == Way::Private).map(|it| it.0);
            // A GPU has too many threads for a copy each, and a CPU's lanes load a column slowly.
            if !shared().any(|site| self.is_on_gpu || site.walks_column()) {
                continue;
            }
            let is_possible = |site| interchange::is_possible(b, self.boundary, launch, site);
            let is_interchanged = can_gather && group.is_alone && shared().all(is_possible);
            for way in ways {
                match *way {
                    Way::Private if is_interchanged => *way = Way::Interchanged,
                    Way::Private | Way::Plain if !is_interchanged && self.is_on_gpu => {
                        *way = Way::Atomic
                    }
                    _ => {}
                }
            }
        }
        (groups, ways)
    }

    fn ways(&self, group: &Group, can_gather: bool) -> Vec<Way> {
        let is_summed = |site: &Site| !group.is_read && site.fixed().is_some();
        let rest = Vec::from_iter(group.sites.iter().filter(|site| !is_summed(site)));
        let owner = rest.iter().find_map(|site| site.motions.as_ref()).filter(|_| group.is_alone);
        let is_owned = |site: &Site| owner.is_some() && site.motions.as_ref() == owner;
        let are_all_owned = rest.iter().all(|site| is_owned(site));
        let is_stencil =
            can_gather && group.is_alone && !group.is_read && gather::is_stencil(&rest);
        let has_room = group.sites[0].subscripts.len() < granum_ir::MAX_RANK;
        let way = |site: &Site| match site.kind {
            _ if group.stretch.is_some() => Way::Plain,
            Use::Read => Way::Plain,
            // No other iteration uses an element that this one stores, unless it stores the same.
            Use::Take if site.motions.is_some() => Way::Plain,
            Use::Take => Way::Atomic,
            Use::Add if is_summed(site) => Way::Summed,
            Use::Add if are_all_owned => Way::Plain,
            Use::Add if is_stencil => Way::Gathered,
            Use::Add if group.is_read || !has_room => Way::Atomic,
            Use::Add if is_owned(site) => Way::Plain,
            Use::Add => Way::Private,
        };
        group.sites.iter().map(way).collect()
    }

    fn carry_out(
        &self,
        b: &mut Builder,
        mut launch: Nested,
        groups: &[Group],
        ways: &[Vec<Way>],
        premises: &mut Vec<ExprId>,
    ) -> Block {
        let (mut out, mut after, mut all) = (Block::new(), Block::new(), Vec::new());
        for (group, ways) in groups.iter().zip(ways) {
            let sites = || group.sites.iter().zip(ways.iter().copied());
            let gathered =
                Vec::from_iter(sites().filter(|it| it.1 == Way::Gathered).map(|it| it.0));
            if !gathered.is_empty() {
                out.push(gather::gather(b, self.boundary, &launch, &gathered, premises));
            }
            all.extend(sites());
            premises.extend(&group.premises);
        }
        let mut rest =
            Vec::from_iter(all.iter().filter(|it| it.1 == Way::Interchanged).map(|it| it.0));
        while let Some(&first) = rest.first() {
            let sites =
                Vec::from_iter(rest.extract_if(.., |site| interchange::go_together(first, site)));
            out.extend(interchange::interchange(b, self.boundary, &launch, &sites));
        }
        let has_gathers = !out.is_empty();
        for &(site, way) in &all {
            let is_trusted = matches!(way, Way::Plain | Way::Gathered | Way::Interchanged)
                && site.kind != Use::Read;
            if is_trusted || has_gathers && site.kind == Use::Take {
                premises.extend(site.premises(b));
            } else if way == Way::Private {
                premises.push(has_distinct_elements(b, &site.descriptor));
            }
        }
        edit::replace_each(&mut launch.body, &mut |stmt, out| {
            let found = all.iter().find(|it| it.0.is(&stmt));
            let (Some(&(site, way)), StmtKind::Atomic { element, value, old, .. }) =
                (found, stmt.kind.clone())
            else {
                return out.push(stmt);
            };
            match (way, old) {
                (Way::Plain, Some(local)) => {
                    let load = StmtKind::Load { local, element: element.clone() }.at(stmt.span);
                    out.extend([load, b.store(element, value)]);
                }
                (Way::Plain, None) => b.add_to(element, value, out),
                (Way::Summed, _) => {
                    let (ty, mut then) = (b.ty(value), Block::new());
                    let sum = b.variable("sum", ty);
                    launch.accumulators.push(Accumulator::sum(sum));
                    out.push(b.increase(sum, value));
                    // The element may be out of range if no iteration reached it.
                    let (total, at) = (b.read(sum), site.fixed().unwrap_or_default());
                    b.add_to(site.descriptor.element(element.array, &at), total, &mut then);
                    let is_reached = b.with(BinaryOp::Ne, total, 0);
                    after.push(b.when(is_reached, then));
                }
                (Way::Gathered | Way::Interchanged, _) => {}
                (Way::Private | Way::Atomic, _) => out.push(stmt),
            }
        });
        let sums = granum_ir::accumulator_locals(&launch.accumulators);
        let is_result = |stmt: &Stmt| {
            stmt.assigned().iter().any(|it| sums.contains(it))
                || all.iter().any(|it| it.0.is(stmt) && stmt.written().is_some())
        };
        slice(b, self.boundary, &mut launch.body, &is_result);
        if all.iter().any(|&(site, way)| site.kind == Use::Take && way == Way::Atomic) {
            descend(b, &mut launch);
        }
        let private = Vec::from_iter(all.iter().filter(|it| it.1 == Way::Private).map(|it| it.0));
        match private.is_empty() {
            true => out.push(b.nested(launch)),
            false => out.extend(privatise::privatise(b, launch, &private)),
        }
        out.extend(after);
        out
    }
}

/// Rewrites a launch for the case that broadcasting stretches no array, and gives the tests of that.
/// Indices that cannot be negative become plain positions.
fn assume_usual(b: &mut Builder, launch: &mut Nested) -> Vec<ExprId> {
    let whole = b.nested(launch.clone());
    let (subscripts, mut premises) = (Subscripts::of(b, &whole), Vec::new());
    edit::rewrite(&mut b.kernel, &mut launch.body, &mut |exprs, id| {
        let Some(condition) = stretch_condition(exprs, id)
            .filter(|&it| subscripts.is_outer(exprs, it) && !subscripts.is_outer(exprs, id))
        else {
            return id;
        };
        premises.push(condition);
        exprs[id].operands()[1]
    });
    granum_ir::walk_mut(&mut launch.body, &mut |stmt| {
        if let StmtKind::Index { local, index, failure: None, .. } = stmt.kind
            && let position = b.read(local)
            && let Subscript::Line { premise, .. } = subscripts.classify(b, position)
            && b.as_int(premise) == Some(1)
        {
            stmt.kind = StmtKind::Assign { local, value: index };
        }
    });
    premises
}

/// Turns the order of the iterations round. If a small launch stores twice in one element, the later
/// iteration wins, and so must be the one that takes the adjoint.
fn descend(b: &mut Builder, launch: &mut Nested) {
    for axis in &mut launch.axes {
        let own = b.kernel.copy_local(axis.index);
        let (index, position, last) =
            (std::mem::replace(&mut axis.index, own), b.read(own), b.plus(axis.end, -1));
        let done = b.sub(position, axis.begin);
        let mirrored = b.sub(last, done);
        launch.body.insert(0, b.assign(index, mirrored));
    }
}
