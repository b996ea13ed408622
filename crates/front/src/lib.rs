//! Python source to IR.
//!
//! The translator is a partial evaluator. It runs the workunit on [`value::Value`]s, whose
//! structure (tuples, records, views, functions) is known now and whose numbers are IR expressions.
//! Every call is inlined, so only numbers reach the IR. It learns about the running program through
//! a [`Resolver`] alone. What needs no special knowledge is written in Python, in `prelude/`.

mod check;
mod control;
mod data;
mod describe;
mod entry;
mod eval;
mod fault;
mod function;
mod launch;
mod library;
mod prelude;
mod pykokkos;
mod reductions;
mod resolver;
mod source;
mod state;
pub mod testing;
mod translator;
mod types;
mod value;
mod workunit;

use granum_ir::on_large_stack;

pub use check::{Findings, check};
pub use data::structure::Structure;
pub use fault::CODES;
pub use function::decoration::{Declared, Decoration};
pub use function::{Described, Interface, LibraryCall};
pub use resolver::*;
pub use types::{Half, RealType, Type};

/// Translates one launch's workunits for the argument types that `resolver` describes.
///
/// The resolver is called from another thread, while this one waits.
pub fn translate(request: &Request, resolver: &mut dyn Resolver) -> Result<Translation, Refusal> {
    on_large_stack(|| entry::translate(request, resolver))
}

/// Translates one call of a whole function into a program. `is_on_gpu` says whether its parallel
/// loops will run on a device with memory of its own.
pub fn translate_function(
    call: &Call,
    options: granum_ir::Options,
    is_on_gpu: bool,
    resolver: &mut dyn Resolver,
) -> Result<Translation, Refusal> {
    on_large_stack(|| entry::translate_function(call, options, is_on_gpu, resolver))
}

/// A kernel that copies the bytes of its second array to its first.
pub fn copy_kernel() -> Result<granum_ir::Kernel, Refusal> {
    let launch =
        testing::Launch::new(Pattern::For, &[("target", "uint8[:]"), ("source", "uint8[:]")]);
    Ok(launch.translate("def copy(i, target, source):\n    target[i] = source[i]\n")?.kernel)
}

/// What [`translate`] would find out about the results. It gives what it can in spite of faults,
/// since the Debug space runs more than the compiler accepts.
pub fn outline(request: &Request, resolver: &mut dyn Resolver) -> Outline {
    on_large_stack(|| entry::outline(request, resolver))
}
