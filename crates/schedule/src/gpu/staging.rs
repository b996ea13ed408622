//! Which launches suit a form that stages rows, and how much local memory it then takes.
//!
//! For each window there are two tables with a word for each work-item, which say what to copy in
//! and out. Then come the work-items' slots, an odd number apart to spread them over the banks.

use granum_ir::Launch;

use super::tuning::{LEAST_ROW_BYTES, LEAST_STAGED_TRIPS, LEAST_STAGED_USES, MOST_ROW_BYTES, WARP};
use crate::trips::Trips;

#[derive(Clone, Debug)]
pub(super) enum Staging {
    Rows(Vec<HeldRow>),
    /// With the trips of each loop that has them, and the local memory of the largest.
    Windows {
        trips: Vec<Trips>,
        bytes: u64,
    },
}

/// An array whose rows are held whole.
#[derive(Clone, Debug)]
pub(super) struct HeldRow {
    /// In `Launch::arrays`.
    pub position: usize,
    pub element_bytes: u64,
    /// For each access, the loops around it.
    pub uses: Vec<Vec<Trips>>,
}

impl Staging {
    /// For windows of these numbers of slots, and sizes of each slot.
    pub fn bytes(windows: impl Iterator<Item = (u64, u64)>) -> u64 {
        windows.map(|(length, size)| WARP as u64 * (16 + (length | 1) * size)).sum()
    }

    pub fn local_bytes(&self, launch: &Launch) -> u64 {
        match self {
            Self::Rows(rows) => {
                Self::bytes(rows.iter().map(|row| (row.length(launch), row.element_bytes)))
            }
            Self::Windows { bytes, .. } => *bytes,
        }
    }

    pub fn suits(&self, launch: &Launch) -> bool {
        match self {
            Self::Rows(rows) => {
                let bytes = |row: &HeldRow| row.length(launch).saturating_mul(row.element_bytes);
                let total = rows.iter().map(bytes).fold(0, u64::saturating_add);
                total <= MOST_ROW_BYTES
                    && rows.iter().any(|row| bytes(row) >= LEAST_ROW_BYTES)
                    && rows.iter().all(|row| row.suits(launch))
            }
            Self::Windows { trips, .. } => {
                trips.iter().all(|trips| trips.estimate(launch) >= LEAST_STAGED_TRIPS)
            }
        }
    }
}

impl HeldRow {
    fn length(&self, launch: &Launch) -> u64 {
        let extents = &launch.arrays[self.position].extents[launch.space.bounds.len()..];
        extents.iter().fold(1, |product, &extent| product.saturating_mul(extent as u64))
    }

    /// Whether its rows have no gaps, and an iteration uses much of one.
    fn suits(&self, launch: &Launch) -> bool {
        let (array, mut size) = (&launch.arrays[self.position], 1);
        let is_dense = (launch.space.bounds.len()..array.extents.len()).rev().all(|axis| {
            let follows = array.extents[axis] == 1 || array.strides[axis] == size;
            size = size.saturating_mul(array.extents[axis]);
            follows
        });
        let count = |loops: &Vec<Trips>| {
            loops.iter().map(|trips| trips.estimate(launch)).fold(1, u64::saturating_mul)
        };
        let uses = self.uses.iter().map(count).fold(0, u64::saturating_add);
        is_dense && size > 0 && uses >= (size as u64 / 2).max(LEAST_STAGED_USES.min(size as u64))
    }
}
