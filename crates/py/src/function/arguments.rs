//! The arrays that a call of a whole function is given, and where their current contents are.
//!
//! Arguments that overlap form one *region*, whose address is the memory of their descriptors. For a
//! GPU, a region of NumPy's is tracked for the length of the call as a view is. Serial code cannot
//! reach another library's GPU array, so that gets a shadow on the host, filled only if it is used.

use std::ops::Range;
use std::sync::Arc;

use granum_runtime::{Access, Array, Block, Storage};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::compiled::{Argument, Compiled};
use crate::gpu::{self, DEFAULT_STREAM, GpuArray};
use crate::host;
use crate::ndarray::Ndarray;
use crate::objects::Objects;
use crate::policy::Request;
use crate::resolver::facts_of;
use crate::trace::{Reached, Slot, at};
use crate::view::ViewBase;

pub struct Region {
    /// The address that serial code uses.
    pub memory: usize,
    span: Range<usize>,
    pub place: Place,
}

pub enum Place {
    Host,
    /// A view's, which may stay on a GPU after the call.
    View(Arc<Storage>),
    /// On the host again when the call ends.
    Borrowed(Arc<Storage>),
    Foreign(Box<Foreign>),
}

pub struct Foreign {
    /// Its bytes on the GPU.
    pub array: Array,
    pub shadow: Block,
    /// What serial code has done with the shadow since that was last stale.
    pub access: Option<Access>,
}

#[derive(Default)]
pub struct Memory {
    /// As [`Compiled::arrays`].
    pub arrays: SmallVec<[Array; 4]>,
    /// For each of those, its memory and its offset in that.
    pub places: SmallVec<[(usize, usize); 4]>,
    /// Empty if kernels share the host's memory.
    pub regions: Vec<Region>,
    /// The CUDA streams that launches are ordered with.
    pub streams: SmallVec<[usize; 2]>,
    pub owners: gpu::Owners,
    /// Whether any array is a view or on a GPU, so that new ones are views too.
    pub has_views: bool,
}

impl Memory {
    /// Reads the arrays, and tells whether they are as the translation assumed.
    pub fn gather(
        &mut self,
        compiled: &Compiled,
        reached: &Reached,
        objects: &Objects,
    ) -> PyResult<bool> {
        self.arrays.clear();
        // A derivative's own arrays come last, and have not been reached yet.
        for argument in compiled.arrays.iter().take_while(|it| it.slot < reached.len()) {
            let array = layout(argument, reached, objects)?;
            if facts_of(&array) != argument.facts {
                return Ok(false);
            }
            self.arrays.push(array);
        }
        Ok(true)
    }

    /// Reads the arrays that a derivative takes beyond the function's, whose slots start at `first`.
    pub fn add_extras(
        &mut self,
        compiled: &Compiled,
        first: Slot,
        reached: &Reached,
        objects: &Objects,
    ) -> PyResult<()> {
        let all = compiled.arrays.iter().zip(&compiled.interface.arrays);
        for (argument, described) in all.filter(|it| it.0.slot >= first) {
            let array = layout(argument, reached, objects)?;
            if (array.extents.len(), array.element_bytes)
                != (described.rank, argument.element_bytes)
            {
                let (name, rank) = (&described.name, described.rank);
                return Err(PyValueError::new_err(format!("this {name} must be a {rank}-D array")));
            }
            if array.gpu.is_some() && array.gpu != compiled.device.ordinal() {
                return Err(PyValueError::new_err(
                    "a tangent or a cotangent is on another GPU than the arguments",
                ));
            }
            self.arrays.push(array);
        }
        Ok(())
    }

    /// Gets the arrays ready for the call, and fills in their descriptors.
    pub fn arrange(
        &mut self,
        py: Python<'_>,
        compiled: &Compiled,
        reached: &Reached,
        request: Request,
        inputs: &mut [u64],
    ) -> PyResult<()> {
        if let (Request::Stream(stream), Some(_)) = (request, compiled.device.ordinal()) {
            self.streams.push(stream.max(DEFAULT_STREAM));
        }
        for (position, argument) in compiled.arrays.iter().enumerate() {
            if self.arrays[position].gpu.is_some() || self.arrays[position].storage.is_some() {
                self.hold(position, at(reached, argument.slot)?, compiled)?;
            }
        }
        let mut spans = SmallVec::<[_; 4]>::new();
        self.arrays.iter().for_each(|array| spans.push(array.span()));
        for (position, described) in compiled.interface.arrays.iter().enumerate() {
            let span = merged(spans[position].clone(), &spans);
            let memory =
                if compiled.is_on_gpu() { self.region(py, span.clone())? } else { span.start };
            let (array, words) = (&self.arrays[position], &mut inputs[described.first.index()..]);
            self.places.push((memory, array.address - span.start));
            (words[0], words[1]) = (memory as u64, (array.address - span.start) as u64);
            for (axis, (&extent, &stride)) in array.extents.iter().zip(&array.strides).enumerate() {
                (words[2 + axis], words[2 + described.rank + axis]) =
                    (extent as u64, stride as u64);
            }
        }
        Ok(())
    }

