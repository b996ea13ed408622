//! Turns the words that serial code gives into Python's objects.

use granum_front::{ElementType, HostId, Structure};
use granum_ir::{Const, Scalar};
use granum_runtime::{Access, Array, Block};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyList, PyString, PyTuple};
use rustc_hash::FxHashMap;

use super::arguments::Place;
use super::services::{Call, described};
use crate::gpu::GpuArray;
use crate::memory::Window;
use crate::ndarray;
use crate::number;
use crate::objects::{helper, objects};
use crate::trace::{Reached, at, changed};
use crate::view::ViewBase;

/// What a conversion needs from outside the words.
pub trait Arrays<'py> {
    fn array(
        &mut self,
        dtype: Bound<'py, PyAny>,
        descriptor: &[u64],
        element_bytes: usize,
    ) -> PyResult<Bound<'py, PyAny>>;

    /// Brings memory up to date on the host.
    fn fetch(&mut self, memory: usize) -> PyResult<()>;

    fn host(&self, object: HostId) -> PyResult<Bound<'py, PyAny>>;
}

pub fn export<'py>(
    py: Python<'py>,
    call: &mut Call,
    reached: &Reached<'py>,
    mut words: &[u64],
) -> PyResult<Bound<'py, PyAny>> {
    let structure = &call.compiled.interface.result;
    to_python(
        py,
        structure,
        &mut words,
        &mut Exporter { call, reached, owners: FxHashMap::default() },
    )
}

/// NumPy's type for a number, or for the elements of an array.
pub fn dtype_of<'py>(py: Python<'py>, structure: &Structure) -> PyResult<Bound<'py, PyAny>> {
    let (real, is_complex) = match structure {
        Structure::Number(ty) => (ty.scalar, false),
        Structure::Complex(ty) => (ty.scalar, true),
        Structure::Array { element: ElementType::Scalar(ty), .. } => (*ty, false),
        Structure::Array { element: ElementType::Complex(ty), .. } => (*ty, true),
        Structure::Array { element: ElementType::Half(half), .. } => {
            return helper(py, "_functions._results", "half_type")?.call1((half.name(),));
        }
        _ => return Err(changed()),
    };
    let objects = objects(py)?;
    let dtype = if is_complex {
        &objects.complex_dtypes[usize::from(real == Scalar::F64)]
    } else {
        &objects.dtypes[real as usize]
    };
    Ok(dtype.bind(py).clone())
}

/// Takes the words of one value from the start of `words`.
pub fn to_python<'py>(
    py: Python<'py>,
    structure: &Structure,
    words: &mut &[u64],
    arrays: &mut dyn Arrays<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut own = words.split_off(..structure.word_count()).ok_or_else(changed)?;
    let all = |items: &mut dyn Iterator<Item = &Structure>, arrays: &mut dyn Arrays<'py>| {
        let mut rest = own;
        items.map(|item| to_python(py, item, &mut rest, arrays)).collect::<PyResult<Vec<_>>>()
    };
    Ok(match structure {
        Structure::Unknown | Structure::None => py.None().into_bound(py),
        Structure::Text(text) => PyString::new(py, text).into_any(),
        Structure::Label(texts) => {
            PyString::new(py, texts.get(own[0] as usize).ok_or_else(changed)?).into_any()
        }
        Structure::Number(ty) if ty.weak => {
            number::to_python(py, Const::from_bits(ty.scalar, own[0]))?
        }
        Structure::Number(_) => ndarray::scalar(&dtype_of(py, structure)?, own[0])?,
        Structure::Complex(ty) => {
            let [real, imag] = [0, 1].map(|part| Const::from_bits(ty.scalar, own[part]).as_f64());
            let number = PyComplex::from_doubles(py, real, imag).into_any();
            if ty.weak {
                number
            } else {
                dtype_of(py, structure)?.getattr("type")?.call1((number,))?
            }
        }
        Structure::Tuple(items) => PyTuple::new(py, all(&mut items.iter(), arrays)?)?.into_any(),
        Structure::FixedList(items) => PyList::new(py, all(&mut items.iter(), arrays)?)?.into_any(),
        Structure::Array { .. } => {
            arrays.array(dtype_of(py, structure)?, own, structure.element_bytes())?
        }
        Structure::List(item) => {
            // SAFETY: the word is the address of a list's header, which the heap holds.
            let [address, length] =
                unsafe { *(own[0] as usize as *const [u64; 2]) }.map(|word| word as usize);
            arrays.fetch(address)?;
            let count = length * item.word_count();
            let mut rest = if count == 0 {
                &[][..]
            } else {
                // SAFETY: the header gives the address of that many words.
                unsafe { std::slice::from_raw_parts(address as *const u64, count) }
            };
            let items = (0..length).map(|_| to_python(py, item, &mut rest, arrays));
            PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any()
        }
        Structure::Optional(_) if own[0] as u8 == 0 => py.None().into_bound(py),
        Structure::Optional(value) => {
            own = &own[1..];
            to_python(py, value, &mut own, arrays)?
        }
        Structure::Record(class, fields) => {
            let (names, values) = (
                Vec::from_iter(fields.iter().map(|it| &it.0)),
                all(&mut fields.iter().map(|it| &it.1), arrays)?,
            );
            helper(py, "_functions._results", "record")?.call1((
                arrays.host(*class)?,
                names,
                values,
            ))?
        }
        Structure::Host(object) => arrays.host(*object)?,
        Structure::Known(name) => helper(py, "_functions._results", "known")?.call1((name,))?,
    })
}

