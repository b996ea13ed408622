//! The reverse of a launch is a launch. Each of its iterations runs again, as far as its adjoints
//! need, and is then reversed. So the first run saves nothing but [snapshots](super::snapshots).
//!
//! ```text
//! parallel i:                  parallel i:
//!     s += c * x@[i]     =>        atomic d_x@[i] += d_s * c
//!                                  d_c += d_s * x@[i]           a sum over the iterations
//! ```
//!
//! [`scatter`](super::scatter) then takes out the atomics where it can.

use granum_ir::{
    Accumulator, ArrayId, AtomicOp, BinaryOp, Block, Contents, Descriptor, Element, ExprId,
    Launching, Level, LocalId, Nested, Service, Stmt, StmtKind, statements,
};
use granum_passes::analysis::assigned_locals;
use granum_passes::edit;
use rustc_hash::FxHashSet;

use super::adjoints::Terms;
use super::batches::Batches;
use super::scatter::Scatter;
use super::tape::Tape;
use super::{Reverse, Sweeps, snapshots};
use crate::Outcome;
use crate::analysis::{Node, loads_after_stores, refusal};
use crate::build::{Builder, Locals, as_allocation, retain, sorted};
use crate::cleanup::slice;

/// What is known of the launch whose body is being reversed.
pub struct Iteration {
    /// The locals that it assigns.
    own: Locals,
    /// The results of the loads that give the same again in the reverse sweep.
    pub reloadable: Locals,
    pub batches: Batches,
}

impl Iteration {
    /// Whether an expression is the same in all iterations.
    pub fn is_outer(&self, b: &Builder, id: ExprId) -> bool {
        !b.reads_any(id, |local| self.own.contains(&local))
    }
}