    /// Keeps a view or a GPU array alive, and brings a view to the host unless it can stay on the GPU.
    fn hold(
        &mut self,
        position: usize,
        object: &Bound<'_, PyAny>,
        compiled: &Compiled,
    ) -> PyResult<()> {
        let (py, mut stream) = (object.py(), None);
        self.has_views = true;
        if let Ok(array) = object.cast_exact::<GpuArray>() {
            self.owners.push(array.get().owner.clone_ref(py));
            stream = Some(array.get().stream);
        } else {
            let view = object.cast::<ViewBase>()?.get();
            if compiled.interface.arrays[position].may_be_written {
                view.settle(py)?;
            }
            let argument = view.argument(py)?;
            self.owners.push(argument.owner);
            let shared =
                argument.array.on_gpu().filter(|there| there.gpu == compiled.device.ordinal());
            stream = shared.as_ref().map(|_| DEFAULT_STREAM).or(stream);
            self.arrays[position] = shared.unwrap_or(argument.array);
        }
        self.streams.extend(stream.filter(|stream| !self.streams.contains(stream)));
        let array = &self.arrays[position];
        let access = if compiled.interface.arrays[position].may_be_written {
            Access::Write
        } else {
            Access::Read
        };
        match array
            .storage
            .as_ref()
            .filter(|_| array.gpu.is_none() && !(compiled.is_on_gpu() && array.is_exclusive))
        {
            Some(storage) if !storage.try_access(access) => {
                // SAFETY: `owners` keeps the memory.
                host::blocking(py, |caller| unsafe { storage.access(access, caller) })
            }
            _ => Ok(()),
        }
    }

    /// The memory of the region with this span, which is added if it is new.
    fn region(&mut self, py: Python<'_>, span: Range<usize>) -> PyResult<usize> {
        if let Some(known) = self.regions.iter().find(|region| region.span == span) {
            return Ok(known.memory);
        }
        let mut members = self.arrays.iter().filter(|array| meet(&array.span(), &span));
        let (first, mut memory) = (members.next().cloned().unwrap_or_default(), span.start);
        let place = if first.gpu.is_some() {
            let shadow = py.detach(|| Block::new(span.len(), false, false));
            let shadow = shadow
                .ok_or_else(|| PyMemoryError::new_err("the host has no room for a GPU array"))?;
            let (extents, strides) = (vec![span.len() as i64].into(), vec![1].into());
            memory = shadow.address();
            let array = Array {
                address: span.start,
                element_bytes: 1,
                extents,
                strides,
                gpu: first.gpu,
                ..Array::default()
            };
            Place::Foreign(Box::new(Foreign { array, shadow, access: None }))
        } else if let Some(storage) =
            first.storage.filter(|_| first.is_exclusive && members.all(|it| it.is_exclusive))
        {
            Place::View(storage)
        } else if span.is_empty() {
            Place::Host
        } else {
            Place::Borrowed(Arc::new(Storage::new(span.clone(), false)))
        };
        self.regions.push(Region { memory, span, place });
        Ok(memory)
    }
}

#[inline]
fn layout(argument: &Argument, reached: &Reached, objects: &Objects) -> PyResult<Array> {
    let object = at(reached, argument.slot)?;
    Ok(if let Some(array) = Ndarray::new(object, objects) {
        array.memory(argument.element_bytes)
    } else if let Ok(array) = object.cast_exact::<GpuArray>() {
        array.get().layout.clone()
    } else {
        object.cast::<ViewBase>()?.get().argument(object.py())?.array
    })
}

fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start == b.start || (a.start < b.end && b.start < a.end)
}

/// The span with all those that overlap it, directly or through others.
fn merged(mut span: Range<usize>, all: &[Range<usize>]) -> Range<usize> {
    let widens = |span: &Range<usize>, other: &Range<usize>| {
        meet(span, other) && (other.start < span.start || other.end > span.end)
    };
    while let Some(other) = all.iter().find(|other| widens(&span, other)) {
        span = span.start.min(other.start)..span.end.max(other.end);
    }
    span
}
