//! The adjoint of a stencil as a gather. A launch of its own visits each element of the shadow, and
//! works out what each neighbouring iteration would have added there.
//!
//! ```text
//! parallel i in range(1, n - 1):          parallel p in range(0, n):
//!     atomic d_u@[i - 1] += f(i)    =>        if 1 <= p + 1 < n - 1: sum += f(p + 1)
//!     atomic d_u@[i + 1] += g(i)              if 1 <= p - 1 < n - 1: sum += g(p - 1)
//!                                             d_u@[p] += sum
//! ```
//!
//! It runs before the rest of the reversed launch, which clears the adjoints that it reads.

use granum_ir::{
    AtomicOp, BinaryOp, Block, Descriptor, ExprId, Nested, NestedAxis, Scalar, Stmt, StmtKind,
};
use granum_passes::edit;

use super::sites::{Group, Motion, Site, Use};
use crate::boundary::Boundary;
use crate::build::Builder;
use crate::cleanup::slice;

/// How much longer than twice the launch's range the gather's may be.
const MARGIN: i64 = 64;

/// Whether the sites differ only in their offsets.
pub fn is_stencil(sites: &[&Site]) -> bool {
    let axes = |site: &Site| {
        let motions = site.motions.as_ref().filter(|it| it.iter().all(|it| it.slope == 1))?;
        Some(Vec::from_iter(motions.iter().map(|motion| motion.axis)))
    };
    sites.iter().all(|site| axes(site).is_some() && axes(site) == axes(sites[0]))
}

/// Whether each adjoint that an iteration reads is still as it was before the launch, so that the
/// parts of an iteration can run apart.
pub fn is_possible(launch: &Nested, groups: &[Group]) -> bool {
    let is_fit = |group: &Group| {
        let first = &group.sites[0];
        let is_own = |site: &Site| {
            site.motions.is_some()
                && site.subscripts == first.subscripts
                && site.loops.iter().all(|it| it.is_some_and(|it| site.moves_with(it.index)))
        };
        let only_reads = group.sites.iter().all(|site| site.kind == Use::Read);
        group.is_alone
            && (only_reads
                || group.sites.iter().all(is_own) && reads_first(&launch.body, group, &mut false))
    };
    let is_site = |stmt: &Stmt| groups.iter().flat_map(|it| &it.sites).any(|site| site.is(stmt));
    // An iteration with a tape or other memory of its own would cost too much to repeat.
    let has_memory = |stmt: &Stmt| stmt.written().is_some() && !is_site(stmt);
    !granum_ir::contains(&launch.body, &has_memory)
        && groups.iter().filter(|it| it.is_read).all(is_fit)
}

/// Whether no path reads a group's element after it has changed it.
fn reads_first(block: &[Stmt], group: &Group, is_changed: &mut bool) -> bool {
    block.iter().all(|stmt| {
        let before = *is_changed;
        if let Some(site) = group.sites.iter().find(|site| site.is(stmt)) {
            *is_changed |= site.kind != Use::Read;
            return site.kind == Use::Add || !before;
        }
        stmt.blocks().into_iter().all(|inner| {
            let mut after = before;
            let holds = reads_first(inner, group, &mut after);
            *is_changed |= after;
            holds
        })
    })
}

