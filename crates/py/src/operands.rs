//! Takes a launch's arrays, numbers and streams from the objects of its trace.

use granum_ir::Const;
use granum_runtime::{Array, Completion};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::gpu::{self, DEFAULT_STREAM, GpuArray};
use crate::ndarray::Ndarray;
use crate::number::Number;
use crate::objects::Objects;
use crate::policy::Request;
use crate::specialisation::Specialisation;
use crate::trace::{Reached, at, changed};
use crate::view::ViewBase;

#[derive(Default)]
pub struct Memory {
    pub arrays: SmallVec<[Array; 6]>,
    /// The CUDA streams that the launch is ordered with, starting with the one that it runs on.
    pub streams: SmallVec<[usize; 2]>,
    /// What keeps the memory of views, which a `resize` would otherwise free, and of GPU arrays.
    owners: gpu::Owners,
}

impl Memory {
    pub fn gather(
        &mut self,
        py: Python<'_>,
        kernel: &Specialisation,
        reached: &Reached,
        request: Request,
        objects: &Objects,
    ) -> PyResult<()> {
        let (ordinal, mut has_shared_view) = (kernel.launcher.device().ordinal(), false);
        if let (Request::Stream(stream), Some(_)) = (request, ordinal) {
            self.add_stream(stream.max(DEFAULT_STREAM));
        }
        for (position, &(slot, _)) in kernel.arrays.iter().enumerate() {
            if kernel.launcher.plan().writes(position)
                && let object = at(reached, slot)?
                && Ndarray::new(object, objects).is_none()
                && let Ok(view) = object.cast::<ViewBase>()
            {
                view.get().settle(object.py())?;
            }
        }
        for &(slot, element_bytes) in &kernel.arrays {
            let object = at(reached, slot)?;
            if let Some(array) = Ndarray::new(object, objects) {
                self.arrays.push(array.memory(element_bytes));
            } else if let Ok(array) = object.cast_exact::<GpuArray>() {
                let GpuArray { layout, stream, owner, .. } = array.get();
                self.arrays.push(layout.clone());
                self.owners.push(owner.clone_ref(object.py()));
                self.add_stream(*stream);
            } else {
                let argument = object.cast::<ViewBase>()?.get().argument(object.py())?;
                // A view that another library shares is treated as that library's own array.
                let shared = argument.array.on_gpu().filter(|there| there.gpu == ordinal);
                has_shared_view |= shared.is_some();
                self.arrays.push(shared.unwrap_or(argument.array));
                self.owners.push(argument.owner);
            }
        }
        // Otherwise a launch on views alone would run at once, and be missing from the graph.
        if ordinal.is_some() && self.streams.is_empty() {
            self.streams.extend(gpu::capturing_stream(py)?);
        }
        if has_shared_view {
            self.add_stream(DEFAULT_STREAM);
        }
        Ok(())
    }

    fn add_stream(&mut self, stream: usize) {
        if !self.streams.contains(&stream) {
            self.streams.push(stream);
        }
    }

    /// Keeps the arrays alive while a launch that was left running uses them.
    pub fn keep_until(self, py: Python<'_>, completion: Completion) -> PyResult<()> {
        gpu::keep_arrays_until(py, completion, &self.arrays, self.streams[0], self.owners)
    }
}

pub fn inputs(
    kernel: &Specialisation,
    reached: &Reached,
    objects: &Objects,
) -> PyResult<SmallVec<[Const; 8]>> {
    let mut inputs = SmallVec::new();
    for &(slot, ty) in &kernel.inputs {
        let number = Number::read(at(reached, slot)?, objects).ok_or_else(changed)?;
        inputs.push(if number.value.ty() == ty { number.value } else { number.value.cast(ty) });
    }
    Ok(inputs)
}