/// Keeps a block of the heap for as long as arrays use it.
#[pyclass(frozen, module = "granum._native")]
struct Owner(#[expect(dead_code, reason = "it is only dropped")] Block);

struct Exporter<'c, 'a, 'py> {
    call: &'c mut Call<'a>,
    reached: &'c Reached<'py>,
    /// What holds each block that has left the heap: an [`Owner`], or a [`Window`] on all of it.
    owners: FxHashMap<usize, Bound<'py, PyAny>>,
}

impl<'py> Arrays<'py> for Exporter<'_, '_, 'py> {
    fn array(
        &mut self,
        dtype: Bound<'py, PyAny>,
        descriptor: &[u64],
        element_bytes: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, memory, array) =
            (dtype.py(), descriptor[0] as usize, described(descriptor, element_bytes));
        if self.call.memory.places.iter().any(|place| place.0 == memory) {
            return self.argument(&dtype, memory, array);
        }
        let owner = match self.owners.get(&memory) {
            Some(owner) => owner.clone(),
            None => self.take(py, memory)?,
        };
        match owner.cast::<Window>() {
            Ok(window) => view_over(window.get(), &dtype, &array),
            // SAFETY: the owner keeps the memory.
            Err(_) => unsafe { ndarray::over(&dtype, &array, Some(&owner)) },
        }
    }

    fn fetch(&mut self, memory: usize) -> PyResult<()> {
        self.call.fetch(memory, Access::Read, self.call.compiled.serial.main.span)
    }

    fn host(&self, object: HostId) -> PyResult<Bound<'py, PyAny>> {
        at(self.reached, object.0 as usize).cloned()
    }
}

impl<'py> Exporter<'_, '_, 'py> {
    fn take(&mut self, py: Python<'py>, memory: usize) -> PyResult<Bound<'py, PyAny>> {
        if !self.call.memory.has_views {
            self.fetch(memory)?;
        }
        let mut block = self.call.heap.take(memory).ok_or_else(changed)?;
        let (extents, strides, storage) =
            (vec![block.bytes() as i64].into(), vec![1].into(), block.storage.take());
        let mut owner = Bound::new(py, Owner(block))?.into_any();
        if self.call.memory.has_views {
            let bytes =
                Array { address: memory, element_bytes: 1, extents, strides, ..Array::default() };
            // SAFETY: the owner keeps the memory.
            let bytes = unsafe {
                ndarray::over(
                    objects(py)?.dtypes[Scalar::U8 as usize].bind(py),
                    &bytes,
                    Some(&owner),
                )
            }?;
            owner = Bound::new(py, Window::adopt(bytes, storage)?)?.into_any();
        }
        self.owners.insert(memory, owner.clone());
        Ok(owner)
    }

    /// An argument, or a part of one.
    fn argument(
        &mut self,
        dtype: &Bound<'py, PyAny>,
        memory: usize,
        mut array: Array,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, Call { memory: all, compiled, .. }) = (dtype.py(), &*self.call);
        if let Some(Place::Foreign(foreign)) =
            all.regions.iter().find(|it| it.memory == memory).map(|it| &it.place)
        {
            array.address = foreign.array.address.wrapping_add(array.address.wrapping_sub(memory));
        }
        let sharing = || (0..all.arrays.len()).filter(|&position| all.places[position].0 == memory);
        let is_whole = |&position: &usize| {
            let own = &all.arrays[position];
            (own.address, own.element_bytes, &own.extents)
                == (array.address, array.element_bytes, &array.extents)
                && own
                    .extents
                    .iter()
                    .zip(own.strides.iter().zip(&array.strides))
                    .all(|(&n, (a, b))| n <= 1 || a == b)
        };
        if let Some(position) = sharing().find(is_whole) {
            return at(self.reached, compiled.arrays[position].original).cloned();
        }
        let position = sharing()
            .find(|&it| all.arrays[it].surrounds(&array))
            .or_else(|| sharing().next())
            .ok_or_else(changed)?;
        let (source, own) =
            (at(self.reached, compiled.arrays[position].slot)?, &all.arrays[position]);
        array.is_read_only = own.is_read_only;
        if let Ok(foreign) = source.cast_exact::<GpuArray>() {
            let layout =
                (array.address, array.is_read_only, array.extents.to_vec(), array.strides.to_vec());
            return helper(py, "_functions._results", "part_of_gpu_array")?.call1((
                &foreign.get().owner,
                dtype,
                layout,
                foreign.get().stream,
            ));
        }
        match source.cast::<ViewBase>() {
            Ok(view) => {
                // A view that another library shares was used through its address on the GPU.
                let host = view.get().argument(py)?.array.address;
                array.address = host.wrapping_add(array.address.wrapping_sub(own.address));
                view_over(source.getattr("_window")?.cast::<Window>()?.get(), dtype, &array)
            }
            // SAFETY: the source keeps the memory.
            Err(_) => unsafe { ndarray::over(dtype, &array, Some(source)) },
        }
    }
}

/// A view of some of a window's memory.
fn view_over<'py>(
    window: &Window,
    dtype: &Bound<'py, PyAny>,
    array: &Array,
) -> PyResult<Bound<'py, PyAny>> {
    let py = dtype.py();
    // SAFETY: the window's array keeps the memory.
    let array = unsafe { ndarray::over(dtype, array, Some(window.array.bind(py))) }?;
    let element = granum_front::RealType::from_name(dtype.getattr("name")?.extract()?);
    helper(py, "_view", "of_window")?.call1((window.retyped(array, element)?,))
}
