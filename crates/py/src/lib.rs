//! The extension module `granum._native`: the only code that knows both Python and the compiler.

mod workunit;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<workunit::Workunit>()?;
    module.add_class::<workunit::BoundWorkunit>()?;
    Ok(())
}
