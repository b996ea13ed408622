//! An array as a launch receives it: host memory with any strides.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::Storage;

/// One entry of [`granum_ir::Launch::arrays`]. It need not be aligned, and may overlap others.
#[derive(Clone, Default)]
pub struct Array {
    /// The address of the element whose indices are all zero.
    pub address: usize,
    pub element_bytes: usize,
    pub extents: SmallVec<[i64; 4]>,
    /// In bytes.
    pub strides: SmallVec<[i64; 4]>,
    pub is_read_only: bool,
    /// What tracks the copies of this memory, if it belongs to a view.
    pub storage: Option<Arc<Storage>>,
    /// Whether the host reaches this memory only after asking `storage`, so that it may stay on
    /// a device.
    pub is_exclusive: bool,
}