/// The launch that does the additions of a [stencil](is_stencil).
pub fn gather(
    b: &mut Builder,
    boundary: &Boundary,
    launch: &Nested,
    sites: &[&Site],
    premises: &mut Vec<ExprId>,
) -> Stmt {
    let motions = |site: &Site| site.motions.clone().unwrap_or_default();
    let mut axes = Vec::new();
    for (position, own) in launch.axes.iter().enumerate() {
        let offsets = || sites.iter().map(|site| motions(site)[position].offset);
        let [least, most] = [BinaryOp::Min, BinaryOp::Max]
            .map(|op| offsets().reduce(|x, y| b.binary(op, x, y)).unwrap_or(own.begin));
        let (length, spread) = (b.length(own.begin, own.end), b.sub(most, least));
        let allowed = b.plus(length, MARGIN);
        premises.extend(
            b.as_int(spread).is_none_or(|it| it > MARGIN.into()).then(|| b.le(spread, allowed)),
        );
        let (begin, end) = (b.add(own.begin, least), b.add(own.end, most));
        let index = b.kernel.add_local("p", Scalar::I64);
        axes.push(NestedAxis { index, begin, end });
    }
    let target = Vec::from_iter(axes.iter().map(|axis| b.read(axis.index)));

    // Sites with one element share a sum. Those in a loop get a loop each, which can be vectorised.
    let (mut body, mut after, mut sums, mut rest) =
        (Block::new(), Block::new(), Vec::new(), sites.to_vec());
    while let Some(&first) = rest.first() {
        let is_fellow = |site: &mut &Site| {
            site.motions == first.motions
                && (site.loops.is_empty() && first.loops.is_empty() || site.is(&first.stmt))
        };
        let fellows = Vec::from_iter(rest.extract_if(.., is_fellow));
        let mut part = neighbour(b, boundary, launch, &fellows, &target);
        edit::replace_each(&mut part, &mut |stmt, out| {
            let (StmtKind::Atomic { element, value, .. }, Some(site)) =
                (stmt.kind.clone(), fellows.iter().find(|site| site.is(&stmt)))
            else {
                return out.push(stmt);
            };
            let mut at = Descriptor::of(&element).1.to_vec();
            let mut fixed = Vec::from_iter(site.subscripts.iter().map(|it| it.as_fixed()));
            for (Motion { axis, .. }, &position) in motions(site).into_iter().zip(&target) {
                (at[axis], fixed[axis]) = (position, Some(position));
            }
            let Some(at) = fixed.into_iter().collect::<Option<Vec<_>>>() else {
                return b.add_to(site.descriptor.element(element.array, &at), value, out);
            };
            let known = sums.iter().find(|it: &&(Vec<ExprId>, _)| it.0 == at).map(|it| it.1);
            let sum = known.unwrap_or_else(|| {
                let (ty, mut then) = (b.ty(value), Block::new());
                let sum = b.variable("sum", ty);
                let total = b.read(sum);
                b.add_to(site.descriptor.element(element.array, &at), total, &mut then);
                // The element may be out of range if no iteration reached it.
                let is_reached = b.with(BinaryOp::Ne, total, 0);
                after.push(b.when(is_reached, then));
                sums.push((at, sum));
                sum
            });
            out.push(b.increase(sum, value));
        });
        body.extend(part);
    }
    body.splice(..0, sums.into_iter().map(|(_, sum)| b.clear(sum)));
    body.extend(after);
    b.nested(Nested { axes, accumulators: Vec::new(), body, level: launch.level, final_pass: None })
}

/// As much of an iteration as some sites need. It changes nothing else.
pub fn part_for(b: &Builder, boundary: &Boundary, launch: &Nested, sites: &[&Site]) -> Block {
    let (is_wanted, mut body) =
        (|stmt: &Stmt| sites.iter().any(|site| site.is(stmt)), launch.body.clone());
    edit::replace_each(&mut body, &mut |stmt, out| match stmt.kind {
        StmtKind::Atomic { op: AtomicOp::Exchange, element, old: Some(local), .. } => {
            out.push(StmtKind::Load { local, element }.at(stmt.span));
        }
        StmtKind::Atomic { .. } if !is_wanted(&stmt) => {}
        _ => out.push(stmt),
    });
    slice(b, boundary, &mut body, &is_wanted);
    body
}

/// The [part](part_for) of the iteration that reaches `target` through some sites, if there is one.
fn neighbour(
    b: &mut Builder,
    boundary: &Boundary,
    launch: &Nested,
    sites: &[&Site],
    target: &[ExprId],
) -> Block {
    let body = part_for(b, boundary, launch, sites);
    let (mut out, mut tests) = (Block::new(), Vec::new());
    for ((axis, motion), &position) in
        launch.axes.iter().zip(sites[0].motions.iter().flatten()).zip(target)
    {
        let (value, index) = (b.sub(position, motion.offset), b.read(axis.index));
        out.push(b.assign(axis.index, value));
        tests.extend([b.le(axis.begin, index), b.lt(index, axis.end)]);
    }
    let exists = b.all(tests);
    out.push(b.when(exists, body));
    b.isolate(&mut out);
    out
}
