//! The memory traffic of a scan's final pass.
//!
//! That pass waits for one addition after another, on data that is in cache. Meanwhile it asks for
//! the inputs of the worker's next block, and its outputs go past the cache.

use granum_ir::{Element, LocalId, Stmt, StmtKind};
use granum_passes::{Definitions, Place};

use crate::c::{Printer, emit};
use crate::parameters::Param;

#[derive(Default)]
pub(super) struct ScanTraffic {
    /// The accesses that every iteration makes, each next to that of the one before.
    prefetched: Vec<Element>,
    streamed: Vec<Element>,
}

impl ScanTraffic {
    pub fn of(p: &mut Printer, body: &[Stmt], counter: LocalId) -> Self {
        let (definitions, mut traffic) = (Definitions::of(body, &[]), Self::default());
        for stmt in body.iter().filter(|_| p.target.shares_memory && !p.variant.overlapping) {
            let Some(element @ Element { array, .. }) = stmt.element() else { continue };
            let place = Place::of(&mut p.kernel.exprs, &definitions, element);
            let exprs = &p.kernel.exprs;
            let is_run = p.address_space(*array) == "__global"
                && p.variant.unit_axis(&p.kernel, *array).is_some()
                && matches!(place.indices[..], [index] if definitions.is_outer(exprs, index))
                && place.slope(exprs, 0, counter) == Some(1);
            let is_other_use = |other: &Stmt| {
                !std::ptr::eq(other, stmt)
                    && other.element().is_some_and(|other| other.array == *array)
            };
            match stmt.kind {
                StmtKind::Load { .. } if is_run => traffic.prefetched.push(element.clone()),
                StmtKind::Store { .. }
                    if is_run
                        && p.kernel.arrays[*array].element.bytes() >= 4
                        && !granum_ir::contains(body, &is_other_use) =>
                {
                    traffic.streamed.push(element.clone())
                }
                _ => {}
            }
        }
        traffic
    }

    /// Returns whether it has printed the statement itself.
    pub fn print(&self, p: &mut Printer, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Load { element, .. } if self.prefetched.contains(element) => {
                let (place, ahead) = (p.place(element), p.param(Param::NextBlock));
                emit!(
                    p,
                    "__builtin_prefetch((const void *)((ulong)&{place} + {ahead} * sizeof {place}));"
                );
                false
            }
            StmtKind::Store { element, value } if self.streamed.contains(element) => {
                let (place, value) = (p.place(element), p.expr(*value));
                emit!(
                    p,
                    "if ({}) __builtin_nontemporal_store({value}, &{place});\nelse {place} = {value};",
                    p.param(Param::Streams)
                );
                true
            }
            _ => false,
        }
    }
}
