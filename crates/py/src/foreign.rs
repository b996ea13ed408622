//! Other libraries' arrays that a launch or a call writes.

use pyo3::intern;
use pyo3::prelude::*;

use crate::gpu::{GpuArray, Writes};
use crate::objects::helper;
use crate::resolver::Recorder;
use crate::trace::{Reached, Slot, at};

pub struct ForeignOutput {
    name: String,
    original: Slot,
    /// The form that kernels take. A NumPy array is a copy if the original is on a device.
    converted: Slot,
    is_tensor: bool,
    /// Whether the original is what `pk.array` makes of a GPU array, which may be a tensor.
    is_wrapped: bool,
}

impl ForeignOutput {
    /// `None` if the array at this step is NumPy's or granum's.
    pub fn of(
        py: Python<'_>,
        recorder: &Recorder,
        array: Slot,
        name: &str,
    ) -> PyResult<Option<Self>> {
        let Some(converted) = recorder.copy_behind(array) else { return Ok(None) };
        let Ok(original) = recorder.steps[converted].path.parent() else { return Ok(None) };
        let is_instance = |module: &str, class: &str| {
            let question = (recorder.object(py, original), module, class);
            helper(py, "_interop._obstacles", "is_instance")?.call1(question)?.is_truthy()
        };
        let (is_tensor, is_wrapped) =
            (is_instance("torch", "Tensor")?, is_instance("granum._cuda_view", "CudaView")?);
        Ok(Some(Self { name: name.to_owned(), original, converted, is_tensor, is_wrapped }))
    }
}

/// Tells other libraries of the stores into their arrays, and refuses those that would be lost.
pub fn before_stores<'py>(
    py: Python<'py>,
    outputs: &[ForeignOutput],
    reached: &Reached<'py>,
) -> PyResult<()> {
    let mut writes = Writes::default();
    for output in outputs {
        let (original, array) = (at(reached, output.original)?, at(reached, output.converted)?);
        let is_in_place = array.is_exact_instance_of::<GpuArray>();
        if !is_in_place || output.is_wrapped || (output.is_tensor && !writes.add(original)?) {
            helper(py, "_interop._foreign", "before_stores")?.call1((
                original,
                array,
                &output.name,
            ))?;
        }
    }
    writes.announce(py)
}

/// Writes back the arrays that were copied to the host.
pub fn after_stores<'py>(
    py: Python<'py>,
    outputs: &[ForeignOutput],
    reached: &Reached<'py>,
) -> PyResult<()> {
    for output in outputs {
        let copy = at(reached, output.converted)?;
        if !copy.is_exact_instance_of::<GpuArray>()
            && let Some(write_back) = copy.getattr_opt(intern!(py, "write_back"))?
        {
            write_back.call0()?;
        }
    }
    Ok(())
}
