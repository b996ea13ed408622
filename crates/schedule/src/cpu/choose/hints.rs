//! Memory hints: which loads to prefetch, and which stores to send past the cache.
//!
//! Each launch turns them on only if its arrays are too large for the cache.

use granum_ir::{Element, Expr, LocalId, Stmt};
use granum_passes::analysis::{Affine, Definitions, LaneAccess, Place, input_accesses};
use granum_passes::loops::VectorLoop;

use super::widths;
use crate::context::Context;
use crate::cpu::tuning::CACHE_LINE;

#[derive(Default)]
pub(crate) struct Hints {
    pub prefetched: Vec<Element>,
    pub streamed: Vec<Element>,
    /// The store for whose sake single trips run until it starts a cache line.
    pub aligned: Option<Element>,
}

impl Hints {
    /// Prefetches the contiguous loads, and streams the contiguous stores to arrays that nothing
    /// reads.
    fn of(
        cx: &mut Context,
        body: &[Stmt],
        is_contiguous: impl Fn(&mut Context, &Element) -> bool,
    ) -> Self {
        let (all, mut hints) = (input_accesses(&cx.kernel, body), Self::default());
        for &(stmt, element) in all.iter().filter(|_| cx.target.shares_memory) {
            let is_read =
                all.iter().any(|other| other.0.is_load() && other.1.array == element.array);
            match is_contiguous(cx, element) && !stmt.is_atomic() {
                true if stmt.is_load() => hints.prefetched.push(element.clone()),
                true if !is_read && cx.kernel.layout.is_disjoint => {
                    hints.streamed.push(element.clone())
                }
                _ => {}
            }
        }
        hints
    }

    /// A scan's final pass waits for one addition after another, on data that is in cache.
    /// Meanwhile it asks for the inputs of the worker's next block.
    pub fn for_scan(cx: &mut Context, body: &[Stmt], index: LocalId) -> Self {
        let definitions = Definitions::of(&cx.kernel.exprs, body, &[]);
        let mut hints = Self::of(cx, body, |cx, element| {
            let place = Place::of(&mut cx.kernel, &definitions, element);
            matches!(place.indices[..], [only] if definitions.is_outer(&cx.kernel.exprs, only))
                && place.step(&cx.kernel, index) == Some(1)
                && body.iter().any(|stmt| stmt.element() == Some(element))
        });
        let uses =
            |array| granum_ir::statements(body).filter(|it| it.array() == Some(array)).count();
        hints.streamed.retain(|element| bytes(cx, element) >= 4 && uses(element.array) == 1);
        hints
    }

    pub fn for_lanes(cx: &mut Context, vector: &VectorLoop, is_narrowest: bool) -> Self {
        let body = &vector.body;
        // Beside a loop's work, main memory costs little either way.
        if granum_ir::contains(body, &Stmt::is_loop) {
            return Self::default();
        }
        let mut hints = Self::of(cx, body, |cx, it| {
            vector.uniformity.access(&cx.kernel, it) == LaneAccess::Contiguous
        });
        hints.streamed.retain(|it| {
            widths::is_light(cx, body, 3.0) && vector.lanes * bytes(cx, it) >= CACHE_LINE
        });
        // No bit of a result may depend on which trips get lanes, as that follows the address.
        if is_narrowest && vector.reductions.is_empty() && is_reproducible(cx, body) {
            hints.aligned = leading_store(body).cloned();
        }
        // Narrow elements keep a core busy for longer than memory takes to bring them.
        hints.prefetched.retain(|element| bytes(cx, element) >= 4);
        // The smaller cores fill their queue of loads unaided if they read several arrays at full
        // speed.
        let is_saturated = cx.target.vector_bytes < CACHE_LINE
            && hints.prefetched.iter().any(|load| load.array != hints.prefetched[0].array)
            && widths::is_light(cx, body, 1.0);
        hints.prefetched =
            if is_saturated { Vec::new() } else { leading_loads(cx, vector, hints.prefetched) };
        hints
    }
}

fn bytes(cx: &Context, element: &Element) -> usize {
    cx.kernel.element_bytes(element.array)
}

/// Whether a block gives the same bits in a lane as in scalar code.
pub(super) fn is_reproducible(cx: &Context, block: &[Stmt]) -> bool {
    let may_differ = |id| matches!(cx.kernel.exprs[id], Expr::Call(builtin, _) if !granum_emit::is_reproducible(builtin.row().name, cx.target));
    !cx.kernel.options.fastmath && !granum_ir::expressions(&cx.kernel.exprs, block).any(may_differ)
}

/// The first store of a body, if each trip makes it, and only once.
fn leading_store(body: &[Stmt]) -> Option<&Element> {
    let stores: Vec<_> = granum_ir::statements(body).filter_map(Stmt::written).collect();
    let first = *stores.first()?;
    (!stores[1..].contains(&first) && body.iter().any(|it| it.written() == Some(first)))
        .then_some(first)
}

/// Of each set of neighbours, as in a stencil, the one that reaches new memory first.
fn leading_loads(cx: &mut Context, vector: &VectorLoop, loads: Vec<Element>) -> Vec<Element> {
    let definitions =
        Definitions::of(&cx.kernel.exprs, &[&vector.invariants[..], &vector.body].concat(), &[]);
    let mut leaders: Vec<(Vec<Affine>, Element)> = Vec::new();
    for element in loads {
        let indices = Place::of(&mut cx.kernel, &definitions, &element).indices;
        let place: Vec<_> =
            indices.into_iter().map(|index| Affine::of(&cx.kernel.exprs, index)).collect();
        let is_neighbour = |(other, leader): &&mut (Vec<Affine>, Element)| {
            leader.array == element.array
                && other.iter().zip(&place).all(|(a, b)| {
                    a.terms == b.terms && (a.constant == b.constant || !a.terms.is_empty())
                })
        };
        let offsets =
            |place: &[Affine]| place.iter().map(|index| index.constant).collect::<Vec<_>>();
        match leaders.iter_mut().find(is_neighbour) {
            Some(leader) if offsets(&leader.0) < offsets(&place) => *leader = (place, element),
            Some(_) => {}
            None => leaders.push((place, element)),
        }
    }
    leaders.into_iter().map(|(_, element)| element).collect()
}
