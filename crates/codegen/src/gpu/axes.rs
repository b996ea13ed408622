//! Which loop runs along the memory of each array.

use granum_ir::{Element, LocalId, Stmt, Storage};
use granum_passes::{Definitions, Place};

use super::position::Axes;
use super::tuning::LONGEST_STEP;
use super::{accumulator_locals, has_fixed_order};
use crate::c::Printer;

/// How an access moves when a loop's counter grows by one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Motion {
    Still,
    /// To an element close by in memory.
    Along,
    Across,
}

pub(super) fn motion(
    p: &mut Printer,
    definitions: &Definitions,
    element: &Element,
    counter: LocalId,
) -> Motion {
    let unit_axis = p.variant.unit_axis(&p.kernel, element.array);
    let mut motion = Motion::Still;
    let place = Place::of(&mut p.kernel.exprs, definitions, element);
    for axis in 0..place.indices.len() {
        match place.slope(&p.kernel.exprs, axis, counter) {
            Some(0) => {}
            Some(step) if Some(axis) == unit_axis && step.unsigned_abs() <= LONGEST_STEP => {
                motion = Motion::Along;
            }
            _ => return Motion::Across,
        }
    }
    motion
}

/// The statements that access the launch's arrays, with their elements.
pub(super) fn accesses<'a>(p: &Printer, block: &'a [Stmt]) -> Vec<(&'a Stmt, &'a Element)> {
    let mut all = Vec::new();
    granum_ir::walk(block, &mut |stmt| all.extend(stmt.element().map(|element| (stmt, element))));
    all.retain(|(_, element)| matches!(p.kernel.arrays[element.array].storage, Storage::Input(_)));
    all
}

/// Puts first the axes along which most accesses run. A scattered store costs more than a load.
pub(super) fn by_contiguity(p: &mut Printer, body: &[Stmt]) -> Axes {
    let mut axes = Axes::row_major(p);
    if axes.order.len() > 1 && !has_fixed_order(p) {
        let definitions = Definitions::of(body, &accumulator_locals(&p.kernel.accumulators));
        let mut votes = vec![0; axes.order.len()];
        for (stmt, element) in accesses(p, body) {
            for (axis, index) in p.kernel.indices.clone().into_iter().enumerate() {
                if motion(p, &definitions, element, index) == Motion::Along {
                    votes[axis] += if stmt.written().is_some() { 3 } else { 2 };
                }
            }
        }
        axes.order.sort_by_key(|&axis| -votes[axis]);
        axes.is_crossed = votes[axes.order[1]] > 0;
    }
    axes
}
