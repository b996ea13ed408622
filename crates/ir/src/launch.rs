//! What one launch gives to a kernel, apart from the memory itself.

use smallvec::SmallVec;

use crate::Const;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub space: Space,
    /// One per [`crate::Input`], of its type.
    pub inputs: SmallVec<[Const; 8]>,
    pub arrays: SmallVec<[ArrayLayout; 6]>,
    /// Whether an array that the kernel writes may share memory with another.
    pub overlapping: bool,
}

/// The iterations to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Space {
    /// `(begin, end)` per axis; `(0, league size)` for teams.
    pub bounds: SmallVec<[(i64, i64); 3]>,
    /// One at a time and ascending, the last axis fastest.
    pub serial: bool,
    pub team: Option<TeamShape>,
}

impl Space {
    pub fn extent(&self, axis: usize) -> u64 {
        let (begin, end) = self.bounds[axis];
        if end > begin { end.abs_diff(begin) } else { 0 }
    }

    /// The number of iterations, held at `u64::MAX`.
    pub fn size(&self) -> u64 {
        (0..self.bounds.len()).fold(1, |size, axis| size.saturating_mul(self.extent(axis)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TeamShape {
    /// `None` leaves the choice to the schedule, here and in `lanes`.
    pub threads: Option<u32>,
    pub lanes: Option<u32>,
    /// Bytes of scratch at each level.
    pub team_scratch: [u64; 2],
    pub thread_scratch: [u64; 2],
}

/// Where an array's elements lie in its buffer, counted in elements.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArrayLayout {
    /// The position of the element whose indices are all zero.
    pub offset: i64,
    pub extents: SmallVec<[i64; 4]>,
    pub strides: SmallVec<[i64; 4]>,
}

impl ArrayLayout {
    /// The number of elements, held at `u64::MAX`.
    pub fn size(&self) -> u64 {
        self.extents.iter().fold(1, |size, &extent| size.saturating_mul(extent as u64))
    }
}