impl Reverse<'_> {
    /// Whether other iterations of a launch can reach an element.
    pub(super) fn is_shared(&self, element: &Element) -> bool {
        let address = self.b.memory_of(element);
        self.iteration.as_ref().zip(address).is_some_and(|(it, address)| !it.own.contains(&address))
    }

    pub(super) fn launch(&mut self, stmt: Stmt) -> Outcome<Sweeps> {
        let Some(mut nested) = stmt.as_nested().cloned() else { return Ok(Sweeps::default()) };
        let own: Locals = assigned_locals(stmt.alone()).into_iter().collect();
        let (saved, reloadable) = self.choose_snapshots(&own, &mut nested.body);
        let mut first = self.b.nested(nested.clone());
        let (batches, mut reverse) = (Batches::new(self.b), Block::new());
        let mut body = vec![batches.find_column(self.b, &nested.axes)];
        for sum in
            nested.accumulators.iter().filter(|it| self.facts.is_active(Node::Local(it.value)))
        {
            let adjoint = self.adjoint_of(sum.value);
            let seed = self.b.copy(adjoint, &mut reverse);
            reverse.push(self.b.clear(adjoint));
            body.push(self.b.assign(adjoint, seed));
        }
        self.iteration = Some(Iteration { own, reloadable, batches });
        let outer = std::mem::replace(&mut self.tape, Tape::in_kernel());
        let Sweeps { mut forward, reverse: back } =
            self.block(nested.body, Terms::default(), false)?;
        (self.tape, self.b.span) = (outer, stmt.span);
        let back = self.with_clear_tables(&forward, back);
        let Some(Iteration { own, batches, .. }) = self.iteration.take() else {
            return Ok(Sweeps::default());
        };
        remove_effects(self.b, &mut forward, |array| saved.contains(&array) || batches.has(array));
        body.extend(forward.into_iter().chain(back));
        let sums = self.trim(&stmt, &own, &mut body)?;

        let (b, facts, shadows) = (&mut *self.b, self.facts, &self.shadows);
        let (level, accumulators) = (
            Level::Launch(Launching::Statement),
            sums.iter().copied().map(Accumulator::sum).collect(),
        );
        let mut launch = vec![b.nested(Nested {
            level,
            axes: nested.axes,
            accumulators,
            final_pass: None,
            body,
        })];
        let totals = b.isolate(&mut launch);
        let forward = snapshots::take(b, [&mut first, &mut launch[0]], &saved);
        let primal =
            |b: &Builder, shadow| b.kernel.find_read(*shadows.primals.get(&b.as_local(shadow)?)?);
        let may_alias = |b: &Builder, first, second| {
            let pair = primal(b, first).zip(primal(b, second));
            pair.is_none_or(|(first, second)| facts.aliases.may_alias(b, &stmt, first, second))
        };
        let scatter = Scatter {
            boundary: self.boundary,
            shadows,
            may_alias: &may_alias,
            is_on_gpu: self.is_on_gpu,
        };
        let run = |b: &mut Builder, launch| {
            let mut out = scatter.avoid_atomics(b, launch);
            for &sum in &sums {
                let total = b.read(totals[&sum]);
                out.push(b.increase(sum, total));
            }
            out
        };
        if let StmtKind::Nested(launch) = launch.remove(0).kind {
            reverse.extend(batches.run(b, launch, self.is_on_gpu, run));
        }
        Ok(Sweeps { forward, reverse })
    }

    /// Leaves of a reversed iteration what its adjoints need. Gives the adjoints of the values from
    /// outside, which are sums over the iterations.
    fn trim(&mut self, launch: &Stmt, own: &Locals, body: &mut Block) -> Outcome<Vec<LocalId>> {
        let changed = assigned_locals(body);
        let is_sum =
            |(local, adjoint): &(&_, &_)| !own.contains(local) && changed.contains(adjoint);
        let sums = sorted(self.adjoints.iter().filter(is_sum).map(|it| *it.1));
        let is_outer =
            |address| self.shadows.primals.get(&address).is_some_and(|it| !own.contains(it));
        let is_result = |stmt: &Stmt| {
            stmt.assigned().iter().any(|local| sums.contains(local))
                || stmt
                    .written()
                    .and_then(|element| self.b.memory_of(element))
                    .is_some_and(is_outer)
        };
        slice(self.b, self.boundary, body, &is_result);
        let is_order = |it: &&Stmt| matches!(it.kind, StmtKind::Atomic { op: AtomicOp::Read, .. });
        if let Some(atomic) = statements(body).find(is_order) {
            let message = "the derivative needs the result of this atomic, which depends on the order of the iterations";
            return Err(refusal(
                atomic.span,
                message,
                "compute it in a loop of its own and store it, or use `range`",
            ));
        }
        self.clear_work_arrays(body);
        self.b.initialise(body, &sums);
        if !steers_by_floats(self.b, &self.inexact, launch) {
            // The first run has shown that these are in range.
            granum_ir::walk_mut(body, &mut |stmt| {
                if let StmtKind::Index { failure, .. } = &mut stmt.kind {
                    *failure = None;
                }
            });
        }
        Ok(sums)
    }

    /// Gives a new array to each access that the second run must make in a snapshot. Returns those
    /// arrays, and the [`Iteration::reloadable`] loads.
    fn choose_snapshots(&mut self, own: &Locals, body: &mut Block) -> (FxHashSet<ArrayId>, Locals) {
        let (b, aliases) = (&mut *self.b, &self.facts.aliases);
        let is_overwritten =
            |stmt: &Stmt| stmt.assigned().iter().any(|&it| aliases.is_overwritten(it));
        let outer = |b: &Builder, stmt: &Stmt| {
            let element =
                stmt.element().filter(|it| b.memory_of(it).is_some_and(|it| !own.contains(&it)));
            element.map(|element| Descriptor::of(element).0)
        };
        // An iteration that reads back what it stored, and then stores again, must repeat its stores.
        let pairs = loads_after_stores(b, body);
        let lost = statements(body).filter(|it| is_overwritten(it)).filter_map(|it| outer(b, it));
        let replayed: FxHashSet<_> =
            lost.filter(|it| pairs.contains(&(it.clone(), it.clone()))).collect();
        let allocates_in_loop =
            statements(body).any(|it| it.is_loop() && it.contains(Stmt::is_call));
        let (mut saved, mut reloadable) = (FxHashSet::default(), Locals::default());
        granum_ir::walk_mut(body, &mut |stmt| {
            let descriptor = outer(b, stmt);
            let is_replayed = descriptor.as_ref().is_some_and(|it| replayed.contains(it));
            let is_steady = match descriptor {
                Some(_) => !(is_overwritten(stmt) && is_replayed),
                None => !is_overwritten(stmt) && !allocates_in_loop,
            };
            reloadable.extend(stmt.assigned().into_iter().filter(|_| is_steady));
            let is_saved = if stmt.is_load() {
                descriptor.is_some() && is_overwritten(stmt)
            } else {
                is_replayed
            };
            if let Some(element) = stmt.element_mut().filter(|_| is_saved) {
                let array = b.kernel.arrays[element.array].clone();
                element.array = b.kernel.arrays.push(array);
                saved.insert(element.array);
            }
        });
        (saved, reloadable)
    }

    /// A kernel's allocations cannot ask for zeros.
    fn clear_work_arrays(&mut self, body: &mut Block) {
        let memory = crate::analysis::Memory::of(self.b, body, self.boundary);
        edit::replace_each(body, &mut |mut stmt, out| {
            let Some((address, bytes, Contents::Zeros)) = as_allocation(&stmt) else {
                return out.push(stmt);
            };
            if let StmtKind::Call { service: Service::Allocate { contents, .. }, .. } =
                &mut stmt.kind
            {
                *contents = Contents::Anything;
            }
            out.push(stmt);
            let b = &mut *self.b;
            for ty in memory.float_types(memory.node(address)) {
                let (count, address) =
                    (b.with(BinaryOp::Shr, bytes, ty.bytes().ilog2().into()), b.read(address));
                out.push(b.repeat(count, &mut |b, at, body| {
                    body.push(b.clear_item(address, (count, ty), at))
                }));
            }
        });
    }
}

/// Makes a forward sweep change no array from outside its iteration, apart from those that are kept.
/// An atomic with a result stays, as a read, to show whether that result is needed.
fn remove_effects(b: &Builder, forward: &mut Block, is_kept: impl Fn(ArrayId) -> bool) {
    let own = assigned_locals(forward);
    let is_outer = |it: &Element| b.memory_of(it).is_some_and(|it| !own.contains(&it));
    granum_ir::walk_mut(forward, &mut |stmt| {
        if let StmtKind::Atomic { op, element, old: Some(_), .. } = &mut stmt.kind
            && is_outer(element)
        {
            *op = AtomicOp::Read;
        }
    });
    retain(forward, &mut |stmt| stmt.written().is_none_or(|it| !is_outer(it) || is_kept(it.array)));
}

/// Whether rounding could make a second run of a launch take another path, or other subscripts.
fn steers_by_floats(b: &Builder, inexact: &Locals, launch: &Stmt) -> bool {
    let steers = |it: &&Stmt| match it.kind {
        StmtKind::Store { value, .. } => !b.ty(value).is_float(),
        _ => !it.blocks().is_empty() || matches!(it.kind, StmtKind::Index { .. }),
    };
    let is_inexact =
        |part| b.ty(part).is_float() || b.as_local(part).is_some_and(|it| inexact.contains(&it));
    statements(launch.alone()).filter(steers).any(|it| b.parts(&it.operands()).any(is_inexact))
}
