//! Traffic to main memory: asking for inputs early, and sending outputs past the cache.

use granum_ir::{Element, Stmt, StmtKind, Storage};
use granum_passes::{Affine, Definitions, LaneLoop, Place};

use super::{Access, Vector};
use crate::c::{CType, Printer, emit};
use crate::cpu::widths;
use crate::parameters::Param;

pub(in crate::cpu) const CACHE_LINE: usize = 64;
/// How far ahead of a load to ask for memory, on cores with 512-bit vectors and on others.
/// A prefetch cannot fault.
const PREFETCH_BYTES: [usize; 2] = [4096, 1024];
/// The size and alignment of a store that passes the cache.
const PIECE_BYTES: usize = 16;

/// Which of a loop's accesses get special treatment.
#[derive(Default)]
pub(super) struct Traffic {
    prefetched: Vec<Element>,
    streamed: Vec<Element>,
    /// The store for whose sake single trips run until it starts a cache line.
    aligned: Option<Element>,
    /// The C variable that says whether this row streams.
    flag: String,
}

impl Traffic {
    pub fn declare(
        p: &mut Printer,
        plan: &LaneLoop,
        is_range: bool,
        stop: &str,
        is_narrowest: bool,
    ) -> Self {
        // Beside a loop's work, main memory costs little either way.
        if !is_range || !p.target.shares_memory || granum_ir::contains(&plan.body, &Stmt::is_loop) {
            return Self::default();
        }
        let mut all = Vec::new();
        granum_ir::walk(&plan.body, &mut |stmt| all.push(stmt));
        let is_run = |element: &&Element| {
            matches!(p.kernel.arrays[element.array].storage, Storage::Input(_))
                && Access::of(p, plan, element) == Access::Contiguous
        };
        let bytes = |element: &Element| p.kernel.arrays[element.array].element.bytes();
        let loads = all.iter().copied().filter_map(loaded);
        let can_stream = !p.variant.overlapping && widths::is_light(p, &plan.body, 3.0);
        let streams = |element: &&Element| {
            can_stream
                && plan.lanes * bytes(element) >= CACHE_LINE
                && loads.clone().all(|other| other.array != element.array)
        };
        let stores = all.iter().filter_map(|stmt| stmt.written());
        let streamed: Vec<_> = stores.filter(is_run).filter(streams).cloned().collect();
        // No bit of a result may depend on which trips get lanes, as that follows the address.
        let can_align = is_narrowest && plan.reductions.is_empty() && p.is_steady(&plan.body);
        let aligned = leading_store(&plan.body, &all).filter(|_| can_align).cloned();
        // Narrow elements keep a core busy for longer than memory takes to bring them.
        let loads: Vec<_> = loads.filter(is_run).filter(|element| bytes(element) >= 4).collect();

        let size = streamed.first().map(bytes);
        let flag = p.fresh("streams");
        if let Some(size) = size {
            let (counter, least) = (p.local_name(plan.counter), p.param(Param::LeastStreamed));
            emit!(
                p,
                "const bool {flag} = {} && {stop} - {counter} >= {least} / {size};",
                p.param(Param::Streams)
            );
        }
        // The smaller cores fill their queue of loads unaided if they read several arrays at full speed.
        let is_saturated = !is_wide_core(p)
            && loads.iter().any(|load| load.array != loads[0].array)
            && widths::is_light(p, &plan.body, 1.0);
        let prefetched = if is_saturated { Vec::new() } else { leading_loads(p, plan, &loads) };
        Self { prefetched, streamed, aligned, flag }
    }

    /// The C condition that this row's stores pass the cache, if any can.
    pub fn streams(&self) -> Option<&str> {
        (!self.streamed.is_empty()).then_some(&self.flag)
    }
}

fn is_wide_core(p: &Printer) -> bool {
    p.target.vector_bytes >= CACHE_LINE
}

fn loaded(stmt: &Stmt) -> Option<&Element> {
    stmt.element().filter(|_| matches!(stmt.kind, StmtKind::Load { .. }))
}

/// The first store among `all` the statements of a body, if each trip makes it, and only once.
fn leading_store<'a>(body: &[Stmt], all: &[&'a Stmt]) -> Option<&'a Element> {
    let first = all.iter().find_map(|stmt| stmt.written())?;
    let is_first = |stmt: &Stmt| stmt.written() == Some(first);
    (all.iter().filter(|stmt| is_first(stmt)).count() == 1 && body.iter().any(is_first))
        .then_some(first)
}

/// Of each set of neighbours, as in a stencil, the one that reaches new memory first.
fn leading_loads(p: &mut Printer, plan: &LaneLoop, loads: &[&Element]) -> Vec<Element> {
    let definitions = Definitions::of(&[&plan.invariants[..], &plan.body].concat(), &[]);
    let mut leaders: Vec<(Vec<Affine>, &Element)> = Vec::new();
    for &element in loads {
        let exprs = &mut p.kernel.exprs;
        let indices = Place::of(exprs, &definitions, element).indices;
        let place: Vec<_> = indices.into_iter().map(|index| Affine::of(exprs, index)).collect();
        let is_neighbour = |(other, leader): &&mut (Vec<Affine>, &Element)| {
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
    leaders.into_iter().map(|(_, element)| element.clone()).collect()
}

impl Vector<'_> {
    /// One core alone keeps too few loads in flight to draw the memory's full speed.
    pub(super) fn prefetch(&self, p: &mut Printer, element: &Element) {
        if self.traffic.prefetched.contains(element) {
            let (ty, place) = (self.stored_type(p, element), p.place(element));
            emit!(p, "if ({}) {{", p.param(Param::Prefetches));
            for line in (0..ty.lanes * ty.scalar.bytes()).step_by(CACHE_LINE) {
                emit!(
                    p,
                    "__builtin_prefetch((const void *)((ulong)&{place} + {}));",
                    PREFETCH_BYTES[usize::from(!is_wide_core(p))] + line
                );
            }
            emit!(p, "}}");
        }
    }

    /// A large output that nothing reads goes past the cache, which saves fetching it first.
    pub(super) fn store_run(&self, p: &mut Printer, element: &Element, value: &str) {
        let (ty, run) = (self.stored_type(p, element), self.run(p, element));
        if !self.traffic.streamed.contains(element) {
            return emit!(p, "{run} = {value};");
        }
        let (bytes, streams) = (ty.lanes * ty.scalar.bytes(), &self.traffic.flag);
        let (place, piece) =
            (p.place(element), CType { lanes: PIECE_BYTES / ty.scalar.bytes(), ..ty });
        let is_aligned = self.traffic.aligned.as_ref() == Some(element);
        if is_aligned {
            let line = CACHE_LINE - 1;
            emit!(p, "if ({streams}) {{\nif (RARE((ulong)&{place} & {line})) {{");
            self.hand_back(
                p,
                &format!("1 + (long)(~(ulong)&{place} & {line}) / {}", ty.scalar.bytes()),
            );
            emit!(p, "}}");
        } else {
            emit!(p, "if ({streams} && ((ulong)&{place} & {}) == 0) {{", PIECE_BYTES - 1);
        }
        for k in 0..bytes / PIECE_BYTES {
            let lanes: String =
                (k * piece.lanes..(k + 1) * piece.lanes).map(|lane| format!(", {lane}")).collect();
            emit!(
                p,
                "__builtin_nontemporal_store(__builtin_shufflevector({value}, {value}{lanes}), (__global {piece} *)&{place} + {k});"
            );
        }
        emit!(p, "}} else {{\n{run} = {value};\n}}");
    }
}
