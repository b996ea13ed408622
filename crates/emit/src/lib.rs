//! Spells the low IR in OpenCL C. No other part of the compiler writes C.
//!
//! It makes no choice about a kernel: each statement becomes one of C's, and each operation an
//! operator or a call. What C lacks, such as Python's `%`, is a function in `library`, which goes
//! into the source when it is first called.
//!
//! ```text
//! low   r: int64 = mod_unknown(i, n)
//! C     const long r_ = modulo_long(i_, args.n_);
//! ```
//!
//! Equal modules give equal bytes, and the cache relies on that.

mod expr;
mod library;
mod module;
mod names;
mod printer;
mod stmt;
mod types;
mod writer;

pub use library::is_reproducible;
pub use module::{Source, emit};

const _: () = assert!(granum_ir::MAX_FAILURE_VALUES == granum_launch::status::FAILURE_VALUES);
