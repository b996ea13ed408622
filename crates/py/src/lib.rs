//! The extension module `granum._native`: the only code that knows both Python and the compiler.
//!
//! A launch enters at [`dispatch`]. [`sites`] finds a [`specialisation`] whose [`trace`] still
//! holds, or has one made through the [`resolver`], and [`launch`] hands it to the runtime.
//!
//! The modules form layers, and none imports a later one. From the bottom:
//!
//! 1. Python's values: `objects`, `workunit`, `decorated`, `call`, `ndarray`, `number`, `policy`, `message`.
//! 2. The runtime: `errors`, `host`, `explain`, `launcher`, `gpu`, `devices`, `precision`.
//! 3. Views: `spares`, `memory`, `view`.
//! 4. Translations: `trace`, `resolver`, `results`, `foreign`, `specialisation`, `sites`.
//! 5. Launches: `operands`, `launch`, `dispatch`; and `function`, for whole functions.
//!
//! Loading the module imports nothing, since the child process that tries a driver loads it alone.

mod call;
mod cli;
mod decorated;
mod devices;
mod dispatch;
mod errors;
mod explain;
mod foreign;
mod function;
mod gpu;
mod host;
mod launch;
mod launcher;
mod logging;
mod memory;
mod message;
mod ndarray;
mod number;
mod objects;
mod operands;
mod policy;
mod precision;
mod profile;
mod resolver;
mod results;
mod sites;
mod spares;
mod specialisation;
mod trace;
mod view;
mod workunit;

use pyo3::prelude::*;

/// The CPUs that this thread's affinity and the control group allow. Unlike the runtime's thread
/// count, asking fixes nothing.
#[pyfunction]
fn available_cpus() -> PyResult<usize> {
    Ok(std::thread::available_parallelism()?.get())
}

// Launches read the headers of arrays, which only the GIL keeps other threads from changing.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    errors::silence_panics();
    logging::start();
    granum_front::FORMAT_CHECK.get_or_init(|| message::objection);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<decorated::Function>()?;
    module.add_class::<function::Derivative>()?;
    module.add_class::<function::JitBase>()?;
    module.add_class::<function::Pullback>()?;
    module.add_class::<gpu::GpuArray>()?;
    module.add_class::<gpu::SharedMemory>()?;
    module.add_class::<gpu::TensorReader>()?;
    module.add_class::<memory::Window>()?;
    module.add_class::<profile::Recording>()?;
    module.add_class::<view::ViewBase>()?;
    module.add_class::<workunit::Workunit>()?;
    module.add_class::<workunit::BoundWorkunit>()?;
    module.add_function(wrap_pyfunction!(devices::devices, module)?)?;
    module.add_function(wrap_pyfunction!(devices::fence, module)?)?;
    module.add_function(wrap_pyfunction!(devices::fence_at_exit, module)?)?;
    module.add_function(wrap_pyfunction!(devices::has_cuda, module)?)?;
    module.add_function(wrap_pyfunction!(devices::select_gpu, module)?)?;
    module.add_function(wrap_pyfunction!(devices::set_host, module)?)?;
    module.add_function(wrap_pyfunction!(devices::use_opencl, module)?)?;
    module.add_function(wrap_pyfunction!(devices::use_lanes, module)?)?;
    module.add_function(wrap_pyfunction!(devices::stats, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::explain, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::launch_part, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::outline, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::parallel_for, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::parallel_reduce, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::parallel_scan, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::source, module)?)?;
    module.add_function(wrap_pyfunction!(explain::take_explanations, module)?)?;
    module.add_function(wrap_pyfunction!(precision::has_float64, module)?)?;
    module.add_function(wrap_pyfunction!(spares::spare_block, module)?)?;
    module.add_function(wrap_pyfunction!(available_cpus, module)?)?;
    module.add_function(wrap_pyfunction!(cli::run_cli, module)?)?;
    // The package decides what is public.
    module.delattr("__all__")
}
