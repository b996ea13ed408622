//! A device, and what its driver says about it.

use std::ptr;

use granum_launch::{Schedule, Target};
use opencl3::device as cl;
use opencl3::types::{cl_device_id, cl_device_info};

use super::api::{Api, query_text};
use super::pocl;
use crate::backend::{Description, Kind};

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
pub(super) struct Device {
    pub api: &'static Api,
    pub id: cl_device_id,
    /// Whether an enqueued kernel runs on the thread that enqueues it, and on no other.
    pub runs_on_caller: bool,
    pub description: Description,
    pub memory_bytes: u64,
    pub target: Target,
}

// SAFETY: OpenCL's device handles may be used from any thread, and these are never released.
unsafe impl Send for Device {}
// SAFETY: as for `Send`.
unsafe impl Sync for Device {}

/// Mesa's driver. On a CPU it imitates a GPU, and its compiler aborts on code that uses host
/// addresses.
pub(super) const RUSTICL: &str = "rusticl";

impl Device {
    /// `None` for a device that is neither a CPU nor a GPU. Only a trial can establish
    /// `shares_memory`, so it starts false.
    pub(super) fn query(api: &'static Api, id: cl_device_id, driver: &str) -> Option<Self> {
        let device = Query { api, id };
        let (kind, schedule) = match device.number::<u64>(cl::CL_DEVICE_TYPE) {
            bits if bits & cl::CL_DEVICE_TYPE_CPU != 0 && driver == RUSTICL => {
                (Kind::Cpu, Schedule::Gpu)
            }
            bits if bits & cl::CL_DEVICE_TYPE_CPU != 0 => (Kind::Cpu, Schedule::Cpu),
            bits if bits & cl::CL_DEVICE_TYPE_GPU != 0 => (Kind::Gpu, Schedule::Gpu),
            _ => return None,
        };
        let has_float64 = device.number::<u64>(cl::CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
        let float32 = device.number::<u64>(cl::CL_DEVICE_SINGLE_FP_CONFIG);
        let float32_lanes = device.number::<u32>(cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT) as usize;
        let is_nvidia = kind == Kind::Gpu && driver == "NVIDIA";
        let cuda_capability = is_nvidia.then(|| {
            10 * device.number::<u32>(cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)
                + device.number::<u32>(cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)
        });
        let extensions = device.text(cl::CL_DEVICE_EXTENSIONS);
        let target = Target {
            schedule,
            vector_bytes: (4 * float32_lanes).next_power_of_two().clamp(16, 64),
            compute_units: device.number::<u32>(cl::CL_DEVICE_MAX_COMPUTE_UNITS).max(1) as usize,
            max_group_size: device.number::<usize>(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE).max(1),
            local_bytes: device.number::<u64>(cl::CL_DEVICE_LOCAL_MEM_SIZE) as usize,
            has_float64,
            has_int64_atomics: ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]
                .iter()
                .all(|name| extensions.contains(name)),
            has_exact_float32: float32 & cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
            // The funnel shift needs 3.2, so an older device takes the portable code.
            has_ptx: cuda_capability >= Some(32),
            cuda_capability,
            has_vector_math: true,
            // OpenCL promises 1024.
            parameter_bytes: device.number::<usize>(cl::CL_DEVICE_MAX_PARAMETER_SIZE).max(1024),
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
