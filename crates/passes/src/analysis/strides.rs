//! How each access moves through memory when a counter grows by one.
//!
//! It supposes that no index is negative, so it guides choices and proves nothing.

use granum_ir::{Element, ExprId, Kernel, LocalId, Stmt, StmtKind};
use smallvec::SmallVec;

use super::{Affine, Definitions, input_accesses};

/// The longest step at which neighbours still share cache lines, as in `a[3 * i + 1]`.
const LONGEST_STEP: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Still,
    /// To an element close by in memory.
    Along,
    /// To another row, or nobody knows where.
    Across,
}

/// Where an access lies, in terms of the counters around it.
pub struct Place {
    /// For each axis, with locals replaced by their likely values.
    pub indices: SmallVec<[ExprId; 3]>,
    unit_axis: Option<usize>,
}

impl Place {
    pub fn of(kernel: &mut Kernel, definitions: &Definitions, element: &Element) -> Self {
        let indices = element.indices.iter().map(|&it| definitions.expand(&mut kernel.exprs, it));
        Self { indices: indices.collect(), unit_axis: kernel.unit_axis(element.array) }
    }

    pub fn moves_with(&self, kernel: &Kernel, counter: LocalId) -> bool {
        self.indices.iter().any(|&index| kernel.exprs.reads(index, counter))
    }

    /// Whether it moves along an axis whose elements are not adjacent.
    pub fn jumps_with(&self, kernel: &Kernel, counter: LocalId) -> bool {
        let mut axes = (0..self.indices.len()).filter(|&axis| Some(axis) != self.unit_axis);
        axes.any(|axis| self.slope(kernel, axis, counter) != Some(0))
    }

    /// How far it moves along the axis whose elements are adjacent, if that is a constant.
    pub fn step(&self, kernel: &Kernel, counter: LocalId) -> Option<i64> {
        self.slope(kernel, self.unit_axis?, counter)
    }

    pub fn motion(&self, kernel: &Kernel, counter: LocalId) -> Motion {
        match self.unit_axis.map_or(Some(0), |_| self.step(kernel, counter)) {
            _ if self.jumps_with(kernel, counter) => Motion::Across,
            Some(0) => Motion::Still,
            Some(step) if step.unsigned_abs() <= LONGEST_STEP => Motion::Along,
            _ => Motion::Across,
        }
    }

    fn slope(&self, kernel: &Kernel, axis: usize, counter: LocalId) -> Option<i64> {
        Affine::of(&kernel.exprs, *self.indices.get(axis)?).slope(&kernel.exprs, counter)
    }
}

/// An order in which to walk the range.
#[derive(Clone, Debug)]
pub struct AxisOrder {
    /// From the one that changes fastest.
    pub axes: Vec<usize>,
    /// Whether some accesses run along the first of them and some along the second.
    pub is_crossed: bool,
}

impl AxisOrder {
    pub fn row_major(kernel: &Kernel) -> Self {
        Self { axes: (0..kernel.indices.len()).rev().collect(), is_crossed: false }
    }

    /// Puts first the axes along which most accesses run. A scattered store costs more than a load.
    pub fn by_contiguity(kernel: &mut Kernel, body: &[Stmt]) -> Self {
        let mut order = Self::row_major(kernel);
        let definitions = Definitions::of(&kernel.exprs, body, &kernel.accumulator_locals());
        let (mut votes, mut is_along) = (vec![0; order.axes.len()], vec![false; order.axes.len()]);
        for (stmt, element) in input_accesses(kernel, body) {
            let place = Place::of(kernel, &definitions, element);
            let weight = if stmt.written().is_some() { 3 } else { 2 };
            for (axis, &index) in kernel.indices.iter().enumerate() {
                if place.motion(kernel, index) == Motion::Along {
                    (votes[axis], is_along[axis]) = (votes[axis] + 2 * weight, true);
                } else if place.unit_axis.is_some() && place.step(kernel, index).is_none() {
                    // An index that wraps around or is clamped mostly runs along too.
                    votes[axis] += weight;
                }
            }
        }
        // Ties keep row-major order, or column-major order if the first axis has won.
        if votes[1..].iter().all(|&other| other < votes[0]) {
            order.axes.reverse();
        }
        order.axes.sort_by_key(|&axis| -votes[axis]);
        order.is_crossed = order.axes.get(1).is_some_and(|&axis| is_along[axis]);
        order
    }

    pub fn is_row_major(&self) -> bool {
        self.axes.iter().rev().is_sorted()
    }
}

/// For a loop of `body` such as `for k in range(starts[i], starts[i + 1]): x[k]`: about how many
/// trips all its rows have together, and how many rows there are.
pub fn ragged_rows(kernel: &mut Kernel, body: &[Stmt], stmt: &Stmt) -> Option<(ExprId, ExprId)> {
    let StmtKind::For { counter, stop, body: ref trip, .. } = stmt.kind else { return None };
    let definitions = Definitions::of(&kernel.exprs, body, &[]);
    let stop = definitions.expand(&mut kernel.exprs, stop);
    let is_bound = |load: &Stmt| load.assigned().iter().any(|&it| kernel.exprs.reads(stop, it));
    let (_, starts) = input_accesses(kernel, body).into_iter().find(|(load, _)| is_bound(load))?;
    let (items, _) = input_accesses(kernel, trip)
        .into_iter()
        .map(|(_, it)| (it.array, it))
        .find(|(_, it)| Place::of(kernel, &definitions, it).slope(kernel, 0, counter) == Some(1))?;
    Some((kernel.exprs.extent(items, 0), kernel.exprs.extent(starts.array, 0)))
}
