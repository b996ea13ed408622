//! A device, and what its driver says about it.

use std::ops::Deref;
use std::{fmt, ptr};

use granum_codegen::{Schedule, Target};
use opencl_sys as cl;
use opencl3::types::{cl_device_id, cl_device_info};
use serde::{Deserialize, Serialize};

use super::api::{Api, query_text};
use super::pocl;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cpu,
    Gpu,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        })
    }
}

/// What identifies a device from one process to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub kind: Kind,
    pub driver: String,
    pub driver_version: String,
    pub has_float64: bool,
}

impl Description {
    /// Whether a trial of this device vouches for `other`. PoCL names its CPU after the way it
    /// runs kernels, and a library that started PoCL first, such as hwloc, has chosen that way.
    pub(super) fn vouches_for(&self, other: &Self) -> bool {
        let may_be_renamed = self.driver == "PoCL" && self.kind == Kind::Cpu;
        *self == *other
            || (may_be_renamed && *self == Self { name: self.name.clone(), ..other.clone() })
    }
}

/// A device of a driver that stays loaded for the life of the process.
#[derive(Clone)]
pub struct Found {
    pub(crate) api: &'static Api,
    pub(crate) id: cl_device_id,
    /// Whether an enqueued kernel runs on the thread that enqueues it, and on no other.
    pub(crate) runs_on_caller: bool,
    pub description: Description,
    pub(crate) memory_bytes: u64,
    pub(crate) target: Target,
}

// SAFETY: OpenCL's device handles may be used from any thread, and these are never released.
unsafe impl Send for Found {}
// SAFETY: as for `Send`.
unsafe impl Sync for Found {}

impl Deref for Found {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl fmt::Debug for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.description.fmt(formatter)
    }
}

impl Found {
    /// `None` for a device that is neither a CPU nor a GPU. Only a trial can establish
    /// `shares_memory`, so it starts false.
    pub(super) fn query(api: &'static Api, id: cl_device_id, driver: &str) -> Option<Self> {
        let device = Query { api, id };
        let (kind, schedule) = match device.number::<u64>(cl::CL_DEVICE_TYPE) {
            bits if bits & cl::CL_DEVICE_TYPE_CPU != 0 => (Kind::Cpu, Schedule::Cpu),
            bits if bits & cl::CL_DEVICE_TYPE_GPU != 0 => (Kind::Gpu, Schedule::Gpu),
            _ => return None,
        };
        let has_float64 = device.number::<u64>(cl::CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
        let float32 = device.number::<u64>(cl::CL_DEVICE_SINGLE_FP_CONFIG);
        let float32_lanes = device.number::<u32>(cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT) as usize;
        let target = Target {
            schedule,
            vector_bytes: (4 * float32_lanes).next_power_of_two().clamp(16, 64),
            compute_units: device.number::<u32>(cl::CL_DEVICE_MAX_COMPUTE_UNITS).max(1) as usize,
            max_group_size: device.number::<usize>(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE).max(1),
            local_bytes: device.number::<u64>(cl::CL_DEVICE_LOCAL_MEM_SIZE) as usize,
            has_float64,
            has_exact_float32: float32 & cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            has_ptx: kind == Kind::Gpu && driver == "NVIDIA",
            shares_memory: false,
        };
        let version = device.text(cl::CL_DRIVER_VERSION);
        let description = Description {
            name: device.text(cl::CL_DEVICE_NAME),
            kind,
            driver: driver.to_owned(),
            driver_version: version.trim_start_matches(driver).trim().to_owned(),
            has_float64,
        };
        Some(Self {
            api,
            id,
            runs_on_caller: driver == "PoCL" && pocl::runs_on_caller(&description.name),
            description,
            memory_bytes: device.number(cl::CL_DEVICE_GLOBAL_MEM_SIZE),
            target,
        })
    }
}

/// An unanswered question gives zero or an empty string.
struct Query {
    api: &'static Api,
    id: cl_device_id,
}

impl Query {
    fn number<T: From<u8>>(&self, name: cl_device_info) -> T {
        let mut value = T::from(0);
        let place = (&raw mut value).cast();
        // SAFETY: the device is live, and `place` is an integer of the size given.
        unsafe {
            (self.api.clGetDeviceInfo)(self.id, name, size_of::<T>(), place, ptr::null_mut())
        };
        value
    }

    fn text(&self, name: cl_device_info) -> String {
        // SAFETY: the device is live, and `query_text` passes a buffer of `size` bytes.
        query_text(|size, text, needed| unsafe {
            (self.api.clGetDeviceInfo)(self.id, name, size, text, needed)
        })
        .unwrap_or_default()
    }
}
