//! The structures of DLPack 1, as `dlpack.h` defines them.

use std::ffi::{CStr, c_void};

pub const CUDA: i32 = 2;
pub const CUDA_MANAGED: i32 = 13;
pub const READ_ONLY: u64 = 1;
pub const CAPSULE: &CStr = c"dltensor";
pub const VERSIONED_CAPSULE: &CStr = c"dltensor_versioned";

#[repr(C)]
pub struct Tensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub element: DataType,
    pub shape: *const i64,
    /// In elements. Null means C's order.
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[repr(C)]
pub struct Managed {
    pub tensor: Tensor,
    pub manager: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Managed)>,
}

#[repr(C)]
pub struct Versioned {
    pub version: [u32; 2],
    pub manager: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Versioned)>,
    pub flags: u64,
    pub tensor: Tensor,
}

/// The functions that a class offers as `__dlpack_c_exchange_api__`. They return 0 on success.
#[repr(C)]
pub struct Exchange {
    pub version: [u32; 2],
    _unused: [*const c_void; 4],
    pub describe: Option<unsafe extern "C" fn(*mut c_void, *mut Tensor) -> i32>,
    pub current_stream: Option<unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> i32>,
}

/// The element types that kernels take, by NumPy's names, with their codes and bits.
const TYPES: [(&str, u8, u8); 15] = [
    ("float64", 2, 64),
    ("float32", 2, 32),
    ("int64", 0, 64),
    ("int32", 0, 32),
    ("int16", 0, 16),
    ("int8", 0, 8),
    ("uint64", 1, 64),
    ("uint32", 1, 32),
    ("uint16", 1, 16),
    ("uint8", 1, 8),
    ("bool", 6, 8),
    ("float16", 2, 16),
    ("bfloat16", 4, 16),
    ("complex64", 5, 64),
    ("complex128", 5, 128),
];

impl DataType {
    pub fn named(name: &str) -> Option<Self> {
        TYPES.iter().find(|row| row.0 == name).map(|&(_, code, bits)| Self { code, bits, lanes: 1 })
    }

    /// `None` if kernels have no such type.
    pub fn name(self) -> Option<&'static str> {
        TYPES
            .iter()
            .find(|row| (row.1, row.2, 1) == (self.code, self.bits, self.lanes))
            .map(|row| row.0)
    }

    pub fn bytes(self) -> usize {
        usize::from(self.bits / 8)
    }
}
